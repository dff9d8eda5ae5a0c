//! Files that other tools wrote.

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::{Array1, arr1};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use serde_hdf5::{
    Archive, ElementType, Entry, EntryKind, ErrorKind, ExternalFiles, Matrix, Options, Region,
    SparseVector, Value,
};
use serde_json::json;
use test_support::python::{self, Scratch};

#[track_caller]
fn get<T: DeserializeOwned>(file: &Scratch, path: &str) -> T {
    Archive::open(file).unwrap().get(path).unwrap()
}

/// A file with every ordinary way of storing a value.
fn ordinary_file() -> Scratch {
    Scratch::written(
        r#"
        f["be"] = np.array([1, -2], ">i2"); f["half"] = np.array([1.5], ">f2"); f["long"] = np.longdouble(1) / 3
        f["complex"] = np.array([1 + 2j], ">c16"); f["one"] = [[7]]; f["row"] = [[1, 2, 3]]; f["column"] = [[1], [2]]
        f.create_dataset("enum", data=[1, 0], dtype=h5py.enum_dtype(dict(Red=0, Green=1), "u2"))
        f["bad_text"] = np.array(b"\xff\xfe", "S4"); f["null"] = h5py.Empty("f4"); f["type"] = np.dtype("f4")
        inner = np.dtype([("name", "S4"), ("xy", "f4", 2)])
        f["table"] = np.array([(1, (b"ab", (1, 2)), "é")], [("id", ">u2"), ("inner", inner), ("text", h5py.string_dtype())])
        f.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[0] = [1, 2]
        f["refs"] = np.array([f["be"].ref, h5py.Reference()], h5py.ref_dtype)
        for n in range(12): f[f"list/{n}"] = n
        f["list"].attrs["note"] = "twelve"
        f["be"].attrs["unit"] = "m"
        f.create_dataset("unwritten", (3,), "i1", chunks=(2,), fillvalue=5, compression="gzip")[2] = 1
        "#,
    )
}

#[test]
fn numbers_of_any_width_order_and_shape_load() {
    let file = ordinary_file();
    assert_eq!(get::<f32>(&file, "half"), 1.5);
    assert_eq!(get::<f64>(&file, "long"), 1.0 / 3.0);
    assert_eq!(get::<u8>(&file, "one"), 7);
    assert_eq!(get::<Vec<(f64, f64)>>(&file, "complex"), [(1.0, 2.0)]);
    assert_eq!(get::<Vec<u8>>(&file, "row"), [1, 2, 3]);
    assert_eq!(get::<[u8; 3]>(&file, "row"), [1, 2, 3]);
    assert_eq!(get::<Array1<u8>>(&file, "column"), arr1(&[1, 2]));
    assert_eq!(get::<[i32; 3]>(&file, "unwritten"), [5, 5, 1]);
}

#[test]
fn enums_strings_and_null_dataspaces_load() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Colour {
        Red,
        Green,
    }
    let file = ordinary_file();
    assert_eq!(
        get::<Vec<Colour>>(&file, "enum"),
        [Colour::Green, Colour::Red]
    );
    assert_eq!(get::<Vec<u8>>(&file, "enum"), [1, 0]);

    assert_eq!(get::<ByteBuf>(&file, "bad_text"), [255, 254]);
    let as_text = Archive::open(&file).unwrap().get::<String>("bad_text");
    assert!(as_text.unwrap_err().to_string().contains("not UTF-8"));

    assert_eq!(get::<Option<f32>>(&file, "null"), None);
    assert!(get::<Vec<f32>>(&file, "null").is_empty());
}

#[test]
fn attributes_compounds_references_and_numbered_groups_load() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Record {
        id: u64,
        inner: (String, [f64; 2]),
        text: String,
    }
    #[derive(Deserialize)]
    struct Measured {
        #[serde(rename = "$value")]
        data: Vec<i32>,
        unit: String,
    }
    let file = ordinary_file();
    let measured: Measured = get(&file, "be");
    assert_eq!(measured.data, [1, -2]);
    assert_eq!(measured.unit, "m");

    let record = Record {
        id: 1,
        inner: ("ab".into(), [1.0, 2.0]),
        text: "é".into(),
    };
    assert_eq!(get::<Vec<Record>>(&file, "table"), [record]);
    assert_eq!(get::<Vec<Vec<u8>>>(&file, "ragged"), [vec![1, 2], vec![]]);
    assert_eq!(
        get::<Vec<Option<Vec<i8>>>>(&file, "refs"),
        [Some(vec![1, -2]), None]
    );
    assert_eq!(get::<Vec<u8>>(&file, "list"), (0..12).collect::<Vec<_>>());
}

