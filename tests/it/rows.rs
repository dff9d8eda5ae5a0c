//! The quick ways through the rows of a table mean the same as the general ones.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_hdf5::{ErrorKind, Layout, Options, SparseVector};
use test_support::python::Scratch;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    a: u32,
    b: u32,
    c: u32,
}

fn table() -> Scratch {
    let row = |n| Stored {
        a: n,
        b: 100 + n,
        c: 200 + 30 * n,
    };
    Scratch::saved(&(0..4).map(row).collect::<Vec<_>>())
}

#[test]
fn fields_are_matched_by_name_whatever_their_order() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Reordered {
        c: u32,
        a: u32,
        b: u32,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct WithUnstored {
        #[serde(skip)]
        cache: u32,
        a: u32,
        b: u32,
        c: u32,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct WithAlias {
        #[serde(alias = "a")]
        first: u32,
        c: u32,
    }

    let file = table();
    let row = &file.load::<Vec<Reordered>>()[3];
    assert_eq!([row.a, row.b, row.c], [3, 103, 290]);
    let row = &file.load::<Vec<WithUnstored>>()[3];
    assert_eq!([row.cache, row.a, row.b, row.c], [0, 3, 103, 290]);
    let row = &file.load::<Vec<WithAlias>>()[3];
    assert_eq!([row.first, row.c], [3, 290]);
}

#[test]
fn a_field_that_is_stored_under_its_alias_too_is_refused_in_every_row() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code, reason = "it never loads")]
    struct Doubled {
        #[serde(alias = "b")]
        a: u32,
        c: u32,
    }
    let file = table();
    let archive = serde_hdf5::Archive::open(&file).unwrap();
    for row in ["0", "2"] {
        let error = archive.get::<Doubled>(row).unwrap_err();
        assert_eq!(error.message(), "duplicate field `a`");
    }
}

#[test]
fn a_hand_written_visitor_gets_names_in_every_row() {
    #[derive(Debug, PartialEq)]
    struct Names(Vec<String>);

    struct OnlyMaps;
    impl<'de> Visitor<'de> for OnlyMaps {
        type Value = Names;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a map")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Names, A::Error> {
            let mut names = Vec::new();
            while let Some((name, _)) = map.next_entry::<String, u32>()? {
                names.push(name);
            }
            Ok(Names(names))
        }
    }
    impl<'de> Deserialize<'de> for Names {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("Stored", &["a", "b", "c"], OnlyMaps)
        }
    }

    assert_eq!(table().load::<Vec<Names>>()[3].0, ["a", "b", "c"]);
}

#[test]
fn an_error_in_a_later_row_names_its_field() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code, reason = "it never loads")]
    struct Narrow {
        a: u8,
        b: u8,
        c: u8,
    }
    let file = table();
    let error = serde_hdf5::from_file::<Vec<Narrow>>(&file).unwrap_err();
    assert_eq!(error.path(), "/2/c");

    let archive = serde_hdf5::Archive::open(&file).unwrap();
    let adapted = serde_path_to_error::deserialize::<_, Vec<Narrow>>(
        archive.entry("").unwrap().deserializer(),
    );
    assert_eq!(adapted.unwrap_err().path().to_string(), "[2].c");
}

