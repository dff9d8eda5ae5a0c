//! Stopping a short history of edits at each of its writes and syncs, by a kill and by a power cut.
//!
//! A child runs the history once while its calls to the system are recorded. The file as any stop
//! would leave it is then put together from that record.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_hdf5::Archive;

use super::history::{CYCLE, Content, Variant, summaries_by_h5py};
use crate::python::Scratch;
use crate::safety::{child_command, child_path, finish};

const STEPS: u32 = CYCLE + 4;
const SYNCED_STEP: u32 = 6;
/// While it is open, the journal is kept and moved with all that this reader needs.
const READER_STEPS: std::ops::Range<u32> = 4..CYCLE + 1;
const SECTOR_BYTES: usize = 512;
const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy)]
enum Event<'a> {
    Write(usize, &'a [u8]),
    SetLen(usize),
    Sync,
    /// A call has returned `Ok`.
    Acknowledged,
    /// `Archive::sync` or `Archive::close` has.
    Durable,
}

fn mark(kind: u8) {
    let trace = std::env::var_os("TRACE").unwrap();
    let mut trace = fs::File::options().append(true).open(trace).unwrap();
    let entry = [u64::from(kind), 0, 0].map(u64::to_le_bytes);
    trace.write_all(entry.as_flattened()).unwrap();
}

fn run_history(path: &Path, variant: Variant) {
    let mut archive = variant.options().edit(path).unwrap();
    let mut reader = None;
    for (step, content) in (0..STEPS).zip(Content::all_up_to(STEPS)) {
        if !READER_STEPS.contains(&step) {
            reader = None;
        } else if reader.is_none() {
            reader = Some(Archive::open(path).unwrap());
        }
        content.apply(step, &mut archive).unwrap();
        mark(b'A');
        if step == SYNCED_STEP {
            archive.sync().unwrap();
            mark(b'D');
        }
    }
    archive.close().unwrap();
    mark(b'D');
}

fn record_history(test: &str, file: &Scratch) -> Vec<u8> {
    let library = file.beside("trace.so");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/training/trace.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]);
    assert!(
        compiler
            .args([&library, &source])
            .status()
            .unwrap()
            .success()
    );

    let trace = file.beside("trace");
    fs::write(&trace, "").unwrap();
    let mut child = child_command(test, &file.path);
    child.env("LD_PRELOAD", library).env("TRACE", &trace);
    finish(child.spawn().unwrap());
    fs::read(trace).unwrap()
}

fn events(mut trace: &[u8]) -> Vec<Event<'_>> {
    let mut events = Vec::new();
    while let Some((head, rest)) = trace.split_first_chunk::<24>() {
        let [kind, offset, len]: [u64; 3] = bytemuck::pod_read_unaligned(head);
        let (bytes, rest) = rest.split_at(len as usize);
        trace = rest;
        match kind as u8 {
            // A kill can stop a write where a page ends.
            b'W' => {
                let first_len = PAGE_BYTES - offset as usize % PAGE_BYTES;
                let (first, rest) = bytes.split_at(first_len.min(bytes.len()));
                events.push(Event::Write(offset as usize, first));
                if !rest.is_empty() {
                    events.push(Event::Write(offset as usize + first.len(), rest));
                }
            }
            b'T' => events.push(Event::SetLen(offset as usize)),
            b'S' => events.push(Event::Sync),
            b'A' => events.push(Event::Acknowledged),
            _ => events.push(Event::Durable),
        }
    }
    events
}

fn apply(event: Event<'_>, file: &mut Vec<u8>) {
    match event {
        Event::Write(offset, bytes) => {
            let end = offset + bytes.len();
            file.resize(file.len().max(end), 0);
            file[offset..end].copy_from_slice(bytes);
        }
        Event::SetLen(len) => file.resize(len, 0),
        _ => {}
    }
}

/// The file if each sector and each change of length since the last sync has reached the disk, or not.
fn after_power_cut(synced: &[u8], unsynced: &[Event<'_>], random: &mut fastrand::Rng) -> Vec<u8> {
    let share = [0.05, 0.5, 0.95, 0.995][random.usize(..4)];
    let mut file = synced.to_vec();
    for &event in unsynced {
        let Event::Write(mut offset, mut bytes) = event else {
            if random.f64() < share {
                apply(event, &mut file);
            }
            continue;
        };
        while !bytes.is_empty() {
            let len = bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES);
            if random.f64() < share {
                apply(Event::Write(offset, &bytes[..len]), &mut file);
            }
            offset += len;
            bytes = &bytes[len..];
        }
    }
    file
}

/// Files that a writer has opened and closed after a stop, for h5py to read.
struct Recovered {
    folder: tempfile::TempDir,
    summaries: Vec<String>,
}

