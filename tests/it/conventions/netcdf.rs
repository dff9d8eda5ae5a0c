//! netCDF's packing and fill values, as its own library writes them and xarray reads them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_hdf5::{Archive, ElementType, Matrix, Region, Tensor, Value};
use serde_json::json;
use test_support::python::{self, Scratch};

use super::{Stored, get, get_from_file};

/// A file, and what xarray loads for each of its variables.
fn weather() -> (Scratch, BTreeMap<String, Vec<Option<f64>>>) {
    let file = Scratch::new();
    let decoded = python::run(
        &file.path,
        r#"
        import json, netCDF4, xarray
        with netCDF4.Dataset(path, "w") as f:
            f.createDimension("x", 2); f.createDimension("long", 100000)
            def put(name, dtype, axes, counts, fill=None, **attributes):
                v = f.createVariable(name, dtype, axes, fill_value=fill, zlib=bool(axes))
                v.setncatts(attributes); v.set_auto_maskandscale(False); v[...] = counts
            put("packed", "i2", "x", [43, -999], -999, scale_factor=0.5)
            put("single", "i2", ("x", "x"), [[1, 2], [3, 7]], 7, scale_factor=np.float32(0.1), add_offset=np.float32(273.15))
            put("unsigned", "i1", "x", [-56, -1], -1, _Unsigned="true", scale_factor=2.0)
            put("gaps", "f4", "x", [1.5, 1e20], missing_value=np.float32(1e20))
            put("counts", "i8", "x", [5, -9223372036854775806], -9223372036854775806)
            put("lone", "f8", (), np.nan, np.nan)
            put("many", "i4", "long", np.arange(100000) % 1000, 999, add_offset=0.25)
        variables = xarray.load_dataset(path).items()
        print(json.dumps({name: [None if x != x else float(x) for x in v.values.flat] for name, v in variables}))
        "#,
    );
    (file, serde_json::from_str(&decoded).unwrap())
}

#[test]
fn a_float_gets_what_xarray_gets() {
    let (file, decoded) = weather();
    for (name, expected) in decoded {
        let tensor: Tensor = get_from_file(&file, &name);
        let floats = tensor.into_vec::<f64>().unwrap().into_iter();
        let present = Vec::from_iter(floats.map(|float| (!float.is_nan()).then_some(float)));
        assert!(present == expected, "{name}");
    }
    assert_eq!(get::<Vec<Option<f64>>>(&file, "packed"), [Some(21.5), None]);
    assert_eq!(get::<Vec<Option<f32>>>(&file, "gaps"), [Some(1.5), None]);
    assert_eq!(get_from_file::<Option<f64>>(&file, "lone"), None);
    assert_eq!(
        get::<serde_json::Value>(&file, "packed"),
        json!([21.5, null])
    );
    assert_eq!(get::<serde_json::Value>(&file, "counts"), json!([5, null]));
    assert!(get_from_file::<Matrix<f32>>(&file, "single")[(1, 1)].is_nan());
    assert_eq!(
        get_from_file::<Tensor>(&file, "single").element_type(),
        ElementType::F32
    );

    let archive = Archive::open(&file).unwrap();
    let many = archive.entry("many").unwrap();
    assert_eq!(archive.get::<f64>("many/70001").unwrap(), 1.25);
    assert_eq!(
        many.rows::<Option<f32>>(998..1000).unwrap(),
        [Some(998.25), None]
    );
    assert_eq!(many.slice::<f64>(&Region::new([2], [1])).unwrap(), [2.25]);
}

#[test]
fn an_integer_gets_the_counts() {
    #[derive(Deserialize)]
    struct Whole {
        packed: Vec<f32>,
        unsigned: Vec<u8>,
    }
    let (file, _) = weather();
    assert_eq!(get::<Vec<i16>>(&file, "packed"), [43, -999]);
    assert_eq!(get::<Vec<Option<i64>>>(&file, "counts"), [Some(5), None]);
    assert_eq!(get::<Matrix<i32>>(&file, "single").row(1), [3, 7]);
    let whole: Whole = file.load();
    assert_eq!((whole.packed[0], whole.unsigned), (21.5, vec![200, 255]));

    let stored: Stored<Vec<f64>> = get_from_file(&file, "packed");
    assert_eq!(stored.value, [43.0, -999.0]);
    let value: Value = get_from_file(&file, "packed");
    assert_eq!(
        value.as_tensor().unwrap().as_slice::<i16>().unwrap(),
        [43, -999]
    );
}

#[test]
fn only_netcdfs_files_are_unpacked() {
    let (file, _) = weather();
    file.edit(r#"del f.attrs["_NCProperties"], f["packed"].attrs["_Netcdf4Coordinates"]"#);
    assert_eq!(get_from_file::<Vec<f64>>(&file, "packed")[0], 21.5);

    let other =
        Scratch::written(r#"f["x"] = [43]; f["x"].attrs.update(scale_factor=0.5, _FillValue=43)"#);
    assert_eq!(get::<Vec<f64>>(&other, "x"), [43.0]);
    other.edit(r#"f.attrs["_NCProperties"] = "version=2"; f["x"].attrs["scale_factor"] = "half""#);
    let error = Archive::open(&other)
        .unwrap()
        .get::<Vec<f64>>("x")
        .unwrap_err();
    assert!(error.message().contains("`scale_factor`"), "{error}");
}
