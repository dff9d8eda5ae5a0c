//! `repack`, with h5py to say that the copy equals the original.

use std::ops::ControlFlow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_hdf5::{
    Archive, Compression, ErrorKind, ExternalFiles, Options, Shared, SparseVector, repack,
};
use test_support::python::{self, Scratch};

use crate::safety::{child_command, child_path, finish};

/// Compares `NAME.before` with `NAME.after` for every such pair in the folder, and counts them.
const COMPARE: &str = r#"
import glob
def plain(f, x):
    """An element or an array as something that compares by value, with paths for references."""
    if isinstance(x, h5py.RegionReference):
        return x and (f[x].name, f[x][x].tolist())
    if isinstance(x, h5py.Reference):
        return f[x].name if x else None
    if isinstance(x, h5py.Empty):
        return "empty"
    if isinstance(x, (np.ndarray, np.void)) and x.dtype.names:
        return [plain(f, x[name]) for name in x.dtype.names]
    if isinstance(x, np.ndarray) and x.dtype.hasobject:
        return x.shape, [plain(f, element) for element in x.flat]
    return x.tobytes() if isinstance(x, (np.ndarray, np.generic)) else x

def describe(f, o, seen):
    """All that a copy must keep of an object and of what it leads to."""
    if o.id in seen:
        return "same as", seen[o.id]
    seen[o.id] = o.name
    out = [h5py.h5g.GroupID.get_comment(f.id, o.name.encode())]
    out += [(name, o.attrs.get_id(name).dtype, plain(f, o.attrs[name])) for name in o.attrs]
    if isinstance(o, h5py.Dataset):
        kind = o.id.get_type()
        out += [kind.dtype, kind.committed(), o.shape, o.maxshape, o.is_virtual, o.external, o.fletcher32]
        out += [plain(f, o[()]), None if o.dtype.hasobject else plain(f, o.fillvalue)]
    elif isinstance(o, h5py.Group):
        for name in o:
            link = o.get(name, getlink=True)
            is_hard = isinstance(link, h5py.HardLink)
            out.append((name, describe(f, o[name], seen) if is_hard else repr(link)))
    else:
        out.append(o.dtype)
    return out

def read(name):
    with h5py.File(name) as f: return open(name, "rb").read(f.userblock_size), describe(f, f["/"], {})
names = glob.glob(path + "/*.before")
for name in names:
    before, after = read(name), read(name[:-6] + "after")
    assert before == after, (name, [(a, b) for a, b in zip(before[1], after[1]) if a != b][:1])
print(len(names))
"#;

/// Repacks a file in each way, checks the copies, and returns the last, which is gzipped.
#[track_caller]
fn assert_copies_equal(original: &Scratch) -> Scratch {
    let options = Options::new()
        .sync(false)
        .external_files(ExternalFiles::SameFolder);
    let folder = &original.folder;
    let pair = |name: &str| {
        std::fs::copy(original, folder.path().join(format!("{name}.before"))).unwrap();
        folder.path().join(format!("{name}.after"))
    };
    options.repack(original, pair("kept")).unwrap();
    options
        .clone()
        .compression(Compression::None)
        .repack(original, pair("plain"))
        .unwrap();
    options
        .compression(Compression::Gzip(1))
        .repack(original, pair("gzip"))
        .unwrap();
    assert_eq!(python::run(folder.path(), COMPARE).trim(), "3");
    let gzipped = Scratch::new();
    std::fs::copy(folder.path().join("gzip.after"), &gzipped).unwrap();
    gzipped
}

#[test]
fn links_order_attributes_and_types_are_kept() {
    assert_copies_equal(&Scratch::written(
        r#"
        g = f.create_group("ordered", track_order=True)
        for name in "zyxwvutsrqpon":
            g[name] = len(g)
            g.attrs[name] = name
        f["twin"] = g["z"]
        g["up"] = f["/"]
        f["soft"] = h5py.SoftLink("/ordered/y")
        f["nowhere"] = h5py.SoftLink("/gone")
        f["far"] = h5py.ExternalLink("missing.h5", "/x")
        f["type"] = np.dtype([("a", ">i2"), ("b", "S3")])
        f["type"].attrs["unit"] = "m"
        f.create_dataset("a_typed", (2,), dtype=f["type"])[0] = (7, b"abc")
        f["text"] = ["α", "", "long" * 100]
        f["empty"] = h5py.Empty("f4")
        f["größe"] = np.zeros((0, 3))
        f.attrs["nothing"] = h5py.Empty("i1")
        g.attrs["large"] = np.arange(20000.0)
        f.id.set_comment(b"text", b"a comment")
        "#,
    ));
}

