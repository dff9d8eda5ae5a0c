//! The command `convert`.

use std::fs;

use serde_hdf5::Value;
use serde_json::json;
use test_support::python::{self, Scratch};

use super::sample::model;
use super::{assert_snapshot, run, transcript};

#[test]
fn convert_refuses_to_lose_or_overwrite() {
    let scratch = Scratch::saved(&model(0.5, 1));
    let wide = r#"["\\\"1", 18446744073709551616]"#;
    fs::write(scratch.beside("wide.json"), wide).unwrap();
    let lines = [
        "convert model.h5 model.h5",
        "convert model.h5 out.json",
        "convert model.h5 out.safetensors",
        "convert model.h5 out.h5 --to systemds",
        "convert model.h5 out.rec",
        "convert model.h5 out.txt",
        "convert model.h5 out.json --compression gzip",
        "convert wide.json out.h5",
    ];
    assert_snapshot("convert", &transcript(&scratch, &lines));
    assert_eq!(scratch.folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_matrix_passes_through_every_format_that_holds_one() {
    let scratch = Scratch::new();
    fs::write(scratch.beside("a.json"), r#"{"X": [[1, 2.5], [-3, 4]]}"#).unwrap();
    for step in [
        "a.json b.safetensors",
        "b.safetensors c.bin",
        "c.bin d.h5 --to shogun",
        "d.h5 e.h5 --to systemds",
        "e.h5 f.json",
        "f.json model.h5",
        "model.h5 model.h5 --force --compression zstd",
    ] {
        run(&scratch, &format!("convert {step}")).assert_is(0, "");
    }
    scratch.check("assert list(f) == ['X'] and f['X'][:].tolist() == [[1, 2.5], [-3, 4]]");
    run(&scratch, "verify model.h5").assert_is(0, "model.h5: sound (2 objects, seal intact)\n");
}

#[test]
fn a_copy_takes_the_usual_extensions_and_keeps_matlabs_header() {
    let scratch = Scratch::new();
    python::run(
        &scratch.path,
        r#"
        with h5py.File(path, "w", userblock_size=512) as f:
            f["x"] = [1.5]
        with open(path, "r+b") as raw:
            raw.write(b"MATLAB 7.3 MAT-file")
        "#,
    );
    let extensions = ["nc", "nc4", "mat", "MAT", "he5", "nwb", "jld2", "loom"];
    for (number, extension) in extensions.iter().enumerate() {
        let line = format!("convert model.h5 copy{number}.{extension}");
        run(&scratch, &line).assert_is(0, "");
    }
    let checked = python::run(
        scratch.folder.path(),
        r#"
        import pathlib
        copies = list(pathlib.Path(path).glob("copy*"))
        for copy in copies:
            assert copy.read_bytes().startswith(b"MATLAB 7.3 MAT-file")
            assert h5py.File(copy)["x"][0] == 1.5
        print(len(copies))
        "#,
    );
    assert_eq!(checked.trim(), extensions.len().to_string());
}

#[test]
fn only_a_copy_passes_for_netcdf_or_matlab() {
    let scratch = Scratch::new();
    fs::write(scratch.beside("a.json"), r#"{"x": [1.5]}"#).unwrap();
    run(&scratch, "convert a.json out.nc").assert_has(2, "out.nc: netCDF has conventions");
    run(&scratch, "convert a.json out.mat").assert_has(2, "`--to hdf5` writes plain HDF5");
    assert_eq!(scratch.folder.path().read_dir().unwrap().count(), 1);

    run(&scratch, "convert a.json out.nc --to hdf5").assert_is(0, "");
    let copy = scratch.beside("out.nc");
    python::run(&copy, "assert h5py.File(path)['x'][0] == 1.5");
}

#[test]
fn json_may_start_with_a_byte_order_mark() {
    let scratch = Scratch::new();
    fs::write(scratch.beside("a.json"), "\u{feff}{\"x\": [1, 2]}\r\n").unwrap();
    run(&scratch, "convert a.json model.h5").assert_is(0, "");
    scratch.check("assert f['x'][:].tolist() == [1, 2]");
}

#[test]
#[cfg(unix)]
fn json_replaces_the_file_behind_a_link_and_keeps_its_mode() {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::written("f['x'] = [1]");
    let target = scratch.beside("private.json");
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
    symlink("private.json", scratch.beside("link.json")).unwrap();

    run(&scratch, "convert model.h5 link.json --force").assert_is(0, "");
    assert_eq!(fs::read_to_string(&target).unwrap(), "{\n  \"x\": [1]\n}\n");
    let mode = target.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn a_refused_input_is_told_why() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    for (name, content, cause) in [
        (
            "pytorch_model.bin",
            &b"PK\x03\x04\0\0\x08\x08\0\0"[..],
            "`torch.save`",
        ),
        (
            "old.pt",
            b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19",
            "a pickle",
        ),
        ("other.bin", b"some other program's", "`--from`"),
        (
            "nan.json",
            "{\"é\": 1,\r\n \"é\": NaN}".as_bytes(),
            "no `NaN`",
        ),
        ("infinite.json", b"[1, -Infinity]", "no `Infinity`"),
        ("deep.json", deep.as_bytes(), "limit of 128 levels"),
    ] {
        let scratch = Scratch::new();
        std::fs::write(scratch.beside(name), content).unwrap();
        run(&scratch, &format!("convert {name} model.h5")).assert_has(2, cause);
        assert!(!scratch.path.exists());
    }
}

#[test]
fn long_json_becomes_the_file_that_its_value_would() {
    let rows = (1..3000).map(|n| match n % 3 {
        0 => json!({"step": -n, "name": format!("run {n}"), "loss": null}),
        _ => json!({"step": -n, "name": "warm-up", "loss": 0.5}),
    });
    let rows: Vec<_> = rows.collect();
    let with_nulls: Vec<_> = (0..20_000).map(|n| (n % 2 == 0).then_some("x")).collect();
    let inner = json!({"log": rows, "rate": 0.5, "none": null, "tags": with_nulls});
    let document = json!({"a/b": inner, "seed": -1, "next": {"inner": inner}});

    for document in [document, json!(rows)] {
        let scratch = Scratch::new();
        let text = format!("\n {document:#} \n");
        fs::write(scratch.beside("a.json"), &text).unwrap();
        run(&scratch, "convert a.json model.h5").assert_is(0, "");
        // With no list of numbers and no positive integer, the text is its `Value` as it stands.
        let value: Value = serde_json::from_str(&text).unwrap();
        assert!(fs::read(&scratch).unwrap() == serde_hdf5::to_vec(&value).unwrap());
    }
}

#[test]
fn long_json_lists_of_numbers_become_arrays() {
    let scratch = Scratch::new();
    let mut mixed = vec![json!([1, -2]); 20_000];
    mixed.push(json!([0.5, 3]));
    let document = json!({"mixed": mixed, "wide": vec![u64::MAX; 5000], "small": vec![1; 50_000]});
    fs::write(scratch.beside("a.json"), document.to_string()).unwrap();
    run(&scratch, "convert a.json model.h5").assert_is(0, "");
    scratch.check(
        r#"
        assert f["mixed"].dtype == "f8" and f["mixed"][:].tolist() == [[1, -2]] * 20000 + [[0.5, 3]]
        assert f["wide"].dtype == "u8" and f["wide"][:].tolist() == [2**64 - 1] * 5000
        assert f["small"].dtype == "i8" and f["small"][:].tolist() == [1] * 50000
        "#,
    );
}

#[test]
fn an_index_is_told_from_other_json_by_its_weight_map() {
    let scratch = Scratch::new();
    let convert = |text: &str| {
        fs::write(scratch.beside("a.json"), text).unwrap();
        run(&scratch, "convert a.json model.h5 --force")
    };
    convert(r#"{"x": [1.5]}"#).assert_is(0, "");
    run(&scratch, "convert model.h5 one.safetensors").assert_is(0, "");

    let index =
        "\u{feff}{\"metadata\": {\"n\": [1]}, \"weight_map\": {\"x\": \"one.safetensors\"}}";
    convert(index).assert_is(0, "");
    scratch.check("assert list(f) == ['x'] and f['x'][:].tolist() == [1.5]");
    convert(index.trim_end_matches('}')).assert_has(2, "not an index of safetensors files");

    convert(r#"{"weight_map": {"x": [2.5]}}"#).assert_is(0, "");
    scratch.check("assert f['weight_map/x'][:].tolist() == [2.5]");
    convert(r#"{"a": {"weight_map": {"x": "y"}}}"#).assert_is(0, "");
    scratch.check("assert f['a/weight_map'].attrs['x'] == 'y'");
}

/// Most of that memory is libhdf5's, which the allocator of these tests does not see.
#[test]
#[cfg(target_os = "linux")]
fn a_copy_of_many_small_arrays_takes_bounded_memory() {
    let scratch = Scratch::written(
        r#"
        for number in range(40000):
            f.create_dataset(f"w{number}", data=[number]).attrs["unit"] = "m"
        "#,
    );
    let script = format!(
        r#"
        import os, subprocess
        child = subprocess.Popen([{PROGRAM:?}, "convert", path, path + ".copy.h5"])
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0 and usage.ru_maxrss < 150_000, usage.ru_maxrss
        assert h5py.File(path + ".copy.h5")["w39999"][0] == 39999
        "#,
        PROGRAM = super::PROGRAM
    );
    python::run(&scratch.path, &script);
}
