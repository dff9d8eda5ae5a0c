//! Cutting a saved table, or making it grow, holds only a block of it in memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use test_support::allocator::peak_during;
use test_support::python::Scratch;

use super::edit;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    step: u64,
    loss: Option<f64>,
    scores: Vec<f64>,
}

fn row(step: u64) -> Row {
    Row {
        step,
        loss: step.is_multiple_of(2).then_some(0.5),
        scores: vec![step as f64; 128 + step as usize % 2],
    }
}

/// The most memory that it takes to cut one row off a saved table, and to add another.
fn peak_for(len: usize) -> usize {
    let log = Vec::from_iter((0..len as u64).map(row));
    let file = Scratch::saved(&BTreeMap::from([("log", log)]));
    let mut archive = edit(&file);
    let (peak, ()) = peak_during(|| {
        archive.truncate("log", len - 1).unwrap();
        archive.append("log", &row(7)).unwrap();
    });
    let last: Vec<Row> = archive.entry("log").unwrap().rows(len - 2..).unwrap();
    assert_eq!(last, [row(len as u64 - 2), row(7)]);
    peak
}

#[test]
fn a_table_three_times_as_long_takes_no_more_memory() {
    let (short, long) = (peak_for(20_000), peak_for(60_000));
    assert!(long < short + (4 << 20), "{short} and {long}");
}
