//! What saves with some options loads with the defaults, however well it compresses.

use std::collections::BTreeMap;

use proptest::prelude::{Just, Strategy, prop_assert_eq, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Compression, ErrorKind, Layout, Options, Shared, Tensor, hdf5};
use test_support::python::Scratch;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct One<T> {
    a: T,
}

/// Saves a value, and loads it with the default options.
#[track_caller]
fn assert_loads<T: Serialize + DeserializeOwned + PartialEq>(options: &Options, value: &T) {
    let bytes = options.to_vec(value).unwrap();
    assert!(serde_hdf5::from_slice::<T>(&bytes).unwrap() == *value);
}

fn gzip() -> Options {
    Options::new().sync(false).compression(Compression::Gzip(6))
}

#[test]
fn five_million_equal_records_load() {
    assert_loads(&gzip(), &vec![One { a: 0u8 }; 5_000_000]);
}

#[test]
fn rows_that_hold_no_data_load() {
    let file = Scratch::saved(&vec![One { a: () }; 5_000_000]);
    assert_eq!(file.load::<Vec<One<()>>>().len(), 5_000_000);
    assert!(file.size() < 20_000, "{}", file.size());
    file.check(r#"assert f.attrs["$rows"] == 5_000_000 and not list(f)"#);
}

#[test]
fn a_mask_that_another_tool_compressed_loads() {
    let file = Scratch::written(
        r#"
        mask = np.zeros((512, 512, 512), "u1")
        mask[200:300, 200:300, 200:300] = 1
        f.create_dataset("mask", data=mask, compression="gzip")
        "#,
    );
    assert!(file.size() < 512 << 10);
    let loaded: BTreeMap<String, Tensor> = file.load();
    assert_eq!(loaded["mask"].shape(), [512, 512, 512]);
}

#[test]
fn saving_many_shared_values_meets_no_limit_of_a_load() {
    let pairs: Vec<_> = (0..10_300)
        .map(|n| {
            let value = Shared::new(n);
            (value.clone(), value)
        })
        .collect();
    let bytes = Options::new()
        .max_objects(10)
        .max_bytes(10)
        .to_vec(&pairs)
        .unwrap();
    let loaded: Vec<(Shared<i32>, Shared<i32>)> = serde_hdf5::from_slice(&bytes).unwrap();
    assert_eq!(loaded, pairs);
    assert!(loaded.iter().all(|(first, second)| first.ptr_eq(second)));
}

/// More zeros than a file of their zstd size may expand to.
const ZEROS: usize = 200 << 20;

fn zstd() -> Options {
    Options::new().sync(false).compression(Compression::Zstd(1))
}

#[track_caller]
fn assert_holds_zeros(file: &Scratch) {
    let mut loaded: BTreeMap<String, Tensor> = file.load();
    assert_eq!(loaded.remove("zeros").unwrap().len(), ZEROS);
    assert!(file.size() < 1 << 20, "{}", file.size());
}

#[test]
fn every_way_of_writing_keeps_a_file_loadable() {
    let zeros = vec![0u8; ZEROS];

    let saved = Scratch::saved_with(&zstd(), &BTreeMap::from([("zeros", &zeros)]));
    assert_holds_zeros(&saved);
    saved.check(r#"assert list(f) == ["zeros"]"#);
    serde_hdf5::repack(&saved, &saved).unwrap();
    assert_holds_zeros(&saved);

    let put = Scratch::new();
    zstd().create(&put).unwrap().put("zeros", &zeros).unwrap();
    assert_holds_zeros(&put);

    let appended = Scratch::new();
    zstd().create(&appended).unwrap();
    for frame in zeros.chunks(ZEROS / 10) {
        zstd()
            .edit(&appended)
            .unwrap()
            .append("zeros", frame)
            .unwrap();
    }
    assert_holds_zeros(&appended);

    let member = Scratch::new();
    let file = member.open_with_libhdf5(hdf5::OpenMode::Create);
    zstd().to_group(&file, "zeros", &zeros).unwrap();
    file.close().unwrap();
    assert_holds_zeros(&member);
}

#[test]
fn an_edit_does_not_pad_a_file_for_what_it_only_declares() {
    let file = Scratch::written(r#"f.create_dataset("bomb", (2**48,), "f4", chunks=(1024,))"#);
    let mut archive = zstd().edit(&file).unwrap();
    archive.put("zeros", &vec![0u8; 1 << 20]).unwrap();
    archive.close().unwrap();
    serde_hdf5::repack(&file, &file).unwrap();

    assert!(file.size() < 100_000, "{}", file.size());
    let error = Archive::open(&file)
        .unwrap()
        .get::<Vec<f32>>("bomb")
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

/// A row that costs a load more than it takes in a compressed file.
#[derive(Clone, Copy, Debug)]
enum Row {
    Unit,
    Text,
    Optional,
    Tuple,
    EmptyList,
    Variant,
}

/// A value that is large, deep and shared, and how it is saved.
#[derive(Clone, Debug)]
struct Case {
    row: Row,
    len: usize,
    depth: usize,
    holders: usize,
    compression: Compression,
    layout: Layout,
}

/// A chain of structs, at whose end several handles lead to one sequence.
#[derive(PartialEq, Serialize, Deserialize)]
struct Chain<T: 'static> {
    next: Option<Box<Chain<T>>>,
    holders: Vec<Shared<Vec<T>>>,
}

impl Case {
    fn strategy() -> impl Strategy<Value = Self> {
        let rows = [
            Row::Unit,
            Row::Text,
            Row::Optional,
            Row::Tuple,
            Row::EmptyList,
            Row::Variant,
        ];
        let row = proptest::sample::select(rows.to_vec());
        // A file of any size may have four million rows, so the longest sequences pass that.
        let len =
            prop_oneof![6 => 0..200usize, 3 => 0..100_000usize, 1 => 4_500_000..5_000_000usize];
        let depth = prop_oneof![0..4usize, 240..260usize];
        let compression = prop_oneof![
            Just(Compression::None),
            Just(Compression::Gzip(1)),
            Just(Compression::Zstd(1))
        ];
        let layout = prop_oneof![
            Just(Layout::Dataset),
            Just(Layout::Columns),
            Just(Layout::Compound)
        ];
        (row, len, depth, 1..4usize, compression, layout).prop_map(
            |(row, len, depth, holders, compression, layout)| Self {
                row,
                len,
                depth,
                holders,
                compression,
                layout,
            },
        )
    }

    /// The length that loads back, or `None` if the value is too deep to be saved.
    fn loaded_len(&self) -> serde_hdf5::Result<Option<usize>> {
        match self.row {
            Row::Unit => self.loaded_len_of(()),
            Row::Text => self.loaded_len_of(String::new()),
            Row::Optional => self.loaded_len_of(None::<u8>),
            Row::Tuple => self.loaded_len_of((0u8, false)),
            Row::EmptyList => self.loaded_len_of(Vec::<u8>::new()),
            Row::Variant => self.loaded_len_of(Ok::<u8, ()>(0)),
        }
    }

    fn loaded_len_of<T: Clone + Serialize + DeserializeOwned + 'static>(
        &self,
        row: T,
    ) -> serde_hdf5::Result<Option<usize>> {
        let rows = Shared::new(vec![row; self.len]);
        let mut chain = Chain {
            next: None,
            holders: vec![rows; self.holders],
        };
        for _ in 0..self.depth {
            chain = Chain {
                next: Some(Box::new(chain)),
                holders: Vec::new(),
            };
        }
        let options = Options::new()
            .compression(self.compression)
            .layout("**", self.layout);
        let bytes = match options.to_vec(&chain) {
            Err(error) if error.kind() == ErrorKind::Limit => return Ok(None),
            saved => saved?,
        };

        let mut loaded: Chain<T> = serde_hdf5::from_slice(&bytes)?;
        while let Some(next) = loaded.next {
            loaded = *next;
        }
        let len = loaded.holders[0].read().len();
        Ok(Some(len))
    }
}

#[test]
fn what_saves_loads_at_any_size_depth_sharing_and_compression() {
    let config = Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&Case::strategy(), |case| {
        match case.loaded_len()? {
            Some(len) => prop_assert_eq!(len, case.len),
            None => proptest::prop_assert!(case.depth > 250, "it did not save"),
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn equal_values_save_the_same_bytes() {
    use serde_hdf5::{Tensor, Value, to_value, to_vec};

    let tensor = Tensor::new(vec![2], vec![1.0f32, 2.0]).unwrap();
    let values = [
        to_value(&vec![1.0f32, 2.0]).unwrap(),
        to_value(&[1.0f32, 2.0]).unwrap(),
        to_value(&ndarray::arr1(&[1.0f32, 2.0])).unwrap(),
        to_value(&tensor).unwrap(),
        Value::from(vec![1.0f32, 2.0]),
        Value::Tensor(tensor),
    ];
    for first in &values {
        for second in &values {
            let save_alike = to_vec(first).unwrap() == to_vec(second).unwrap();
            assert_eq!(first == second, save_alike, "{first:?} and {second:?}");
        }
    }
}

#[test]
fn reserving_a_value_leaves_the_limit_on_objects_to_its_read() {
    let arrays: BTreeMap<_, _> = (0..50).map(|n| (format!("w{n}"), vec![n; 100])).collect();
    let file = Scratch::saved(&arrays);
    let archive = Options::new().max_objects(70).open(&file).unwrap();
    let root = archive.entry("").unwrap();
    for _ in 0..3 {
        assert_eq!(root.reserve_all().unwrap(), 50 * 100 * 4);
    }
    assert_eq!(root.get::<BTreeMap<String, Vec<i32>>>().unwrap(), arrays);
    assert_eq!(archive.file_size().unwrap(), file.size());

    let archive = Options::new().max_bytes(1000).open(&file).unwrap();
    let error = archive.entry("").unwrap().reserve_all().unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::Limit, "/w10"));
}
