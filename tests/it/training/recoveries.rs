//! Writers that take a stopped file over, while readers stay open or until they are killed too.
//!
//! Each writer runs to its end while its writes are recorded. The file is then set back to what a
//! kill at one of those writes would have left, so a seed always gives the same kills.

use std::fs;
use std::ops::Range;

use serde_hdf5::{Archive, Options};
use test_support::python::Scratch;

use super::history::{CYCLE, Content, Record, Variant, record};
use super::trace::{Event, PAGE_BYTES, Tracer, apply, events, mark};
use crate::safety::{child_command, child_number, child_path};

fn take_steps(mut writer: Archive, steps: Range<u32>, after_each: impl Fn()) {
    let mut content: Content = writer.get("").unwrap();
    for step in steps {
        content.apply(step, &mut writer).unwrap();
        after_each();
        content = content.after(step);
    }
    writer.close().unwrap();
}

/// A kill can leave slots of two generations out of order, where the later one has begun to use
/// those of the earlier one again.
#[test]
fn a_reader_of_a_stopped_file_outlasts_the_next_writers() {
    const TEST: &str = "training::recoveries::a_reader_of_a_stopped_file_outlasts_the_next_writers";
    const STEPS: u32 = CYCLE + 4;
    if let Some(path) = child_path() {
        return take_steps(Archive::edit(path).unwrap(), 0..STEPS, || ());
    }
    let file = Variant::OldH5py.empty_file();
    let mut written = fs::read(&file).unwrap();
    let trace = Tracer::beside(&file).record(child_command(TEST, &file.path));
    let contents = Content::all_up_to(STEPS);
    let options = Options::new().sync(false);

    for (index, event) in events(&trace).into_iter().enumerate() {
        apply(event, &mut written);
        fs::write(&file, &written).unwrap();
        let before: Content = serde_hdf5::from_file(&file).unwrap();
        let reader = Archive::open(&file).unwrap();

        let step = contents.iter().position(|it| *it == before).unwrap() as u32;
        take_steps(options.edit(&file).unwrap(), step..step + CYCLE, || ());
        options.edit(&file).unwrap().close().unwrap();

        let after = reader.get::<Content>("");
        let after = after.unwrap_or_else(|error| panic!("a kill at event {index}: {error}"));
        assert!(after == before, "a kill at event {index}");
    }
}

/// A reader, and what the file held when it came.
struct Reader {
    archive: Archive,
    content: Content,
}

/// The number of steps that each writer of a series would take if it lived.
const STEPS_PER_WRITER: u32 = 8;

/// Kills writers at any of their writes, those of their recovery too, while readers come and go.
fn kill_a_series_of_writers(test: &str, variant_number: usize) {
    const WRITERS: usize = 20;
    let file = Variant::ALL[variant_number].empty_file();
    let tracer = Tracer::beside(&file);
    let mut random = fastrand::Rng::with_seed(variant_number as u64);
    let mut readers = Vec::new();
    let mut content = Content::default();
    let mut step = 0;
    for writer in 0..WRITERS {
        let kill = format!("variant {variant_number}, writer {writer}");
        if random.bool() {
            readers.push(Reader {
                archive: Archive::open(&file).unwrap(),
                content: content.clone(),
            });
        }

        let mut written = fs::read(&file).unwrap();
        let mut child = child_command(test, &file.path);
        child.env("VARIANT", variant_number.to_string());
        child.env("STEP", step.to_string());
        let trace = tracer.record(child);
        for &event in until_killed(&events(&trace), &mut random) {
            apply(event, &mut written);
            if matches!(event, Event::Acknowledged) {
                content = content.after(step);
                step += 1;
            }
        }
        fs::write(&file, written).unwrap();

        let loaded = serde_hdf5::from_file::<Content>(&file);
        let loaded = loaded.unwrap_or_else(|error| panic!("{kill}: {error}"));
        // The step that was under way may have been committed.
        if loaded != content {
            content = content.after(step);
            step += 1;
        }
        assert!(loaded == content, "{kill}");

        // A reader reads only as it leaves, so that it has nothing in its caches.
        let is_last = writer == WRITERS - 1;
        for reader in readers.extract_if(.., |_| is_last || random.u8(..4) == 0) {
            let read = reader.archive.get::<Content>("");
            let read = read.unwrap_or_else(|error| panic!("{kill}: {error}"));
            assert!(read == reader.content, "{kill}");
        }
    }
}

/// The events before a kill. One kill in three comes during the recovery or the first step.
fn until_killed<'a>(events: &'a [Event<'a>], random: &mut fastrand::Rng) -> &'a [Event<'a>] {
    let is_acknowledged = |event: &Event<'_>| matches!(event, Event::Acknowledged);
    let latest = if random.u8(..3) == 0 {
        events.iter().position(is_acknowledged).unwrap()
    } else {
        events.len()
    };
    &events[..random.usize(..=latest)]
}

#[test]
fn readers_outlast_a_series_of_killed_writers() {
    const TEST: &str = "training::recoveries::readers_outlast_a_series_of_killed_writers";
    if let Some(path) = child_path() {
        let options = Variant::ALL[child_number("VARIANT")].options();
        let first_step = child_number("STEP") as u32;
        let steps = first_step..first_step + STEPS_PER_WRITER;
        return take_steps(options.edit(path).unwrap(), steps, || mark(b'A'));
    }
    for variant_number in 0..Variant::ALL.len() {
        kill_a_series_of_writers(TEST, variant_number);
    }
}

/// What a power cut leaves if the slots of a later edit have reached the disk, but not the edits
/// before it. It comes with the log that the file then holds.
fn file_with_slots_of_a_lost_edit() -> (Vec<u8>, Vec<Record>) {
    let file = Variant::Plain.empty_file();
    let mut writer = Archive::edit(&file).unwrap();
    let log: Vec<_> = (0..10).map(record).collect();
    for row in &log {
        writer.append("log", row).unwrap();
    }
    let mut cut = fs::read(&file).unwrap();
    for step in 10..12 {
        writer.append("log", &record(step)).unwrap();
    }
    let later = fs::read(&file).unwrap();
    assert_eq!(later.len(), cut.len(), "the journal has moved");

    let footer = cut.len() / PAGE_BYTES * PAGE_BYTES;
    let [_serial, first_page]: [u64; 2] = bytemuck::pod_read_unaligned(&cut[footer + 16..][..16]);
    let slots = first_page as usize * PAGE_BYTES..footer;
    cut[slots.clone()].copy_from_slice(&later[slots]);
    (cut, log)
}

#[test]
fn a_stopped_recovery_does_not_bring_back_a_part_of_a_lost_edit() {
    const TEST: &str =
        "training::recoveries::a_stopped_recovery_does_not_bring_back_a_part_of_a_lost_edit";
    if let Some(path) = child_path() {
        return Archive::edit(path).unwrap().close().unwrap();
    }
    let (mut written, log) = file_with_slots_of_a_lost_edit();
    let file = Scratch::new();
    fs::write(&file, &written).unwrap();
    let trace = Tracer::beside(&file).record(child_command(TEST, &file.path));
    assert!(!trace.is_empty());

    for (index, event) in events(&trace).into_iter().enumerate() {
        apply(event, &mut written);
        fs::write(&file, &written).unwrap();
        assert_eq!(file.load::<Content>().log, log, "a kill at event {index}");
        Archive::edit(&file).unwrap().close().unwrap();
        assert_eq!(file.load::<Content>().log, log, "a kill at event {index}");
    }
}
