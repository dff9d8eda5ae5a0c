//! Writers, serializers and deserializers that the user holds, errors as values, and progress.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_hdf5::{Compression, Deserializer, Error, ErrorKind, Options, Serializer, hdf5};
use test_support::python::Scratch;

use crate::model::{Model, model};

#[test]
fn a_writer_gets_the_bytes_of_the_file() {
    let file = Scratch::new();
    let writer = io::BufWriter::new(std::fs::File::create(&file).unwrap());
    serde_hdf5::to_writer(writer, &[1, 2]).unwrap();
    file.check(r#"assert f["value"][:].tolist() == [1, 2]"#);
    Options::new().seal(true).open(&file).unwrap();
}

#[test]
fn a_writer_that_fails_only_when_it_is_flushed_is_an_error() {
    struct Full;
    impl Write for Full {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Err(io::ErrorKind::StorageFull.into())
        }
    }
    let error = serde_hdf5::to_writer(Full, &1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert_eq!(error.io_error().unwrap().kind(), io::ErrorKind::StorageFull);
}

#[test]
fn json_transcodes_to_a_file() {
    let file = Scratch::new();
    let mut json = serde_json::Deserializer::from_str(r#"{"rate": 0.5, "sizes": [3, 4]}"#);
    let mut serializer = Serializer::create(&file).unwrap();
    serde_transcode::transcode(&mut json, &mut serializer).unwrap();
    assert!(!file.path.exists());

    serializer.finish().unwrap();
    file.check(r#"assert f.attrs["rate"] == 0.5 and f["sizes"][:].tolist() == [3, 4]"#);
}

#[test]
fn a_serializer_that_is_not_finished_with_one_value_leaves_the_old_file() {
    let file = Scratch::saved(&1);
    let mut dropped = Serializer::create(&file).unwrap();
    vec![2u8; 1 << 20].serialize(&mut dropped).unwrap();
    drop(dropped);

    let unused = Serializer::create(&file).unwrap();
    assert_eq!(unused.finish().unwrap_err().kind(), ErrorKind::Invalid);

    let mut twice = Serializer::create(&file).unwrap();
    3.serialize(&mut twice).unwrap();
    4.serialize(&mut twice).unwrap();
    assert_eq!(twice.finish().unwrap_err().file(), Some(&*file.path));

    assert_eq!(file.load::<i32>(), 1);
    assert_eq!(std::fs::read_dir(&file.folder).unwrap().count(), 1);
}

#[test]
fn a_files_deserializer_works_behind_an_adapter_and_names_the_file() {
    #[derive(Debug, Deserialize)]
    struct Config {
        #[expect(dead_code, reason = "it never loads")]
        sizes: Vec<bool>,
    }
    let file = Scratch::saved(&model());
    let loaded: Model =
        serde_path_to_error::deserialize(Deserializer::open(&file).unwrap()).unwrap();
    assert_eq!(loaded, model());

    let file = Scratch::written(r#"f["sizes"] = ["large"]"#);
    let error = serde_path_to_error::deserialize::<_, Config>(Deserializer::open(&file).unwrap())
        .unwrap_err();
    assert_eq!(error.path().to_string(), "sizes[0]");
    assert_eq!(error.inner().file(), Some(&*file.path));
}

#[test]
fn an_io_cause_is_printed_once() {
    let file = Scratch::new();
    let error = file.error::<i32>();
    let cause = error.io_error().unwrap().to_string();
    assert_eq!(error.message(), cause);

    let printed = format!("{:#}", anyhow::Error::from(error));
    assert_eq!(printed.matches(&cause).count(), 1, "{printed}");
}

#[test]
fn an_error_of_the_hdf5_crate_converts() {
    let file = Scratch::saved(&1);
    let open_missing_group =
        || -> Result<hdf5::Group, Error> { Ok(hdf5::File::open(&file)?.group("missing")?) };
    let error = open_missing_group().unwrap_err();
    assert!(error.message().contains("missing"), "{error}");
}

/// The last report of progress that `run` makes.
fn last_report(run: impl FnOnce(Options)) -> (u64, Option<u64>) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let recorder = reports.clone();
    run(Options::new()
        .sync(false)
        .progress_with_total(move |done, total| {
            recorder.lock().unwrap().push((done, total));
            ControlFlow::Continue(())
        }));
    let reports = reports.lock().unwrap();
    *reports.last().unwrap()
}

#[test]
fn progress_reaches_its_total() {
    type Arrays = (Vec<f32>, Vec<u16>);
    let arrays: Arrays = (vec![0.5; 3 << 20], vec![7; 1 << 20]);
    let bytes = 14 << 20;
    for compression in [Compression::None, Compression::Gzip(1)] {
        let file = Scratch::new();
        let saving = last_report(|options| {
            options
                .compression(compression)
                .to_file(&file, &arrays)
                .unwrap()
        });
        assert_eq!(saving, (bytes, None));

        let loading =
            last_report(|options| assert!(options.from_file::<Arrays>(&file).unwrap() == arrays));
        assert_eq!(loading, (bytes, Some(bytes)));

        let copying = last_report(|options| options.repack(&file, &file).unwrap());
        assert_eq!(copying, (bytes, Some(bytes)));
    }
}

#[test]
#[cfg(unix)]
fn a_staged_file_is_private_and_then_gets_the_old_files_permissions() {
    use std::os::unix::fs::PermissionsExt;

    use serde_hdf5::piecewise::ReservedArray;

    let mode_of = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let file = Scratch::saved(&1);
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    let array = ReservedArray::new(serde_hdf5::ElementType::F32, &[2, 3]);

    let error = serde_hdf5::to_file(&file, &array).unwrap_err();
    assert!(error.message().contains("`Options::stage`"), "{error}");

    let staged = serde_hdf5::Options::new().stage(&file, &array).unwrap();
    assert_eq!(mode_of(staged.path()), 0o600);
    assert_eq!(file.load::<i32>(), 1);
    staged.commit().unwrap();
    assert_eq!(mode_of(&file.path), 0o640);
    file.check("assert f['value'].shape == (2, 3) and not f['value'][:].any()");
}
