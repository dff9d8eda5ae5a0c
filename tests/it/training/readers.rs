//! Reading a file while it is written.

use std::fs;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_hdf5::{Archive, ErrorKind, Options};
use test_support::python::{self, Scratch};

use super::history::{CYCLE, Content, Record, Variant, record};

#[test]
fn each_reader_keeps_its_state_until_it_refreshes() {
    let steps = 5 * CYCLE;
    let contents = Content::all_up_to(steps);
    for variant in Variant::ALL {
        let file = variant.empty_file();
        let mut writer = variant.options().edit(&file).unwrap();
        let mut readers = Vec::new();
        for step in 0..steps {
            if step % 7 == 0 {
                readers.push((step, Archive::open(&file).unwrap()));
            }
            let content = &contents[step as usize];
            content.apply(step, &mut writer).unwrap();
            if step % 17 == 16 {
                writer.close().unwrap();
                writer = variant.options().edit(&file).unwrap();
            }
        }
        writer.close().unwrap();

        let last = &contents[steps as usize];
        for (step, mut reader) in readers {
            assert!(reader.get::<Content>("").unwrap() == contents[step as usize]);
            reader.refresh().unwrap();
            assert!(reader.get::<Content>("").unwrap() == *last);
        }
        // The journal that the readers needed is still there, and goes with the next writer.
        let with_journal = fs::read(&file).unwrap();
        let loaded: Content = variant.options().from_slice(&with_journal).unwrap();
        assert!(loaded == *last);
        file.check(&format!("assert len(f['log/step']) == {}", last.log.len()));
        Archive::edit(&file).unwrap().close().unwrap();
        assert!(file.size() < with_journal.len() as u64);
    }
}

#[test]
fn readers_beside_a_busy_writer_see_only_whole_states() {
    let steps = 15 * CYCLE;
    let contents = Content::all_up_to(steps);
    for variant in [Variant::Compressed, Variant::Unsealed, Variant::NewH5py] {
        let file = variant.empty_file();
        let is_done = AtomicBool::new(false);
        let read = |load: &mut dyn FnMut() -> Content| {
            let mut newest = 0;
            while !is_done.load(Ordering::Relaxed) {
                let loaded = load();
                let later = contents[newest..].iter().position(|it| *it == loaded);
                newest += later.expect("a state that never was, or an older one");
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| read(&mut || file.load()));
            scope.spawn(|| {
                let mut archive = Archive::open(&file).unwrap();
                read(&mut || {
                    archive.refresh().unwrap();
                    archive.get("").unwrap()
                });
            });
            let writing = scope.spawn(|| {
                let options = variant.options().sync(false);
                for first in (0..steps).step_by(30) {
                    let mut writer = options.edit(&file).unwrap();
                    for step in first..first + 30 {
                        contents[step as usize].apply(step, &mut writer).unwrap();
                    }
                }
            });
            let written = writing.join();
            is_done.store(true, Ordering::Relaxed);
            written.unwrap();
        });
    }
}

#[test]
fn readers_keep_the_journal_small() {
    let file = Variant::Compressed.empty_file();
    let mut writer = Options::new().sync(false).edit(&file).unwrap();
    writer.append("log", &record(0)).unwrap();
    let idle = Archive::open(&file).unwrap();
    let mut following = Archive::open(&file).unwrap();
    for step in 1..1500 {
        writer.append("log", &record(step)).unwrap();
        following.refresh().unwrap();
        assert!(file.size() < 8 << 20, "{} bytes", file.size());
    }
    assert_eq!(idle.get::<Vec<Record>>("log").unwrap(), [record(0)]);
    assert_eq!(following.entry("log").unwrap().len(), Some(1500));
}

#[test]
fn h5py_reads_a_live_log_and_does_not_keep_the_writer_out() {
    for variant in [Variant::Plain, Variant::Unsealed, Variant::NewH5py] {
        let file = variant.empty_file();
        let mut notebook = python::interpreter();
        let script =
            "import sys, h5py\nf = h5py.File(sys.argv[1])\nprint(flush=True)\nsys.stdin.read()";
        notebook.args(["-c", script]).arg(&file.path);
        notebook.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut notebook = notebook.spawn().unwrap();
        let mut output = BufReader::new(notebook.stdout.take().unwrap());
        assert_eq!(output.read_line(&mut String::new()).unwrap(), 1);

        let mut writer = variant.options().edit(&file).unwrap();
        for step in 0..2 {
            writer.append("log", &record(step)).unwrap();
            file.check(&format!(
                "assert list(f['log/step']) == [*range({step} + 1)]"
            ));
        }
        assert!(notebook.wait().unwrap().success());
    }
}

#[test]
fn a_refresh_follows_a_save_and_checks_a_new_seal() {
    let file = Scratch::saved(&[1, 2]);
    let mut reader = Archive::open(&file).unwrap();
    serde_hdf5::to_file(&file, &[3, 4]).unwrap();
    reader.refresh().unwrap();
    assert_eq!(reader.get::<[i32; 2]>("").unwrap(), [3, 4]);

    let mut damaged = serde_hdf5::to_vec(&[5, 6]).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    fs::rename(&file, file.beside("old")).unwrap();
    fs::write(&file, damaged).unwrap();
    assert_eq!(reader.refresh().unwrap_err().kind(), ErrorKind::Seal);
    assert_eq!(reader.get::<[i32; 2]>("").unwrap(), [3, 4]);
}

