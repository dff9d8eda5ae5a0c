//! The command `tree`.

use serde_hdf5::{Compression, Options};
use test_support::python::Scratch;

use super::sample::model;
use super::{assert_snapshot, run, transcript};

#[test]
fn tree_shows_types_tables_ties_and_folds() {
    let scratch = Scratch::saved(&model(0.5, 12));
    let lines = [
        "tree model.h5",
        "tree model.h5 history --stats",
        "tree model.h5 embedding --stats --json",
        "tree model.h5 layers/99",
    ];
    assert_snapshot("tree", &transcript(&scratch, &lines));
}

#[test]
fn tree_shows_compression() {
    let options = Options::new().compression(Compression::Gzip(4));
    let scratch = Scratch::saved_with(&options, &model(0.5, 1));
    run(&scratch, "tree model.h5 layers").assert_has(0, "8.00 KiB, shuffle+gzip to ");
}

#[test]
fn tree_aligns_wide_and_combining_characters() {
    let scratch = Scratch::written(
        r#"
        for name in ["abcde", "e\u0301", "\u91cd\u307f"]:
            f[name] = 1
        "#,
    );
    let expected = "├─ abcde  i64  1\n├─ e\u{301}      i64  1\n└─ 重み   i64  1\n";
    run(&scratch, "tree model.h5").assert_has(0, expected);
}