#[test]
fn references_of_every_kind_point_to_the_copies() {
    assert_copies_equal(&Scratch::written(
        r#"
        f["padding"] = np.zeros(5000)
        d = f.create_dataset("z", data=np.arange(6.0))
        del f["padding"]
        f.create_dataset("refs", (3,), dtype=h5py.ref_dtype, chunks=(2,))[:2] = [d.ref, f.ref]
        f.create_dataset("regions", (1,), dtype=h5py.regionref_dtype)[0] = d.regionref[2:4]
        f["x"] = np.arange(6)
        f["x"].make_scale("x")
        d.dims[0].attach_scale(f["x"])
        f.attrs["first"] = d.ref
        "#,
    ));
}

#[test]
fn compression_keeps_fill_values_holes_and_checksums() {
    let gzipped = assert_copies_equal(&Scratch::written(
        r#"
        f["flat"] = np.arange(700_000.0).reshape(7, -1)
        f.create_dataset("holes", (1000, 5), chunks=(7, 3), maxshape=(None, 9), fillvalue=-1, dtype="i4")[990:] = 3
        f.create_dataset("summed", data=np.arange(5000), chunks=(999,), fletcher32=True)
        f.create_dataset("lzf", data=np.arange(5000), chunks=(999,), compression="lzf")
        f.create_dataset("unwritten", (10_000,), dtype="f8", fillvalue=2.5)
        "#,
    ));
    gzipped.edit(
        r#"
        assert [f[name].compression for name in ("flat", "holes", "summed", "lzf")] == ["gzip"] * 4
        assert f["holes"].id.get_num_chunks() == 4
        f["holes"].resize((1001, 6))
        assert (f["holes"][1000] == -1).all() and (f["holes"][:, 5] == -1).all()
        "#,
    );
    repack(&gzipped, &gzipped).unwrap();
    gzipped.check("assert f['flat'].compression == 'gzip'");
    Options::new()
        .compression(Compression::None)
        .repack(&gzipped, &gzipped)
        .unwrap();
    gzipped.check("assert f['flat'].chunks is None and f['summed'].fletcher32");
}

#[test]
fn virtual_and_external_data_stay_where_they_are() {
    assert_copies_equal(&Scratch::written(
        r#"
        f["source"] = np.arange(4)
        layout = h5py.VirtualLayout((2, 4), "i8")
        layout[0] = h5py.VirtualSource(".", "source", (4,))
        f.create_virtual_dataset("view", layout, fillvalue=9)
        np.arange(3).tofile(path + ".raw")
        f.create_dataset("outside", (3,), "i8", external=[(path + ".raw", 0, 24)])
        "#,
    ));
}

#[test]
fn space_is_reclaimed_and_sparse_and_shared_values_survive() {
    let scratch = Scratch::new();
    let tied = Shared::new(vec![1.5f32; 100]);
    let rows = vec![SparseVector::new(9, vec![1, 4], vec![0.5, 2.0]).unwrap(); 3];
    let mut archive = Archive::create(&scratch).unwrap();
    archive.put("draft", &vec![0u8; 1 << 20]).unwrap();
    archive.put("rows", &rows).unwrap();
    archive.put("tied", &[tied.clone(), tied]).unwrap();
    archive.remove("draft").unwrap();
    archive.close().unwrap();
    assert!(scratch.size() > 1 << 20);
    assert_copies_equal(&scratch);

    repack(&scratch, &scratch).unwrap();
    assert!(scratch.size() < 20_000);
    let archive = Archive::open(&scratch).unwrap();
    assert_eq!(archive.get::<Vec<SparseVector<f64>>>("rows").unwrap(), rows);
    let [first, second] = archive.get::<[Shared<Vec<f32>>; 2]>("tied").unwrap();
    assert!(Shared::ptr_eq(&first, &second));
}

fn mapped(file: &Scratch, path: &str) -> Vec<f32> {
    let archive = Archive::open(file).unwrap();
    // SAFETY: nothing writes to the file while the map lives.
    let map = unsafe { archive.entry(path).unwrap().map::<f32>() };
    map.unwrap().to_vec()
}

