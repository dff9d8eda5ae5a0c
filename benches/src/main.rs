//! serde-hdf5 and its peers on the same work. `scripts/bench` runs this and prints the tables.
//!
//! `serde-hdf5-benches WORK PEER FOLDER` measures one peer on one work in a process of its own, so
//! that peak memory is that peer's, and prints a line of JSON.

mod arrow;
mod by_hand;
mod floor;
mod measure;
mod parts;
mod scale;
mod small;
mod training;
mod works;

use std::env;
use std::path::Path;

use crate::measure::Run;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [work, peer, folder] = &arguments[..] else {
        eprintln!("usage: serde-hdf5-benches WORK PEER FOLDER");
        return;
    };
    let run = Run {
        peer,
        path: Path::new(folder).join("value"),
    };
    let figures = match work.as_str() {
        "scale" => scale::measure(&run),
        "parts" => parts::measure(&run),
        "training" => training::measure(&run),
        _ => works::measure(work, &run),
    };
    println!("{figures}");
}
