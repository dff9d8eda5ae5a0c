//! Setting parameters from text.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{ErrorKind, Matrix, Parameter, Reflect, Tensor, Value, from_value, to_value};

use super::{assert_says, svm};

#[derive(Serialize, Deserialize, Reflect)]
struct Holder<T> {
    field: T,
}

/// Sets a field of type `T` from text, and checks that an error has changed nothing.
#[track_caller]
fn parse<T>(text: &str) -> serde_hdf5::Result<T>
where
    T: Default + Debug + PartialEq + Serialize + DeserializeOwned + 'static,
{
    let mut holder = Holder {
        field: T::default(),
    };
    let outcome = holder.set_parameter_from_str("field", text);
    if let Err(error) = &outcome {
        assert_eq!(holder.field, T::default());
        assert!(error.path().starts_with("/field"), "{error}");
    }
    outcome.map(|()| holder.field)
}

#[track_caller]
fn assert_parses<T>(text: &str, expected: T)
where
    T: Default + Debug + PartialEq + Serialize + DeserializeOwned + 'static,
{
    assert_eq!(parse::<T>(text).unwrap(), expected);
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    #[default]
    Relu,
    None,
    Leaky(f32),
    Clamp {
        low: i8,
        high: i8,
    },
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct RunId(String);

#[test]
fn the_type_decides_what_a_word_means() {
    assert_parses("007", "007".to_owned());
    assert_parses("007", 7u8);
    assert_parses("007", RunId("007".into()));
    assert_parses(" [a, \"b] ", " [a, \"b] ".to_owned());
    assert_parses("none", "none".to_owned());
    assert_parses("1e-3", 0.001f32);
    assert_parses("-inf", f64::NEG_INFINITY);
    assert_parses("0.5", half::f16::from_f32(0.5));
    assert_parses("3", half::bf16::from_f32(3.0));
    assert_parses("true", true);
    assert_parses("7", '7');
    assert_parses(&u128::MAX.to_string(), u128::MAX);
    assert_parses(&i128::MIN.to_string(), i128::MIN);
    assert_parses("runs/1", PathBuf::from("runs/1"));
    assert_parses("192.0.2.1", Some(Ipv4Addr::new(192, 0, 2, 1)));
    assert_parses("none", Activation::None);
    assert_parses("1", Some("1".to_owned()));
    assert_parses("1", Some(1.0f32));
    assert_parses("1", Value::I64(1));
}

#[test]
fn numbers_and_words_are_taken_as_people_type_them() {
    assert_parses("1_000", 1000u16);
    assert_parses("1_000.5", 1000.5f32);
    assert_parses("1e3", 1000u16);
    assert_parses("2.5E+2", 250u8);
    assert_parses("9007199254740993e0", 9_007_199_254_740_993u64);
    assert_parses("2024_01", Value::from("2024_01"));
    assert_parses("TRUE", true);
    assert_parses(
        "['a', 'b, c', it's]",
        ["a", "b, c", "it's"].map(String::from),
    );
    assert_parses("{'lr': 1e-1}", BTreeMap::from([("lr".to_owned(), 0.1)]));
    assert_parses("\"none\"", Some("none".to_owned()));
    assert_parses("'None'", Some("None".to_owned()));
    assert_parses("128,256", vec![128u16, 256]);
    assert_parses("1, 000", vec![1u16, 0]);

    assert_eq!(
        parse::<u16>("1e-3").unwrap_err().kind(),
        ErrorKind::Mismatch
    );
    assert_eq!(parse::<u16>("1e9").unwrap_err().kind(), ErrorKind::Range);
    for text in ["1,000", "[10,000, 20,000]", "1,050.5"] {
        assert_says(&parse::<Vec<f32>>(text).unwrap_err(), "thousands");
    }
}

#[test]
fn a_path_with_an_empty_name_sets_nothing() {
    let rates = BTreeMap::from([("a".to_owned(), 1u8)]);
    let mut holder = Holder { field: rates };
    let error = holder.set_parameter_from_str("field/", "{}").unwrap_err();
    assert_eq!((error.kind(), holder.field.len()), (ErrorKind::Invalid, 1));
}

#[test]
fn three_words_empty_an_option() {
    for word in ["None", "none", "null"] {
        let mut clip = Some(1.0f32);
        clip.set_parameter_from_str("", word).unwrap();
        assert_eq!(clip, None);
    }
}

#[test]
fn collections_are_written_in_brackets() {
    for text in ["[1, 2]", "(1,2)", "1,2", " [ 1 , 2, ] "] {
        assert_parses(text, vec![1u8, 2]);
        assert_parses(text, [1.0f32, 2.0]);
        assert_parses(text, ("1".to_owned(), 2i64));
    }
    assert_parses("[]", Vec::<u8>::new());
    assert_parses("3", vec![3u8]);
    assert_parses("[1], [2, 3]", vec![vec![1u8], vec![2, 3]]);
    assert_parses("[1, null]", vec![Some(1u8), None]);
    assert_parses(
        r#"[007, "é, \"b\"]"]"#,
        vec!["007".to_owned(), r#"é, "b"]"#.to_owned()],
    );
    assert_parses(
        r#"{"1": a:b, 2=c}"#,
        BTreeMap::from([("1".to_owned(), "a:b".to_owned()), ("2".into(), "c".into())]),
    );
    assert_parses("secs=2,nanos=0", Duration::from_secs(2));
    assert_parses("{leaky: 0.1}", Activation::Leaky(0.1));
    assert_parses(
        "[relu, {clamp: {low: -1, high: 1}}]",
        vec![Activation::Relu, Activation::Clamp { low: -1, high: 1 }],
    );
}

#[test]
fn nested_lists_fill_arrays() {
    let text = "[[1, 2.5], [3, 4]]";
    assert_parses(text, Matrix::new(2, 2, vec![1f32, 2.5, 3.0, 4.0]).unwrap());
    assert_parses(text, ndarray::arr2(&[[1f32, 2.5], [3.0, 4.0]]));
    assert_parses("0.1, 2", ndarray::arr1(&[0.1f32, 2.0]));
    assert_parses("[]", ndarray::Array1::<f32>::zeros(0));
    #[cfg(feature = "nalgebra")]
    assert_parses(
        text,
        nalgebra::DMatrix::from_row_slice(2, 2, &[1f64, 2.5, 3.0, 4.0]),
    );

    let mut tensor = Tensor::from(vec![0f32]);
    tensor.set_parameter_from_str("", "[[1], [2]]").unwrap();
    assert_eq!(tensor, Tensor::new([2, 1], vec![1f32, 2.0]).unwrap());
}

#[test]
fn text_that_does_not_fit_is_an_error() {
    assert_eq!(parse::<u8>("256").unwrap_err().kind(), ErrorKind::Range);
    assert_eq!(parse::<u8>("-1").unwrap_err().kind(), ErrorKind::Range);
    assert_eq!(parse::<f32>("1e300").unwrap_err().kind(), ErrorKind::Range);
    assert_eq!(
        parse::<half::f16>("1e9").unwrap_err().kind(),
        ErrorKind::Range
    );
    assert_says(
        &parse::<u8>("1.5").unwrap_err(),
        "expected u8, found the text `1.5`",
    );
    assert_says(&parse::<bool>("yes").unwrap_err(), "`true` or `false`");
    assert_says(&parse::<char>("ab").unwrap_err(), "a character");
    assert_says(
        &parse::<Vec<u8>>("[1, x]").unwrap_err(),
        "/field/1: expected u8",
    );
    assert_says(&parse::<Vec<u8>>("[1, 2").unwrap_err(), "do not pair up");
    assert_says(&parse::<Vec<u8>>("1,,2").unwrap_err(), "before each comma");
    assert_says(
        &parse::<(u8, u8)>("1,2,3").unwrap_err(),
        "expected 2 elements, found 3",
    );
    assert_says(
        &parse::<Matrix<u8>>("[[1], [2, 3]]").unwrap_err(),
        "rows of one length",
    );
    assert_says(&parse::<Activation>("tanh").unwrap_err(), "`relu`");
    assert_says(
        &parse::<Activation>("leaky").unwrap_err(),
        "`{leaky: data}`",
    );
    assert_says(
        &parse::<OneField>("{a: 1, b: 2}").unwrap_err(),
        "/field/b: there is no such field",
    );

    let deep = "[".repeat(2000) + &"]".repeat(2000);
    assert_eq!(parse::<Value>(&deep).unwrap_err().kind(), ErrorKind::Limit);
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct OneField {
    a: u8,
}

#[test]
fn text_reaches_through_objects_and_keeps_ties() {
    let mut svm = svm();
    for (path, text) in [
        ("kernel/width", "4"),
        ("others/0/width", "6e0"),
        ("left", "[7, 8]"),
        ("raw", "2,3"),
        ("weights", "5"),
        ("schedule/Decay/rate", "0.5"),
    ] {
        svm.set_parameter_from_str(path, text).unwrap();
    }
    assert_eq!(
        format!("{:?}", svm.kernel),
        "Gaussian { sigma: 4.0, cache: 9 }"
    );
    assert_eq!(svm.parameter("others/1/width").unwrap(), Value::F64(6.0));
    assert_eq!(svm.right.read().to_vec(), [7.0, 8.0]);
    assert_eq!(svm.raw, [2, 3]);
    assert_eq!(svm.dense.weights, [5]);
    assert_eq!(format!("{:?}", svm.schedule), "Decay { rate: 0.5 }");

    svm.set_parameter_from_str("kernel", "Linear").unwrap();
    assert_eq!(format!("{:?}", svm.kernel), "Linear");
    svm.set_parameter_from_str("kernel", "{Rbf: {width: 2}}")
        .unwrap();
    assert_eq!(svm.parameter("kernel/width").unwrap(), Value::F64(2.0));
}

#[test]
fn a_handwritten_impl_takes_text_by_its_present_values() {
    #[derive(Default, Serialize, Deserialize)]
    struct Manual {
        name: String,
        note: Option<String>,
        clip: Option<f32>,
    }
    impl Reflect for Manual {
        fn parameter(&self, path: &str) -> serde_hdf5::Result<Value> {
            Ok(to_value(self)?.get(path).unwrap().clone())
        }

        fn set_parameter(&mut self, path: &str, value: Value) -> serde_hdf5::Result<()> {
            match path {
                "name" => self.name = from_value(&value)?,
                "note" => self.note = from_value(&value)?,
                _ => self.clip = from_value(&value)?,
            }
            Ok(())
        }

        fn list_parameters(&self, _: &str, _: &mut Vec<Parameter>) {}
    }

    let mut manuals = vec![Manual::default()];
    for path in ["0/name", "0/note", "0/clip"] {
        manuals.set_parameter_from_str(path, "007").unwrap();
    }
    assert_eq!(manuals[0].name, "007");
    assert_eq!(manuals[0].note.as_deref(), Some("007"));
    assert_eq!(manuals[0].clip, Some(7.0));

    let error = manuals.set_parameter_from_str("0/clip", "x").unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Mismatch, "/0/clip")
    );
    assert!(error.message().contains("found the text `x`"), "{error}");
    manuals.set_parameter_from_str("0/clip", "none").unwrap();
    assert_eq!(manuals[0].clip, None);
}
