//! What only newer versions of libhdf5 read, and names that are not UTF-8.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_hdf5::{Archive, ElementType, ErrorKind, ExternalFiles, Options, Tensor, Value};
use test_support::python::{self, Scratch};

#[test]
fn the_latest_formats_load_and_copy() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        from c_api import constant
        with h5py.File(path, "w", libver="latest") as f:
            f["flags"] = [True, False]
            f["records"] = np.array([(1, 0.5)], [("a", "i4"), ("b", "f8")])
            f.create_dataset("packed", data=np.arange(99), compression="gzip")
            for name in "F32LE", "F64BE":
                kind = h5py.h5t.typewrap(constant(f"H5T_COMPLEX_IEEE_{name}")).copy()
                values = np.array([1 + 2j, 3 - 4j], "<c8" if name == "F32LE" else ">c16")
                dataset = h5py.h5d.create(f.id, name.encode(), kind, h5py.h5s.create_simple((2,)))
                dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values, kind)
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    assert_eq!(archive.get::<Vec<bool>>("flags").unwrap(), [true, false]);
    assert_eq!(
        archive.get::<Vec<(i32, f64)>>("records").unwrap(),
        [(1, 0.5)]
    );
    assert!(
        archive
            .get::<Vec<u8>>("packed")
            .unwrap()
            .into_iter()
            .eq(0..99)
    );
    for name in ["F32LE", "F64BE"] {
        let numbers: Vec<(f32, f32)> = archive.get(name).unwrap();
        assert_eq!(numbers, [(1.0, 2.0), (3.0, -4.0)]);
    }

    serde_hdf5::repack(&file, &file).unwrap();
    file.check(
        r#"
        assert list(f["flags"]) == [True, False] and f["records"][0]["b"] == 0.5
        assert list(f["packed"]) == list(range(99))
        assert list(f["F32LE"]) == list(f["F64BE"]) == [1 + 2j, 3 - 4j]
        "#,
    );
}

#[test]
fn revised_references_load() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        import ctypes
        from c_api import call, constant
        with h5py.File(path + ".other", "w") as other, h5py.File(path, "w", libver="latest") as f:
            other["far"] = 3
            f["near"] = [1, 2]
            f["near"].attrs["note"] = 7
            region = f["near"].id.get_space()
            region.select_hyperslab((1,), (1,))
            references = (ctypes.c_char * 64 * 5)()
            call("H5Rcreate_object", f.id, b"near", 0, references[0])
            call("H5Rcreate_attr", f.id, b"near", b"note", 0, references[1])
            call("H5Rcreate_region", f.id, b"near", region, 0, references[2])
            call("H5Rcreate_object", other.id, b"far", 0, references[3])
            kind = constant("H5T_STD_REF")
            space = h5py.h5s.create_simple((5,))
            dataset = h5py.h5d.create(f.id, b"references", h5py.h5t.TypeID(kind).copy(), space)
            call("H5Dwrite", dataset, kind, 0, 0, 0, references)
            for reference in references[:4]:
                call("H5Rdestroy", reference)
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    let get = |path| archive.get::<Value>(path);
    assert_eq!(get("references/0").unwrap(), Value::Link("/near".into()));
    assert_eq!(archive.get::<Vec<u8>>("references/0").unwrap(), [1, 2]);
    assert_eq!(
        get("references/1").unwrap(),
        Value::Link("/near/@note".into())
    );
    assert_eq!(archive.get::<u8>("references/1").unwrap(), 7);
    assert!(matches!(get("references/2").unwrap(), Value::Bytes(_)));
    assert_eq!(get("references/3").unwrap_err().kind(), ErrorKind::External);
    assert_eq!(get("references/4").unwrap(), Value::None);

    let beside = Options::new().external_files(ExternalFiles::SameFolder);
    assert_eq!(
        beside
            .open(&file)
            .unwrap()
            .get::<u8>("references/3")
            .unwrap(),
        3
    );
    let error = serde_hdf5::repack(&file, &file).unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::Unsupported, "/references")
    );
}

