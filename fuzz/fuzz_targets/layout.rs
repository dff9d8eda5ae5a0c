//! Saves a value, damages its layout through libhdf5, and loads it. Any error is fine; a panic, a
//! hang or a huge allocation is a finding. The target `hdf5` damages the raw bytes.

#![no_main]

use std::collections::BTreeMap;
use std::fs;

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

/// Values that sit at the edges of what a length, an offset or a tag may be.
const NUMBERS: &[i64] = &[
    0,
    1,
    2,
    3,
    7,
    -1,
    -2,
    255,
    1 << 31,
    1 << 40,
    i64::MAX,
    i64::MIN,
];
const MARKERS: &[&str] = &[
    "$kind", "$form", "$rows", "$dim", "$order", "$version", "$type", "$shared", "shape",
];
/// The values of markers, and the names of members that the layout gives a meaning.
const WORDS: &str = "sequence map some value tree list enum mixed bytes text link attributed row shared matrix \
    tensor sparse sprs-matrix nalgebra items offsets nodes keys values $tag $some.weight $has.tokens 0 1";
const LAYOUTS: &[Layout] = &[
    Layout::Columns,
    Layout::Groups,
    Layout::Packed,
    Layout::Compound,
];

fn many<T>(
    input: &mut Unstructured,
    most: usize,
    item: impl Fn(&mut Unstructured) -> Result<T>,
) -> Result<Vec<T>> {
    let len = input.int_in_range(0..=most)?;
    (0..len).map(|_| item(input)).collect()
}

fn tree(input: &mut Unstructured, depth: usize) -> Result<Tree> {
    Ok(Tree {
        value: input.arbitrary()?,
        children: many(input, depth, |input| tree(input, depth - 1))?,
    })
}

fn row(input: &mut Unstructured) -> Result<Row> {
    let step = match input.int_in_range(0..=3)? {
        0 => Step::Stop,
        1 => Step::Scale(input.arbitrary()?, input.arbitrary()?),
        rows => Step::Dense {
            weights: Matrix::new(rows, 2, vec![1; rows * 2]).unwrap(),
        },
    };
    Ok(Row {
        weight: input.arbitrary()?,
        tokens: many(input, 3, |input| input.arbitrary())?,
        step,
    })
}

fn sparse_vector(input: &mut Unstructured) -> Result<SparseVector<f32>> {
    let len = input.int_in_range(0..=3)?;
    let dim = input.int_in_range(3..=4)?;
    Ok(SparseVector::new(dim, (0..len).collect(), vec![0.5; len]).unwrap())
}

fn model(input: &mut Unstructured) -> Result<Model> {
    let entries = many(input, 3, |input| input.arbitrary())?;
    Ok(Model {
        rows: many(input, 5, row)?,
        tree: tree(input, 3)?,
        sparse: many(input, 3, sparse_vector)?,
        map: entries.into_iter().collect(),
    })
}

fn replace_attribute<T: hdf5::H5Type>(object: &hdf5::Location, name: &str, value: &T) {
    _ = object.delete_attr(name);
    if let Ok(attribute) = object.new_attr::<T>().create(name) {
        _ = attribute.write_scalar(value);
    }
}

/// Makes one change to an object that a random walk reaches. libhdf5 may refuse the change.
fn damage(input: &mut Unstructured, group: &hdf5::Group, depth: usize) -> Result<()> {
    let names = group.member_names().unwrap_or_default();
    let Ok(name) = input.choose(&names) else {
        return Ok(());
    };
    let inner = group.group(name).ok();
    let dataset = group.dataset(name).ok();
    if let Some(inner) = &inner
        && depth < 8
        && input.ratio(2, 3)?
    {
        return damage(input, inner, depth + 1);
    }
    let object: &hdf5::Location = match (&inner, &dataset) {
        (Some(inner), _) => inner,
        (_, Some(dataset)) => dataset,
        _ => group,
    };
    let marker = *input.choose(MARKERS)?;
    let number = *input.choose(NUMBERS)?;
    let word = input.choose_iter(WORDS.split(' ').collect::<Vec<_>>())?;
    match input.int_in_range(0..=7)? {
        0 => {
            if let Some(dataset) = &dataset
                && let Ok(mut numbers) = dataset.read_raw::<i64>()
            {
                let index = input.choose_index(numbers.len())?;
                numbers[index] = number;
                _ = dataset.write_raw(&numbers);
            }
        }
        1 => replace_attribute(object, marker, &number),
        2 => {
            let text: VarLenUnicode = word.parse().unwrap();
            replace_attribute(object, marker, &text);
        }
        3 => _ = object.delete_attr(marker),
        4 => _ = group.unlink(name),
        5 => _ = group.relink(name, word),
        6 => {
            let numbers = many(input, 6, |input| input.choose(NUMBERS).copied())?;
            _ = group.unlink(name);
            let builder = group.new_dataset_builder().with_data(&numbers);
            _ = builder.create(name.as_str());
        }
        _ => {
            let target = *input.choose(&[".", "/", "/rows", "/tree", "/sparse", word])?;
            // Linking comes first: libhdf5 crashes on a group whose last link has just gone.
            _ = group.link_hard(target, "new");
            if group.unlink(name).is_ok() {
                _ = group.relink("new", name);
            }
        }
    }
    Ok(())
}

fn run(input: &mut Unstructured) -> Result<()> {
    let mut options = Options::new();
    for layout in many(input, 2, |input| input.choose(LAYOUTS).copied())? {
        options = options.layout("**", layout);
    }
    let bytes = options.to_vec(&model(input)?).unwrap();
    from_slice::<Model>(&bytes).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.h5");
    fs::write(&path, bytes).unwrap();
    let file = hdf5::File::open_rw(&path).unwrap();
    for _ in 0..input.int_in_range(1..=4)? {
        damage(input, &file, 0)?;
    }
    file.close().unwrap();

    let bytes = fs::read(path).unwrap();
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
