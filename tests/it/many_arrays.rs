//! Values with more arrays than libhdf5's cache holds headers for.

use std::collections::BTreeMap;

use serde_hdf5::{Archive, Options, Tensor};
use test_support::python::Scratch;

const COUNT: u32 = 12_000;

/// Those of 4 KiB go to the file before they have a name. The others would get any space that is freed.
fn parameters() -> BTreeMap<String, Tensor> {
    let tensor = |number: u32| {
        Tensor::from(vec![
            number;
            if number.is_multiple_of(4) { 8 } else { 1024 }
        ])
    };
    (0..COUNT)
        .map(|number| (format!("w{number}"), tensor(number)))
        .collect()
}

#[test]
fn each_name_leads_to_its_own_array() {
    let parameters = parameters();
    let saved = Scratch::saved(&BTreeMap::from([("model", &parameters)]));
    let edited = Scratch::new();
    let mut archive = Options::new().sync(false).create(&edited).unwrap();
    archive.put("model", &parameters).unwrap();
    archive.close().unwrap();

    for file in [saved, edited] {
        let loaded: BTreeMap<String, Tensor> = Archive::open(&file).unwrap().get("model").unwrap();
        assert!(loaded == parameters);
        file.check(
            r#"
            for number in range(0, len(f["model"]), 37):
                array = f[f"model/w{number}"]
                assert array[-1] == number and h5py.h5o.get_info(array.id).rc == 1, number
            "#,
        );
    }
}
