//! Loading from a `Read + Seek`, and from a group that the caller has opened.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use serde_hdf5::{Archive, Compression, Options, SparseVector, hdf5};
use test_support::python::Scratch;

use super::CountingReader;

fn tensors(count: u32, len: u32) -> BTreeMap<String, Vec<u32>> {
    let tensor = |number: u32| (format!("layer {number}"), (number..number + len).collect());
    (0..count).map(tensor).collect()
}

#[test]
fn a_reader_need_be_neither_send_nor_static() {
    let value = tensors(3, 1 << 20);
    let options = Options::new().compression(Compression::Gzip(1));
    let bytes: Rc<[u8]> = options.to_vec(&value).unwrap().into();
    let mut reader = Cursor::new(bytes);
    reader.set_position(77);
    let loaded: BTreeMap<String, Vec<u32>> = options.from_reader(&mut reader).unwrap();
    assert!(loaded == value);
}

#[test]
fn a_readers_failure_is_no_damage() {
    struct Unplugged;
    impl Read for Unplugged {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
    }
    impl Seek for Unplugged {
        fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
            Ok(5000)
        }
    }
    let error = serde_hdf5::from_reader::<u8>(Unplugged).unwrap_err();
    assert_eq!(
        error.io_error().unwrap().kind(),
        io::ErrorKind::ConnectionReset
    );
}

#[test]
fn one_tensor_takes_few_reads_and_little_more_than_its_bytes() {
    const LEN: u32 = 50_000;
    let value = tensors(200, LEN);
    let by_h5py = Scratch::written(&format!(
        r#"
        for number in range(200):
            f.create_dataset(f"layer {{number}}", data=np.arange(number, number + {LEN}, dtype="u4"), chunks=(500,))
        "#
    ));
    let gzip = Options::new().compression(Compression::Gzip(1));
    for file in [
        Scratch::saved(&value),
        Scratch::saved_with(&gzip, &value),
        by_h5py,
    ] {
        let (reader, counts) = CountingReader::of(&file);
        let archive = Archive::from_reader(reader).unwrap();
        assert!(archive.get::<Vec<u32>>("layer 150").unwrap() == value["layer 150"]);
        let reads = counts.take();
        assert!(
            reads.calls <= 16 && reads.bytes < 4 * LEN as usize + (1 << 20),
            "{reads:?}"
        );
    }
}

#[test]
fn a_load_goes_on_while_another_thread_holds_libhdf5() {
    let file = Scratch::saved_with(
        &Options::new().compression(Compression::Gzip(1)),
        &tensors(2, 1 << 20),
    );
    let (sender, receiver) = mpsc::channel();
    hdf5::sync::sync(|| {
        let path = file.path.clone();
        thread::spawn(move || sender.send(serde_hdf5::from_file(path).unwrap()));
        let loaded: BTreeMap<String, Vec<u32>> = receiver.recv().unwrap();
        assert_eq!(loaded.len(), 2);
    });
}

type Weights = (Vec<u32>, Vec<SparseVector<f32>>);

fn weights() -> Weights {
    let vector = SparseVector::new(9, vec![1, 4], vec![0.5, 2.0]).unwrap();
    ((0..1 << 20).collect(), vec![vector; 2])
}

#[test]
fn from_group_works_with_any_driver_also_inside_an_iteration() {
    let gzip = Options::new().compression(Compression::Gzip(1));
    for driver in [
        "sec2",
        "sec2 with new groups",
        "core",
        "stdio",
        "family",
        "split",
    ] {
        let scratch = Scratch::new();
        let mut builder = hdf5::File::with_options();
        let mut path = scratch.path.clone();
        match driver {
            "sec2" => builder.with_fapl(|access| access.libver_earliest()),
            "core" => builder.with_fapl(|access| access.core_filebacked(false)),
            "stdio" => builder.with_fapl(|access| access.stdio()),
            "split" => builder.with_fapl(|access| access.split()),
            "family" => {
                path = scratch.beside("part%d.h5");
                builder.with_fapl(|access| access.family_options(1 << 16))
            }
            _ => builder.with_fapl(|access| access.libver_v18()),
        };
        let file = builder.create(path).unwrap();
        gzip.to_group(&file, "first", &weights()).unwrap();
        gzip.to_group(&file, "second", &weights()).unwrap();
        let attribute = file.new_attr::<u8>().create("version").unwrap();
        attribute.write_scalar(&3).unwrap();
        drop(attribute);

        let mut loaded = Vec::new();
        file.iter_visit_default(|name, _| {
            loaded.push(serde_hdf5::from_group::<Weights>(&file, name));
            assert_eq!(serde_hdf5::from_group::<u8>(&file, "version").unwrap(), 3);
            Ok(())
        })
        .unwrap();
        loaded.push(serde_hdf5::from_group(&file, "first"));
        assert_eq!(loaded.len(), 3);
        for result in loaded {
            assert!(result.unwrap() == weights(), "{driver}");
        }
        file.flush().unwrap();
        file.close().unwrap();
    }
}
