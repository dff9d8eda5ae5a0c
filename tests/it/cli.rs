//! The program. With `UPDATE_SNAPSHOTS` set, a run rewrites the files in `tests/snapshots`.
#![cfg(feature = "cli")]

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use serde_hdf5::{Compression, Matrix, Options, Shared, SparseVector};

use crate::python::Scratch;

#[serde_hdf5::object]
trait Activation {}

#[derive(Serialize, Deserialize)]
struct LeakyRelu {
    slope: f64,
}

#[serde_hdf5::object]
impl Activation for LeakyRelu {}

#[derive(Serialize)]
struct Layer {
    weights: Matrix<f32>,
    activation: Box<dyn Activation>,
}

#[derive(Serialize)]
struct Step {
    epoch: u32,
    loss: Option<f64>,
}

#[derive(Serialize)]
struct Model {
    name: &'static str,
    rate: f64,
    embedding: Shared<Vec<f32>>,
    output: Shared<Vec<f32>>,
    layers: Vec<Layer>,
    history: Vec<Step>,
    support: Vec<SparseVector<f64>>,
}

fn model(rate: f64, layers: usize) -> Model {
    let weights = Matrix::new(32, 64, (0..2048).map(|n| (n % 64 * (n / 64)) as f32 * rate as f32).collect()).unwrap();
    let layer = || Layer { weights: weights.clone(), activation: Box::new(LeakyRelu { slope: 0.1 }) };
    let tied = Shared::new(vec![0.5, f32::NAN, 2.0]);
    Model {
        name: "demo",
        rate,
        embedding: tied.clone(),
        output: tied,
        layers: std::iter::repeat_with(layer).take(layers).collect(),
        history: (0..1000).map(|epoch| Step { epoch, loss: (epoch > 0).then(|| rate / f64::from(epoch)) }).collect(),
        support: vec![SparseVector::new(9, vec![1, 4], vec![0.5, 2.0]).unwrap(); 2],
    }
}

fn program(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_serde-hdf5"));
    command.current_dir(folder).env_remove("CLICOLOR_FORCE");
    command
}

