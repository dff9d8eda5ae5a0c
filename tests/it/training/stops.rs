//! Stopping a short history of edits at each of its writes and syncs, by a kill and by a power cut.
//!
//! A child runs the history once while its calls to the system are recorded. The file as any stop
//! would leave it is then put together from that record.

use std::fs;
use std::path::{Path, PathBuf};

use serde_hdf5::Archive;

use super::history::{CYCLE, Content, Variant, summaries_by_h5py, summaries_by_h5py_as_a_writer};
use super::trace::{Event, Tracer, apply, events, mark};
use crate::safety::{child_command, child_path};

const STEPS: u32 = CYCLE + 4;
const SYNCED_STEP: u32 = 6;
/// While it is open, the journal is kept and moved with all that this reader needs.
const READER_STEPS: std::ops::Range<u32> = 4..CYCLE + 1;
const SECTOR_BYTES: usize = 512;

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
        match self.summaries.len() % 4 {
            0 | 1 => options.edit(&path).unwrap().close().unwrap(),
            _ => _ = options.recover(&path).unwrap(),
        }
        let recovered: Content = serde_hdf5::from_file(&path).unwrap();
        assert!(recovered == loaded, "{stop}");
        let verified = Archive::open(&path).unwrap().verify();
        verified.unwrap_or_else(|error| panic!("{stop}: {error}"));
        self.summaries.push(loaded.summary());
    }
}

/// Files as a kill has left them, for h5py to meet before any recovery.
struct Killed<'a> {
    folder: tempfile::TempDir,
    /// What each file may hold.
    allowed: Vec<&'a [Content]>,
}

impl<'a> Killed<'a> {
    fn path(&self, number: usize) -> PathBuf {
        self.folder.path().join(format!("{number}.h5"))
    }

    fn add(&mut self, killed: &[u8], allowed: &'a [Content]) {
        fs::write(self.path(self.allowed.len()), killed).unwrap();
        self.allowed.push(allowed);
    }

    /// h5py must see a whole state or refuse the file, and must leave a whole state in any case.
    fn check(&self) {
        let summaries = summaries_by_h5py_as_a_writer(self.folder.path(), self.allowed.len());
        assert!(summaries.contains(&None));
        for (number, (allowed, summary)) in self.allowed.iter().zip(summaries).enumerate() {
            let loaded = serde_hdf5::from_file::<Content>(self.path(number));
            let loaded = loaded.unwrap_or_else(|error| panic!("a kill at event {number}: {error}"));
            assert!(allowed.contains(&loaded), "a kill at event {number}");
            assert!(summary.is_none_or(|summary| summary == loaded.summary()));
        }
    }
}

fn stop_everywhere(test: &str, variant: Variant) {
    if let Some(path) = child_path() {
        return run_history(&path, variant);
    }
    let file = variant.empty_file();
    let mut written = fs::read(&file).unwrap();
    let child = child_command(&format!("training::stops::{test}"), &file.path);
    let trace = Tracer::beside(&file).record(child);
    let events = events(&trace);
    let contents = Content::all_up_to(STEPS + 1);

    let mut recovered = Recovered {
        folder: tempfile::tempdir().unwrap(),
        summaries: Vec::new(),
    };
    let mut killed = Killed {
        folder: tempfile::tempdir().unwrap(),
        allowed: Vec::new(),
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
        killed.add(&written, allowed);

        let cut = after_power_cut(&synced, &events[first_unsynced..=index], &mut random);
        let allowed = &contents[durable..=acknowledged + 1];
        recovered.check(&cut, allowed, &format!("a power cut at event {index}"));
    }
    assert_eq!(durable, STEPS as usize);
    assert!(written == fs::read(&file).unwrap(), "a write was missed");

    let by_h5py = summaries_by_h5py(recovered.folder.path(), recovered.summaries.len());
    assert_eq!(by_h5py, recovered.summaries);
    killed.check();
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
    every_stop_leaves_an_unsealed_file_whole: Unsealed,
    every_stop_leaves_an_old_h5py_file_whole: OldH5py,
    every_stop_leaves_a_new_h5py_file_whole: NewH5py,
    every_stop_leaves_a_file_with_lasting_free_space_whole: PersistentH5py,
}
