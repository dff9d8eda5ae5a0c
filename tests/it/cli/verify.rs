//! The command `verify`, and the status of `tree`: 1 stands only for damage that was seen.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use serde_hdf5::Options;
use test_support::python::{self, Scratch};

use super::{Outcome, program, run};
use crate::seal::{flip_bit_at, flip_bit_in};

fn overwrite_a_byte(mut file: &File, offset: u64) {
    file.seek(SeekFrom::Start(offset)).unwrap();
    file.write_all(b"x").unwrap();
}

/// A file whose dataset `/g/bad` fails its checksum.
fn with_a_flipped_bit() -> Scratch {
    let scratch = Scratch::written(
        r#"
        f["good"] = [1]
        f.create_dataset("g/bad", data=np.arange(999), fletcher32=True)
        "#,
    );
    let offset = scratch.check("print(f['g/bad'].id.get_chunk_info(0).byte_offset)");
    flip_bit_at(&scratch, offset.trim().parse().unwrap());
    scratch
}

/// Opens the file with the lock that libhdf5 takes for writing.
fn lock_as_a_writer(scratch: &Scratch) -> File {
    let file = File::options().write(true).open(scratch).unwrap();
    file.lock().unwrap();
    file
}

#[track_caller]
fn assert_no_verdict(outcome: &Outcome) {
    assert!(
        outcome.status == 2 && !outcome.text.contains("damaged"),
        "{outcome:?}"
    );
}

#[track_caller]
fn assert_neither_command_has_a_verdict(scratch: &Scratch) {
    assert_no_verdict(&run(scratch, "verify model.h5"));
    assert_no_verdict(&run(scratch, "tree model.h5 --stats"));
}

#[track_caller]
fn assert_both_commands_find_it_sound(scratch: &Scratch) {
    for line in ["verify model.h5", "tree model.h5 --stats"] {
        let outcome = run(scratch, line);
        assert_eq!(outcome.status, 0, "{outcome:?}");
    }
}

#[test]
fn verify_names_the_damaged_dataset() {
    let scratch = with_a_flipped_bit();
    let expected = "damaged /g/bad: a chunk fails its Fletcher-32 checksum\nmodel.h5: damaged\n";
    run(&scratch, "verify model.h5").assert_is(1, expected);
    run(&scratch, "tree model.h5 --stats").assert_has(1, "not read: a chunk fails");
}

#[test]
fn verify_finds_a_late_row_whose_columns_disagree() {
    #[derive(serde::Serialize)]
    enum Event {
        Start,
        Scores(Vec<u32>),
    }
    let event = |step: u32| match step % 2 {
        0 => Event::Start,
        _ => Event::Scores((0..step % 5).collect()),
    };
    let log: Vec<_> = (0..5000).map(event).collect();
    let damages = [
        ("f['$tag'][4001] = 9", "row 4001 names no variant"),
        ("f['Scores/offsets'][2001] = 1", "the offsets 4000 and 1"),
    ];
    for (damage, cause) in damages {
        let scratch = Scratch::saved(&log);
        assert_both_commands_find_it_sound(&scratch);
        scratch.edit(damage);
        run(&scratch, "verify model.h5").assert_has(1, cause);
    }
}

#[test]
fn a_truncated_file_is_damaged() {
    for options in [Options::new(), Options::new().seal(false)] {
        let scratch = Scratch::saved_with(&options, &vec![0.5; 10_000]);
        let file = File::options().write(true).open(&scratch).unwrap();
        file.set_len(scratch.size() / 2).unwrap();
        run(&scratch, "verify model.h5").assert_has(1, "model.h5: damaged\n");
    }
}

#[test]
fn every_command_notices_a_flipped_bit_and_verify_lists_what_is_hit() {
    let arrays = ["a", "b", "c"].map(|name| (name, vec![0.5; 10_000]));
    let scratch = Scratch::saved(&BTreeMap::from(arrays));
    fs::copy(&scratch, scratch.beside("sound.h5")).unwrap();
    flip_bit_in(&scratch, "a");
    flip_bit_in(&scratch, "c");

    let verified = run(&scratch, "verify model.h5");
    verified.assert_has(1, "damaged /a: the seal is broken");
    verified.assert_has(1, "damaged /c: the seal is broken");
    assert!(!verified.text.contains("/b"), "{verified:?}");
    run(&scratch, "tree model.h5 --stats").assert_has(1, "the seal is broken");
    for line in [
        "dump model.h5 a",
        "diff model.h5 sound.h5",
        "convert model.h5 copy.h5",
        "convert model.h5 copy.json",
        "convert model.h5 copy.safetensors",
    ] {
        run(&scratch, line).assert_has(2, "/a: the seal is broken");
    }
    for line in [
        "tree model.h5",
        "dump model.h5 b",
        "dump model.h5 a --ignore-seal",
    ] {
        assert_eq!(run(&scratch, line).status, 0, "{line}");
    }
}

