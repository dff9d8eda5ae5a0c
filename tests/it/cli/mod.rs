//! The program. With `INSTA_UPDATE=always`, a run rewrites the files in `tests/snapshots`.
#![cfg(feature = "cli")]

mod convert;
mod declared_size;
mod diff;
mod dump;
mod follow;
mod sample;
mod shared_files;
mod tree;
mod verify;

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use test_support::python::Scratch;

const PROGRAM: &str = env!("CARGO_BIN_EXE_serde-hdf5");

/// How a run of the program ended.
#[derive(Debug)]
struct Outcome {
    status: i32,
    /// Its standard output, followed by its standard error.
    text: String,
}

impl Outcome {
    #[track_caller]
    fn of(output: Output) -> Self {
        let status = output.status.code().unwrap();
        let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
        assert!(status != 0 || output.stderr.is_empty(), "{text}");
        Self { status, text }
    }

    #[track_caller]
    fn assert_is(&self, status: i32, text: &str) {
        assert_eq!((self.status, self.text.as_str()), (status, text));
    }

    #[track_caller]
    fn assert_has(&self, status: i32, part: &str) {
        assert!(
            self.status == status && self.text.contains(part),
            "expected status {status} and {part:?}, found {self:?}"
        );
    }

    /// The JSON that a successful run has printed.
    #[track_caller]
    fn json(&self) -> serde_json::Value {
        assert_eq!(self.status, 0, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }
}

fn program(folder: &Path) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(folder).env_remove("CLICOLOR_FORCE");
    command
}

/// Runs a command line in the folder of the file, whose name is `model.h5`.
#[track_caller]
fn run(scratch: &Scratch, line: &str) -> Outcome {
    let mut command = program(scratch.folder.path());
    Outcome::of(command.args(line.split(' ')).output().unwrap())
}

/// The same under a limit of the shell's `ulimit`, such as `-n 8`.
#[cfg(unix)]
#[track_caller]
fn run_limited(scratch: &Scratch, limit: &str, line: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.current_dir(&scratch.folder);
    shell.arg("-c");
    shell.arg(format!("ulimit {limit} && exec \"$0\" {line}"));
    Outcome::of(shell.arg(PROGRAM).output().unwrap())
}

/// Windows has no such limits, so a command that never ends hangs its test.
#[cfg(windows)]
#[track_caller]
fn run_limited(scratch: &Scratch, _limit: &str, line: &str) -> Outcome {
    run(scratch, line)
}

/// The command lines with their outputs and statuses, as a terminal would show them.
fn transcript(scratch: &Scratch, lines: &[&str]) -> String {
    let mut transcript = String::new();
    for line in lines {
        let outcome = run(scratch, line);
        // The size of the file depends on the version of libhdf5.
        let mut kept = Vec::new();
        for printed in outcome.text.lines() {
            if !printed.contains("file_bytes") {
                kept.push(printed.split("; the file takes").next().unwrap());
            }
        }
        writeln!(transcript, "$ serde-hdf5 {line}").unwrap();
        writeln!(transcript, "{}", kept.join("\n")).unwrap();
        writeln!(transcript, "[exit {}]\n", outcome.status).unwrap();
    }
    // Each system has its own words for this.
    let not_found = std::io::Error::from_raw_os_error(2).to_string();
    transcript.replace(&not_found, "No such file or directory (os error 2)")
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path("../../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

#[test]
fn foreign_files_show_whole_and_escaped() {
    let scratch = Scratch::written(
        r#"
        f["a\x1b[31m"] = "b\x1b]0;\x07\x9b\u202e"
        f["far"] = h5py.ExternalLink("other.h5", "/x")
        f["g/up"] = f["/"]
        f["gone"] = h5py.SoftLink("/none")
        f["names"] = ["x", "y"]
        f["table"] = np.array([(1, 2.5)], [("n", "i4"), ("x", "f4")])
        f["z"] = [np.nan, -np.inf, 1j]
        f["z"].attrs["unit"] = "m"
        "#,
    );
    let shown = transcript(
        &scratch,
        &[
            "tree model.h5",
            "verify model.h5",
            "dump model.h5 z",
            "dump model.h5 far",
            "dump model.h5 table",
        ],
    );
    let as_json = transcript(
        &scratch,
        &["dump model.h5 a\x1b[31m", "tree model.h5 --json"],
    );
    let as_json = as_json.replace("$ serde-hdf5 dump model.h5 a\x1b[31m", "");
    for text in [&shown, &as_json] {
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']));
    }
    assert_snapshot("foreign", &shown);
}

#[test]
fn text_ends_at_its_terminator_in_every_command() {
    let scratch = Scratch::written(
        r#"
        def terminated(file, stored):
            text = h5py.h5t.C_S1.copy()
            text.set_size(8)
            text.set_strpad(h5py.h5t.STR_NULLTERM)
            scalar = h5py.h5s.create(h5py.h5s.SCALAR)
            dataset = h5py.h5d.create(file.id, b"name", text, scalar)
            dataset.write(scalar, scalar, np.array(stored, "S8"), mtype=text)

        terminated(f, b"abc\0old\0")
        assert f["name"][()] == b"abc"
        with h5py.File(path + "2", "w") as other:
            terminated(other, b"abc\0new\0")
        "#,
    );
    run(&scratch, "dump model.h5 name").assert_is(0, "\"abc\"\n");
    run(&scratch, "tree model.h5").assert_has(0, "name  \"abc\"\n");
    run(&scratch, "diff model.h5 model.h52").assert_is(0, "");
}

#[test]
fn errors_recommend_flags_and_leave_the_files_own_text_alone() {
    let scratch =
        Scratch::written(r#"f["far"] = h5py.ExternalLink("`Options::external_files`", "/x")"#);
    let expected = "the file ``Options::external_files``; `--external-files` allows";
    run(&scratch, "dump model.h5 far").assert_has(2, expected);

    let nested = Scratch::written("f['a/b/c/d'] = np.arange(1000)");
    for flag in ["--max-bytes", "--max-objects", "--max-depth"] {
        let outcome = run(&nested, &format!("dump model.h5 {flag} 2"));
        outcome.assert_has(2, &format!("`{flag}`"));
    }
}

#[test]
fn closed_pipe_ends_quietly() {
    let scratch = Scratch::saved(&vec![0u8; 1 << 20]);
    let mut command = program(scratch.folder.path());
    command.args(["dump", "model.h5"]);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    drop(child.stdout.take());
    Outcome::of(child.wait_with_output().unwrap()).assert_is(141, "");
}

#[test]
fn version_names_libhdf5_and_completions_name_the_flags() {
    let scratch = Scratch::new();
    let (major, minor, _) = serde_hdf5::hdf5::library_version();
    run(&scratch, "--version").assert_has(0, &format!("(libhdf5 {major}.{minor}."));
    run(&scratch, "completions bash").assert_has(0, "--atol");
}