#[test]
fn a_type_that_gives_no_hint_gets_what_is_stored() {
    let json: serde_json::Value = ordinary_file().load();
    assert_eq!(json["row"], json!([[1, 2, 3]]));
    assert_eq!(json["half"], json!([1.5]));
    assert_eq!(json.get("type"), None);
    assert_eq!(
        json["table"],
        json!([{"id": 1, "inner": {"name": "ab", "xy": [1.0, 2.0]}, "text": "é"}])
    );
}

#[test]
fn a_value_keeps_types_attributes_and_links_through_a_save() {
    let value: Value = ordinary_file().load();
    assert_eq!(value.get("be/unit"), Some(&"m".into()));
    assert_eq!(value.get("refs/0"), Some(&Value::Link("/be".into())));
    assert!(
        matches!(value.get("long"), Some(Value::Tensor(long)) if long.element_type() == ElementType::F80)
    );
    let again = Scratch::saved(&value);
    again.check(
        r#"assert f["be"].attrs["unit"] == "m" and f["be"].dtype == "i2" and f.attrs["long"] == np.longdouble(1) / 3"#,
    );
    assert_eq!(again.load::<Value>(), value);
}

#[test]
fn user_blocks_and_another_tools_filetype_are_fine() {
    let file = Scratch::new();
    python::run(
        &file.path,
        r#"f = h5py.File(path, "w", userblock_size=1024); f.attrs["filetype"] = "theirs"; f["$x"] = [1]; f.create_dataset("y", (2,), "u1"); f.close()"#,
    );
    assert_eq!(
        file.load::<serde_json::Value>(),
        json!({"filetype": "theirs", "$x": [1], "y": [0, 0]})
    );
}

#[test]
fn anndatas_matrices_load_as_sparse_rows() {
    let file = Scratch::written(
        r#"import anndata, scipy.sparse as sp; anndata.io.write_elem(f, "X", sp.csr_matrix(np.array([[0, 1.5, 0], [0, 0, 0]])))"#,
    );
    assert_eq!(
        get::<Vec<SparseVector<f32>>>(&file, "X"),
        [
            SparseVector::new(3, vec![1], vec![1.5]).unwrap(),
            SparseVector::new(3, vec![], vec![]).unwrap()
        ]
    );
    assert_eq!(get::<Vec<usize>>(&file, "X/indptr"), [0, 1, 1]);
}