#[test]
fn names_that_are_not_utf8_show_their_bytes_and_keep_them_in_a_copy() {
    #[derive(Deserialize)]
    struct Reading {
        time: u8,
    }
    let file = Scratch::written(
        r#"
        f[b"temp_\xb0C"] = [1.0]
        f[b"temp_\xb0F"] = [2.0]
        f.attrs[b"\xb5m"] = 3
        kind = h5py.h5t.create(h5py.h5t.COMPOUND, 2)
        kind.insert(b"time", 0, h5py.h5t.STD_U8LE)
        kind.insert(b"\xb0C", 1, h5py.h5t.STD_U8LE)
        readings = h5py.h5d.create(f.id, b"readings", kind, h5py.h5s.create_simple((1,)))
        readings.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([4, 5], "u1").view("V2"), kind)
        "#,
    );
    serde_hdf5::repack(&file, &file).unwrap();
    file.check(
        r#"
        assert f[b"temp_\xb0F"][0] == 2 and f.attrs[b"\xb5m"] == 3
        assert f["readings"].id.get_type().get_member_name(1) == b"\xb0C"
        "#,
    );

    let whole: BTreeMap<String, Value> = file.load();
    assert!(
        whole
            .keys()
            .eq([r"\xb5m", "readings", r"temp_\xb0C", r"temp_\xb0F"])
    );
    let mut archive = Archive::edit(&file).unwrap();
    assert_eq!(archive.get::<Vec<f64>>(r"temp_\xb0F").unwrap(), [2.0]);
    assert_eq!(archive.get::<Vec<u8>>(r"readings/\xb0C").unwrap(), [5]);
    assert_eq!(archive.get::<Reading>("readings/0").unwrap().time, 4);
    let error = archive.put(r"temp_\xb0F", &0).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_name_that_only_looks_like_an_escaped_one_is_ambiguous_beside_it() {
    let file = Scratch::written(
        r#"
        f[b"\xb0"] = 1
        f[r"\xb0"] = 2
        "#,
    );
    assert!(file.error::<Value>().message().contains("two members"));
    let error = Archive::open(&file)
        .unwrap()
        .get::<u8>(r"\xb0")
        .unwrap_err();
    assert!(error.message().contains("two members"), "{error}");
}

#[test]
fn unusual_numbers_load_as_libhdf5_converts_them() {
    let file = Scratch::written(
        r#"
        from c_api import constant
        from h5py import h5t

        def integer(base, size, bits, offset):
            kind = base.copy()
            kind.set_precision(bits)
            kind.set_size(size)
            kind.set_precision(bits)
            kind.set_offset(offset)
            return kind

        def real(base, size, fields, bias):
            kind = base.copy()
            kind.set_fields(*fields)
            kind.set_precision(8 * size)
            kind.set_size(size)
            kind.set_ebias(bias)
            return kind

        kinds = {
            "three bytes": integer(h5t.STD_I32BE, 3, 24, 0),
            "twelve bits": integer(h5t.STD_I16LE, 2, 12, 3),
            "unsigned": integer(h5t.STD_U64BE, 7, 41, 9),
            "short float": real(h5t.IEEE_F32BE, 3, (23, 16, 7, 0, 16), 63),
            "sign first": real(h5t.IEEE_F32LE, 4, (0, 1, 8, 9, 23), 127),
            "other bias": real(h5t.IEEE_F32LE, 4, (31, 23, 8, 0, 23), 100),
            "vax": h5t.typewrap(constant("H5T_VAX_F32")).copy(),
        }
        values = [0, 1, -1, 2047, -2048, 0.1, -3.75, 2.0**-70, 1e-37]
        for name, kind in kinds.items():
            numbers = np.array(values + ([np.inf, -np.inf] if "float" in name else []))
            dataset = h5py.h5d.create(f.id, name.encode(), kind, h5py.h5s.create_simple(numbers.shape))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, numbers)
            dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, numbers)
            f[f"as libhdf5 reads/{name}"] = numbers
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    let expected: BTreeMap<String, Vec<f64>> = archive.get("as libhdf5 reads").unwrap();
    assert_eq!(expected.len(), 7);
    for (name, numbers) in expected {
        assert_eq!(archive.get::<Vec<f64>>(&name).unwrap(), numbers, "{name}");
    }
    let tensor: Tensor = archive.get("three bytes").unwrap();
    assert_eq!(tensor.element_type(), ElementType::I32);
}

