//! What the writers of other systems' files do with `Options`.
#![cfg(all(
    feature = "dgl",
    feature = "recordio",
    feature = "shogun",
    feature = "systemds"
))]

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::panic::UnwindSafe;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_hdf5::{
    Compression, ErrorKind, Matrix, Options, Result, dgl, recordio, shogun, systemds,
};
use test_support::python::Scratch;

/// Enough `f64`s for several calls of a progress callback.
const LEN: usize = 1 << 20;

type Write = fn(&Path, &Options) -> Result<()>;

const WRITERS: [Write; 6] = [
    write_graphs,
    write_tensors,
    write_matrix,
    write_records,
    write_index,
    write_object,
];

fn tensors() -> dgl::Tensors {
    dgl::Tensors::from([("x".into(), vec![0.5f64; LEN].into())])
}

fn write_graphs(path: &Path, options: &Options) -> Result<()> {
    let mut file = dgl::GraphFile::default();
    file.labels = tensors();
    dgl::write_with(path, &file, options)
}

fn write_tensors(path: &Path, options: &Options) -> Result<()> {
    dgl::write_tensors_with(path, &tensors(), options)
}

fn write_matrix(path: &Path, options: &Options) -> Result<()> {
    systemds::write_with(path, "X", &Matrix::new(LEN, 1, vec![0.5; LEN])?, options)
}

fn write_records(path: &Path, options: &Options) -> Result<()> {
    let mut writer = recordio::Writer::create_with(path, options)?;
    writer.write_raw(&vec![1; 8 * LEN])?;
    writer.finish()
}

fn write_index(path: &Path, options: &Options) -> Result<()> {
    let mut writer = recordio::IndexWriter::create_with(path, options)?;
    writer.write(0, 0)?;
    writer.finish()
}

fn write_object(path: &Path, options: &Options) -> Result<()> {
    let object = BTreeMap::from([("labels", vec![0.5f64; LEN])]);
    shogun::to_file_with(path, &object, shogun::Era::New, options)
}

/// The last counts that a writer gives its progress callback, and the size of its file.
fn last_report(write: Write) -> ((u64, Option<u64>), u64) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&reports);
    let options = Options::new()
        .sync(false)
        .progress_with_total(move |done, total| {
            seen.lock().unwrap().push((done, total));
            ControlFlow::Continue(())
        });
    let scratch = Scratch::new();
    write(&scratch.path, &options).unwrap();

    let reports = reports.lock().unwrap();
    assert!(reports.is_sorted());
    (*reports.last().unwrap(), scratch.size())
}

#[test]
fn progress_counts_up_to_the_total_where_that_is_known() {
    for write in [write_graphs, write_tensors, write_matrix] {
        let (report, size) = last_report(write);
        assert_eq!(report, (size, Some(size)));
    }
    for write in [write_records, write_index] {
        let (report, size) = last_report(write);
        assert_eq!(report, (size, None));
    }
    let ((done, _), size) = last_report(write_object);
    assert!((8 * LEN as u64..size).contains(&done));
}

#[test]
fn cancelling_or_an_impossible_setting_leaves_the_old_file() {
    let refusals = [
        (
            Options::new().progress(|_| ControlFlow::Break(())),
            ErrorKind::Cancelled,
            None,
        ),
        (
            Options::new().compression(Compression::Gzip(1)),
            ErrorKind::Unsupported,
            Some("Options::compression"),
        ),
    ];
    let scratch = Scratch::new();
    fs::write(&scratch, "old").unwrap();
    for write in WRITERS {
        for (options, kind, remedy) in &refusals {
            let error = write(&scratch.path, options).unwrap_err();
            assert_eq!(error.kind(), *kind, "{error}");
            assert_eq!(error.remedy(), *remedy);
            assert_eq!(error.file(), Some(&*scratch.path));
            assert_eq!(fs::read(&scratch).unwrap(), b"old");
            assert_eq!(fs::read_dir(&scratch.folder).unwrap().count(), 1);
        }
    }
}

#[test]
fn only_hdf5_takes_a_seal_and_only_on_request() {
    let scratch = Scratch::new();
    let sealing = Options::new().seal(true);
    for write in [write_graphs, write_tensors, write_records, write_index] {
        let error = write(&scratch.path, &sealing).unwrap_err();
        assert_eq!(error.remedy(), Some("Options::seal"));
        assert!(!scratch.path.exists());
    }
    for write in [write_matrix, write_object] {
        write(&scratch.path, &Options::new()).unwrap();
        assert_eq!(sealing.open(&scratch).unwrap_err().kind(), ErrorKind::Seal);
        let plain = fs::read(&scratch).unwrap();

        write(&scratch.path, &sealing).unwrap();
        sealing.open(&scratch).unwrap().verify().unwrap();
        assert!(fs::read(&scratch).unwrap().starts_with(&plain));
    }
}

#[test]
fn a_cancelled_writer_cannot_be_finished() {
    let scratch = Scratch::new();
    let options = Options::new().progress(|_| ControlFlow::Break(()));
    let mut writer = recordio::Writer::create_with(&scratch, &options).unwrap();
    let cancellation = writer.write_raw(&vec![1; 8 * LEN]).unwrap_err();
    assert_eq!(cancellation.kind(), ErrorKind::Cancelled);
    let refusal = writer.finish().unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Io);
    assert_eq!(refusal.message(), "an earlier write failed");
    assert!(!scratch.path.exists());
}

/// Every public type of these modules may cross threads and panics.
const _: () = {
    const fn may_cross<T: Send + Sync + UnwindSafe>() {}
    may_cross::<dgl::GraphFile>();
    may_cross::<dgl::HeteroGraph>();
    may_cross::<dgl::NodeType>();
    may_cross::<dgl::Relation>();
    may_cross::<dgl::Coo>();
    may_cross::<dgl::Compressed>();
    may_cross::<dgl::Format>();
    may_cross::<recordio::Content>();
    may_cross::<recordio::ImageRecord>();
    may_cross::<recordio::IndexEntry>();
    may_cross::<recordio::IndexReader>();
    may_cross::<recordio::IndexWriter>();
    may_cross::<recordio::Reader>();
    may_cross::<recordio::Writer>();
    may_cross::<shogun::Era>();
    may_cross::<systemds::Writer>();
};
