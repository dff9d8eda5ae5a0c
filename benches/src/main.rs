//! serde-hdf5 and its peers on the same work. `scripts/bench` runs this and prints the tables.
//!
//! `serde-hdf5-benches WORK PEER FOLDER` measures one peer on one work in a process of its own, so
//! that peak memory is that peer's, and prints a line of JSON.

mod by_hand;
mod measure;
mod scale;
mod works;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [work, peer, folder] = &arguments[..] else { return eprintln!("usage: serde-hdf5-benches WORK PEER FOLDER") };
    let run = measure::Run { peer, path: std::path::Path::new(folder).join("value") };
    println!("{}", if work == "scale" { scale::measure(&run) } else { works::measure(work, &run) });
}
