//! Sealed files in programs that know nothing of the seal.

use std::process::Command;

use serde_hdf5::{Archive, Options};
use test_support::python::{self, Scratch};

use super::{is_sealed, tensors};

#[test]
fn h5py_and_pyfive_read_a_sealed_file_and_leave_it_sealed() {
    let file = Scratch::saved(&tensors());
    let script = r#"
        import pyfive
        for reader in [h5py, pyfive]:
            with reader.File(path) as f:
                assert (f["c"][:] == np.arange(2, 100_002)).all()
        "#;
    python::run(&file.path, script);
    assert!(is_sealed(&file));
}

#[test]
fn a_file_that_h5py_has_edited_loads_unsealed() {
    for (edit, first) in [
        ("f['a'][0] = 7", 7),
        ("f.attrs['note'] = 'mine'", 0),
        ("f['more'] = np.ones(100_000)", 0),
        ("f.create_dataset('unwritten', (9,), 'u1', chunks=True)", 0),
        ("del f['c']", 0),
        ("", 0),
    ] {
        let file = Scratch::saved(&tensors());
        file.edit(edit);
        assert!(!is_sealed(&file), "{edit}");
        let archive = Archive::open(&file).unwrap();
        assert_eq!(archive.get::<Vec<u32>>("a").unwrap()[0], first, "{edit}");
    }
}

#[test]
fn so_does_one_that_h5py_has_not_closed() {
    for edit in ["", "f['x'] = [1]; f.flush(); f['y'] = np.ones(100_000)"] {
        let file = Scratch::saved(&tensors());
        file.edit(&format!("import os\n{edit}\nos._exit(0)"));
        assert!(!is_sealed(&file), "{edit}");

        let mut writer = Archive::edit(&file).unwrap();
        assert!(writer.get::<Vec<u32>>("c").unwrap() == tensors()["c"]);
        writer.put("rate", &0.5).unwrap();
        writer.close().unwrap();
        assert!(is_sealed(&file), "{edit}");
    }
}

/// This is what h5jam does.
#[test]
fn and_one_that_has_been_given_a_user_block() {
    let file = Scratch::new();
    let sealed = serde_hdf5::to_vec(&tensors()).unwrap();
    std::fs::write(&file, [&[b'#'; 512], &sealed[..]].concat()).unwrap();
    assert!(!is_sealed(&file));
    assert_eq!(
        Archive::open(&file).unwrap().get::<f64>("c/0").unwrap(),
        2.0
    );

    let mut writer = Archive::edit(&file).unwrap();
    writer.put("rate", &0.5).unwrap();
    writer.close().unwrap();
    assert!(is_sealed(&file));
    file.check("assert f.attrs['rate'] == 0.5 and f['c'][0] == 2");
}

#[test]
fn the_trailer_follows_what_would_be_the_unsealed_file() {
    let plain = Options::new().seal(false).to_vec(&tensors()).unwrap();
    assert!(serde_hdf5::to_vec(&tensors()).unwrap().starts_with(&plain));
}

#[test]
fn the_trailer_is_as_the_manual_says() {
    let saved = Scratch::saved(&tensors());
    let edited = Scratch::saved(&tensors());
    let mut writer = Archive::edit(&edited).unwrap();
    writer.append("log", &1).unwrap();
    writer.remove("b").unwrap();
    writer.close().unwrap();

    let script = r#"
        import struct, xxhash, zlib
        file = open(path, "rb").read()
        magic, length, block, digest, checksum = struct.unpack("<16s4Q", file[-48:])
        assert magic == b"serde-hdf5 crcs\n"
        assert checksum == xxhash.xxh3_64_intdigest(file[-48:-8], seed=len(file) - 48)
        crcs = [zlib.crc32(file[:length][start : start + block].ljust(block, b"\0")) for start in range(0, length, block)]
        assert digest == sum(number * crc for number, crc in enumerate(crcs, 1)) % 2**64
        assert file[length:-48] == np.array(crcs, "<u4").tobytes().rjust(len(file) - 48 - length, b"\0")
        "#;
    python::run(&saved.path, script);
    python::run(&edited.path, script);
}

#[test]
#[ignore = "needs h5dump and h5repack"]
fn h5dump_and_h5repack_read_a_sealed_file() {
    let file = Scratch::saved(&tensors());
    let mut dump = Command::new("h5dump");
    dump.args(["--dataset", "/c", "--start", "99999", "--count", "1"]);
    let dumped = dump.arg(&file.path).output().unwrap();
    assert!(String::from_utf8_lossy(&dumped.stdout).contains("(99999): 100001"));

    let copy = file.beside("copy.h5");
    let repacked = Command::new("h5repack").args([&file.path, &copy]).status();
    assert!(repacked.unwrap().success());
    let loaded: Vec<u32> = Archive::open(&copy).unwrap().get("c").unwrap();
    assert!(loaded == tensors()["c"]);
    assert!(is_sealed(&file) && !is_sealed(&copy));
}
