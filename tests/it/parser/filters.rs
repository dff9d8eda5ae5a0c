//! The filters that we decode, and those that are left to libhdf5.

use serde_hdf5::{Archive, ErrorKind, Options, Tensor, Value};
use test_support::python::Scratch;

/// Checks that each dataset in `filtered` loads like the one of its name in `plain`, and that libhdf5
/// is not needed for that.
fn assert_filtered_equal_plain(file: &Scratch, count: usize) {
    let archive = Options::new().library_filters(false).open(file).unwrap();
    let filtered = archive.members("filtered").unwrap();
    assert_eq!(filtered.len(), count);
    for entry in filtered {
        let plain: Value = archive.get(&format!("plain/{}", entry.name())).unwrap();
        assert!(entry.get::<Value>().unwrap() == plain, "{}", entry.name());
    }
}

/// Copies what h5py reads from a file's group `filtered` into its group `plain`.
fn add_plain_copies(file: &Scratch) {
    file.edit(
        r#"
        import hdf5plugin
        for name, dataset in f["filtered"].items():
            f[f"plain/{name}"] = dataset[()]
        "#,
    );
}

#[test]
fn scale_offset_is_undone_as_libhdf5_does() {
    let file = Scratch::written(
        r#"
        random = np.random.default_rng(0)
        for kind in "i1", "<u2", ">i4", "<i8", "<f4", ">f8":
            for setting in (0, 1, 3) if "f" in kind else (0, 7, 8 * np.dtype(kind).itemsize):
                for fill in None, 5:
                    for spread in 0, 100, 2.0**60:
                        data = (random.normal(size=(9, 11)) * spread + 5).astype("f8" if "f" in kind else "i8")
                        f.create_dataset(f"filtered/{kind} {setting} {fill} {spread}", data=data.astype(kind),
                                         chunks=(4, 5), scaleoffset=setting, fillvalue=fill)
        "#,
    );
    add_plain_copies(&file);
    assert_filtered_equal_plain(&file, 108);
}

#[test]
fn nbit_is_undone_as_libhdf5_does() {
    let file = Scratch::written(
        r#"
        from h5py import h5t

        def narrow(base, bits, offset):
            kind = base.copy()
            kind.set_precision(bits)
            kind.set_offset(offset)
            return kind

        record = h5t.create(h5t.COMPOUND, 16)
        record.insert(b"count", 0, narrow(h5t.STD_I32BE, 17, 4))
        record.insert(b"pair", 4, h5t.array_create(narrow(h5t.STD_U16LE, 9, 2), (2,)))
        record.insert(b"tag", 10, h5t.py_create(np.dtype("S3")))
        records = np.array([(-n, (n, 2 * n), b"ab") for n in range(50)], [("count", "i4"), ("pair", "u2", 2), ("tag", "S3")])
        group = f.create_group("filtered")
        for name, kind, data in [
            (b"little", narrow(h5t.STD_I32LE, 13, 6), np.arange(-25, 25)),
            (b"big", narrow(h5t.STD_U64BE, 41, 0), np.arange(50) << 34),
            (b"whole", h5t.STD_I16LE, np.arange(50)),
            (b"record", record, records),
        ]:
            dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            dcpl.set_chunk((16,))
            dcpl.set_filter(h5py.h5z.FILTER_NBIT)
            dataset = h5py.h5d.create(group.id, name, kind, h5py.h5s.create_simple((50,)), dcpl)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, data)
        "#,
    );
    add_plain_copies(&file);
    assert_filtered_equal_plain(&file, 4);
}

#[test]
#[cfg(all(feature = "zstd", feature = "lz4", feature = "bzip2"))]
fn the_detectors_filters_decode_and_copy_without_plugins() {
    let file = Scratch::written(
        r#"
        import hdf5plugin
        filters = {
            "lzf": {"compression": "lzf", "shuffle": True},
            "lz4": hdf5plugin.LZ4(),
            "lz4 in blocks": hdf5plugin.LZ4(nbytes=1000),
            "bzip2": hdf5plugin.BZip2(),
            "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
            "bitshuffle lz4": hdf5plugin.Bitshuffle(cname="lz4"),
            "bitshuffle zstd": hdf5plugin.Bitshuffle(nelems=256, cname="zstd"),
        }
        random = np.random.default_rng(0)
        for name, options in filters.items():
            for kind, most in ("u1", 256), ("u2", 9), ("f8", 3):
                data = random.integers(0, most, (3, 20_003)).astype(kind)
                f.create_dataset(f"filtered/{name} {kind}", data=data, chunks=(2, 9001), **options)
        "#,
    );
    add_plain_copies(&file);
    assert_filtered_equal_plain(&file, 21);

    serde_hdf5::repack(&file, &file).unwrap();
    file.check(
        r#"
        import hdf5plugin
        for name, dataset in f["filtered"].items():
            assert dataset._filters and (dataset[()] == f["plain"][name][()]).all(), name
        "#,
    );
}

