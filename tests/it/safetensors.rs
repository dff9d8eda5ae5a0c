//! Converting safetensors files, which these tests lay out by hand or have its own library write.
#![cfg(feature = "safetensors")]

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_hdf5::{
    Archive, Compression, ElementType, ErrorKind, Matrix, Options, Region, Tensor, Value,
    safetensors,
};
use test_support::allocator::peak_during;
use test_support::python::{self, Scratch};

fn file(scratch: &Scratch, header: &str, data: &[u8]) -> PathBuf {
    let path = scratch.path.with_extension("safetensors");
    let header = header.to_owned() + &" ".repeat(header.len().wrapping_neg() % 8);
    fs::write(
        &path,
        [
            &(header.len() as u64).to_le_bytes(),
            header.as_bytes(),
            data,
        ]
        .concat(),
    )
    .unwrap();
    path
}

#[test]
fn tensors_order_and_metadata_come_back_byte_for_byte() {
    let header = concat!(
        r#"{"__metadata__":{"z":"1","a/b":"é"},"w":{"dtype":"F32","shape":[3,1000000],"data_offsets":[0,12000000]},"#,
        r#""filetype":{"dtype":"I16","shape":[],"data_offsets":[12000000,12000002]},"#,
        r#""a/b":{"dtype":"BF16","shape":[0,2],"data_offsets":[12000002,12000002]},"#,
        r#""fp8":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[12000002,12000004]},"#,
        r#""mask":{"dtype":"BOOL","shape":[2],"data_offsets":[12000004,12000006]}}"#
    );
    let data: Vec<_> = (0..3_000_000)
        .flat_map(|n| (n as f32).to_le_bytes())
        .chain([7, 0, 56, 64, 1, 0])
        .collect();
    let scratch = Scratch::new();
    let original = file(&scratch, header, &data);
    let back = scratch.path.with_extension("back");
    for (compression, name) in [
        (Compression::None, "None"),
        (Compression::Gzip(1), "'gzip'"),
    ] {
        safetensors::import(
            &original,
            &scratch,
            &Options::new().compression(compression),
        )
        .unwrap();
        scratch.check(&format!(
            r#"
            assert list(f) == ["w", "$=filetype", "$=a%2Fb", "fp8", "mask"] and f["w"].compression == {name}
            assert dict(f.attrs["$metadata"]) == {{"z": "1", "a/b": "é"}} and f["$=filetype"][()] == 7
            assert (f["w"][:] == np.arange(3e6).reshape(3, -1)).all() and list(f["mask"]) == [True, False]
            "#
        ));
        let tensors: BTreeMap<String, Tensor> = scratch.load();
        assert_eq!(
            Vec::from_iter(tensors.keys()),
            ["a/b", "filetype", "fp8", "mask", "w"]
        );
        assert_eq!(
            Archive::open(&scratch)
                .unwrap()
                .get::<Vec<bool>>("mask")
                .unwrap(),
            [true, false]
        );
        safetensors::export(&scratch, &back, &Options::new()).unwrap();
        assert!(fs::read(&back).unwrap() == fs::read(&original).unwrap());
    }
}