impl Recovered {
    /// Checks that a stopped file holds one of these contents, both as it is and once recovered.
    #[track_caller]
    fn check(&mut self, stopped: &[u8], allowed: &[Content], stop: &str) {
        let path = self.folder.path();
        let path = path.join(format!("{}.h5", self.summaries.len()));
        fs::write(&path, stopped).unwrap();
        let loaded = serde_hdf5::from_file::<Content>(&path);
        let loaded = loaded.unwrap_or_else(|error| panic!("{stop}: {error}"));
        assert!(allowed.contains(&loaded), "{stop}");

        let options = serde_hdf5::Options::new().sync(false);
        options.edit(&path).unwrap().close().unwrap();
        let recovered: Content = serde_hdf5::from_file(&path).unwrap();
        assert!(recovered == loaded, "{stop}");
        self.summaries.push(loaded.summary());
    }
}

fn stop_everywhere(test: &str, variant: Variant) {
    if let Some(path) = child_path() {
        return run_history(&path, variant);
    }
    let file = variant.empty_file();
    let mut written = fs::read(&file).unwrap();
    let trace = record_history(&format!("training::stops::{test}"), &file);
    let events = events(&trace);
    let contents = Content::all_up_to(STEPS + 1);

    let mut recovered = Recovered {
        folder: tempfile::tempdir().unwrap(),
        summaries: Vec::new(),
    };
    let mut random = fastrand::Rng::with_seed(15);
    let mut synced = written.clone();
    let mut first_unsynced = 0;
    let mut acknowledged = 0;
    let mut durable = 0;
    for (index, &event) in events.iter().enumerate() {
        apply(event, &mut written);
        match event {
            Event::Acknowledged => acknowledged += 1,
            Event::Durable => durable = acknowledged,
            Event::Sync => {
                synced = written.clone();
                first_unsynced = index + 1;
            }
            _ => {}
        }
        let allowed = &contents[acknowledged..=acknowledged + 1];
        recovered.check(&written, allowed, &format!("a kill at event {index}"));

        let cut = after_power_cut(&synced, &events[first_unsynced..=index], &mut random);
        let allowed = &contents[durable..=acknowledged + 1];
        recovered.check(&cut, allowed, &format!("a power cut at event {index}"));
    }
    assert_eq!(durable, STEPS as usize);
    assert!(written == fs::read(&file).unwrap(), "a write was missed");

    let by_h5py = summaries_by_h5py(recovered.folder.path(), recovered.summaries.len());
    assert_eq!(by_h5py, recovered.summaries);
}

macro_rules! stop_tests {
    ($($test:ident: $variant:ident,)*) => {$(
        #[test]
        fn $test() {
            stop_everywhere(stringify!($test), Variant::$variant);
        }
    )*};
}

stop_tests! {
    every_stop_leaves_a_plain_file_whole: Plain,
    every_stop_leaves_a_compressed_file_whole: Compressed,
    every_stop_leaves_a_sealed_file_whole: Sealed,
    every_stop_leaves_an_old_h5py_file_whole: OldH5py,
    every_stop_leaves_a_new_h5py_file_whole: NewH5py,
    every_stop_leaves_a_file_with_lasting_free_space_whole: PersistentH5py,
}

/// A kill can leave slots of two generations out of order, where the later one has begun to use
/// those of the earlier one again.
#[test]
fn a_reader_of_a_stopped_file_outlasts_the_next_writers() {
    const TEST: &str = "training::stops::a_reader_of_a_stopped_file_outlasts_the_next_writers";
    if let Some(path) = child_path() {
        let mut archive = Archive::edit(path).unwrap();
        for (step, content) in (0..STEPS).zip(Content::all_up_to(STEPS)) {
            content.apply(step, &mut archive).unwrap();
        }
        return;
    }
    let file = Variant::OldH5py.empty_file();
    let mut written = fs::read(&file).unwrap();
    let trace = record_history(TEST, &file);
    let contents = Content::all_up_to(STEPS + CYCLE);
    let options = serde_hdf5::Options::new().sync(false);

    for (index, event) in events(&trace).into_iter().enumerate() {
        apply(event, &mut written);
        fs::write(&file, &written).unwrap();
        let before: Content = serde_hdf5::from_file(&file).unwrap();
        let reader = Archive::open(&file).unwrap();

        let first_step = contents.iter().position(|it| *it == before).unwrap();
        let mut writer = options.edit(&file).unwrap();
        for (step, content) in (0..).zip(&contents).skip(first_step).take(CYCLE as usize) {
            content.apply(step, &mut writer).unwrap();
        }
        writer.close().unwrap();
        options.edit(&file).unwrap().close().unwrap();

        let after = reader.get::<Content>("");
        let after = after.unwrap_or_else(|error| panic!("a kill at event {index}: {error}"));
        assert!(after == before, "a kill at event {index}");
    }
}
