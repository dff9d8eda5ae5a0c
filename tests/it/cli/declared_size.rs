//! Small files that declare vast amounts of data, which every command refuses before it prints.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::Stdio;

use serde::Serialize;
use serde_hdf5::{Compression, Layout, Options, Shared, Value};
use serde_json::json;
use test_support::python::{self, Scratch};

use super::{program, run, run_limited};

/// The commands that read every value of a file.
const READERS: [&str; 8] = [
    "dump model.h5",
    "diff model.h5 model.h5",
    "convert model.h5 out.json",
    "convert model.h5 out.safetensors",
    "convert model.h5 out.h5 --to shogun",
    "convert model.h5 out.h5 --to systemds",
    "convert model.h5 out.bin",
    "convert model.h5 out.rec",
];
const VERIFY: &str = "verify model.h5";
const STATS: &str = "tree model.h5 --stats";

/// Checks that the readers and some more commands print no more than an error that names `flag`.
#[track_caller]
fn assert_refused(scratch: &Scratch, more_commands: &[&str], flag: &str) {
    for line in READERS.iter().chain(more_commands) {
        // The limit on processor time ends a command that fails to refuse.
        let outcome = run_limited(scratch, "-t 60", line);
        assert!(
            outcome.status == 2 && outcome.text.contains(flag) && outcome.text.len() < 1000,
            "{line}: status {}: {:.1000}",
            outcome.status,
            outcome.text
        );
    }
    assert_eq!(scratch.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_petabyte_array_is_refused() {
    for storage in ["chunks=(1, 2**20)", "chunks=None"] {
        let script = format!("f.create_dataset('x', (2**25, 2**25), 'u1', {storage})");
        assert_refused(&Scratch::written(&script), &[VERIFY, STATS], "--max-bytes");
    }
}

#[test]
fn a_copy_of_a_petabyte_array_ends() {
    let scratch = Scratch::written("f.create_dataset('x', (2**50,), 'u1', chunks=(2**20,))");
    for flags in ["--force", "--force --compression gzip"] {
        let line = format!("convert model.h5 copy.h5 {flags}");
        // A copy does not touch chunks that were never written.
        run_limited(&scratch, "-t 60", &line).assert_is(0, "");
        let copy = scratch.beside("copy.h5");
        python::run(&copy, "assert h5py.File(path)['x'].size == 2**50");
    }
}

#[test]
fn an_empty_array_with_a_vast_axis_is_refused() {
    let numbers = Scratch::written("f.create_dataset('x', (2**50, 0), 'u1')");
    assert_refused(&numbers, &[VERIFY, STATS], "--max-bytes");
    run(&numbers, "dump model.h5 x --slice :2").assert_is(0, "[\n  [],\n  []\n]\n");

    let strings = Scratch::written("f.create_dataset('x', (2, 2**50, 0), 'S1')");
    assert_refused(&strings, &[VERIFY], "--max-bytes");
}

#[test]
fn one_vast_row_of_strings_is_refused_by_its_shape() {
    let scratch = Scratch::written("f.create_dataset('x', (2, 2**40), 'S1')");
    let expected = format!("/x/0: the data expands to {} bytes", 16u64 << 40);
    run(&scratch, "dump model.h5 x/0").assert_has(2, &expected);
}

#[test]
fn many_or_wide_strings_are_refused() {
    for script in [
        "f.create_dataset('x', (2**40,), h5py.string_dtype(), chunks=(1024,))",
        "f.create_dataset('x', (10**6,), 'S1000000')",
        "f.create_dataset('x', (10**6,), [('inner', 'f8', (1000, 100))])",
    ] {
        assert_refused(&Scratch::written(script), &[VERIFY], "--max-bytes");
    }
}

#[test]
fn many_arrays_that_each_pass_the_limit_are_refused_together() {
    let numbers = Scratch::written(
        r#"
        for number in range(100):
            f.create_dataset(f"x{number}", (60 * 2**20,), "u1")
        "#,
    );
    assert_refused(&numbers, &[VERIFY, STATS], "--max-bytes");

    let strings = Scratch::written(
        r#"
        for number in range(100):
            f.create_dataset(f"x{number}", (4 * 10**6,), "S1")
        "#,
    );
    assert_refused(&strings, &[VERIFY], "--max-bytes");
}

#[test]
fn an_array_of_countless_tiny_chunks_is_refused() {
    let scratch = Scratch::written("f.create_dataset('x', (60 * 2**20,), 'u1', chunks=(128,))");
    assert_refused(&scratch, &[VERIFY, STATS], "--max-bytes");
}

#[derive(Clone, Serialize)]
struct Holder<T> {
    inner: T,
}

fn saved_as_columns(rows: &impl Serialize) -> Scratch {
    let options = Options::new().layout("table", Layout::Columns);
    Scratch::saved_with(&options, &BTreeMap::from([("table", rows)]))
}

#[test]
fn a_vast_number_of_rows_is_refused() {
    let scratch = saved_as_columns(&vec![Holder { inner: () }; 3]);
    scratch.edit("f['table'].attrs.modify('$rows', 2**50)");
    assert_refused(&scratch, &[VERIFY], "--max-bytes");
    let last_row = run(&scratch, "dump model.h5 table --slice -1");
    assert_eq!(last_row.json(), json!({"inner": null}));
}

#[test]
fn a_vast_list_inside_a_row_is_refused() {
    let rows = [1, 2].map(|len| Holder {
        inner: vec![(); len],
    });
    let scratch = saved_as_columns(&rows.to_vec());
    scratch.edit(
        r#"
        del f["table/inner/offsets"]
        f["table/inner/offsets"] = [0, 1, 2**50]
        "#,
    );
    assert_refused(&scratch, &[VERIFY], "--max-bytes");
    run(&scratch, "tree model.h5 table/1/inner").assert_has(2, "--max-bytes");
}

#[test]
fn hard_links_cannot_multiply_a_file() {
    let groups = Scratch::written(
        r#"
        group = f.create_group("top")
        for level in range(40):
            group["b"] = group.create_group("a")
            group = group["a"]
        "#,
    );
    assert_refused(&groups, &[], "--max-objects");

    let arrays = Scratch::written(
        r#"
        f.create_dataset("x", (2**20,), "u1")
        for number in range(3000):
            f[f"link{number}"] = f["x"]
        "#,
    );
    assert_refused(&arrays, &[], "--max-bytes");

    // These two commands visit an object once, however many links it has.
    for scratch in [groups, arrays] {
        assert_eq!(run(&scratch, VERIFY).status, 0);
        assert_eq!(run(&scratch, STATS).status, 0);
    }
}

#[test]
fn a_small_slice_of_a_vast_array_is_printed() {
    let scratch = Scratch::written(
        r#"
        f.create_dataset("numbers", (2**25, 2**25), "u1", chunks=(4, 4))[-1, -1] = 7
        f.create_dataset("strings", (2**40,), "S2", chunks=(64,))[-1] = b"hi"
        "#,
    );
    run(&scratch, "dump model.h5 numbers --slice -1,-2:").assert_is(0, "[0, 7]\n");
    run(&scratch, "dump model.h5 strings --slice -1").assert_is(0, "\"hi\"\n");
    for path in ["numbers", "strings"] {
        let outcome = run(&scratch, &format!("dump model.h5 {path} --slice ::2"));
        outcome.assert_has(2, "--max-bytes");
    }
    assert_eq!(run(&scratch, "tree model.h5").status, 0);
}

#[test]
fn max_bytes_sets_the_limit_of_every_command() {
    let scratch = Scratch::written("f.create_dataset('x', (100, 10), 'f8')");
    // The last reader writes MXNet's records, which a matrix cannot become.
    for line in READERS[..7].iter().chain(&[VERIFY, STATS]) {
        let force = if line.starts_with("convert") {
            " -f"
        } else {
            ""
        };
        run(&scratch, &format!("{line}{force} --max-bytes 7999")).assert_has(2, "--max-bytes");
        let lifted = run(&scratch, &format!("{line}{force} --max-bytes 8000"));
        assert_eq!(lifted.status, 0, "{line}: {}", lifted.text);
    }
}

/// The smallest `max_bytes` under which a file loads.
fn bytes_to_load(scratch: &Scratch) -> u64 {
    let mut too_few = 0;
    let mut enough = 1 << 24;
    while enough - too_few > 1 {
        let middle = u64::midpoint(too_few, enough);
        match Options::new().max_bytes(middle).from_file::<Value>(scratch) {
            Ok(_) => enough = middle,
            Err(error) => {
                assert_eq!(error.remedy(), Some("Options::max_bytes"));
                too_few = middle;
            }
        }
    }
    enough
}

#[test]
fn what_loads_under_a_limit_is_also_printed() {
    let gzip = Options::new().compression(Compression::Gzip(1));
    let tuples: Vec<_> = (0..3000).map(|n| (n as u8, n.to_string())).collect();
    let ragged: Vec<_> = (0..3000).map(|n| vec![Some(1u16); n % 4]).collect();
    let words: BTreeMap<_, _> = (0..3000).map(|n| (n.to_string(), n)).collect();
    let tied = vec![Shared::new(vec![1u8; 5000]); 20];
    for scratch in [
        Scratch::saved(&tuples),
        Scratch::saved_with(&gzip, &tuples),
        Scratch::saved(&ragged),
        Scratch::saved(&words),
        Scratch::saved(&tied),
    ] {
        let limit = bytes_to_load(&scratch);
        for line in ["dump model.h5", "diff model.h5 model.h5"] {
            let outcome = run(&scratch, &format!("{line} --max-bytes {limit}"));
            assert_eq!(
                outcome.status,
                0,
                "{line}: {:?}",
                outcome.text.lines().last()
            );
        }
    }
}

#[test]
fn a_well_compressed_mask_is_ordinary() {
    let scratch = Scratch::written(
        r#"
        mask = np.zeros((512, 512, 512), "u1")
        mask[200:240, 200:240, 200:240] = 1
        f.create_dataset("mask", data=mask, chunks=(4, 512, 512), compression="gzip")
        "#,
    );
    assert!(scratch.size() < 256 << 10);
    for line in [
        VERIFY,
        "diff model.h5 model.h5",
        "convert model.h5 copy.h5",
        "convert model.h5 mask.safetensors",
    ] {
        let outcome = run(&scratch, line);
        assert_eq!(outcome.status, 0, "{line}: {}", outcome.text);
    }

    // All of it would be 400 MB of text. A refusal would come before the first byte.
    let mut command = program(scratch.folder.path());
    command.args(["dump", "model.h5", "mask"]);
    let mut dump = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut start = [0; 15];
    dump.stdout.take().unwrap().read_exact(&mut start).unwrap();
    assert_eq!(&start, b"[\n  [\n    [0, 0");
    assert_eq!(dump.wait().unwrap().code(), Some(141));
}

#[test]
fn a_slice_pays_once_for_a_shared_value() {
    let scratch = Scratch::saved(&vec![Shared::new(vec![1u8; 5000]); 20]);
    let sliced = run(&scratch, "dump model.h5 --slice 1: --max-bytes 6000");
    assert_eq!(sliced.json(), json!(vec![vec![1; 5000]; 19]));
    run(&scratch, "dump model.h5 --slice 1: --max-bytes 5000").assert_has(2, "--max-bytes");
}