#[test]
fn a_group_whose_links_are_compressed_loads() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        from c_api import call
        with h5py.File(path, "w", libver="latest") as f:
            gcpl = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
            call("H5Pset_deflate", gcpl, 6)
            group = h5py.Group(h5py.h5g.create(f.id, b"group", gcpl=gcpl))
            for number in range(500):
                group[f"member {number}"] = number
            group["long " * 2000] = 500
        "#,
    );
    let members: BTreeMap<String, u16> = Archive::open(&file).unwrap().get("group").unwrap();
    assert_eq!(members.len(), 501);
    assert_eq!(members["member 321"], 321);
    assert_eq!(members[&"long ".repeat(2000)], 500);
}

#[test]
fn a_file_with_addresses_of_two_bytes_loads() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        fcpl = h5py.h5p.create(h5py.h5p.FILE_CREATE)
        fcpl.set_sizes(2, 2)
        with h5py.File(h5py.h5f.create(path.encode(), fcpl=fcpl)) as f:
            f.create_dataset("words", data=["one", "two"], chunks=(1,))
            f["pointer"] = f["words"].ref
        "#,
    );
    let loaded: BTreeMap<String, Vec<String>> = file.load();
    assert_eq!(loaded["words"], ["one", "two"]);
    assert_eq!(loaded["pointer"], ["one", "two"]);
}

#[test]
fn a_file_with_a_metadata_cache_image_loads() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        import struct
        from c_api import call
        fapl = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        fapl.set_libver_bounds(h5py.h5f.LIBVER_LATEST, h5py.h5f.LIBVER_LATEST)
        call("H5Pset_mdc_image_config", fapl, struct.pack("i??i", 1, True, False, -1))
        with h5py.File(h5py.h5f.create(path.encode(), fapl=fapl)) as f:
            for number in range(30):
                f.create_dataset(str(number), data=["word", str(number)], chunks=(1,))
        assert b"MDCI" in open(path, "rb").read()
        "#,
    );
    let lists: Vec<Vec<String>> = file.load();
    assert_eq!(lists.len(), 30);
    assert_eq!(lists[17], ["word", "17"]);
}

#[test]
fn an_index_with_pages_and_a_maximum_shape_beyond_counting_load() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"
        with h5py.File(path, "w", libver="latest") as f:
            long = f.create_dataset("long", (600_000,), "u1", chunks=(1,), maxshape=(None,), fillvalue=9)
            long[[0, 140_000, 599_999]] = [1, 2, 3]
            f.create_dataset("vast", data=[[[4, 5]]], chunks=(1, 1, 1), maxshape=(None, 2**40, 2**40))
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    for (index, number) in [
        (0, 1),
        (140_000, 2),
        (140_001, 9),
        (300_000, 9),
        (599_999, 3),
    ] {
        assert_eq!(archive.get::<u8>(&format!("long/{index}")).unwrap(), number);
    }
    assert_eq!(
        archive
            .entry("long")
            .unwrap()
            .storage()
            .unwrap()
            .stored_bytes,
        3
    );
    assert_eq!(archive.get::<Vec<u8>>("vast/0/0").unwrap(), [4, 5]);
}
