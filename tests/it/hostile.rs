//! Files that are not what they claim: bombs, cycles, broken layouts and edits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Compression, ErrorKind, Layout, Options, Shared, SparseVector, Value};
use test_support::python::Scratch;

use crate::columns::{Row, Tree, rows, tree};
use crate::model::{Activation, Model, model};
use crate::safety::{child_path, finish, spawn};

/// Scripts that each write a small file which would take much memory or time to load.
const BOMBS: &[&str] = &[
    // These declare far more than they store.
    r#"f.create_dataset("w", (2**48,), "f4", chunks=(1024,))"#,
    r#"f.create_dataset("w", (2**30, 2**30, 0), "S1")"#,
    r#"f.create_dataset("w", (2**40,), h5py.string_dtype(), chunks=(1024,))"#,
    r#"f.create_dataset("w", (60_000_000,), "u1", chunks=(1,))[0] = 1"#,
    r#"
    f.attrs["filetype"] = "serde-hdf5/1"
    f.attrs["$rows"] = 2**50
    "#,
    // This one really holds 2 GiB of zeros.
    r#"
    import zlib
    w = f.create_dataset("w", (2**31,), "u1", chunks=(2**24,), compression=9)
    chunk = zlib.compress(bytes(2**24))
    for n in range(128):
        w.id.write_direct_chunk((n << 24,), chunk)
    "#,
    // These have a chunk that inflates to more or to less than its size.
    r#"
    import zlib
    w = f.create_dataset("w", (9,), "u1", chunks=(9,), compression=9)
    w.id.write_direct_chunk((0,), zlib.compress(bytes(2**28), 1))
    "#,
    r#"
    import zlib
    w = f.create_dataset("w", (9999,), "u1", chunks=(9999,), compression=9)
    w.id.write_direct_chunk((0,), zlib.compress(bytes(3)))
    "#,
    r#"
    import zlib
    w = f.create_dataset("w", (2**21,), "i1", chunks=(2**21,), scaleoffset=0, compression=9)
    w.id.write_direct_chunk((0,), zlib.compress(b"abcd"), 1)
    "#,
    r#"
    import zlib
    w = f.create_dataset("w", (4,), "i1", chunks=(4,), scaleoffset=0, compression=9)
    w.id.write_direct_chunk((0,), zlib.compress(bytes(2**28), 1))
    "#,
    r#"
    import zlib
    w = f.create_dataset("w", (10**5,), h5py.string_dtype(), chunks=(10**5,), compression=9)
    w.id.write_direct_chunk((0,), zlib.compress(bytes(16)))
    "#,
    // These links nest deeply, run in a circle, or fan out.
    r#"
    group = f.id
    for n in range(100000):
        group = h5py.h5g.create(group, b"g")
        if n % 500:
            group = h5py.h5o.open(group, b".")
        else:
            # Opening it by reference makes libhdf5 forget the long path.
            group = f[h5py.h5r.create(group, b".", h5py.h5r.OBJECT)].id
    "#,
    r#"f["g/loop"] = f["/"]"#,
    r#"
    f["a"] = h5py.SoftLink("/b")
    f["b"] = h5py.SoftLink("/a")
    "#,
    r#"
    group = f
    for n in range(60):
        group["b"] = group.create_group("a")
        group = group["a"]
    "#,
];

#[test]
fn bombs_and_cycles_are_refused_in_little_memory() {
    if let Some(path) = child_path() {
        for error in [
            serde_hdf5::from_file::<Value>(&path).unwrap_err(),
            serde_hdf5::from_file::<serde_json::Value>(&path).unwrap_err(),
        ] {
            assert!(
                matches!(
                    error.kind(),
                    ErrorKind::Limit | ErrorKind::Cycle | ErrorKind::Malformed
                ),
                "{error}"
            );
        }
        #[cfg(target_os = "linux")]
        {
            let peak = crate::safety::memory("VmHWM");
            assert!(peak < 200 << 10, "{peak} KiB");
        }
        return;
    }
    for bomb in BOMBS {
        let file = Scratch::written(bomb);
        finish(spawn(
            "hostile::bombs_and_cycles_are_refused_in_little_memory",
            &file.path,
        ));
    }
}