#[test]
fn an_attribute_and_a_member_of_one_name_are_ambiguous() {
    let file = Scratch::written(r#"f["x"] = 1; f.attrs["x"] = 2"#);
    #[derive(Deserialize)]
    struct Unsure {
        #[serde(rename = "x")]
        _x: u8,
    }
    #[derive(Deserialize)]
    struct Sure {
        #[serde(rename = "/x")]
        member: u8,
        #[serde(rename = "@x")]
        attribute: u8,
    }
    assert!(
        file.error::<Unsure>()
            .to_string()
            .contains("both an attribute and a member")
    );
    let sure: Sure = file.load();
    assert_eq!(sure.member, 1);
    assert_eq!(sure.attribute, 2);
    assert_eq!(
        file.load::<BTreeMap<String, u8>>(),
        BTreeMap::from([("x".into(), 1), ("@x".into(), 2)])
    );
    assert_eq!(get::<i32>(&file, "x"), 1);
    assert_eq!(get::<i32>(&file, "@x"), 2);
}

#[test]
fn filters_load_or_are_named() {
    let file = Scratch::written(
        r#"
        import hdf5plugin
        for name in "Zstd", "Blosc", "BZip2": f.create_dataset(name, data=np.arange(5000), **getattr(hdf5plugin, name)())
        f.create_dataset("szip", data=np.arange(5000), compression="szip")
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    for (name, available) in [
        ("Zstd", cfg!(feature = "zstd")),
        ("Blosc", cfg!(feature = "blosc")),
        ("BZip2", cfg!(feature = "bzip2")),
        ("szip", !cfg!(feature = "static")),
    ] {
        match archive.get::<Vec<u16>>(name) {
            Ok(numbers) => assert!(available && numbers.into_iter().eq(0..5000)),
            Err(error) => {
                let named = format!("missing filter `{}", name.to_lowercase());
                assert!(!available && error.to_string().contains(&named), "{error}");
            }
        }
    }
}

#[test]
fn other_files_open_only_on_request_and_are_never_zeros() {
    let file = Scratch::written(
        r#"
        import os
        os.chdir(os.path.dirname(path)); os.mkdir("sub")
        for name in "data.h5", "sub/far.h5":
            with h5py.File(name, "w") as other: other["x"] = np.arange(6).reshape(2, 3)
        np.arange(4, dtype="u1").tofile("raw.bin")
        f["link"] = h5py.ExternalLink("/stale/data.h5", "/x"); f["soft"] = h5py.SoftLink("/link")
        f["far"] = h5py.ExternalLink("sub/far.h5", "/x")
        f.create_dataset("raw", (3,), "u1", external=[("raw.bin", 1, 3)])
        f.create_dataset("short", (9,), "u1", external=[("raw.bin", 0, 9)])
        for name, source in ("virtual", "data.h5"), ("lost", "gone.h5"):
            layout = h5py.VirtualLayout((2, 7), "i4")
            layout[:, 1::2] = h5py.VirtualSource(source, "x", (2, 3))
            f.create_virtual_dataset(name, layout, fillvalue=-1)
        "#,
    );
    let open = |allowed| Options::new().external_files(allowed).open(&file).unwrap();
    let refusing = open(ExternalFiles::Refuse);
    for path in ["link", "soft", "raw", "virtual"] {
        let error = refusing.get::<Value>(path).unwrap_err();
        assert!(error.to_string().contains("`Options::external_files`"));
    }

    let beside = open(ExternalFiles::SameFolder);
    assert_eq!(beside.get::<u8>("soft/1/2").unwrap(), 5);
    assert_eq!(beside.get::<[u8; 3]>("raw").unwrap(), [1, 2, 3]);
    let interleaved = beside.entry("virtual").unwrap();
    let whole: Matrix<i8> = interleaved.get().unwrap();
    assert_eq!(whole.row(1), [-1, 3, -1, 4, -1, 5, -1]);
    let corners = Region::new([0, 1], [2, 2]).stride([1, 4]);
    assert_eq!(interleaved.slice::<i8>(&corners).unwrap(), [0, 2, 3, 5]);
    for path in ["far", "short", "lost"] {
        assert_eq!(
            beside.get::<Value>(path).unwrap_err().kind(),
            ErrorKind::External,
            "{path}"
        );
    }

    let anywhere = open(ExternalFiles::Anywhere);
    assert_eq!(anywhere.get::<u8>("far/1/0").unwrap(), 3);
}

/// A value as `compare_fixtures.py` expects it: floats as their bits, and bytes as numbers.
fn plain(value: &Value) -> serde_json::Value {
    match value {
        Value::Attributed { value, .. } => plain(value),
        Value::Tensor(tensor) => {
            json!({"$type": tensor.element_type().name(), "shape": tensor.shape(), "bytes": tensor.as_bytes()})
        }
        Value::Sequence(items) => items.iter().map(plain).collect(),
        Value::Struct(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), plain(value)))
            .collect(),
        Value::Link(path) => json!({"$link": path}),
        Value::Bytes(bytes) => json!({"$bytes": bytes}),
        Value::F16(_) | Value::F32(_) | Value::F64(_) => {
            json!({"$float": serde_hdf5::from_value::<f64>(value).unwrap().to_bits()})
        }
        _ => serde_json::to_value(value).unwrap(),
    }
}

