//! The command `convert`.

use std::fs;

use super::sample::model;
use super::{assert_snapshot, run, transcript};
use crate::python::{self, Scratch};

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
        "f.json model.h5 --seal",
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
