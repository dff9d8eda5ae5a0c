//! The types of serde_json that are not what they seem to serde.

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use test_support::python::Scratch;

/// What a `serde_json::Number` gives a serializer under the feature `arbitrary_precision`. The feature
/// itself would change serde_json for all other tests.
struct PreciseNumber(&'static str);

impl Serialize for PreciseNumber {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const NAME: &str = "$serde_json::private::Number";
        let mut number = serializer.serialize_struct(NAME, 1)?;
        number.serialize_field(NAME, self.0)?;
        number.end()
    }
}

#[test]
fn precise_numbers_are_numbers_where_that_is_exact() {
    let digits = "0.12345678901234567890123";
    let wide = "340282366920938463463374607431768211455";
    let file = Scratch::saved(&(
        ["1", "2"].map(PreciseNumber),
        ["0.1", "2.50", "1E3"].map(PreciseNumber),
        PreciseNumber("-3"),
        PreciseNumber(digits),
        PreciseNumber(wide),
    ));
    file.check(&format!(
        r#"
        assert f["0"].dtype == "u8" and f["0"][:].tolist() == [1, 2]
        assert f["1"][:].tolist() == [0.1, 2.5, 1000] and f.attrs["2"] == -3
        assert list(f["3"].attrs.values()) == ["{digits}"]
        "#
    ));
    let (_, _, _, rounded, integer): ([u8; 2], [f64; 3], i8, f64, u128) = file.load();
    assert_eq!((rounded, integer), (digits.parse().unwrap(), u128::MAX));
}

#[test]
fn a_raw_value_loads() {
    #[derive(Serialize, Deserialize)]
    struct Request {
        body: Box<RawValue>,
        parts: Vec<Box<RawValue>>,
    }
    let raw = |text: &str| RawValue::from_string(text.to_owned()).unwrap();
    let request = Request {
        body: raw(r#"{"a":  1e400}"#),
        parts: vec![raw("[1, 2]"); 100],
    };
    let loaded: Request = Scratch::saved(&request).load();
    assert_eq!(loaded.body.get(), request.body.get());
    assert_eq!(loaded.parts[99].get(), "[1, 2]");
}