#[test]
fn empty_metadata_is_not_missing_metadata() {
    for (header, expected) in [(r#"{"__metadata__":{}}"#, Some(vec![])), ("{}", None)] {
        let scratch = Scratch::new();
        safetensors::import(file(&scratch, header, &[]), &scratch, &Options::new()).unwrap();
        assert_eq!(
            safetensors::metadata(&Archive::open(&scratch).unwrap()).unwrap(),
            expected
        );
    }
}

#[test]
fn nested_names_are_joined_by_dots() {
    let scratch = Scratch::written("f['layer/bias'] = np.array([1, 2], '>u2')");
    let output = scratch.path.with_extension("out");
    safetensors::export(&scratch, &output, &Options::new()).unwrap();
    let expected = file(
        &scratch,
        r#"{"layer.bias":{"dtype":"U16","shape":[2],"data_offsets":[0,4]}}"#,
        &[1, 0, 2, 0],
    );
    assert_eq!(fs::read(output).unwrap(), fs::read(expected).unwrap());
}

#[test]
fn bad_input_names_the_file_and_the_tensor() {
    for (info, data, cause) in [
        (
            r#""dtype":"U8","shape":[4],"data_offsets":[0,4]"#,
            &[1u8, 2][..],
            "/a: the file is cut short",
        ),
        (
            r#""dtype":"U8","shape":[1],"data_offsets":[0,1]"#,
            &[1, 2],
            "1 bytes follow",
        ),
        (
            r#""dtype":"U8","shape":[1],"data_offsets":[1,2]"#,
            &[1, 2],
            "/a: the data starts at offset 1",
        ),
        (
            r#""dtype":"F32","shape":[4611686018427387904],"data_offsets":[0,0]"#,
            &[],
            "/a: the offsets",
        ),
        (
            r#""dtype":"F4","shape":[2],"data_offsets":[0,1]"#,
            &[1],
            "/a: HDF5 has no type for F4",
        ),
        (
            r#""dtype":"BOOL","shape":[1],"data_offsets":[0,1]"#,
            &[2],
            "/a: expected a bool",
        ),
        (
            r#""shape":[0]"#,
            &[],
            "/a: the header is not valid: missing field `dtype`",
        ),
        (
            r#""dtype":"U8","shape":[0],"data_offsets":[0,0]},"a":{"#,
            &[],
            "the key `a` is there twice",
        ),
    ] {
        let scratch = Scratch::new();
        let input = file(&scratch, &format!(r#"{{"a":{{{info}}}}}"#), data);
        let error = safetensors::import(&input, &scratch, &Options::new()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.file(), Some(&*input));
        assert!(!scratch.path.exists());
    }
}

#[test]
fn what_safetensors_cannot_hold_is_an_error() {
    for (script, path) in [
        ("f.attrs['name'] = 'x'", "/name"),
        ("f['a'] = [1]; f['a'].attrs['unit'] = 1", "/a"),
        ("f.create_group('g')", "/g"),
        ("f['a/b'] = 1; f['a.b'] = 2", "/a.b"),
        ("f['c'] = [1j]", "/c"),
    ] {
        let scratch = Scratch::written(script);
        let error = safetensors::export(
            &scratch,
            scratch.path.with_extension("out"),
            &Options::new(),
        )
        .unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Unsupported, path));
    }

    let scratch = Scratch::saved(&BTreeMap::from([((1, 2), vec![0.5])]));
    let error = safetensors::export(&scratch, scratch.beside("out"), &Options::new()).unwrap_err();
    assert!(error.message().contains("neither text nor"), "{error}");
}

#[test]
fn a_map_that_would_not_come_back_is_not_exported() {
    #[derive(Serialize)]
    struct Model {
        bias: Option<Vec<f32>>,
        heads: BTreeMap<&'static str, Option<Vec<f32>>>,
    }
    let export = |name, head| {
        let heads = BTreeMap::from([("first", Some(vec![1.0])), (name, head)]);
        let scratch = Scratch::saved(&Model { bias: None, heads });
        safetensors::export(&scratch, scratch.beside("a.safetensors"), &Options::new())
    };
    export("second", Some(vec![2.0])).unwrap();
    assert_eq!(export("second", None).unwrap_err().path(), "/heads/second");
    assert_eq!(
        export("v1.5", Some(vec![2.0])).unwrap_err().path(),
        "/heads/v1.5"
    );
}

#[test]
fn a_declared_size_is_refused_before_anything_is_written() {
    for script in [
        "f.create_dataset('x', (1 << 25, 1 << 25), 'u1', chunks=(64, 64))",
        "for n in range(100): f.create_dataset(f'x{n}', (1 << 25,), 'u1', chunks=True)",
    ] {
        let scratch = Scratch::written(script);
        // The export would fail to create this file, if it came that far.
        let output = scratch.folder.path().join("missing/out");
        let error = safetensors::export(&scratch, output, &Options::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert_eq!(error.remedy(), Some("Options::max_bytes"));
        assert_eq!(error.file(), Some(&*scratch.path));
        assert!(error.path().starts_with("/x"), "{error}");
    }
}

#[test]
fn a_well_compressed_mask_exports_under_the_default_limits() {
    let scratch = Scratch::written(
        "f.create_dataset('mask', data=np.ones((512,) * 3, 'u1'), compression='gzip')",
    );
    let output = scratch.path.with_extension("out");
    safetensors::export(&scratch, &output, &Options::new().sync(false)).unwrap();
    assert!(output.metadata().unwrap().len() > 512 * 512 * 512);
}

/// Runs a script that has safetensors' own `save_file` and `load_file`, and the scratch `folder`.
#[track_caller]
fn with_safetensors(scratch: &Scratch, script: &str) {
    let imports = "
        import json, pathlib
        from safetensors.numpy import load_file, save_file
        folder = pathlib.Path(path).parent";
    python::run(&scratch.path, &format!("{imports}{script}"));
}

#[test]
fn imported_8_bit_floats_keep_their_type_through_a_load_and_a_save() {
    let header = r#"{"w":{"dtype":"F8_E4M3","shape":[3],"data_offsets":[0,3]}}"#;
    let scratch = Scratch::new();
    let original = file(&scratch, header, &[0x38, 0xC4, 0x7E]);
    safetensors::import(&original, &scratch, &Options::new()).unwrap();
    scratch.check("assert f.attrs['filetype'] == 'serde-hdf5/1' and f['w'].dtype == 'u1'");

    let archive = Archive::open(&scratch).unwrap();
    assert_eq!(archive.get::<Vec<f32>>("w").unwrap(), [1.0, -3.0, 448.0]);
    assert_eq!(archive.get::<Vec<u8>>("w").unwrap(), [0x38, 0xC4, 0x7E]);
    let last = Region::new([2], [1]);
    let entry = archive.entry("w").unwrap();
    assert_eq!(entry.slice::<u8>(&last).unwrap(), [0x7E]);
    assert_eq!(entry.slice::<f64>(&last).unwrap(), [448.0]);

    let tensors: BTreeMap<String, Tensor> = scratch.load();
    assert_eq!(tensors["w"].element_type(), ElementType::F8E4M3);
    let back = scratch.beside("back.safetensors");
    for saved in [
        Scratch::saved(&tensors),
        Scratch::saved(&scratch.load::<Value>()),
    ] {
        safetensors::export(&saved, &back, &Options::new()).unwrap();
        assert_eq!(fs::read(&back).unwrap(), fs::read(&original).unwrap());
    }

    let error = Archive::edit(&scratch).unwrap().append("w", &2.0);
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_nested_model_survives_the_trip_out_and_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Layer {
        weight: Matrix<f32>,
        bias: Option<Vec<f32>>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Head {
        Linear(Layer),
        Scale { factor: f64 },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Model {
        rate: f64,
        layers: Vec<Layer>,
        heads: BTreeMap<String, Head>,
        pair: (Layer, Tensor),
        ragged: Vec<Vec<i32>>,
        sequential: BTreeMap<usize, Layer>,
        scales: BTreeMap<String, Vec<f32>>,
        tensors: Vec<Tensor>,
    }

    let layer = |number: usize| Layer {
        weight: Matrix::new(2, 2, vec![number as f32; 4]).unwrap(),
        bias: number.is_multiple_of(2).then(|| vec![0.5, 1.5]),
    };
    // More than 64 small layers are stored as columns.
    for layer_count in [0, 1, 12, 100] {
        let model = Model {
            rate: 0.01,
            layers: (0..layer_count).map(layer).collect(),
            heads: BTreeMap::from([
                ("class".into(), Head::Linear(layer(7))),
                ("size".into(), Head::Scale { factor: 2.0 }),
            ]),
            pair: (layer(8), Tensor::from(vec![true, false, true])),
            ragged: vec![vec![1], vec![2, 3]],
            sequential: (0..=layer_count).map(|n| (2 * n, layer(n))).collect(),
            scales: (0..=layer_count)
                .map(|n| (format!("s{n}"), vec![0.5; 1 + n % 2]))
                .collect(),
            tensors: (0..=layer_count)
                .map(|n| Tensor::from(vec![n as u8; 2]))
                .collect(),
        };
        let scratch = Scratch::saved(&model);
        let flat = scratch.beside("flat.safetensors");
        safetensors::export(&scratch, &flat, &Options::new()).unwrap();
        with_safetensors(
            &scratch,
            "
        tensors = load_file(folder / 'flat.safetensors')
        assert tensors['heads.class.Linear.weight'].tolist() == [[7, 7], [7, 7]]
        assert 'heads.class.Linear.bias' not in tensors",
        );
        safetensors::import(&flat, &scratch, &Options::new()).unwrap();
        assert_eq!(scratch.load::<Model>(), model);
    }
}

#[test]
fn an_export_aligns_each_tensor() {
    let scratch = Scratch::saved(&(vec![true, false, true], vec![0.5f32; 4], vec![7u16]));
    let output = scratch.beside("out.safetensors");
    safetensors::export(&scratch, output, &Options::new()).unwrap();
    with_safetensors(
        &scratch,
        "
        data = (folder / 'out.safetensors').read_bytes()
        length = int.from_bytes(data[:8], 'little')
        starts = {name: 8 + length + info['data_offsets'][0] for name, info in json.loads(data[8:][:length]).items()}
        assert starts['1'] % 4 == 0 and starts['2'] % 2 == 0, starts
        tensors = {name: tensor.tolist() for name, tensor in load_file(folder / 'out.safetensors').items()}
        assert tensors == {'0': [True, False, True], '1': [0.5] * 4, '2': [7]}",
    );
}

#[test]
fn a_part_is_exported_under_its_own_names() {
    let scratch = Scratch::written("f.attrs['name'] = 'x'; f['model/encoder/0/w'] = [1.5]");
    let archive = Archive::open(&scratch).unwrap();
    let encoder = archive.entry("model/encoder").unwrap();
    safetensors::export_entry(&encoder, scratch.beside("part"), &Options::new()).unwrap();
    with_safetensors(
        &scratch,
        "
        assert {name: list(tensor) for name, tensor in load_file(folder / 'part').items()} == {'0.w': [1.5]}",
    );
}

/// A model in two shards, whose index has been changed by a line of Python.
fn sharded(change: &str) -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let script = format!(
        "
        first = {{'a.0': np.array([1], 'i4'), 'b': np.array([2], 'i4')}}
        second = {{'a.1': np.array([3], 'i4')}}
        metadata = {{'format': 'pt'}}
        weight_map = {{'a.0': 'one.safetensors', 'b': 'one.safetensors', 'a.1': 'two.safetensors'}}
        {change}
        save_file(first, folder / 'one.safetensors', {{'format': 'pt'}})
        save_file(second, folder / 'two.safetensors', metadata)
        index = {{'metadata': {{'total_size': 12}}, 'weight_map': weight_map}}
        (folder / 'model.safetensors.index.json').write_text(json.dumps(index))"
    );
    with_safetensors(&scratch, &script);
    let index = scratch.beside("model.safetensors.index.json");
    (scratch, index)
}

#[test]
fn a_sharded_model_imports_through_its_index() {
    let (scratch, index) = sharded("pass");
    safetensors::import(index, &scratch, &Options::new()).unwrap();
    scratch.check(
        "
        assert {name: list(f[name]) for name in f} == {'a.0': [1], 'b': [2], 'a.1': [3]}
        assert f.attrs['$metadata'].tolist() == [['format', 'pt']]
        ",
    );
}

#[test]
fn shards_keep_the_metadata_on_which_they_differ() {
    let (scratch, index) = sharded("metadata.update(format='tf', offsets='[4]')");
    let renamed = scratch.beside("download");
    fs::rename(index, &renamed).unwrap();
    safetensors::import(renamed, &scratch, &Options::new()).unwrap();
    scratch.check(
        "
        assert len(f) == 3 and dict(f.attrs['$metadata']) == {
            'one.safetensors/format': 'pt', 'two.safetensors/format': 'tf', 'offsets': '[4]'}
        ",
    );
}

#[test]
fn an_index_that_does_not_match_its_shards_is_an_error() {
    for (change, cause) in [
        ("weight_map['c'] = 'two.safetensors'", "/c: it is listed in"),
        ("second['b'] = first['b']", "/b: both `one.safetensors` and"),
        ("weight_map['c'] = 'three'", "(os error 2)"),
        ("weight_map['b'] = '../one'", "not a file in the folder"),
        ("weight_map['b'] = '/one'", "not a file in the folder"),
        ("weight_map = 1", "not an index of safetensors files"),
    ] {
        let (scratch, index) = sharded(change);
        let error = safetensors::import(index, &scratch, &Options::new()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!scratch.path.exists());
    }
}

#[test]
#[cfg(feature = "cli")]
fn the_program_converts_an_index_and_a_part() {
    let (scratch, index) = sharded("pass");
    let with_mark = format!("\u{feff}\r\n{}", fs::read_to_string(index).unwrap());
    fs::write(scratch.beside("index(1).json"), with_mark).unwrap();
    let convert = |arguments: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_serde-hdf5"));
        command.current_dir(&scratch.folder).arg("convert");
        assert!(
            command
                .args(arguments.split(' '))
                .status()
                .unwrap()
                .success()
        );
    };
    convert("index(1).json model.h5");
    scratch.check("assert sorted(f) == ['a.0', 'a.1', 'b']");

    scratch.edit("f.attrs['name'] = 'x'; f['head/w'] = [4]");
    convert("model.h5 head.safetensors --path head");
    with_safetensors(
        &scratch,
        "
        assert list(load_file(folder / 'head.safetensors')) == ['w']",
    );
}

#[test]
fn many_small_tensors_take_a_kilobyte_each_in_both_directions() {
    const TENSORS: usize = 20_000;
    let scratch = Scratch::new();
    let describe = |n| {
        let offsets = [4 * n, 4 * n + 4];
        format!(r#""layers.{n}.weight":{{"dtype":"F32","shape":[1],"data_offsets":{offsets:?}}}"#)
    };
    let members: Vec<String> = (0..TENSORS).map(describe).collect();
    let header = format!("{{{}}}", members.join(",")).replace(' ', "");
    let data: Vec<u8> = (0..4 * TENSORS).map(|n| n as u8).collect();
    let original = file(&scratch, &header, &data);
    let options = Options::new().sync(false);

    let (peak, imported) = peak_during(|| safetensors::import(&original, &scratch, &options));
    imported.unwrap();
    assert!(peak < 500 * TENSORS, "{peak}");

    let copy = scratch.beside("copy.safetensors");
    let (peak, exported) = peak_during(|| safetensors::export(&scratch, &copy, &options));
    exported.unwrap();
    // The parser keeps up to 8 MiB of the file's pages, however many tensors it has.
    assert!(peak < 1000 * TENSORS + (8 << 20), "{peak}");
    assert!(fs::read(copy).unwrap() == fs::read(original).unwrap());
}
