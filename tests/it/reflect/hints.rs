//! Storage hints and descriptions.

use serde::{Deserialize, Serialize};
use serde_hdf5::{Matrix, Options, SparseVector};
use test_support::python::Scratch;

use super::everywhere;

#[derive(Serialize)]
pub struct Row {
    id: u32,
    loss: f32,
}

fn rows(len: u32) -> Vec<Row> {
    (0..len).map(|id| Row { id, loss: 0.5 }).collect()
}

#[test]
fn hints_choose_the_storage_and_belong_to_their_type() {
    #[serde_hdf5::storage]
    #[derive(Debug, Serialize, Deserialize)]
    struct Hinted<T> {
        /// The learning rate.
        #[hdf5(dataset)]
        rate: f64,
        #[hdf5(attribute)]
        sizes: Vec<T>,
        #[hdf5(gzip = 6, chunk = [16, 50])]
        weights: Matrix<f32>,
        #[hdf5(compound)]
        table: Vec<(u8, f32)>,
        #[hdf5(groups)]
        apart: Vec<Vec<u8>>,
        #[hdf5(packed)]
        sparse: Vec<SparseVector<f32>>,
        #[hdf5(gzip = 1)]
        #[serde(with = "serde_bytes")]
        raw: Vec<u8>,
    }
    let weights = Matrix::new(200, 120, (0..24_000).map(|n| n as f32).collect()).unwrap();
    let sparse = vec![SparseVector::new(2, vec![1], vec![1.0]).unwrap()];
    let value = Hinted {
        rate: 0.1,
        sizes: vec![1u8],
        weights,
        table: vec![(1, 2.0)],
        apart: vec![vec![1], vec![2]],
        sparse,
        raw: vec![0; 5000],
    };
    everywhere(&value);
    Scratch::saved_with(&Options::new().descriptions(true), &value).check(
        r#"
        assert f["rate"][()] == 0.1 and f.attrs["$doc.rate"] == "The learning rate." and f.attrs["sizes"].tolist() == [1]
        w = f["weights"]
        assert (w.compression_opts, w.chunks) == (6, (16, 50)) and (w[:].ravel() == np.arange(24000)).all()
        assert f["apart/1"][0] == 2 and f["sparse"].attrs["encoding-type"] == "csr_matrix" and f["raw"].compression == "gzip"
        assert f["table"].dtype.names == ("0", "1")
        "#,
    );

    mod one {
        #[serde_hdf5::storage]
        #[derive(serde::Serialize)]
        pub struct Config {
            #[hdf5(dataset)]
            pub x: u8,
            #[hdf5(compound)]
            pub rows: Vec<super::Row>,
        }
    }
    #[derive(Serialize)]
    struct Config {
        x: u8,
    }
    let both = (
        one::Config {
            x: 1,
            rows: rows(2),
        },
        Config { x: 2 },
    );
    Scratch::saved(&both).check(
        r#"assert f["0/x"][()] == 1 and f["1"].attrs["x"] == 2 and f["0/rows"]["id"][1] == 1"#,
    );
}