#[test]
fn deflate_applied_twice_loads() {
    let file = Scratch::written(
        r#"
        dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        dcpl.set_chunk((5000,))
        dcpl.set_deflate(0)
        dcpl.set_deflate(9)
        data = np.random.default_rng(0).integers(0, 256, 10_000, "u1")
        f.create_group("filtered").create_dataset("twice", data=data, dcpl=dcpl)
        assert f["filtered/twice"].id.get_create_plist().get_nfilters() == 2
        "#,
    );
    add_plain_copies(&file);
    assert_filtered_equal_plain(&file, 1);
}

#[test]
fn an_option_refuses_the_filters_that_run_in_libhdf5() {
    let file = Scratch::written(
        r#"
        import hdf5plugin
        f.create_dataset("blosc", data=np.arange(5000), chunks=(999,), fletcher32=True, **hdf5plugin.Blosc())
        f.create_dataset("szip", data=np.arange(5000), compression="szip")
        "#,
    );
    let options = Options::new().library_filters(false);
    let refusing = options.open(&file).unwrap();
    for name in ["blosc", "szip"] {
        let error = refusing.get::<Tensor>(name).unwrap_err();
        assert_eq!(error.remedy(), Some("Options::library_filters"));
    }
    let error = options.repack(&file, &file).unwrap_err();
    assert_eq!(error.remedy(), Some("Options::library_filters"));

    let allowed = Archive::open(&file).unwrap().get::<Vec<u16>>("blosc");
    if cfg!(feature = "blosc") {
        assert!(allowed.unwrap().into_iter().eq(0..5000));
    } else {
        assert!(
            allowed
                .unwrap_err()
                .message()
                .contains("the feature `blosc`")
        );
    }
}

#[test]
fn an_attribute_loads_although_its_datasets_filter_is_missing() {
    let file = Scratch::written(
        r#"
        import hdf5plugin
        records = np.zeros(5000, [("a", "i4"), ("b", "f8")])
        f.create_dataset("records", data=records, **hdf5plugin.Blosc2()).attrs["unit"] = "mm"
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    assert_eq!(archive.get::<String>("records/unit").unwrap(), "mm");
    assert_eq!(archive.get::<String>("records/@unit").unwrap(), "mm");
    let error = archive.get::<Vec<i32>>("records/a").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_last_chunk_may_hold_only_the_elements_that_exist() {
    let file = Scratch::written(
        r#"
        import zlib
        def put(name, shape, chunks, pieces):
            d = f.create_dataset(name, shape, "i4", chunks=chunks, compression="gzip", maxshape=(None, *shape[1:]))
            for corner, elements in pieces.items():
                d.id.write_direct_chunk(corner, zlib.compress(np.array(elements, "i4").tobytes()))
        put("signal", (6,), (4,), {(0,): [1, 2, 3, 4], (4,): [5, 6]})
        put("rows", (3, 2), (2, 2), {(0, 0): [1, 2, 3, 4], (2, 0): [5, 6]})
        put("short_end", (6,), (4,), {(0,): [1, 2, 3, 4], (4,): [5]})
        put("short_start", (6,), (4,), {(0,): [1, 2], (4,): [5, 6]})
        put("narrow", (2, 3), (2, 2), {(0, 0): [1, 2, 4, 5], (0, 2): [3, 6]})
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    assert_eq!(
        archive.get::<Vec<i32>>("signal").unwrap(),
        [1, 2, 3, 4, 5, 6]
    );
    assert_eq!(
        archive.get::<Vec<[i32; 2]>>("rows").unwrap(),
        [[1, 2], [3, 4], [5, 6]]
    );
    for damaged in ["short_end", "short_start", "narrow"] {
        let error = archive.get::<Value>(damaged).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Malformed, "{damaged}");
    }

    let mut archive = Archive::edit(&file).unwrap();
    for refusal in [archive.append("signal", &7), archive.truncate("signal", 5)] {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Unsupported);
    }
    archive.truncate("signal", 3).unwrap();
    archive.append("signal", &7).unwrap();
    assert_eq!(archive.get::<Vec<i32>>("signal").unwrap(), [1, 2, 3, 7]);
}
