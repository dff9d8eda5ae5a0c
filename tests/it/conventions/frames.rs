//! The columns of pandas and of anndata.

use serde::Deserialize;
use serde_hdf5::{Archive, ElementType, Matrix, Tensor};
use test_support::python::{self, Scratch};

use super::{Stored, get, get_from_file};

#[test]
fn pandas_empty_arrays_are_empty() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        import pandas as pd
        pd.DataFrame({"a": np.zeros(0), "b": np.zeros(0)}).to_hdf(path, key="frame")
        pd.Series([], dtype="i4").to_hdf(path, key="none")
        pd.Series([0.0]).to_hdf(path, key="one")
        "#,
    );
    assert!(get::<Vec<f64>>(&file, "none/values").is_empty());
    assert!(get::<Vec<String>>(&file, "none/index").is_empty());
    assert_eq!(
        get::<Tensor>(&file, "none/values").element_type(),
        ElementType::I32
    );
    let block: Matrix<f64> = get(&file, "frame/block0_values");
    assert_eq!((block.rows(), block.cols()), (0, 2));
    assert_eq!(get::<Vec<f64>>(&file, "one/values"), [0.0]);
    assert_eq!(
        get_from_file::<Stored<Vec<f64>>>(&file, "none/values")
            .value
            .len(),
        1
    );
}

#[test]
fn anndatas_nullable_and_categorical_columns_are_sequences() {
    #[derive(PartialEq, Deserialize)]
    struct Parts {
        mask: Vec<bool>,
    }
    let file = Scratch::written(
        r#"
        import anndata, pandas as pd
        anndata.settings.allow_write_nullable_strings = True
        anndata.io.write_elem(f, "obs", pd.DataFrame({
            "count": pd.array([1, None, 3], "Int64"),
            "whole": pd.array([1, 2, 3], "UInt8"),
            "flag": pd.array([None, True, False], "boolean"),
            "note": pd.array(["a", None, ""], "string"),
            "kind": pd.Categorical(["t", None, "b"]),
        }))
        "#,
    );
    let texts = |texts: [Option<&str>; 3]| texts.map(|text| text.map(String::from));
    assert_eq!(
        get::<Vec<Option<i64>>>(&file, "obs/count"),
        [Some(1), None, Some(3)]
    );
    assert_eq!(get::<Vec<u8>>(&file, "obs/whole"), [1, 2, 3]);
    assert_eq!(
        get::<Vec<Option<bool>>>(&file, "obs/flag"),
        [None, Some(true), Some(false)]
    );
    assert_eq!(
        get::<Vec<Option<String>>>(&file, "obs/note"),
        texts([Some("a"), None, Some("")])
    );
    assert_eq!(
        get::<Vec<Option<String>>>(&file, "obs/kind"),
        texts([Some("t"), None, Some("b")])
    );
    assert_eq!(get::<Parts>(&file, "obs/count").mask, [false, true, false]);

    let archive = Archive::open(&file).unwrap();
    let count = archive.entry("obs/count").unwrap();
    assert_eq!(count.rows::<Option<u8>>(1..).unwrap(), [None, Some(3)]);
    assert_eq!(count.get::<Vec<i64>>().unwrap_err().path(), "/obs/count/1");
}
