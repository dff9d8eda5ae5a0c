//! Sums a detector's frames, one at a time, from a master file that only links to the data.

use std::env;
use std::path::Path;

use serde_hdf5::{ExternalFiles, Matrix, Options, Result};

fn frame_sums(master: &Path) -> Result<Vec<u64>> {
    // The links hold the folder of the acquisition, which is stale once the files have moved.
    let archive = Options::new()
        .external_files(ExternalFiles::SameFolder)
        .open(master)?;
    let detector: String = archive.get("entry/instrument/detector/Detector Type")?;
    println!("{detector} detector");

    // The last data file may be padded with frames that were never taken.
    let taken = archive.get("entry/instrument/detector/Frames in File")?;
    let frames = archive.entry("entry/data/data")?;
    let mut sums = Vec::new();
    for frame in frames.iter::<Matrix<u32>>()?.take(taken) {
        let frame = frame?;
        let pixels = frame.as_slice().iter();
        sums.push(pixels.map(|&pixel| u64::from(pixel)).sum());
    }
    Ok(sums)
}

const SAMPLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/aare/gotthard2_split_master_0.h5"
);

fn main() -> Result<()> {
    let master = env::args_os().nth(1).unwrap_or(SAMPLE.into());
    let sums = frame_sums(Path::new(&master))?;
    println!("frames: {sums:?}\ntotal: {}", sums.iter().sum::<u64>());
    Ok(())
}

#[test]
fn sums_are_h5pys() {
    assert_eq!(
        frame_sums(Path::new(SAMPLE)).unwrap(),
        [11_632_000, 16_876_160, 22_121_600, 27_368_320]
    );
}
