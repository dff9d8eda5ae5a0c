#![cfg(feature = "systemds")]
//! SystemDS's matrices, against ones that SystemDS wrote.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_hdf5::{Archive, ErrorKind, Matrix, systemds};
use serde_json::Value;
use test_support::python::Scratch;

use crate::fixtures;

/// Loads a file of SystemDS, and checks that we write the same bytes but for the time.
fn rewritten(path: &Path, name: &str) -> Matrix<f64> {
    let scratch = Scratch::new();
    let matrix = Archive::open(path).unwrap().get(name).unwrap();
    systemds::write(&scratch, name, &matrix).unwrap();
    let mut expected = fs::read(path).unwrap();
    expected[956..960].fill(0);
    assert!(fs::read(&scratch).unwrap() == expected, "{path:?}");
    matrix
}

#[test]
fn written_bytes_are_systemds_own() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/systemds/dense_4x3.h5");
    assert_eq!(rewritten(&path, "X").row(2), [7.0, -8.25, 9.0]);
    assert_eq!(
        serde_hdf5::from_file::<BTreeMap<String, Matrix<f64>>>(&path).unwrap()["X"].rows(),
        4
    );
}

#[test]
fn h5py_reads_streamed_and_empty_matrices() {
    let scratch = Scratch::new();
    let mut writer = systemds::Writer::create(&scratch, &"n".repeat(63), 2, 2).unwrap();
    writer.write(&[1.0]).unwrap();
    writer.write(&[2.0, 3.0, 4.0]).unwrap();
    writer.finish().unwrap();
    assert_eq!(
        scratch.check("print(f['n' * 63][:].tolist())").trim(),
        "[[1.0, 2.0], [3.0, 4.0]]"
    );
    systemds::write(&scratch, "X", &Matrix::new(0, 3, vec![]).unwrap()).unwrap();
    assert_eq!(scratch.check("print(f['X'][:].shape)").trim(), "(0, 3)");
}

#[test]
fn bad_names_sizes_and_counts_leave_no_file() {
    let scratch = Scratch::new();
    let create = |name: &str, rows| systemds::Writer::create(&scratch, name, rows, 1);
    for name in ["", ".", "a/b", "é", &"n".repeat(64)] {
        assert_eq!(create(name, 1).unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert_eq!(create("X", 1 << 31).unwrap_err().kind(), ErrorKind::Range);
    let too_many = create("X", 1).unwrap().write(&[1.0, 2.0]);
    assert_eq!(too_many.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(
        create("X", 1).unwrap().finish().unwrap_err().kind(),
        ErrorKind::Invalid
    );
    assert_eq!(fs::read_dir(&scratch.folder).unwrap().count(), 0);
}

/// A number of the fixtures' JSON, which has those that are not finite as strings.
fn number(value: &Value) -> f64 {
    match value.as_str() {
        Some(text) => text.parse().unwrap(),
        None => value.as_f64().unwrap(),
    }
}

/// The JSON lists all values of a dense matrix, and of a sparse one those that are not zero.
fn expected_values(expected: &Value, rows: usize, cols: usize) -> Vec<f64> {
    if let Some(values) = expected["values"].as_array() {
        return values.iter().map(number).collect();
    }
    let mut values = vec![0.0; rows * cols];
    for entry in expected["nonzeros_row_col_value"].as_array().unwrap() {
        let row = number(&entry[0]) as usize;
        let col = number(&entry[1]) as usize;
        values[row * cols + col] = number(&entry[2]);
    }
    values
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_give_their_values_and_are_written_alike() {
    for (path, expected) in fixtures::shared("systemds", "h5", 7) {
        let matrix = rewritten(&path, expected["dataset"].as_str().unwrap());
        assert_eq!(
            serde_json::json!([matrix.rows(), matrix.cols()]),
            expected["shape"]
        );
        let values = expected_values(&expected, matrix.rows(), matrix.cols());
        assert_eq!(
            format!("{:?}", matrix.as_slice()),
            format!("{values:?}"),
            "{path:?}"
        );
    }
}
