//! The program on the files that other tools wrote, in `../shared/fixtures`.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use test_support::python::Scratch;

use super::{assert_snapshot, program, run};
use crate::repack::fixtures;

fn fixture(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures");
    folder.join(name)
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_are_shown_dumped_and_verified() {
    let mut failures = Vec::new();
    for file in fixtures() {
        for command in ["tree", "dump", "verify"] {
            let mut program = program(file.parent().unwrap());
            program.arg(command).arg(&file);
            program.args(["--external-files=same-folder", "--unwritten-as-zeros"]);
            let output = program.output().unwrap();
            let is_bad_json =
                command == "dump" && serde_json::from_slice::<IgnoredAny>(&output.stdout).is_err();
            if !output.status.success() || is_bad_json {
                let name = file.file_name().unwrap().display();
                failures.push(format!("{command} {name}: {}\n", output.status));
            }
        }
    }
    failures.sort();
    // The bundled libhdf5 has no szip.
    let szip = failures.extract_if(.., |failure| failure.contains("test_szip.h5"));
    assert_eq!(szip.count(), if cfg!(feature = "static") { 2 } else { 0 });
    // Two files link to a missing one, and two hold a long double that is too large to print.
    assert_snapshot("fixtures", &failures.concat());
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_shogun_model_goes_to_our_layout_and_back() {
    let scratch = Scratch::new();
    fs::copy(fixture("shogun/v6_1_4_libsvm_linear_sparse.h5"), &scratch).unwrap();
    for line in [
        "convert model.h5 ours.h5",
        "convert ours.h5 back.h5 --to shogun",
        "diff model.h5 back.h5",
    ] {
        run(&scratch, line).assert_is(0, "");
    }
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_graphs_and_records_come_back_byte_for_byte() {
    let scratch = Scratch::new();
    for (original, copy) in [
        ("dgl/multi_with_labels.bin", "graphs.bin"),
        ("mxnet/images_png.rec", "images.rec"),
        ("mxnet/images_png.idx", "images.idx"),
    ] {
        fs::copy(fixture(original), scratch.beside(copy)).unwrap();
    }
    for step in [
        "graphs.bin g.h5",
        "g.h5 g.bin",
        "g.bin g2.h5",
        "images.rec r.h5 --records image --index images.idx",
        "r.h5 r.rec --index r.idx",
    ] {
        run(&scratch, &format!("convert {step}")).assert_is(0, "");
    }
    let read = |name| fs::read(scratch.beside(name)).unwrap();
    for (first, second) in [
        ("g.h5", "g2.h5"),
        ("images.rec", "r.rec"),
        ("images.idx", "r.idx"),
    ] {
        assert!(read(first) == read(second), "{second}");
    }
}