#[test]
fn damage_that_hits_no_value_is_found_too() {
    for from_end in [1, 50] {
        let scratch = Scratch::saved(&vec![0.5; 10_000]);
        flip_bit_at(&scratch, scratch.size() as usize - from_end);
        run(&scratch, "verify model.h5").assert_has(1, "damaged /: the seal is broken");
    }
}

#[test]
fn running_out_of_memory_or_time_is_no_damage() {
    let scratch = Scratch::written(
        r#"
        vast = f.create_dataset(
            "g/vast", (10**8,), "u1", chunks=(10**8,), compression="gzip", compression_opts=1
        )
        vast[0] = 1
        "#,
    );
    let starved = run(&scratch, "verify model.h5 --memory 64");
    assert_no_verdict(&starved);
    assert!(starved.text.starts_with("not checked /g/vast: "));

    let hurried = run(&scratch, "verify model.h5 --timeout 0");
    assert_no_verdict(&hurried);
    hurried.assert_has(2, "needs more than 0 s");
}

#[test]
fn running_out_of_memory_inside_libhdf5_is_no_damage() {
    let scratch = Scratch::written(
        r#"
        f.create_dataset("lzf", (10**8,), "u1", chunks=(10**8,), compression="lzf")[0] = 1
        f.create_dataset("scaled", (10**8,), "u1", chunks=(10**8,), scaleoffset=0)[0] = 1
        f["text"] = "x" * 40_000_000
        "#,
    );
    assert_no_verdict(&run(&scratch, "verify model.h5 --memory 64"));
}

#[test]
#[cfg(unix)]
fn running_out_of_file_descriptors_is_no_damage() {
    use super::run_limited;

    let scratch = Scratch::written(
        r#"
        for number in range(40):
            with h5py.File(f"{path}.{number}", "w") as other:
                other["x"] = [number]
            f[str(number)] = h5py.ExternalLink(f"model.h5.{number}", "/x")
        "#,
    );
    for command in ["verify", "tree"] {
        let line = format!("{command} model.h5 --external-files same-folder");
        assert_eq!(run(&scratch, &line).status, 0);
        assert_no_verdict(&run_limited(&scratch, "-n 4", &line));
        assert_eq!(run_limited(&scratch, "-n 24", &line).status, 0);
    }
}

#[test]
fn a_file_that_a_writer_holds_is_not_called_damaged() {
    let sound = Scratch::written("f['x'] = [1]");
    let _writer = lock_as_a_writer(&sound);
    assert_both_commands_find_it_sound(&sound);

    let sealed = Scratch::saved(&vec![0.5; 10_000]);
    let writer = lock_as_a_writer(&sealed);
    overwrite_a_byte(&writer, sealed.size() / 2);
    assert_no_verdict(&run(&sealed, "verify model.h5"));
}

#[test]
fn a_half_written_file_is_not_damaged_even_with_locking_turned_off() {
    let scratch = with_a_flipped_bit();
    let _writer = lock_as_a_writer(&scratch);
    for line in ["verify model.h5", "tree model.h5 --stats"] {
        let mut command = program(scratch.folder.path());
        command.env("HDF5_USE_FILE_LOCKING", "FALSE");
        let output = command.args(line.split(' ')).output().unwrap();
        assert_no_verdict(&Outcome::of(output));
    }
}

#[test]
fn a_file_left_flagged_as_open_is_checked() {
    for swmr_mode in ["", "f.swmr_mode = True"] {
        let scratch = Scratch::new();
        let script = format!(
            r#"
            import os
            f = h5py.File(path, "w", libver=("v110", "v110"))
            f["x"] = [1]
            {swmr_mode}
            f.flush()
            os._exit(0)
            "#
        );
        python::run(&scratch.path, &script);
        assert_both_commands_find_it_sound(&scratch);
    }
}

