//! Round trips of arbitrary values, in every layout. A value that fails is shrunk before it is shown.

use std::cell::RefCell;
use std::path::Path;
use std::{env, fs, panic, slice};

use proptest::prelude::{Just, Strategy, TestCaseError, prop_assert, prop_oneof};
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestError, TestRunner};
use serde::de::{Deserialize, DeserializeSeed, Deserializer};
use serde_hdf5::{
    Compression, Layout, Options, Value, from_file, from_slice, from_value, to_value, to_vec,
};
use test_support::python;

use crate::arbitrary::{Any, AnyValues};

thread_local! {
    static EXPECTED: RefCell<Option<Any>> = const { RefCell::new(None) };
}

/// This type loads only from the value in `EXPECTED`.
struct Expected;

impl<'de> Deserialize<'de> for Expected {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        EXPECTED.with_borrow(|expected| expected.as_ref().unwrap().deserialize(deserializer))?;
        Ok(Self)
    }
}

/// The options that a value is saved with.
#[derive(Clone, Copy, Debug)]
enum Saving {
    Default,
    Groups,
    Columns,
    CompoundsAndDatasets,
    PackedAndAttributes,
    CompressedAndUnsealed,
}

impl Saving {
    fn strategy() -> impl Strategy<Value = Self> {
        prop_oneof![
            5 => Just(Self::Default),
            1 => Just(Self::Groups),
            2 => Just(Self::Columns),
            1 => Just(Self::CompoundsAndDatasets),
            1 => Just(Self::PackedAndAttributes),
            1 => Just(Self::CompressedAndUnsealed),
        ]
    }

    fn options(self) -> Options {
        let options = Options::new();
        match self {
            Self::Default => options,
            Self::Groups => options.layout("**", Layout::Groups),
            Self::Columns => options.layout("**", Layout::Columns),
            Self::CompoundsAndDatasets => options
                .layout("**", Layout::Compound)
                .layout("**", Layout::Dataset),
            Self::PackedAndAttributes => options
                .layout("**", Layout::Packed)
                .layout("**", Layout::Attribute),
            Self::CompressedAndUnsealed => options.compression(Compression::Gzip(1)).seal(false),
        }
    }
}

/// Every runner draws the same cases. `SERDE_HDF5_CASES` asks for another number of them.
fn runner(usual_cases: u32) -> TestRunner {
    let cases = match env::var("SERDE_HDF5_CASES") {
        Ok(cases) => cases.parse().unwrap(),
        Err(_) => usual_cases,
    };
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        max_shrink_time: 120_000,
        ..Config::default()
    })
}

#[track_caller]
fn for_all(usual_cases: u32, test: impl Fn(&Any, Options) -> TestCaseResult) {
    let cases = (AnyValues, Saving::strategy());
    let result = runner(usual_cases).run(&cases, |(value, saving)| test(&value, saving.options()));
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

/// Makes an error fail the case, and says in which step it happened.
fn step<T>(name: &str, result: serde_hdf5::Result<T>) -> Result<T, TestCaseError> {
    result.map_err(|error| TestCaseError::fail(format!("{name}: {error}")))
}

#[test]
fn arbitrary_values_come_back_equal() {
    for_all(1500, |value, options| {
        EXPECTED.set(Some(value.clone()));
        let bytes = step("saving", options.to_vec(value))?;
        let again = step("saving again", options.to_vec(value))?;
        prop_assert!(again == bytes, "two saves differ");
        step("loading", from_slice::<Expected>(&bytes))?;

        let untyped: Value = step("loading a Value", from_slice(&bytes))?;
        step("from the Value", from_value::<Expected>(&untyped))?;
        let resaved = step("saving the Value", to_vec(&untyped))?;
        step("from the Value's file", from_slice::<Expected>(&resaved))?;

        let converted = step("to_value", to_value(value))?;
        step("from to_value", from_value::<Expected>(&converted))?;
        Ok(())
    });
}

/// Saves a value as `N.h5`, and what the Python reader should find in it as `N.json`.
fn save_case(folder: &Path, number: usize, value: &Any, options: Options) -> TestCaseResult {
    let path = folder.join(format!("{number}.h5"));
    step("saving", options.sync(false).to_file(&path, value))?;
    fs::write(path.with_extension("json"), value.logical().to_string())?;
    Ok(())
}

/// Saves the cases as `0.h5`, `1.h5` and so on, and has `check` look at that folder with their values.
fn for_all_in_python(usual_cases: u32, check: fn(&Path, &[Any])) {
    let folder = tempfile::tempdir().unwrap();
    let values = RefCell::new(Vec::new());
    for_all(usual_cases, |value, options| {
        let number = values.borrow().len();
        values.borrow_mut().push(value.clone());
        save_case(folder.path(), number, value, options)
    });

    // Python is slow to start, so it gets all cases at once. Only after a failure does it get them
    // again one by one, which lets proptest find the case and shrink it.
    let values = values.into_inner();
    if let Err(failure) = panic::catch_unwind(|| check(folder.path(), &values)) {
        for_all(usual_cases, |value, options| {
            let folder = tempfile::tempdir()?;
            save_case(folder.path(), 0, value, options)?;
            check(folder.path(), slice::from_ref(value));
            Ok(())
        });
        panic::resume_unwind(failure);
    }
}

#[test]
fn a_reader_written_from_the_specification_agrees() {
    for_all_in_python(600, |folder, values| {
        let script = r#"
            import compare_reader
            print(compare_reader.compare(path))
        "#;
        assert_eq!(python::run(folder, script).trim(), values.len().to_string());
    });
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn arbitrary_values_come_back_equal_through_the_python_package() {
    for_all_in_python(600, |folder, values| {
        let script = r#"
            import pathlib, serde_hdf5
            for file in list(pathlib.Path(path).glob("*.h5")):
                serde_hdf5.save(file.with_suffix(".back"), serde_hdf5.load(file))
        "#;
        python::run(folder, script);
        for (number, value) in values.iter().enumerate() {
            EXPECTED.set(Some(value.clone()));
            from_file::<Expected>(folder.join(format!("{number}.back"))).unwrap();
        }
    });
}

#[test]
fn a_failure_shrinks_to_the_part_that_causes_it() {
    let result = runner(1500).run(&AnyValues, |value| {
        let has_map_entry = format!("{value:?}").contains("Map([(");
        prop_assert!(!has_map_entry);
        Ok(())
    });
    let Err(TestError::Fail(_, smallest)) = result else {
        panic!("no value had a map with an entry");
    };
    let expected = "Map([(Leaf(Bool(false)), Leaf(Bool(false)))])";
    assert_eq!(format!("{smallest:?}"), expected);
}
