//! The two types that serde_json shows to serde as a struct of one string, under a name of its own.

use crate::base::decimal::Decimal;
use crate::base::element::ElementType;

/// A `Number`, once any crate of the program has switched on the feature `arbitrary_precision`.
pub(crate) const NUMBER: &str = "$serde_json::private::Number";
/// A `RawValue`.
pub(crate) const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// The type and the bytes that serde_json gives a number without that feature, unless digits are lost.
pub(crate) fn exact_number(text: &str) -> Option<(ElementType, [u8; 8])> {
    if let Ok(unsigned) = text.parse::<u64>() {
        return Some((ElementType::U64, unsigned.to_le_bytes()));
    }
    if let Ok(negative @ ..0) = text.parse::<i64>() {
        return Some((ElementType::I64, negative.to_le_bytes()));
    }
    // A wider integer would come back as a float.
    if !text.contains(['.', 'e', 'E']) {
        return None;
    }
    let float: f64 = text.parse().ok()?;
    let is_exact = Decimal::parse(&format!("{float:e}"))? == Decimal::parse(text)?;
    is_exact.then_some((ElementType::F64, float.to_le_bytes()))
}
