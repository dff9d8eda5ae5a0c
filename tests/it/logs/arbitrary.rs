//! Seeded histories of saves, appends and cuts, on rows of arbitrary types.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fmt, fs};

use fastrand::Rng;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_hdf5::{Archive, Compression, ErrorKind, Layout, Options, from_file, from_slice, to_vec};
use test_support::python;

use crate::arbitrary::{Any, Length, Types, generate_rows};

/// A value without what a log may change: the order of keys, the type of a number and the kind of a null.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Loose {
    Null,
    Scalar(String),
    Some(Box<Loose>),
    Sequence(Vec<Loose>),
    Map(Vec<(Loose, Loose)>),
}

struct LooseVisitor;

impl<'de> Deserialize<'de> for Loose {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LooseVisitor)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E>(self, scalar: $ty) -> Result<Loose, E> {
            Ok(Loose::Scalar(format!("{scalar:?}")))
        }
    )*};
}

impl<'de> Visitor<'de> for LooseVisitor {
    type Value = Loose;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_str: &str);

    fn visit_f64<E>(self, number: f64) -> Result<Loose, E> {
        let is_whole = number.fract() == 0.0;
        Ok(Loose::Scalar(if is_whole {
            format!("{number:.0}")
        } else {
            number.to_string()
        }))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Loose, E> {
        let bytes = bytes.iter().map(|byte| Loose::Scalar(byte.to_string()));
        Ok(Loose::Sequence(bytes.collect()))
    }

    fn visit_unit<E>(self) -> Result<Loose, E> {
        Ok(Loose::Null)
    }

    fn visit_none<E>(self) -> Result<Loose, E> {
        Ok(Loose::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Loose, D::Error> {
        Ok(match Loose::deserialize(inner)? {
            inner @ (Loose::Null | Loose::Some(_)) => Loose::Some(Box::new(inner)),
            inner => inner,
        })
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Loose, D::Error> {
        Loose::deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Loose, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            items.push(item);
        }
        Ok(Loose::Sequence(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Loose, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        entries.sort();
        Ok(Loose::Map(entries))
    }
}

/// What a save of the rows loads as.
fn as_saved(rows: &[Any]) -> Vec<Loose> {
    from_slice(&to_vec(rows).unwrap()).unwrap()
}

fn assert_holds(archive: &Archive, rows: &[Any], seed: u64) {
    let loaded: Vec<Loose> = archive
        .get("log")
        .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert_eq!(loaded.len(), rows.len(), "seed {seed}");
    for (position, (loaded, saved)) in loaded.iter().zip(as_saved(rows)).enumerate() {
        assert_eq!(*loaded, saved, "seed {seed}, row {position}");
    }
    // A typed load insists on the order of a map's keys.
    if !format!("{rows:?}").contains("Map(") {
        let all = Any::Seq(rows.to_vec(), Length::Announced);
        let typed = all.deserialize(archive.entry("log").unwrap().deserializer());
        typed.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

/// Plays one history into a file, and returns the rows that are left and how many calls were refused.
fn play(seed: u64, types: Types, path: &Path) -> (Vec<Any>, usize) {
    let mut rng = Rng::with_seed(seed);
    let len = [8, 20, 90][rng.usize(..3)];
    let mut unused = generate_rows(seed, len, types);
    let mut rows = unused.split_off(len - rng.usize(..len * 4 / 5));
    let options = match rng.u8(..6) {
        0 | 1 => Options::new(),
        2 => Options::new().layout("log", Layout::Compound),
        3 => Options::new()
            .layout("log", Layout::Columns)
            .compression(Compression::Gzip(1)),
        _ => Options::new().layout("log", Layout::Columns),
    };
    let options = options.sync(false);
    options
        .to_file(path, &BTreeMap::from([("log", &rows)]))
        .unwrap();

    let mut archive = options.edit(path).unwrap();
    let mut refusals = 0;
    while !unused.is_empty() {
        if rng.u8(..8) == 0 {
            rows.truncate(rng.usize(rows.len() * 3 / 4..=rows.len()));
            let cut = archive.truncate("log", rows.len());
            cut.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
        let batch_len = if rng.bool() {
            1
        } else {
            rng.usize(1..=len / 3)
        };
        let batch = unused.split_off(unused.len().saturating_sub(batch_len));
        match archive.extend("log", &batch) {
            Ok(()) => rows.extend(batch),
            Err(error) => {
                let is_misfit = matches!(error.kind(), ErrorKind::Mismatch | ErrorKind::Range);
                assert!(is_misfit && types == Types::Mixed, "seed {seed}: {error}");
                refusals += 1;
            }
        }
    }
    assert_holds(&archive, &rows, seed);
    archive.close().unwrap();
    (rows, refusals)
}

fn seeds(usual_cases: u64) -> std::ops::Range<u64> {
    0..env::var("SERDE_HDF5_CASES").map_or(usual_cases, |cases| cases.parse().unwrap())
}

#[test]
fn rows_of_one_type_are_never_refused() {
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds(120) {
        play(
            seed,
            Types::Fixed,
            &folder.path().join(format!("{seed}.h5")),
        );
    }
}

#[test]
#[ignore = "scripts/python installs the package that it needs"]
fn the_python_package_reads_any_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = |seed: u64| folder.path().join(format!("{seed}.h5"));
    let logs: Vec<_> = seeds(60)
        .map(|seed| play(seed, Types::Fixed, &path(seed)).0)
        .collect();

    let script = r#"
        import pathlib, serde_hdf5
        for file in list(pathlib.Path(path).glob("*.h5")):
            serde_hdf5.save(file.with_suffix(".back"), serde_hdf5.load(file, "log"))
    "#;
    python::run(folder.path(), script);
    for (seed, rows) in (0..).zip(logs) {
        let through_python: Vec<Loose> = from_file(path(seed).with_extension("back")).unwrap();
        assert!(through_python == as_saved(&rows), "seed {seed}");
    }
}

#[test]
fn a_log_of_mixed_rows_holds_just_those_that_it_has_taken() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.h5");
    let mut refusals = 0;
    for seed in seeds(200) {
        refusals += play(seed, Types::Mixed, &path).1;
        fs::remove_file(&path).unwrap();
    }
    assert!(refusals > 0, "no row was of another type");
}