#[test]
fn a_newer_format_is_no_damage() {
    let ours = Scratch::saved(&1);
    ours.edit(r#"f.attrs["filetype"] = "serde-hdf5/3""#);
    assert_neither_command_has_a_verdict(&ours);

    let latest = Scratch::new();
    python::run(
        &latest.path,
        r#"
        with h5py.File(path, "w", libver="latest") as f:
            f["flags"] = [True, False]
            f["records"] = np.zeros(2, [("a", "i4"), ("b", "f8")])
            f.create_dataset("packed", data=np.arange(99), compression="gzip")
            f.create_group("group").attrs["flag"] = True
        "#,
    );
    assert_both_commands_find_it_sound(&latest);
}

#[test]
fn a_name_that_is_not_utf8_is_no_damage() {
    for script in [
        r#"f[b"g/temp_\xb0C"] = [1.0]"#,
        r#"f.create_group("g").attrs[b"temp_\xb0C"] = 1.0"#,
    ] {
        assert_both_commands_find_it_sound(&Scratch::written(script));
    }
}

#[test]
fn a_missing_filter_is_no_damage() {
    let scratch = Scratch::written(
        r#"
        import hdf5plugin
        f.create_dataset("x", data=np.arange(9999), **hdf5plugin.Blosc2())
        "#,
    );
    assert_neither_command_has_a_verdict(&scratch);
}

#[test]
#[cfg(unix)]
fn a_chunk_of_another_version_of_a_plugin_is_no_damage() {
    let scratch = Scratch::written(
        r#"
        import hdf5plugin
        f.create_dataset("x", data=np.arange(64.0), **hdf5plugin.Zfp(reversible=True))
        parameters = f["x"].id.get_create_plist().get_filter(0)[2]
        f.close()
        # The first parameter holds the version of the codec.
        stored = np.array(parameters, "<u4").tobytes()
        later = np.array([parameters[0] | 0xF000, *parameters[1:]], "<u4").tobytes()
        content = open(path, "rb").read()
        open(path, "wb").write(content.replace(stored, later))
        "#,
    );
    let plugins = python::run(
        &scratch.path,
        "import hdf5plugin; print(hdf5plugin.PLUGIN_PATH)",
    );
    let mut command = program(scratch.folder.path());
    command.env("HDF5_PLUGIN_PATH", plugins.trim());
    let output = command
        .args(["verify", "--filter-plugins", "model.h5"])
        .output();
    let outcome = Outcome::of(output.unwrap());
    assert_no_verdict(&outcome);
    outcome.assert_has(2, "refuses a chunk");
}

#[test]
fn a_missing_other_file_is_no_damage() {
    let scratch = Scratch::written(
        r#"
        f["link"] = h5py.ExternalLink("gone.h5", "/x")
        f.create_dataset("raw", (4,), "u1", external=[("gone.raw", 0, 4)])
        layout = h5py.VirtualLayout((4,), "u1")
        layout[:] = h5py.VirtualSource("gone.h5", "x", (4,))
        f.create_virtual_dataset("virtual", layout)
        "#,
    );
    for which in ["refuse", "same-folder", "anywhere"] {
        let line = format!("verify model.h5 --external-files {which}");
        let outcome = run(&scratch, &line);
        assert_no_verdict(&outcome);
        assert_eq!(outcome.text.matches("not checked /").count(), 3);
    }
}

#[test]
fn a_folder_is_no_damaged_file() {
    run(&Scratch::new(), "verify .").assert_has(2, "this is not a regular file");
}

/// The child is found through `/proc`.
#[cfg(target_os = "linux")]
mod signals {
    use std::process::Stdio;
    use std::time::Duration;
    use std::{fs, thread};

    use rustix::process::{Pid, Signal, kill_process};

    use super::{Outcome, Scratch, assert_no_verdict, program};

    fn child_of(parent: u32) -> Option<Pid> {
        let parent_line = format!("\nPPid:\t{parent}\n");
        for process in fs::read_dir("/proc").unwrap() {
            let process = process.unwrap();
            let status = fs::read_to_string(process.path().join("status")).unwrap_or_default();
            if status.contains(&parent_line) {
                return Pid::from_raw(process.file_name().to_str()?.parse().ok()?);
            }
        }
        None
    }

    #[test]
    fn the_death_of_the_reader_is_no_damage() {
        let endless = Scratch::written("f.create_dataset('x', (2**50,), 'u1', chunks=(2**20,))");
        for signal in [Signal::KILL, Signal::TERM, Signal::ILL] {
            let mut command = program(endless.folder.path());
            command.args(["verify", "model.h5", "--max-bytes", &u64::MAX.to_string()]);
            let mut parent = command.stdout(Stdio::piped()).spawn().unwrap();
            while parent.try_wait().unwrap().is_none() {
                if let Some(child) = child_of(parent.id()) {
                    kill_process(child, signal).unwrap();
                    break;
                }
                thread::sleep(Duration::from_millis(5));
            }
            let outcome = Outcome::of(parent.wait_with_output().unwrap());
            assert_no_verdict(&outcome);
            outcome.assert_has(2, "reading crashes here with signal");
        }
    }
}

#[test]
fn verify_says_when_a_recovery_is_due() {
    let file = Scratch::saved(&(1, "a"));
    let mut writer = serde_hdf5::Archive::edit(&file).unwrap();
    writer.put("0", &2).unwrap();
    run(&file, "verify model.h5").assert_is(0, "model.h5: sound (1 object, seal intact)\n");
    assert_eq!(run(&file, "recover model.h5").status, 2);

    // A copy is what a kill would leave.
    fs::copy(&file, file.beside("left.h5")).unwrap();
    run(&file, "verify left.h5").assert_has(0, "run `serde-hdf5 recover`");
    run(&file, "recover left.h5").assert_is(0, "left.h5: recovered\n");
    run(&file, "recover left.h5").assert_is(0, "left.h5: nothing to recover\n");
    run(&file, "verify left.h5").assert_is(0, "left.h5: sound (1 object, seal intact)\n");
}
