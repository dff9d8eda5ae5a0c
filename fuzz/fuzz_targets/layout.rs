//! Saves a value, damages its layout through libhdf5, and loads it. Any error is fine; a panic, a
//! hang or a huge allocation is a finding. Flipping raw bytes would only crash libhdf5 itself.

#![no_main]

use std::collections::BTreeMap;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use serde::{Deserialize, Serialize};
use serde_hdf5::hdf5::{self, types::VarLenUnicode};
use serde_hdf5::{Layout, Matrix, Options, SparseVector, Value, from_slice};

#[derive(Serialize, Deserialize)]
struct Model {
    rows: Vec<Row>,
    tree: Tree,
    sparse: Vec<SparseVector<f32>>,
    map: BTreeMap<u8, Option<Option<String>>>,
}

#[derive(Serialize, Deserialize)]
struct Row {
    weight: Option<f64>,
    tokens: Vec<u16>,
    step: Step,
}

#[derive(Serialize, Deserialize)]
enum Step {
    Stop,
    Scale(i32, bool),
    Dense { weights: Matrix<u8> },
}

#[derive(Serialize, Deserialize)]
struct Tree {
    value: u8,
    children: Vec<Tree>,
}

const NUMBERS: &[i64] = &[0, 1, 2, 3, 7, -1, -2, 255, 1 << 31, 1 << 40, i64::MAX, i64::MIN];
const MARKERS: &[&str] = &["$kind", "$form", "$rows", "$dim", "$order", "$version", "$type", "$shared", "shape"];
const WORDS: &str = "sequence map some value tree list enum mixed bytes text link attributed row shared matrix \
    tensor sparse sprs-matrix nalgebra items offsets nodes keys values $tag $some.weight $has.tokens 0 1";

fn many<T>(u: &mut Unstructured, most: usize, item: impl Fn(&mut Unstructured) -> Result<T>) -> Result<Vec<T>> {
    (0..u.int_in_range(0..=most)?).map(|_| item(u)).collect()
}

fn tree(u: &mut Unstructured, depth: usize) -> Result<Tree> {
    Ok(Tree { value: u.arbitrary()?, children: many(u, depth, |u| tree(u, depth - 1))? })
}

fn model(u: &mut Unstructured) -> Result<Model> {
    let row = |u: &mut Unstructured| {
        let step = match u.int_in_range(0..=3)? {
            0 => Step::Stop,
            1 => Step::Scale(u.arbitrary()?, u.arbitrary()?),
            rows => Step::Dense { weights: Matrix::new(rows, 2, vec![1; rows * 2]).unwrap() },
        };
        Ok(Row { weight: u.arbitrary()?, tokens: many(u, 3, |u| u.arbitrary())?, step })
    };
    let sparse = |u: &mut Unstructured| {
        let len = u.int_in_range(0..=3)?;
        Ok(SparseVector::new(u.int_in_range(3..=4)?, (0..len).collect(), vec![0.5; len]).unwrap())
    };
    let map = many(u, 3, |u| u.arbitrary())?.into_iter().collect();
    Ok(Model { rows: many(u, 5, row)?, tree: tree(u, 3)?, sparse: many(u, 3, sparse)?, map })
}

/// One change to an object that a random walk reaches. A change that libhdf5 refuses is no change.
fn damage(u: &mut Unstructured, group: &hdf5::Group, depth: usize) -> Result<()> {
    let names = group.member_names().unwrap_or_default();
    let Ok(name) = u.choose(&names) else { return Ok(()) };
    let (inner, dataset) = (group.group(name).ok(), group.dataset(name).ok());
    if let Some(inner) = &inner
        && depth < 8
        && u.ratio(2, 3)?
    {
        return damage(u, inner, depth + 1);
    }
    let object: &hdf5::Location = match (&inner, &dataset) {
        (Some(inner), _) => inner,
        (_, Some(dataset)) => dataset,
        _ => group,
    };
    let (marker, number) = (*u.choose(MARKERS)?, *u.choose(NUMBERS)?);
    let word = u.choose_iter(WORDS.split(' ').collect::<Vec<_>>())?;
    match u.int_in_range(0..=7)? {
        0 => {
            if let Some((dataset, Ok(mut numbers))) =
                dataset.as_ref().map(|dataset| (dataset, dataset.read_raw::<i64>()))
            {
                let index = u.choose_index(numbers.len())?;
                numbers[index] = number;
                _ = dataset.write_raw(&numbers);
            }
        }
        1 => {
            _ = object.delete_attr(marker);
            _ = object.new_attr::<i64>().create(marker).and_then(|new| new.write_scalar(&number));
        }
        2 => {
            let text: VarLenUnicode = word.parse().unwrap();
            _ = object.delete_attr(marker);
            _ = object.new_attr::<VarLenUnicode>().create(marker).and_then(|new| new.write_scalar(&text));
        }
        3 => _ = object.delete_attr(marker),
        4 => _ = group.unlink(name),
        5 => _ = group.relink(name, word),
        6 => {
            let numbers = many(u, 6, |u| u.choose(NUMBERS).copied())?;
            _ = group.unlink(name);
            _ = group.new_dataset_builder().with_data(&numbers).create(&**name);
        }
        _ => {
            let target = *u.choose(&[".", "/", "/rows", "/tree", "/sparse", word])?;
            // Linking comes first: libhdf5 crashes on a group whose last link has just gone.
            _ = group.link_hard(target, "new");
            _ = group.unlink(name).and_then(|()| group.relink("new", name));
        }
    }
    Ok(())
}

fn run(u: &mut Unstructured) -> Result<()> {
    let layouts =
        many(u, 2, |u| u.choose(&[Layout::Columns, Layout::Groups, Layout::Packed, Layout::Compound]).copied());
    let options = layouts?.into_iter().fold(Options::new(), |options, layout| options.layout("**", layout));
    let bytes = options.to_vec(&model(u)?).unwrap();
    from_slice::<Model>(&bytes).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.h5");
    std::fs::write(&path, bytes).unwrap();
    let file = hdf5::File::open_rw(&path).unwrap();
    (0..u.int_in_range(1..=4)?).try_for_each(|_| damage(u, &file, 0))?;
    file.close().unwrap();

    let bytes = std::fs::read(path).unwrap();
    _ = from_slice::<Value>(&bytes);
    _ = from_slice::<serde_json::Value>(&bytes);
    _ = from_slice::<Model>(&bytes);
    _ = from_slice::<BTreeMap<String, Vec<Option<Matrix<f32>>>>>(&bytes);
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // An error only means that the input ran out.
    _ = run(&mut Unstructured::new(bytes));
});