#[test]
fn a_matrix_that_grew_row_by_row_is_mapped_after_a_repack_and_grows_on() {
    let numbers: Vec<f32> = (0..6003).map(|n| n as f32).collect();
    let (first_rows, last_row) = numbers.split_at(6000);
    for (appended_with, repacked_with) in [
        (Compression::None, Options::new()),
        (
            Compression::Gzip(1),
            Options::new().compression(Compression::None),
        ),
    ] {
        let file = Scratch::new();
        let options = Options::new().sync(false).compression(appended_with);
        let mut archive = options.create(&file).unwrap();
        archive.extend("run/frames", first_rows.chunks(3)).unwrap();
        archive.close().unwrap();

        repacked_with.repack(&file, &file).unwrap();
        assert_eq!(mapped(&file, "run/frames"), first_rows);
        file.check("assert f['run/frames'].chunks is None and f['run/frames'].shape == (2000, 3)");

        let mut archive = Archive::edit(&file).unwrap();
        archive.append("run/frames", last_row).unwrap();
        archive.close().unwrap();
        file.check("assert (f['run/frames'][:] == np.arange(6003).reshape(-1, 3)).all()");
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    note: String,
    loss: f32,
    accuracy: Option<f32>,
}

fn step(number: u16) -> Step {
    Step {
        note: format!("step {number}"),
        loss: number.into(),
        accuracy: (number >= 4500).then_some(0.5),
    }
}

fn log_of(len: u16, options: Options) -> Scratch {
    let file = Scratch::new();
    let mut archive = options.sync(false).create(&file).unwrap();
    for start in (0..len).step_by(500) {
        archive
            .extend("log", (start..start + 500).map(step))
            .unwrap();
    }
    archive.close().unwrap();
    file
}

#[test]
fn the_columns_of_a_log_are_in_one_piece_after_a_repack_and_grow_on() {
    let file = log_of(5000, Options::new());
    repack(&file, &file).unwrap();
    file.check(
        r#"
        assert [name for name, column in f["log"].items() if column.chunks] == ["note"]
        loss = np.memmap(path, "f4", "r", f["log/loss"].id.get_offset(), 5000)
        assert (loss == np.arange(5000)).all() and loss.offset % 64 == 0
        assert np.isnan(f["log/accuracy"][:4500]).all()
        "#,
    );

    let mut archive = Archive::edit(&file).unwrap();
    archive.append("log", &step(5000)).unwrap();
    let log: Vec<Step> = archive.get("log").unwrap();
    assert!(log.into_iter().eq((0..=5000).map(step)));
}

#[test]
fn a_compressed_log_keeps_its_room_to_grow() {
    let file = log_of(500, Options::new().compression(Compression::Gzip(1)));
    repack(&file, &file).unwrap();
    file.check("assert all(column.maxshape == (None,) for column in f['log'].values())");
}

#[test]
fn another_tools_array_gives_up_its_chunks_unless_it_can_grow() {
    let file = Scratch::written(
        r#"
        numbers = np.arange(6000, dtype="f4").reshape(-1, 3)
        f.create_dataset("fixed", data=numbers, chunks=(7, 2))
        f.create_dataset("growing", data=numbers, maxshape=(None, 3))
        "#,
    );
    repack(&file, &file).unwrap();
    assert!(
        mapped(&file, "fixed")
            .into_iter()
            .eq((0..6000).map(|n| n as f32))
    );
    file.check("assert f['growing'].maxshape == (None, 3)");
}

#[test]
fn the_seal_is_added_kept_and_dropped() {
    let is_sealed_after = |options: Options, file: &Scratch| {
        options.repack(file, file).unwrap();
        Options::new().seal(true).open(file).is_ok()
    };
    let theirs = Scratch::written("f['a'] = [1, 2]");
    assert!(!is_sealed_after(Options::new(), &theirs));
    assert!(is_sealed_after(Options::new().seal(true), &theirs));
    assert!(is_sealed_after(Options::new(), &theirs));

    let ours = Scratch::saved(&[1, 2]);
    assert!(!is_sealed_after(Options::new().seal(false), &ours));
    assert!(is_sealed_after(Options::new(), &ours));

    ours.edit("f.attrs['filetype'] = 'serde-hdf5/99'");
    repack(&ours, &ours).unwrap();
}

#[test]
fn a_user_block_is_kept_also_under_a_seal() {
    let scratch = Scratch::new();
    let script = "with h5py.File(path, 'w', userblock_size=1024) as f: f['a'] = 1\nopen(path, 'r+b').write(b'MATLAB')";
    python::run(&scratch.path, script);
    assert_copies_equal(&scratch);

    let sealing = Options::new().seal(true);
    sealing.repack(&scratch, &scratch).unwrap();
    sealing.open(&scratch).unwrap().verify().unwrap();
    scratch.check("assert f['a'][()] == 1 and open(path, 'rb').read(6) == b'MATLAB'");
}

#[test]
fn failure_leaves_the_old_file_and_nothing_else() {
    let original = Scratch::written(
        "f['a'] = [1.0]; f['gone'] = 1; f['g/refs'] = [f['gone'].ref]; del f['gone']",
    );
    let target = Scratch::saved(&7);
    let error = repack(&original, &target).unwrap_err();
    assert_eq!(
        (error.kind(), error.path(), error.file()),
        (ErrorKind::Malformed, "/g/refs", Some(&*original.path))
    );
    let error = Options::new()
        .progress(|_| ControlFlow::Break(()))
        .repack(&original, &target)
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(target.load::<i32>(), 7);
    assert_eq!(target.folder.path().read_dir().unwrap().count(), 1);
}

/// Every HDF5 file among the fixtures.
pub fn fixtures() -> Vec<std::path::PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures");
    let folders = root
        .read_dir()
        .unwrap()
        .filter_map(|folder| folder.unwrap().path().read_dir().ok());
    let is_hdf5 = |extension: &std::ffi::OsStr| {
        ["h5", "hdf5", "h5ad", "nxs", "nc", "mat"]
            .iter()
            .any(|e| extension == *e)
    };
    let paths = folders.flatten().map(|file| file.unwrap().path());
    let files: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(is_hdf5))
        .collect();
    assert!(files.len() > 100);
    files
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_load_alike_after_repack() {
    let options = Options::new()
        .sync(false)
        .external_files(ExternalFiles::SameFolder);
    let folder = tempfile::tempdir().unwrap();
    let files = fixtures();
    let beside = |file: &Path| folder.path().join(file.file_name().unwrap());
    for file in &files {
        std::fs::copy(file, beside(file)).unwrap();
    }
    let load = |file: &Path| options.from_file::<serde_hdf5::Value>(file);
    for (file, compression) in files
        .iter()
        .flat_map(|file| [(file, Compression::None), (file, Compression::Gzip(1))])
    {
        let copy = folder.path().join("copy");
        let repacked = options.clone().compression(compression).repack(file, &copy);
        if cfg!(feature = "static") && file.ends_with("test_szip.h5") {
            assert!(
                repacked
                    .unwrap_err()
                    .to_string()
                    .contains("missing filter `szip`")
            );
            continue;
        }
        repacked.unwrap();
        let [before, after] =
            [&beside(file), &copy].map(|file| load(file).map_err(|error| error.path().to_owned()));
        // A reference to a region loads as its bytes, which hold an address.
        let has_regions = ["attr_datatypes.hdf5", "references.hdf5"]
            .iter()
            .any(|name| file.ends_with(name));
        // The text is for NaN.
        let is_alike = before == after || format!("{before:?}") == format!("{after:?}");
        assert!(
            is_alike || has_regions && after.is_ok(),
            "{}",
            file.display()
        );
    }
}