#[test]
fn short_strings_are_cut_only_between_characters() {
    // Together the two strings are valid UTF-8, and neither is by itself.
    let file = Scratch::written("f['text'] = np.array([b'a\\xc3', b'\\xa9b'], 'S2')\n");
    let archive = serde_hdf5::Archive::open(&file).unwrap();
    for row in ["text/0", "text/1"] {
        let error = archive.get::<String>(row).unwrap_err();
        assert!(error.message().contains("not UTF-8"), "{error}");
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Expression {
    Zero,
    Number(i32),
    Negation(Box<Expression>),
    Sum(Vec<Expression>),
    Choice {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        branches: Box<(Expression, Option<Expression>)>,
    },
}

fn expression(depth: u32, random: &mut fastrand::Rng) -> Expression {
    let kind = random.u8(..if depth == 0 { 2 } else { 7 });
    let is_named = random.bool();
    let len = random.usize(..4);
    let number = random.i32(..);
    let mut child = || expression(depth - 1, random);
    match kind {
        0 => Expression::Zero,
        1 => Expression::Number(number),
        2 => Expression::Negation(Box::new(child())),
        3 | 4 => Expression::Sum((0..len).map(|_| child()).collect()),
        _ => Expression::Choice {
            name: is_named.then(|| number.to_string()),
            branches: Box::new((child(), (len > 1).then(child))),
        },
    }
}

#[test]
fn trees_that_take_turns_in_their_pools_come_apart_again() {
    let mut random = fastrand::Rng::with_seed(18);
    let pair = |_| (expression(7, &mut random), expression(4, &mut random));
    let pairs: Vec<_> = (0..30).map(pair).collect();
    for layout in [Layout::Columns, Layout::Groups] {
        let file = Scratch::saved_with(&Options::new().layout("", layout), &pairs);
        assert_eq!(file.load::<Vec<(Expression, Expression)>>(), pairs);
    }
}

#[test]
fn an_owned_ndarray_gives_the_file_that_its_view_gives() {
    let array = ndarray::Array3::from_shape_fn((30, 40, 50), |(x, y, z)| (x * y + z) as i16);
    let mut sliced = array.clone();
    sliced.slice_collapse(ndarray::s![1.., .., ..]);
    for array in [array.clone(), array.reversed_axes(), sliced] {
        let through_serde = serde_hdf5::to_vec(&array.view()).unwrap();
        let dynamic = array.clone().into_dyn().into_shared();
        for bytes in [serde_hdf5::to_vec(&array), serde_hdf5::to_vec(&dynamic)] {
            assert!(bytes.unwrap() == through_serde);
        }
        let loaded = serde_hdf5::from_slice::<ndarray::Array3<i16>>(&through_serde);
        assert_eq!(loaded.unwrap(), array);
    }
}

#[test]
fn the_fields_of_a_variant_follow_the_same_rules_as_those_of_a_struct() {
    #[derive(Serialize)]
    enum Saved {
        Move { x: u32, y: u32 },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    enum Reordered {
        Move { y: u32, x: u32 },
    }
    #[derive(Debug, Deserialize)]
    #[allow(dead_code, reason = "it never loads")]
    enum Doubled {
        Move {
            #[serde(alias = "y")]
            x: u32,
        },
    }

    let moves: Vec<_> = (0..100).map(|x| Saved::Move { x, y: 2 * x }).collect();
    let file = Scratch::saved(&moves);
    let loaded: Vec<Reordered> = file.load();
    assert_eq!(loaded[70], Reordered::Move { x: 70, y: 140 });

    let archive = serde_hdf5::Archive::open(&file).unwrap();
    let error = archive.get::<Doubled>("2").unwrap_err();
    assert!(error.message().contains("duplicate field"), "{error}");
}

#[test]
fn a_field_of_many_strings_has_the_smaller_kind_of_string() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Entry {
        short: Option<String>,
        long: String,
    }
    let entry = |n: usize| Entry {
        short: n.is_multiple_of(2).then(|| "x".repeat(n % 31)),
        long: "y".repeat(n % 100),
    };
    let entries: Vec<_> = (0..2000).map(entry).collect();
    let file = Scratch::saved(&entries);
    assert_eq!(file.load::<Vec<Entry>>(), entries);
    file.check(
        r#"
        assert f["short"].dtype == "S30" and f["short"][4] == b"xxxx"
        assert f["long"].dtype == object and f["long"][1003] == b"yyy"
        "#,
    );
}

#[test]
fn sparse_vectors_of_any_sizes_keep_their_entries_across_batches() {
    let vector = |n: usize| {
        // A few are too large for a batch, and some are empty.
        let len = if n % 97 == 50 { 9000 } else { n % 7 };
        let indices = (0..len).map(|step| n + step).collect();
        SparseVector::new(20_000 + n, indices, vec![n as f32; len]).unwrap()
    };
    let vectors: Vec<_> = (0..1500).map(vector).collect();
    let file = Scratch::saved(&vectors);
    assert_eq!(file.load::<Vec<SparseVector<f32>>>(), vectors);
}

#[test]
fn a_sparse_vector_counts_toward_the_limits_of_the_read_that_asks_for_it() {
    let vector = |n| SparseVector::new(100, (0..80).collect(), vec![n as f32; 80]).unwrap();
    let vectors: Vec<_> = (0..100).map(vector).collect();
    let file = Scratch::saved(&vectors);
    for options in [
        Options::new().max_bytes(4096),
        Options::new().max_objects(20),
    ] {
        let error = options.from_file::<Vec<SparseVector<f32>>>(&file);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::Limit);

        let archive = options.open(&file).unwrap();
        let entry = archive.entry("").unwrap();
        let one_by_one: Result<Vec<SparseVector<f32>>, _> = entry.iter().unwrap().collect();
        assert_eq!(one_by_one.unwrap(), vectors);
    }
}

#[test]
fn a_sparse_vector_that_differs_from_its_neighbours_is_read_and_blamed_by_itself() {
    let vector = |n: usize| SparseVector::new(50, vec![n], vec![n as f32]).unwrap();
    let mut vectors: Vec<_> = (0..40).map(vector).collect();
    let file = Scratch::saved(&BTreeMap::from([("rows", &vectors)]));
    let load = || serde_hdf5::from_file::<BTreeMap<String, Vec<SparseVector<f32>>>>(&file);

    file.edit(
        r#"
        f["$refs.rows/wide"] = np.array([(3, 0.5)], [("index", "u8"), ("value", "f8")])
        f["rows"][20] = f["$refs.rows/wide"].ref
        "#,
    );
    vectors[20] = SparseVector::new(50, vec![3], vec![0.5]).unwrap();
    assert_eq!(load().unwrap()["rows"], vectors);

    file.edit(r#"f["rows"][25] = f["$refs.rows"].ref"#);
    assert_eq!(load().unwrap_err().path(), "/rows/25");
}
