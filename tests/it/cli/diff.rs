//! The command `diff`.

use serde::Serialize;
use serde_hdf5::{Layout, Options, Value};
use test_support::python::Scratch;

use super::sample::model;
use super::{Outcome, assert_snapshot, run, transcript};

/// Two files with a dataset `x` each, from two Python expressions.
fn written_pair(old: &str, new: &str) -> Scratch {
    Scratch::written(&format!(
        r#"
        f["x"] = {old}
        with h5py.File(path + "2", "w") as other:
            other["x"] = {new}
        "#
    ))
}

fn saved_pair(old: &impl Serialize, new: &impl Serialize) -> Scratch {
    let scratch = Scratch::saved(old);
    serde_hdf5::to_file(scratch.beside("model.h52"), new).unwrap();
    scratch
}

fn diff(pair: &Scratch) -> Outcome {
    run(pair, "diff model.h5 model.h52")
}

fn diff_with(pair: &Scratch, flags: &str) -> Outcome {
    run(pair, &format!("diff model.h5 model.h52 {flags}"))
}

#[test]
fn diff_reports_changes_and_honours_tolerances() {
    let scratch = Scratch::saved(&model(0.5, 1));
    let compound = Options::new().layout("history", Layout::Compound);
    let same = model(0.5, 1);
    compound.to_file(scratch.beside("same.h5"), &same).unwrap();
    serde_hdf5::to_file(scratch.beside("near.h5"), &model(0.501, 1)).unwrap();
    let mut other = model(0.5, 2);
    other.name = "next";
    serde_hdf5::to_file(scratch.beside("other.h5"), &other).unwrap();

    let lines = [
        "diff model.h5 same.h5",
        "diff model.h5 near.h5",
        "diff model.h5 near.h5 --rtol 0.01",
        "diff model.h5 near.h5 --atol 0.1 --json",
        "diff model.h5 other.h5",
        "diff other.h5 model.h5",
        "diff model.h5 missing.h5",
    ];
    assert_snapshot("diff", &transcript(&scratch, &lines));
}

#[test]
fn diff_tells_large_integers_apart() {
    let pair = written_pair("[2**62]", "[2**62 + 1]");
    let expected = "~ /x  1 number changed, by up to 1 (relative 2.168e-19)\n";
    diff(&pair).assert_is(1, expected);

    let mixed = written_pair("[2**62 + 1]", "[2.0**62]");
    diff(&mixed).assert_has(1, expected);
}

