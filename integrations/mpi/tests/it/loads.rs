//! Each rank loads its own box of any file.

use std::collections::BTreeMap;
use std::path::Path;

use mpi::traits::Communicator;
use serde::Deserialize;
use serde_hdf5::{Layout, Options};
use serde_hdf5_mpi::{Sharded, Split, load};
use test_support::io_counts::IoCounts;
use test_support::python::{self, Scratch};

use crate::job::{counting, on_ranks_after, share};

#[test]
fn a_file_from_h5py_loads_along_any_axis() {
    #[derive(Deserialize)]
    struct Scan {
        plain: Sharded<u32>,
        compressed: Sharded<u32>,
        big_endian: Sharded<u32>,
    }

    let write = |path: &Path| {
        let script = r#"
            x = np.arange(2 * 70 * 9, dtype="u4").reshape(2, 70, 9)
            with h5py.File(path, "w") as f:
                f["plain"] = x
                f.create_dataset("compressed", data=x, chunks=(1, 16, 4), compression="gzip")
                f["big_endian"] = x.astype(">u2")
        "#;
        python::run(path, script);
    };
    on_ranks_after(write, 3, |world, path| {
        for axis in 0..3 {
            let scan: Scan = load(world, path, move |_, _| Split::Along(axis)).unwrap();
            let expected = share(world, 0, &[2, 70, 9], axis);
            assert_eq!(scan.plain, expected);
            assert_eq!(scan.compressed, expected);
            assert_eq!(scan.big_endian, expected);
        }
    });
}

#[test]
fn each_array_is_split_by_its_path() {
    let write = |path: &Path| {
        let arrays = ["up", "down", "norm"].map(|name| (name, [[0u32, 1], [2, 3]]));
        let value = BTreeMap::from([("model", BTreeMap::from(arrays))]);
        serde_hdf5::to_file(path, &value).unwrap();
    };
    on_ranks_after(write, 2, |world, path| {
        let split = |path: Option<&str>, _: &[usize]| match path {
            Some("/model/up") => Split::Along(0),
            Some("/model/down") => Split::Along(1),
            _ => Split::Whole,
        };
        let loaded: BTreeMap<String, BTreeMap<String, Sharded<u32>>> =
            load(world, path, split).unwrap();
        let arrays = &loaded["model"];
        let rank = world.rank() as u32;
        assert_eq!(arrays["up"].as_slice(), [2 * rank, 2 * rank + 1]);
        assert_eq!(arrays["down"].as_slice(), [rank, rank + 2]);
        assert_eq!(arrays["norm"].as_slice(), [0, 1, 2, 3]);
    });
}

#[test]
fn a_row_of_a_column_has_no_path() {
    let write = |path: &Path| {
        let layer = BTreeMap::from([("w", serde_hdf5::Tensor::from(vec![0u32, 1]))]);
        let options = Options::new().layout("", Layout::Columns);
        options.to_file(path, &vec![layer; 3]).unwrap();
    };
    on_ranks_after(write, 2, |world, path| {
        let split = |path: Option<&str>, _: &[usize]| {
            assert_eq!(path, None);
            Split::Along(0)
        };
        let layers: Vec<BTreeMap<String, Sharded<u32>>> = load(world, path, split).unwrap();
        assert_eq!(layers[2]["w"], share(world, 0, &[2], 0));
    });
}

#[test]
fn a_rank_reads_only_its_own_box() {
    let write = |path: &Path| serde_hdf5::to_file(path, &vec![vec![1u32; 16_384]; 256]).unwrap();
    on_ranks_after(write, 4, |world, path| {
        // By columns, each of the 256 rows also costs a part of two of the seal's blocks.
        for (axis, margins) in [(0, 0), (1, 256 * 4096)] {
            let before = IoCounts::of_process().read;
            let array: Sharded<u32> = load(world, path, move |_, _| Split::Along(axis)).unwrap();
            let read = IoCounts::of_process().read - before;
            assert_eq!(size_of_val(array.as_slice()), 4 << 20);
            assert!(read < (4 << 20) + margins + (256 << 10), "{read}");
        }
    });
}

#[test]
fn one_process_saves_and_loads_a_whole_array_and_refuses_a_part() {
    let file = Scratch::new();
    let whole = counting(0, &[2, 3], &[0..2, 0..3]);
    serde_hdf5::to_file(&file.path, &whole).unwrap();
    let loaded: Sharded<u32> = serde_hdf5::from_file(&file.path).unwrap();
    assert_eq!(loaded, whole);

    let part = counting(0, &[2, 3], &[0..1, 0..3]);
    let error = serde_hdf5::to_file(&file.path, &part).unwrap_err();
    assert!(error.message().contains("only a part"), "{error}");
}

#[test]
fn a_box_must_fit_its_array_and_its_elements() {
    let error = |shape: &[usize], ranges: &[_], len| {
        let array = Sharded::new(shape, ranges, vec![0u8; len]);
        array.unwrap_err().to_string()
    };
    assert_eq!(
        error(&[4], &[2..5], 3),
        "the box [2..5] is not inside an array of shape [4]"
    );
    assert_eq!(
        error(&[4, 2], &[2..4], 2),
        "the box [2..4] is not inside an array of shape [4, 2]"
    );
    assert_eq!(
        error(&[4], &[2..4], 3),
        "the box [2..4] has 2 elements, and 3 were given"
    );
    assert_eq!(
        error(&[], &[], 1),
        "a sharded array needs at least one axis"
    );
}