#[test]
fn a_file_in_the_latest_format_is_copied() {
    let file = Scratch::new();
    // The system's libhdf5 may be too old to read what h5py's calls the latest.
    let version = if cfg!(feature = "static") {
        "latest"
    } else {
        "v110"
    };
    let script = format!(
        r#"
        with h5py.File(path, "w", libver="{version}") as f:
            f.create_dataset("x", data=np.arange(100.0), chunks=(10,), maxshape=(None,), compression="gzip")
            f["pairs"] = np.zeros(3, [("a", "i4"), ("b", "f8", (2,))])
        "#,
    );
    python::run(&file.path, &script);
    assert_copies_equal(&file);
}

#[test]
fn a_fill_value_that_is_a_stale_reference_becomes_null() {
    let file = Scratch::written(
        r#"
        import ctypes, glob, os
        f["target"] = 1
        stale = ctypes.c_uint64(h5py.h5o.get_info(f["target"].id).addr + 7)
        (library,) = glob.glob(os.path.dirname(h5py.__file__) + ".libs/libhdf5-*")
        dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        ids = map(ctypes.c_int64, [dcpl.id, h5py.h5t.STD_REF_OBJ.id])
        assert ctypes.CDLL(library).H5Pset_fill_value(*ids, ctypes.byref(stale)) == 0
        h5py.h5d.create(f.id, b"references", h5py.h5t.STD_REF_OBJ, h5py.h5s.create_simple((1,)), dcpl)
        f["references"][0] = f["target"].ref
        "#,
    );
    repack(&file, &file).unwrap();
    file.check(r#"assert f[f["references"][0]].name == "/target""#);
}

/// Repacks in place with the filters of hdf5plugin, in a process that has their folder from the start.
#[test]
fn every_filter_that_can_be_read_is_copied_as_the_same_data() {
    const TEST: &str = "repack::every_filter_that_can_be_read_is_copied_as_the_same_data";
    if let Some(path) = child_path() {
        let options = Options::new().sync(false).filter_plugins(true);
        return options.repack(&path, &path).unwrap();
    }
    const DATA: &str =
        "import hdf5plugin\na = np.arange(100 * 200, dtype='i4').reshape(100, 200)\n";
    let file = Scratch::written(&format!(
        r#"{DATA}
for name in ["Bitshuffle", "Blosc", "LZ4", "BZip2", "Zstd"]:
    f.create_dataset(name, data=a, chunks=(50, 200), **getattr(hdf5plugin, name)())
f.create_dataset("scaleoffset", data=a, chunks=(50, 200), scaleoffset=0)
f.create_dataset("lzf", data=a, chunks=(50, 200), compression="lzf", shuffle=True)
"#
    ));
    let check = format!("{DATA}assert len(f) == 7 and all((f[name][:] == a).all() for name in f)");

    // Without the plugins, the stored chunks are moved, if this build can read them back.
    let before = std::fs::read(&file).unwrap();
    let repacked = repack(&file, &file);
    if cfg!(all(
        feature = "blosc",
        feature = "bzip2",
        feature = "lz4",
        feature = "zstd"
    )) {
        repacked.unwrap();
    } else {
        let error = repacked.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.message().contains("missing filter"), "{error}");
        assert!(std::fs::read(&file).unwrap() == before);
    }
    file.check(&check);

    let plugins = file.check("import hdf5plugin; print(hdf5plugin.PLUGIN_PATH)");
    let mut command = child_command(TEST, &file.path);
    finish(
        command
            .env("HDF5_PLUGIN_PATH", plugins.trim())
            .spawn()
            .unwrap(),
    );
    file.check(&check);
}