/// NumPy's long double is the x87 type only on x86-64.
#[cfg(target_arch = "x86_64")]
#[test]
fn diff_compares_long_doubles_exactly() {
    let one = "np.longdouble(1)";
    let just_above = "np.longdouble(1) + 2.0**-60";
    let arrays = written_pair(&format!("[{one}]"), &format!("[{just_above}]"));
    let expected = "~ /x  1 number changed, by up to 8.674e-19 (relative 8.674e-19)\n";
    diff(&arrays).assert_is(1, expected);
    diff_with(&arrays, "--atol 8e-19").assert_is(1, expected);
    diff_with(&arrays, "--atol 9e-19").assert_is(0, "");

    let scalars = written_pair(one, just_above);
    diff(&scalars).assert_is(1, "~ /x  f80 0x1p+0 → f80 0x1.000000000000001p+0\n");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn diff_compares_long_doubles_beyond_the_range_of_doubles() {
    for power in [10_000, -10_000, -16_440] {
        let old = format!("np.ldexp(np.longdouble([7, 2]), {power})");
        let new = format!("np.ldexp(np.longdouble([7, 4]), {power})");
        let pair = written_pair(&old, &new);
        diff(&pair).assert_has(1, "1 number changed");
        diff_with(&pair, "--rtol 0.49").assert_has(1, "(relative 0.5)");
        diff_with(&pair, "--rtol 0.51").assert_is(0, "");
    }
    let scalars = written_pair("np.ldexp(np.longdouble(3), 5000)", "np.longdouble(2)");
    diff(&scalars).assert_is(1, "~ /x  f80 0x1.8p+5001 → f80 2.0\n");

    let special = written_pair(
        "np.longdouble([np.nan, np.inf, 0.0, np.inf])",
        "np.longdouble([-np.nan, np.inf, -0.0, -np.inf])",
    );
    let expected = "~ /x  1 number changed, 1 to or from NaN or infinity\n";
    diff(&special).assert_is(1, expected);
}

#[test]
fn diff_compares_binary128_exactly() {
    let pair = Scratch::written(
        r#"
        def write(file, bits):
            quadruple = h5py.h5t.IEEE_F64LE.copy()
            quadruple.set_size(16)
            quadruple.set_precision(128)
            quadruple.set_fields(127, 112, 15, 0, 112)
            quadruple.set_ebias(16383)
            space = h5py.h5s.create_simple((1,))
            dataset = h5py.h5d.create(file.id, b"x", quadruple, space)
            stored = np.frombuffer(bits.to_bytes(16, "little"), "V16")
            dataset.write(space, space, stored, mtype=quadruple)

        one = 0x3FFF << 112
        write(f, one)
        with h5py.File(path + "2", "w") as other:
            write(other, one + 1)
        "#,
    );
    // The last of the 112 bits of the fraction is worth 1.926e-34.
    let expected = "~ /x  1 number changed, by up to 1.926e-34 (relative 1.926e-34)\n";
    diff(&pair).assert_is(1, expected);

    run(&pair, "dump model.h5 x").assert_is(0, "[1.0]\n");
    run(&pair, "convert model.h5 out.json").assert_has(2, "a long double would be rounded");
}

#[test]
fn diff_does_not_overflow_on_the_largest_numbers() {
    let complex = written_pair("[0j]", "[1.7e308 + 1.7e308j]");
    diff(&complex).assert_has(1, "1 number changed");

    let opposite = written_pair("[-1e308]", "[1e308]");
    diff_with(&opposite, "--rtol 1.9").assert_has(1, "(relative 2)");
    diff_with(&opposite, "--rtol 2").assert_is(0, "");
}

#[test]
fn diff_tells_apart_keys_that_json_would_not() {
    let map = |key| Value::Map(vec![(key, Value::U8(1))]);
    let unlike = [
        [Value::F64(f64::NAN), Value::F64(f64::INFINITY)],
        [Value::None, Value::Unit],
        [Value::U8(1), Value::I64(1)],
    ];
    for [old, new] in unlike {
        let pair = saved_pair(&map(old), &map(new));
        assert_eq!(diff(&pair).status, 1);
        run(&pair, "diff model.h5 model.h5").assert_is(0, "");
    }
}

#[test]
fn diff_compares_every_entry_of_a_repeated_key() {
    let map = |entries: &[[u8; 2]]| {
        let entries = entries.iter();
        Value::Map(entries.map(|&[k, v]| (k.into(), v.into())).collect())
    };
    let old = map(&[[1, 10], [1, 20], [2, 0], [3, 0]]);
    let new = map(&[[2, 0], [3, 0], [1, 20]]);
    assert_eq!(diff(&saved_pair(&old, &new)).status, 1);
}

#[test]
fn diff_sees_the_shape_of_an_empty_array_of_strings() {
    let pair = written_pair("np.zeros((0, 3), 'S2')", "np.zeros((0, 5), 'S2')");
    diff(&pair).assert_is(1, "~ /x  array[0, 3] → array[0, 5]\n");
}

#[derive(Clone, Serialize)]
struct Sample {
    id: u32,
    loss: Option<f32>,
    name: String,
    tokens: Vec<u16>,
    pair: [f64; 2],
    action: Result<(u8, bool), String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra: Option<u8>,
    #[serde(rename = "a/b")]
    escaped: u8,
}

fn samples() -> Vec<Sample> {
    let sample = |id: u32| Sample {
        id,
        loss: (!id.is_multiple_of(5)).then_some(1.0),
        name: format!("sample {id}"),
        tokens: vec![7; id as usize % 4],
        pair: [1.0, 2.0],
        action: if id.is_multiple_of(2) {
            Ok((1, true))
        } else {
            Err("no".into())
        },
        extra: id.is_multiple_of(3).then_some(1),
        escaped: 0,
    };
    (0..3000).map(sample).collect()
}

#[test]
fn long_tables_report_each_change_once_in_the_order_of_their_rows() {
    let mut new = samples();
    new[2999].id = 3000;
    for row in [40, 41, 2000] {
        new[row].pair = [1.5, 2.5];
    }
    for row in [10, 11, 1500] {
        new[row].loss = new[row].loss.xor(Some(2.0));
    }
    new[1501].loss = Some(3.0);
    new[700].tokens.push(1);
    new[2702].tokens[1] = 8;
    new[801].name = "other".into();
    new[2801].name = "another".into();
    new[900].action = Err("yes".into());
    new[902].action = Ok((2, true));
    new[1200].extra = None;
    new[1203].extra = None;
    new[1204].extra = Some(1);
    new[2500].escaped = 1;
    new[2501].escaped = 1;

    let expected = "\
~ /*/loss  none → f32 2.0, and 2 more rows
~ /*/pair  6 numbers changed, by up to 0.5 (relative 0.3333)
~ /*/tokens  u16[0] → u16[1]
~ /*/name  \"sample 801\" → \"other\", and 1 more row
- /*/action/Ok  list of 2
+ /*/action/Err  \"yes\"
~ /*/action/Ok/*  1 number changed, by up to 1 (relative 0.5)
- /*/extra  u8 1, and 1 more row
+ /*/extra  u8 1
~ /*/loss  1 number changed, by up to 2 (relative 0.6667)
~ /*/$=a%2Fb  2 numbers changed, by up to 1 (relative 1)
~ /*/tokens  1 number changed, by up to 1 (relative 0.125)
~ /*/id  1 number changed, by up to 1 (relative 3.333e-4)
";
    diff(&saved_pair(&samples(), &new)).assert_is(1, expected);
}

#[test]
fn long_tables_agree_however_they_are_stored() {
    let row = |n: u32| (n, vec![f64::from(n); 2], format!("row {n}"), Some(n));
    let rows: Vec<_> = (0..500).map(row).collect();
    let pair = Scratch::saved(&std::collections::BTreeMap::from([("log", &rows)]));
    let mut archive = serde_hdf5::Archive::create(pair.beside("model.h52")).unwrap();
    archive.extend("log", &rows).unwrap();
    archive.close().unwrap();
    diff(&pair).assert_is(0, "");
}