/// Runs a command line in the file's folder, and gives its status and all that it prints.
fn run(scratch: &Scratch, line: &str) -> (i32, String) {
    let output = program(scratch.folder.path()).args(line.split(' ')).output().unwrap();
    assert!(output.status.code() != Some(0) || output.stderr.is_empty());
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_snapshot(name: &str, scratch: &Scratch, lines: &[&str]) {
    let mut found = String::new();
    for line in lines {
        let (status, output) = run(scratch, line);
        // These depend on the version of libhdf5.
        let output = output.lines().filter(|line| !line.contains("file_bytes"));
        let output: Vec<_> = output.map(|line| line.split("; the file takes").next().unwrap()).collect();
        found += &format!("$ serde-hdf5 {line}\n{}\n[exit {status}]\n\n", output.join("\n"));
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/snapshots/{name}.txt"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &found).unwrap();
    }
    assert!(found == std::fs::read_to_string(path).unwrap(), "the output is now:\n{found}");
}

#[test]
fn tree_shows_types_tables_ties_and_folds() {
    let lines = [
        "tree model.h5",
        "tree model.h5 history --stats",
        "tree model.h5 embedding --stats --json",
        "tree model.h5 layers/99",
    ];
    assert_snapshot("tree", &Scratch::saved(&model(0.5, 12)), &lines);
}

#[test]
fn tree_shows_compression() {
    let scratch = Scratch::saved_with(&Options::new().compression(Compression::Gzip(4)), &model(0.5, 1));
    assert!(run(&scratch, "tree model.h5 layers").1.contains("8.00 KiB, shuffle+gzip to "));
}

#[test]
fn foreign_files_show_whole_and_escaped() {
    let scratch = Scratch::written(
        r#"
        f["a\x1b[31m"] = "b\x1b]0;\x07\x9b\u202e"; f["far"] = h5py.ExternalLink("other.h5", "/x")
        f["g/up"] = f["/"]; f["gone"] = h5py.SoftLink("/none"); f["names"] = ["x", "y"]
        f["table"] = np.array([(1, 2.5)], [("n", "i4"), ("x", "f4")])
        f["z"] = [np.nan, -np.inf, 1j]; f["z"].attrs["unit"] = "m"
        "#,
    );
    let lines = ["tree model.h5", "verify model.h5", "dump model.h5 a\x1b[31m", "dump model.h5 z", "dump model.h5 far"];
    assert!(lines.iter().all(|line| !run(&scratch, line).1.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}'])));
    assert_snapshot("foreign", &scratch, &[lines[0], lines[1], lines[3], lines[4], "dump model.h5 table"]);
}

#[test]
fn dump_writes_values_and_parts() {
    let keyed =
        Scratch::saved(&(BTreeMap::from([((1, 2), serde_bytes::Bytes::new(b"ab"))]), BTreeMap::from([(3, ())])));
    assert_snapshot("dump-maps", &keyed, &["dump model.h5"]);
    let lines = [
        "dump model.h5 layers/0/activation",
        "dump model.h5 embedding",
        "dump model.h5 history --slice :2",
        "dump model.h5 support/0",
        "dump model.h5 layers/0/weights --slice 1:3,-2:",
        "dump model.h5 layers/0/weights --slice 32",
        "dump model.h5 name --slice 0",
    ];
    assert_snapshot("dump", &Scratch::saved(&model(0.5, 1)), &lines);
}

#[test]
fn slices_are_numpys() {
    let scratch = Scratch::written("f['a'] = np.arange(60).reshape(3, 4, 5)");
    let slices = ["1", "-1,2,0", "...,::-2", "::-1,1:3", "5:,0", "0,...,-9:2", ":,3:0:-1,::3", "1:1:-1", ":,9:"];
    let expected = scratch.check(&slices.map(|slice| format!("print(f['a'][:][{slice}].tolist())")).join("\n"));
    for (slice, expected) in slices.iter().zip(expected.lines()) {
        let found = run(&scratch, &format!("dump model.h5 a --slice {slice}")).1;
        assert_eq!(found.replace([' ', '\n'], ""), expected.replace(' ', ""), "{slice}");
    }
}

#[test]
fn diff_reports_changes_and_honours_tolerances() {
    let scratch = Scratch::saved(&model(0.5, 1));
    let save = |name: &str, options: Options, model| options.to_file(scratch.folder.path().join(name), &model).unwrap();
    save("same.h5", Options::new().layout("history", serde_hdf5::Layout::Compound), model(0.5, 1));
    save("near.h5", Options::new(), model(0.501, 1));
    save("other.h5", Options::new(), Model { name: "next", ..model(0.5, 2) });
    let lines = [
        "diff model.h5 same.h5",
        "diff model.h5 near.h5",
        "diff model.h5 near.h5 --rtol 0.01",
        "diff model.h5 near.h5 --atol 0.1 --json",
        "diff model.h5 other.h5",
        "diff other.h5 model.h5",
        "diff model.h5 missing.h5",
    ];
    assert_snapshot("diff", &scratch, &lines);
}

#[test]
fn diff_tells_large_integers_apart() {
    let scratch = Scratch::written("f['n'] = [2**62]; h5py.File(path + '2', 'w')['n'] = [2**62 + 1]");
    assert_eq!(
        run(&scratch, "diff model.h5 model.h52"),
        (1, "~ /n  1 number changed, by up to 1 (relative 2.168e-19)\n".into())
    );
}

#[test]
fn convert_refuses_to_lose_or_overwrite() {
    let scratch = Scratch::saved(&model(0.5, 1));
    std::fs::write(scratch.folder.path().join("wide.json"), r#"["\\\"1", 18446744073709551616]"#).unwrap();
    let lines = [
        "convert model.h5 model.h5",
        "convert model.h5 out.json",
        "convert model.h5 out.safetensors",
        "convert model.h5 out.h5 --to systemds",
        "convert model.h5 out.rec",
        "convert model.h5 out.txt",
        "convert model.h5 out.json --compression gzip",
        "convert wide.json out.h5",
    ];
    assert_snapshot("convert", &scratch, &lines);
    assert_eq!(scratch.folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_matrix_passes_through_every_format_that_holds_one() {
    let scratch = Scratch::new();
    std::fs::write(scratch.folder.path().join("a.json"), r#"{"X": [[1, 2.5], [-3, 4]]}"#).unwrap();
    for step in [
        "a.json b.safetensors",
        "b.safetensors c.bin",
        "c.bin d.h5 --to shogun",
        "d.h5 e.h5 --to systemds",
        "e.h5 f.json",
        "f.json model.h5 --seal",
        "model.h5 model.h5 --force --compression zstd",
    ] {
        assert_eq!(run(&scratch, &format!("convert {step}")), (0, String::new()), "{step}");
    }
    scratch.check("assert list(f) == ['X'] and f['X'][:].tolist() == [[1, 2.5], [-3, 4]]");
    assert_eq!(run(&scratch, "verify model.h5"), (0, "model.h5: sound (2 objects, seal intact)\n".into()));
}

#[test]
fn verify_names_the_damaged_dataset() {
    let scratch = Scratch::written("f['good'] = [1]; f.create_dataset('g/bad', data=np.arange(999), fletcher32=True)");
    let offset: usize = scratch.check("print(f['g/bad'].id.get_chunk_info(0).byte_offset)").trim().parse().unwrap();
    let mut bytes = std::fs::read(&scratch).unwrap();
    bytes[offset] ^= 1;
    std::fs::write(&scratch, bytes).unwrap();
    let expected = "damaged /g/bad: a chunk fails its Fletcher-32 checksum\nmodel.h5: damaged\n";
    assert_eq!(run(&scratch, "verify model.h5"), (1, expected.into()));
}

#[test]
fn verify_names_where_its_reader_died() {
    let scratch = Scratch::written(
        "f.create_dataset('g/vast', (10**8,), 'u1', chunks=(10**8,), compression='gzip', compression_opts=1)[0] = 1",
    );
    let (status, output) = run(&scratch, "verify model.h5 --memory 64 --max-bytes 1000000000");
    assert!(status == 1 && output.starts_with("damaged /g/vast: reading crashes here"), "{output}");
    let (status, output) = run(&scratch, "verify model.h5 --timeout 0");
    assert!(status == 1 && output.contains("needs more than 0 s"), "{output}");
}

#[test]
fn closed_pipe_ends_quietly() {
    let scratch = Scratch::saved(&vec![0u8; 1 << 20]);
    let mut command = program(scratch.folder.path());
    let mut child = command.args(["dump", "model.h5"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), vec![]));
}

#[test]
fn version_names_libhdf5_and_completions_name_the_flags() {
    let (scratch, (major, minor, _)) = (Scratch::new(), serde_hdf5::hdf5::library_version());
    assert!(run(&scratch, "--version").1.contains(&format!("(libhdf5 {major}.{minor}.")));
    assert!(run(&scratch, "completions bash").1.contains("--atol"));
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_are_shown_dumped_and_verified() {
    let mut failures = Vec::new();
    for file in crate::repack::fixtures() {
        for command in ["tree", "dump", "verify"] {
            let mut program = program(file.parent().unwrap());
            let output = program
                .arg(command)
                .arg(&file)
                .args(["--external-files=same-folder", "--unwritten-as-zeros"])
                .output()
                .unwrap();
            let is_json = || serde_json::from_slice::<serde::de::IgnoredAny>(&output.stdout).is_ok();
            if !output.status.success() || command == "dump" && !is_json() {
                failures.push(format!("{command} {}: {}\n", file.file_name().unwrap().display(), output.status));
            }
        }
    }
    failures.sort();
    // The bundled libhdf5 has no szip.
    let szip = failures.extract_if(.., |failure| failure.contains("test_szip.h5")).count();
    assert_eq!(szip, if cfg!(feature = "static") { 2 } else { 0 });
    // Two files link to a missing one, and two hold a long double that is too large to print.
    assert_eq!(failures.concat(), include_str!("../snapshots/fixtures.txt"));
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_shogun_model_goes_to_our_layout_and_back() {
    let (scratch, name) = (Scratch::new(), "../shared/fixtures/shogun/v6_1_4_libsvm_linear_sparse.h5");
    std::fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join(name), &scratch).unwrap();
    for line in ["convert model.h5 ours.h5", "convert ours.h5 back.h5 --to shogun", "diff model.h5 back.h5"] {
        assert_eq!(run(&scratch, line), (0, String::new()), "{line}");
    }
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_graphs_and_records_come_back_byte_for_byte() {
    let (scratch, fixtures) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures"));
    let here = |name: &str| scratch.folder.path().join(name);
    for name in ["dgl/multi_with_labels.bin", "mxnet/images_png.rec", "mxnet/images_png.idx"] {
        std::fs::copy(fixtures.join(name), here(&name.replace('/', "-"))).unwrap();
    }
    for step in [
        "dgl-multi_with_labels.bin g.h5",
        "g.h5 g.bin",
        "g.bin g2.h5",
        "mxnet-images_png.rec r.h5 --records image --index mxnet-images_png.idx",
        "r.h5 r.rec --index r.idx",
    ] {
        assert_eq!(run(&scratch, &format!("convert {step}")), (0, String::new()), "{step}");
    }
    for (a, b) in [("g.h5", "g2.h5"), ("mxnet-images_png.rec", "r.rec"), ("mxnet-images_png.idx", "r.idx")] {
        assert!(std::fs::read(here(a)).unwrap() == std::fs::read(here(b)).unwrap(), "{b}");
    }
}
