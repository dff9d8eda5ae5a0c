//! Virtual datasets load as h5py reads them, whatever their mappings are.

use serde_hdf5::{ExternalFiles, Matrix, Options, Region};
use test_support::python::Scratch;

use crate::safety::{child_command, child_path, finish};

const HELPERS: &str = r#"
        import os
        from h5py import h5s
        os.chdir(os.path.dirname(path))
        UNLIMITED = h5s.UNLIMITED

        def space(shape, *slabs, maxshape=None):
            space = h5s.create_simple(shape, maxshape)
            for number, (start, count, stride, block) in enumerate(slabs):
                space.select_hyperslab(start, count, stride, block, h5s.SELECT_OR if number else h5s.SELECT_SET)
            return space

        def virtual(name, whole, mappings):
            dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            dcpl.set_fill_value(np.array(-1, "i4"))
            for target, file, dataset, source in mappings:
                dcpl.set_virtual(target, file.encode(), dataset.encode(), source)
            h5py.h5d.create(f.id, name.encode(), h5py.h5t.STD_I32LE, whole, dcpl)

        def frames(file, name, first, count):
            data = np.arange(first, first + 3 * count, dtype="i2").reshape(count, 3)
            file.create_dataset(name, data=data, maxshape=(None, 3), chunks=(2, 2), compression="gzip")
"#;

fn written(script: &str) -> Scratch {
    Scratch::written(&format!("{HELPERS}{script}"))
}

fn beside() -> Options {
    Options::new().external_files(ExternalFiles::SameFolder)
}

fn as_h5py_reads(file: &Scratch) -> Vec<Vec<i32>> {
    serde_json::from_str(&file.check("print(f['view'][()].tolist())")).unwrap()
}

/// Compares the dataset `view` with h5py: whole, by rows, in strided boxes, and after a copy.
#[track_caller]
fn assert_view_agrees(file: &Scratch, rows: usize) {
    let expected = as_h5py_reads(file);
    assert_eq!(expected.len(), rows);
    let archive = beside().open(file).unwrap();
    let view = archive.entry("view").unwrap();
    assert_eq!(view.get::<Vec<Vec<i32>>>().unwrap(), expected);
    for first_row in 0..rows {
        for stride in 1..=3 {
            let shape = [rows - first_row, expected[0].len() - 1].map(|len| len.div_ceil(stride));
            let region = Region::new([first_row, 1], shape).stride([stride, stride]);
            let rows = expected[first_row..].iter().step_by(stride);
            let elements = rows.flat_map(|row| row[1..].iter().step_by(stride));
            assert!(
                view.slice::<i32>(&region).unwrap().iter().eq(elements),
                "{region:?}"
            );
        }
    }
    beside().repack(file, file).unwrap();
    assert_eq!(as_h5py_reads(file), expected);
}

#[test]
fn unlimited_sources_interleave_up_to_their_ends() {
    let file = written(
        r#"
        frames(f, "even", 0, 5)
        frames(f, "odd", 100, 5)
        grows = {"maxshape": (UNLIMITED, 3)}
        everything = space((1, 3), ((0, 0), (1, 1), (1, 1), (UNLIMITED, 3)), **grows)
        pairs = lambda start: space((1, 3), ((start, 0), (UNLIMITED, 1), (4, 1), (2, 3)), **grows)
        virtual("view", space((1, 3), **grows), [(pairs(0), ".", "even", everything), (pairs(2), ".", "odd", everything)])
        "#,
    );
    assert_view_agrees(&file, 11);
}

#[test]
fn numbered_sources_are_taken_up_to_the_first_missing_one() {
    let file = written(
        r#"
        for number in 0, 1, 2, 4:
            with h5py.File(f"100%_{number}.h5", "w") as part:
                frames(part, f"frames {number}", 10 * number, 2)
        grows = {"maxshape": (UNLIMITED, 3)}
        blocks = space((1, 3), ((1, 0), (UNLIMITED, 1), (3, 1), (2, 3)), **grows)
        virtual("view", space((1, 3), **grows), [(blocks, "100%%_%b.h5", "frames %b", space((2, 3)))])
        "#,
    );
    assert_view_agrees(&file, 9);
}

#[test]
fn irregular_selections_pair_up_in_row_major_order() {
    let file = written(
        r#"
        frames(f, "source", 0, 8)
        box = lambda start, shape: (start, (1, 1), (1, 1), shape)
        target = space((6, 7), box((0, 4), (3, 2)), box((1, 0), (4, 2)), box((5, 3), (1, 1)))
        source = space((8, 3), box((0, 0), (3, 3)), box((4, 1), (3, 2)))
        comb = space((6, 7), ((0, 6), (3, 1), (2, 1), (1, 1)))
        virtual("view", space((6, 7)), [(target, ".", "source", source), (comb, ".", "source", space((8, 3), box((7, 0), (1, 3))))])
        "#,
    );
    assert_view_agrees(&file, 6);
}

#[test]
#[cfg(unix)]
fn more_sources_than_open_files_load() {
    const TEST: &str = "parser::virtual_datasets::more_sources_than_open_files_load";
    const SOURCES: usize = 150;
    if let Some(path) = child_path() {
        let few = libc::rlimit {
            rlim_cur: 32,
            rlim_max: 32,
        };
        // SAFETY: the record outlives the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &few) }, 0);
        let archive = beside().open(path).unwrap();
        let view: Matrix<usize> = archive.get("view").unwrap();
        let links: Vec<Matrix<usize>> = archive.get("links").unwrap();
        for (number, link) in links.iter().enumerate() {
            assert_eq!([view.row(number)[0], link.row(0)[0]], [number; 2]);
        }
        assert_eq!(links.len(), SOURCES);
        return;
    }
    let file = written(&format!(
        r#"
        layout = h5py.VirtualLayout(({SOURCES}, 3), "i4")
        for number in range({SOURCES}):
            with h5py.File(f"{{number}}.h5", "w") as part:
                frames(part, "data", number, 1)
            layout[number] = h5py.VirtualSource(f"{{number}}.h5", "data", (1, 3))
            f[f"links/{{number}}"] = h5py.ExternalLink(f"{{number}}.h5", "data")
        f.create_virtual_dataset("view", layout)
        "#
    ));
    finish(child_command(TEST, &file.path).spawn().unwrap());
}