#[test]
fn limits_are_adjustable_and_what_we_save_is_within_them() {
    let file = Scratch::saved(&model());
    for options in [
        Options::new().max_bytes(20),
        Options::new().max_objects(5),
        Options::new().max_depth(2),
    ] {
        assert_eq!(
            options.from_file::<Model>(&file).unwrap_err().kind(),
            ErrorKind::Limit
        );
    }
    let zeros = Options::new()
        .compression(Compression::Gzip(9))
        .to_vec(&vec![0u8; 200 << 20])
        .unwrap();
    assert!(zeros.len() < 4 << 20);
    let loaded: Vec<u8> = serde_hdf5::from_slice(&zeros).unwrap();
    assert_eq!(loaded.len(), 200 << 20);
}

#[test]
fn depth_is_limited_within_an_ordinary_stack() {
    let chain = |depth| {
        (1..depth).fold(tree(1), |child, _| Tree {
            left: Some(Box::new(child)),
            ..tree(1)
        })
    };
    let nest = |depth| {
        (0..depth).fold(serde_json::json!("x"), |inner, n| {
            if n % 2 == 0 {
                serde_json::json!({"a": inner})
            } else {
                serde_json::json!([inner, 1])
            }
        })
    };
    for options in [
        Options::new(),
        Options::new().layout("**", Layout::Groups),
        Options::new().layout("**", Layout::Columns),
    ] {
        let deep = options.to_vec(&chain(256)).unwrap();
        let nested = options.to_vec(&nest(256)).unwrap();
        assert!(serde_hdf5::from_slice::<Tree>(&deep).unwrap() == chain(256));
        assert!(serde_hdf5::from_slice::<serde_json::Value>(&nested).unwrap() == nest(256));
        for bytes in [deep, nested] {
            serde_hdf5::to_vec(&serde_hdf5::from_slice::<Value>(&bytes).unwrap()).unwrap();
        }
        assert_eq!(
            [options.to_vec(&chain(257)), options.to_vec(&nest(257))]
                .map(|result| result.unwrap_err().kind()),
            [ErrorKind::Limit; 2]
        );
    }

    #[derive(Debug, Serialize, Deserialize)]
    struct Onion(Option<Box<Onion>>);
    assert_eq!(
        serde_hdf5::to_vec(&(0..2000).fold(Onion(None), |inner, _| Onion(Some(inner.into()))))
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
    assert_eq!(
        crate::model::convert::<Onion>(1).unwrap_err().kind(),
        ErrorKind::Limit
    );
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Everything {
    rows: Vec<Row>,
    ragged: Vec<Vec<u8>>,
    variants: Vec<Option<Activation>>,
    mixed: Vec<serde_json::Value>,
    tree: Tree,
    sparse: Vec<SparseVector<f32>>,
    packed: Vec<SparseVector<f32>>,
    map: BTreeMap<u8, u8>,
    shared: Vec<Shared<u8>>,
}

pub fn everything() -> (Options, Everything) {
    let sparse = || vec![SparseVector::new(4, vec![1, 3], vec![1.0, 2.0]).unwrap(); 2];
    let value = Everything {
        rows: rows(4),
        ragged: (0..70).map(|n| vec![1; n % 3]).collect(),
        variants: (0..70)
            .map(|n| [None, Some(Activation::Relu), Some(Activation::Leaky(0.5))][n % 3].clone())
            .collect(),
        mixed: (0..70)
            .map(|n| if n % 2 == 0 { n.into() } else { "odd".into() })
            .collect(),
        tree: tree(70),
        sparse: sparse(),
        packed: sparse(),
        map: BTreeMap::from([(1, 2)]),
        shared: vec![Shared::new(1); 70],
    };
    (Options::new().layout("packed", Layout::Packed), value)
}

#[test]
fn our_own_layout_is_checked() {
    let edits = [
        ("ragged", r#"f["ragged/offsets"][3] = 0"#),
        ("ragged", r#"f["ragged/offsets"][3] = 10**9"#),
        ("ragged", r#"f["ragged/offsets"][3] = -1"#),
        ("ragged", r#"f["ragged/offsets"][70] = 10**9"#),
        ("ragged", r#"f["ragged/offsets"][0] = 1"#),
        ("ragged", r#"del f["ragged/items"]"#),
        ("rows", r#"del f["rows/id"]; f["rows/id"] = [1, 2, 3]"#),
        (
            "rows",
            r#"del f["rows/$some.cut"]; f["rows/$some.cut"] = [True]"#,
        ),
        ("rows", r#"f["rows"].attrs["$rows"] = -1"#),
        ("rows", r#"f["rows"].attrs["$rows"] = 3"#),
        ("rows", r#"f["rows"].attrs["$kind"] = "novel""#),
        (
            "rows",
            r#"f["rows/side"].id.write(h5py.h5s.ALL, h5py.h5s.ALL, np.full(4, 9, "u1"), f["rows/side"].id.get_type())"#,
        ),
        ("variants", r#"f["variants/$some.value"][0] = True"#),
        ("variants", r#"f["variants/value/$tag"][0] = 1"#),
        ("mixed", r#"f["mixed/$tag"][0] = 7"#),
        ("tree", r#"f["tree/nodes/left"][1] = 0"#),
        ("tree", r#"f["tree/nodes/left"][0] = 2"#),
        ("tree", r#"f["tree/nodes/left"][0] = 70"#),
        ("tree", r#"f["tree/nodes/left"][0] = -1"#),
        ("sparse", r#"f["sparse"][0] = h5py.Reference()"#),
        ("sparse", r#"f["sparse"][0] = f["rows"].ref"#),
        ("sparse", r#"del f["$refs.sparse"]"#),
        ("sparse", r#"f["$refs.sparse/0"][1] = (4, 1.0)"#),
        ("sparse", r#"f["$refs.sparse/0"][0] = (-1, 1.0)"#),
        ("packed", r#"f["packed/indices"][0] = 3"#),
        ("packed", r#"f["packed/indptr"][1] = 5"#),
        ("map", r#"del f["map/keys"]; f["map/keys"] = [1, 2]"#),
        ("shared", r#"f["shared"][0] = f["shared"].ref"#),
    ];
    let (options, value) = everything();
    let original = Scratch::saved_with(&options, &value);
    assert_eq!(original.load::<Everything>(), value);
    let script: String = edits
        .iter()
        .enumerate()
        .map(|(n, (_, edit))| {
            format!("f = h5py.File(shutil.copy(path, path + '{n}'), 'r+'); {edit}; f.close()\n")
        })
        .collect();
    test_support::python::run(&original.path, &format!("import shutil\n{script}"));
    for (n, (field, edit)) in edits.into_iter().enumerate() {
        let path = format!("{}{n}", original.path.display());
        let error = serde_hdf5::from_file::<Everything>(&path).expect_err(edit);
        assert!(
            error.path().starts_with(&format!("/{field}")),
            "{edit}: {error}"
        );
        let as_value = serde_hdf5::from_file::<Value>(&path);
        if edit.contains("rows/side") {
            // A number that no member of its enum has is still a number.
            let side = as_value.unwrap().get("rows/0/side").cloned();
            assert_eq!(side, Some(Value::U8(9)));
        } else {
            let error = as_value.expect_err(edit);
            let is_in_field = error.path().starts_with(&format!("/{field}"));
            assert!(is_in_field, "{edit}: {error}");
        }
    }
}

#[test]
fn sensible_edits_simply_load() {
    let file = Scratch::saved(&model());
    let mut expected = model();
    file.edit(
        r#"
        f.attrs["rate"] = 1
        f.attrs["seed"] = 7
        f.attrs["comment"] = "mine"
        f["layers"].attrs["depth"] = 2
        f["layers/0/weights"][0, 0] = 9
        f["layers/0/weights"].attrs["unit"] = "m"
        f["layers/1/activation"].attrs["note"] = 1
        del f["layers/1/weights"]
        f.create_dataset("layers/1/weights", data=[[1.0]], compression="lzf")
        "#,
    );
    expected.rate = 1.0;
    expected.seed = Some(7);
    expected.layers[0].weights[(0, 0)] = 9.0;
    expected.layers[1].weights = serde_hdf5::Matrix::new(1, 1, vec![1.0]).unwrap();
    assert_eq!(file.load::<Model>(), expected);

    let table = Scratch::saved(&rows(2));
    table.edit(
        r#"f["id"][1] = 8; f.attrs["source"] = "mine"; del f["name"]; f["name"] = ["a", "b"]"#,
    );
    assert_eq!(
        table.load::<Vec<Row>>()[1],
        Row {
            id: 8,
            name: "b".into(),
            ..rows(2).remove(1)
        }
    );
}