/// The bytes of a file whose writer was killed between two calls.
fn bytes_with_journal() -> Vec<u8> {
    let file = Variant::Plain.empty_file();
    let mut writer = Archive::edit(&file).unwrap();
    for step in 0..3 {
        writer.append("log", &record(step)).unwrap();
    }
    fs::read(&file).unwrap()
}

#[test]
fn a_damaged_journal_gives_an_error_or_a_state_that_the_file_had() {
    let bytes = bytes_with_journal();
    let load = |bytes: &[u8]| serde_hdf5::from_reader::<Content>(Cursor::new(bytes));
    let all_rows = load(&bytes).unwrap().log;
    assert_eq!(all_rows.len(), 3);

    let mut random = fastrand::Rng::with_seed(3);
    let footer = bytes.len() / 4096 * 4096;
    for _ in 0..300 {
        let mut words: [u64; 12] = bytemuck::pod_read_unaligned(&bytes[footer + 16..][..96]);
        words[random.usize(..12)] = random.u64(..) >> random.u32(..64);
        let mut forged = [&bytes[..footer + 16], bytemuck::bytes_of(&words)].concat();
        let checksum = xxhash_rust::xxh3::xxh3_64_with_seed(&forged[footer..], footer as u64);
        forged.extend(checksum.to_le_bytes());
        if let Ok(content) = load(&forged) {
            assert!(all_rows.starts_with(&content.log));
        }
    }
}

#[test]
fn stored_bytes_that_look_like_a_journal_are_data() {
    let journaled = bytes_with_journal();
    let file = Scratch::new();
    fs::write(&file, &journaled).unwrap();
    // The footer's checksum depends on where it is, so the two files must be equally long.
    let script = r#"
        blob = np.fromfile(path, "u1")[2048:]
        with h5py.File(path, "w") as f:
            f["blob"] = blob
        "#;
    python::run(&file.path, script);
    let bytes = fs::read(&file).unwrap();
    assert!(bytes[2048..] == journaled[2048..]);

    let mut archive = Archive::edit(&file).unwrap();
    archive.put("rate", &0.5).unwrap();
    assert!(archive.get::<Vec<u8>>("blob").unwrap() == journaled[2048..]);
}

/// Two states of a file: after a commit, and just before the next. Both end in the same footer,
/// because the second edit has filled as many slots as the first has freed.
fn states_with_one_footer() -> (Vec<u8>, Vec<u8>, Vec<Record>) {
    const FOOTER_BYTES: usize = 120;
    /// The footer's text, and its numbers up to the count of used slots.
    const SLOT_BYTES: usize = 56;

    let file = Variant::Compressed.empty_file();
    let options = Variant::Compressed.options().sync(false);
    let mut writer = options.edit(&file).unwrap();
    // The log lies beyond what a reader takes in when it opens the file.
    let mut random = fastrand::Rng::with_seed(0);
    let padding: Vec<u64> = (0..10_000).map(|_| random.u64(..)).collect();
    writer.put("padding", &padding).unwrap();

    let mut log = Vec::new();
    for step in 0..100 {
        let before = fs::read(&file).unwrap();
        writer.append("log", &record(step)).unwrap();
        let mut during = fs::read(&file).unwrap();
        let footer = before.len() - FOOTER_BYTES;
        let slots = footer..footer + SLOT_BYTES;
        if step > 10 && during.len() == before.len() && during[slots.clone()] == before[slots] {
            during[footer..].copy_from_slice(&before[footer..]);
            return (before, during, log);
        }
        log.push(record(step));
    }
    panic!("no two appends in a row have saved as many pages");
}

#[test]
fn a_reader_notices_an_edit_that_leaves_the_footer_as_it_was() {
    let (before, during, log) = states_with_one_footer();
    let file = Scratch::new();
    fs::write(&file, before).unwrap();
    let reader = Archive::open(&file).unwrap();

    let mut in_place = fs::File::options().write(true).open(&file).unwrap();
    in_place.write_all(&during).unwrap();
    assert_eq!(reader.get::<Vec<Record>>("log").unwrap(), log);
}

#[test]
fn a_map_never_shows_what_has_taken_the_place_of_its_array() {
    let file = Variant::Plain.empty_file();
    let mut writer = Archive::edit(&file).unwrap();
    writer.put("old", &vec![1u32; 5000]).unwrap();
    writer.put("untouched", &vec![2u32; 5000]).unwrap();
    let reader = Archive::open(&file).unwrap();
    writer.remove("old").unwrap();
    writer.put("new", &vec![3u32; 5000]).unwrap();
    writer.close().unwrap();

    // SAFETY: the writer has gone.
    let map = |name| unsafe { reader.entry(name).unwrap().map::<u32>() };
    assert!(*map("untouched").unwrap() == [2; 5000]);
    let error = map("old").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().contains("overwritten"), "{error}");
    assert!(reader.get::<Vec<u32>>("old").unwrap() == [1; 5000]);
}
