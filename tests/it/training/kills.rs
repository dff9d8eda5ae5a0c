//! Killing a real writer at random moments.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use serde_hdf5::Archive;

use super::history::{Content, Variant, summaries_by_h5py};
use crate::safety::{child_command, child_number, child_path, was_killed};

const TEST: &str = "training::kills::a_kill_loses_no_change_and_leaves_no_part_of_one";
/// After so many kills, the file is put aside for h5py and a new one is started.
const KILLS_PER_FILE: usize = 10;

/// Goes on with the history for ever, and writes a byte to standard error after each step.
fn keep_editing(path: &Path) -> ! {
    let options = Variant::ALL[child_number("VARIANT")].options();
    let mut archive = options.edit(path).unwrap();
    let mut content: Content = archive.get("").unwrap();
    let mut step = child_number("STEP") as u32;
    std::io::stderr().write_all(b">").unwrap();
    loop {
        content.apply(step, &mut archive).unwrap();
        std::io::stderr().write_all(b".").unwrap();
        content = content.after(step);
        step += 1;
    }
}

/// Returns the number of steps that the writer has acknowledged.
fn start_and_kill(path: &Path, variant: usize, step: u32, random: &mut fastrand::Rng) -> u32 {
    let mut writer = child_command(TEST, path);
    writer.env("VARIANT", variant.to_string());
    let mut writer = writer.env("STEP", step.to_string()).spawn().unwrap();
    let mut reports = writer.stderr.take().unwrap();
    reports.read_exact(&mut [0]).unwrap();
    // Waiting for a few steps lets the history go on, however slow the disk is.
    let mut steps = String::new();
    let mut first_steps = reports.by_ref().take(random.u64(..3));
    first_steps.read_to_string(&mut steps).unwrap();
    std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
    writer.kill().unwrap();

    reports.read_to_string(&mut steps).unwrap();
    assert!(was_killed(writer.wait().unwrap()), "{steps}");
    assert!(steps.bytes().all(|byte| byte == b'.'), "{steps}");
    steps.len() as u32
}

fn kill_often(kills: usize) {
    let empty_files = Variant::ALL.map(Variant::empty_file);
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(kills as u64);
    let mut summaries = Vec::new();
    let mut all_steps = 0;
    for number in 0..kills / KILLS_PER_FILE {
        let variant = number % Variant::ALL.len();
        let path = folder.path().join(format!("{number}.h5"));
        fs::copy(&empty_files[variant], &path).unwrap();
        let mut content = Content::default();
        let mut step = 0;
        for _ in 0..KILLS_PER_FILE {
            // Each reader stays open through the next kill and recovery.
            let reader = random.bool().then(|| Archive::open(&path).unwrap());
            let before = content.clone();

            for _ in 0..start_and_kill(&path, variant, step, &mut random) {
                content = content.after(step);
                step += 1;
            }
            let loaded: Content = serde_hdf5::from_file(&path).unwrap();
            if loaded != content {
                content = content.after(step);
                step += 1;
            }
            assert!(loaded == content, "file {number} at step {step}");
            if let Some(reader) = reader {
                assert!(reader.get::<Content>("").unwrap() == before);
            }
        }
        Archive::edit(&path).unwrap().close().unwrap();
        summaries.push(content.summary());
        all_steps += step as usize;
    }
    assert!(all_steps > kills / 10, "only {all_steps} steps were taken");
    assert_eq!(summaries_by_h5py(folder.path(), summaries.len()), summaries);
}

#[test]
fn a_kill_loses_no_change_and_leaves_no_part_of_one() {
    match child_path() {
        Some(path) => keep_editing(&path),
        None => kill_often(60),
    }
}

#[test]
#[ignore = "takes a minute; .ci/run runs it"]
fn nor_do_a_thousand_kills() {
    kill_often(1000);
}