/// Every dataset and attribute below a group, by path; an error is kept as its message.
fn walk(group: &Entry<'_>, found: &mut serde_json::Map<String, serde_json::Value>) {
    for member in group.members().unwrap() {
        let entry = match member {
            Ok(entry) => entry,
            Err(error) => {
                found.insert(error.path().into(), json!({"$error": error.to_string()}));
                continue;
            }
        };
        if entry.storage().is_none()
            && entry.object_id().is_some()
            && entry.kind() != EntryKind::Unit
        {
            walk(&entry, found);
            continue;
        }
        for part in entry.attributes().unwrap().iter().chain([&entry]) {
            let described = match part.get() {
                Ok(value) => plain(&value),
                Err(error) => json!({"$error": error.to_string()}),
            };
            found.insert(part.path().into(), described);
        }
    }
}

#[test]
#[ignore = "needs ../shared; .ci/run runs it"]
fn shared_fixtures_read_as_in_h5py() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/fixtures");
    let options = Options::new().external_files(ExternalFiles::SameFolder);
    let mut files = serde_json::Map::new();
    for folder in ["public", "ecosystem", "aare", "systemds"] {
        for file in std::fs::read_dir(fixtures.join(folder)).unwrap() {
            let path = file.unwrap().path();
            if matches!(path.extension().unwrap().to_str(), Some("json" | "mtd")) {
                continue;
            }
            let archive = options.open(&path).unwrap();
            let mut found = serde_json::Map::new();
            walk(&archive.entry("").unwrap(), &mut found);
            files.insert(path.to_str().unwrap().into(), found.into());
        }
    }
    assert!(files.len() >= 70);

    let results = Scratch::new();
    std::fs::write(&results, serde_json::to_vec(&files).unwrap()).unwrap();
    let bundled = u8::from(cfg!(feature = "static"));
    let script =
        format!("import compare_fixtures; compare_fixtures.compare(path, bundled={bundled})");
    print!("{}", python::run(&results.path, &script));
}

#[test]
fn unusual_storage_is_read_rightly_or_refused() {
    let file = Scratch::written(
        r#"
        f.create_dataset("never", (3, 4), "i4", chunks=(1, 4), fill_time="never")[0] = 7
        f.attrs[b"temp \xb0C"] = 1
        for name in "same", "grown": f.create_dataset(name, data=np.arange(6.0).reshape(2, 3), maxshape=(None, None))
        f.create_dataset("empty", (0, 3), "f8")
        for name in "same", "grown":
            layout = h5py.VirtualLayout((2, 3), ">f8")
            layout[:] = h5py.VirtualSource(".", name, (2, 3))
            layout[2:] = h5py.VirtualSource(".", "empty", (0, 3))
            f.create_virtual_dataset("of " + name, layout)
        f["grown"].resize((2, 5))
        "#,
    );
    let archive = Archive::open(&file).unwrap();
    let mut frame = [9; 4];
    let never = archive.entry("never").unwrap();
    never
        .slice_into(&Region::new([1, 0], [1, 4]), &mut frame)
        .unwrap();
    assert_eq!(frame, [0; 4]);
    assert_eq!(get::<[i32; 3]>(&file, "of same/1"), [3, 4, 5]);
    assert_eq!(
        archive.get::<Value>("of grown").unwrap_err().kind(),
        ErrorKind::External
    );
    assert_eq!(get::<u8>(&file, r"temp \xb0C"), 1);
}

#[test]
fn the_seal_of_a_linked_file_is_checked() {
    let sealed = Scratch::saved(&vec![2u8; 5000]);
    crate::seal::flip_bit_in(&sealed, "value");
    let file = Scratch::written(&format!(
        r#"f["link"] = h5py.ExternalLink({:?}, "/value")"#,
        sealed.path
    ));
    let options = Options::new().external_files(ExternalFiles::Anywhere);
    assert_eq!(
        options.from_file::<Value>(&file).unwrap_err().kind(),
        ErrorKind::Seal
    );
    let unchecked = options.seal(false).open(&file).unwrap();
    assert_eq!(unchecked.get::<u8>("link/2500").unwrap(), 3);
}
