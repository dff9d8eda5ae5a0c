//! A number as it is written in decimal, before any type has rounded it.

/// Two of these are equal if they stand for the same number, however each was spelled.
#[derive(PartialEq)]
pub(crate) struct Decimal {
    is_negative: bool,
    /// They have no zeros at either end, so there are none for zero.
    digits: String,
    /// The power of ten that the digits are multiplied by.
    exponent: i64,
}

impl Decimal {
    /// Takes a sign, digits with or without a point, and an exponent.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all_digits = [whole, fraction].concat();
        if all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }

        let significant = all_digits.trim_end_matches('0');
        let exponent = match significant {
            "" => 0,
            _ => exponent + whole.len() as i64 - significant.len() as i64,
        };
        Some(Self {
            is_negative: mantissa.starts_with('-'),
            digits: significant.trim_start_matches('0').to_owned(),
            exponent,
        })
    }

    /// Its plain digits if it is a whole number. One that no integer type holds may lack some zeros.
    pub(crate) fn to_integer_text(&self) -> Option<String> {
        /// With so many zeros, any number is beyond 128 bits.
        const MAX_ZEROS: usize = 40;

        if self.digits.is_empty() {
            return Some("0".into());
        }
        let zeros = usize::try_from(self.exponent).ok()?.min(MAX_ZEROS);
        let sign = if self.is_negative { "-" } else { "" };
        Some([sign, &self.digits, &"0".repeat(zeros)].concat())
    }
}