#[test]
fn nested_sequences_are_copied_unless_libhdf5_miswrites_them() {
    // See https://github.com/HDFGroup/hdf5/pull/4218.
    let miswrites_arrays_of_compounds = serde_hdf5::hdf5::library_version() < (1, 14, 4);
    let types = [
        "[('a', [('id', 'i4'), ('t', ints)], 2)]",
        "[('a', [('id', 'i4'), ('t', text)], 2)]",
        "[('a', ints, 2), ('id', 'i4')]",
        "[('a', text, 2), ('id', 'i4')]",
        "[('a', [('id', 'i4'), ('t', ints)]), ('b', text)]",
    ];
    for (dtype, owner) in types
        .iter()
        .flat_map(|dtype| [(dtype, "f"), (dtype, "f.attrs")])
    {
        let original = Scratch::written(&format!(
            r#"
            ints, text = h5py.vlen_dtype("i4"), h5py.string_dtype()
            def fill(array):
                if array.dtype.names:
                    return [fill(array[name]) for name in array.dtype.names]
                for n, index in enumerate(np.ndindex(array.shape)):
                    is_text = h5py.check_string_dtype(array.dtype)
                    array[index] = "abcdef"[n:] if is_text else np.arange(n + 1, dtype="i4") if array.dtype.hasobject else n
            data = np.zeros(3, {dtype})
            fill(data)
            {owner}["x"] = data
            "#
        ));
        let copy = Scratch::new();
        let repacked = repack(&original, &copy);
        if *dtype == types[0] && miswrites_arrays_of_compounds {
            let error = repacked.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
            assert!(error.message().contains("other values"), "{error}");
            assert!(!copy.path.exists());
            continue;
        }
        repacked.unwrap();
        assert_eq!(
            copy.load::<serde_hdf5::Value>(),
            original.load::<serde_hdf5::Value>(),
            "{dtype}"
        );
    }
}

#[test]
fn what_h5py_has_added_to_a_log_still_works_after_a_repack() {
    let file = log_of(500, Options::new());
    file.edit(
        r#"
        f.attrs["best"] = f["log/loss"].ref
        f.create_dataset("theirs", data=np.arange(10.0), maxshape=(None,))
        "#,
    );
    repack(&file, &file).unwrap();
    Archive::edit(&file)
        .unwrap()
        .append("log", &step(500))
        .unwrap();
    file.check("assert f[f.attrs['best']][500] == 500 and f['theirs'].maxshape == (None,)");
}
