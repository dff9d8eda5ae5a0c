//! A read of a part costs that part. The cost is measured in the bytes that are read.

use serde_hdf5::{Archive, Options};
use test_support::python::{self, Scratch};

use super::CountingReader;

#[test]
fn a_member_of_a_large_group_is_found_without_listing_it() {
    for libver in ["earliest", "latest"] {
        let file = Scratch::new();
        let script = format!(
            r#"
            with h5py.File(path, "w", libver="{libver}") as f:
                f["wanted"] = [1, 2]
                f["other"] = 0
                group, other = f.create_group("group"), f["other"]
                for number in range(40_000):
                    group[f"{{number:0100}}"] = f["wanted"] if number == 12_345 else other
            "#
        );
        python::run(&file.path, &script);
        let (reader, counts) = CountingReader::of(&file);
        let archive = Archive::from_reader(reader).unwrap();
        let path = format!("group/{:0100}", 12_345);
        assert_eq!(archive.get::<Vec<u8>>(&path).unwrap(), [1, 2]);
        let reads = counts.take();
        assert!(reads.bytes < file.size() as usize / 4, "{reads:?}");
    }
}

#[test]
fn random_rows_cost_their_own_chunks() {
    const ROWS: usize = 16_000;
    for storage in [
        "",
        "chunks=(64, 256)",
        "chunks=(64, 256), compression='gzip', compression_opts=0",
    ] {
        let file = Scratch::written(&format!(
            "f.create_dataset('x', data=np.arange({ROWS} * 256, dtype='u4').reshape(-1, 256), {storage})"
        ));
        let (reader, counts) = CountingReader::of(&file);
        let archive = Archive::from_reader(reader).unwrap();
        let entry = archive.entry("x").unwrap();
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..30 {
            let row = random.usize(0..ROWS);
            let rows: Vec<Vec<usize>> = entry.rows(row..row + 1).unwrap();
            assert_eq!(rows[0][5], row * 256 + 5);
        }
        let reads = counts.take();
        assert!(reads.bytes < 30 * (128 << 10), "{storage}: {reads:?}");
    }
}

/// A dataset of 20 MB whose chunks are columns, so that each row reaches into all of them.
fn columns(filter: &str) -> Scratch {
    Scratch::written(&format!(
        "f.create_dataset('x', data=np.arange(5000 * 1000, dtype='u4').reshape(5000, -1), chunks=(5000, 100), {filter})"
    ))
}

#[test]
fn a_walk_reads_each_column_shaped_chunk_about_once() {
    for filter in ["", "compression='gzip', compression_opts=0"] {
        let file = columns(filter);
        let (reader, counts) = CountingReader::of(&file);
        let archive = Archive::from_reader(reader).unwrap();
        let max_bytes = 21 * file.size() as usize / 10;

        let rows = archive.entry("x").unwrap().iter::<Vec<u32>>().unwrap();
        let last_of_each = rows.map(|row| row.unwrap()[999]);
        assert!(last_of_each.eq((999..5_000_000).step_by(1000)));
        assert!(counts.take().bytes < max_bytes, "{filter}");

        let entry = archive.entry("x").unwrap();
        let blocks = entry.blocks(100_000).unwrap();
        assert_eq!(
            blocks.map(|block| block.unwrap().len()).sum::<usize>(),
            5_000_000
        );
        assert!(counts.take().bytes < max_bytes, "{filter}");
    }
}

#[test]
fn a_walk_that_may_not_hold_a_row_of_chunks_degrades_gently() {
    let file = columns("compression='gzip', compression_opts=0");
    let (reader, counts) = CountingReader::of(&file);
    // A quarter of the limit is spent on a page, which then holds a fifth of the rows.
    let archive = Options::new()
        .max_bytes(16_000_000)
        .open_reader(reader)
        .unwrap();
    let rows = archive.entry("x").unwrap().iter::<Vec<u32>>().unwrap();
    assert!(
        rows.map(|row| row.unwrap()[0])
            .eq((0..5_000_000).step_by(1000))
    );
    assert!(counts.take().bytes < 7 * file.size() as usize);
}
