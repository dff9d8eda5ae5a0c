//! Edits of other tools' files harm nothing beside their target.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Deserializer, ErrorKind, Options, Serializer, Value, hdf5};
use test_support::python::{self, Scratch};

#[test]
fn a_group_that_libhdf5_is_too_old_for_is_removed_whole() {
    for file in [
        Scratch::written(""),
        Scratch::saved(&BTreeMap::from([("x", 1)])),
    ] {
        python::run(
            &file.path,
            r#"
            with h5py.File(path, "r+", libver="latest") as f:
                for name in "abc":
                    f[f"group/{name}"] = np.arange(100)
                f["group/flags"] = [True, False]
                f["kept"] = f["group/a"]
            "#,
        );
        let mut archive = Archive::edit(&file).unwrap();
        archive.remove("group").unwrap();
        archive.put("new", &vec![7u64; 100]).unwrap();
        archive.close().unwrap();
        file.check(
            r#"
            assert list(f) == ["kept", "new"]
            assert list(f["kept"]) == list(range(100)) and list(f["new"]) == [7] * 100
            "#,
        );
    }
}

#[test]
fn a_reference_to_a_replaced_object_never_leads_to_another() {
    let file = Scratch::written(
        r#"
        f["scale"] = [0.5, 1.5]
        f["scale"].make_scale()
        f["data"] = [1, 2]
        f["data"].dims[0].attach_scale(f["scale"])
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    archive.put("scale", &vec![2.5, 3.5]).unwrap();
    archive.put("other", &vec![9.0, 9.0]).unwrap();
    archive.close().unwrap();
    file.check("assert list(f['data'].dims[0][0]) == [0.5, 1.5]");
}

#[test]
fn members_with_our_spare_names_survive() {
    let file = Scratch::written(
        r#"
        f["$stage"] = [1]
        f["$refs.x"] = [2]
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    archive.put("y", &vec![3]).unwrap();
    archive.append("log", &4).unwrap();
    assert_eq!(
        archive.put("x", &vec![5]).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    archive.close().unwrap();
    file.check(
        "assert {name: f[name][0] for name in f} == {'$stage': 1, '$refs.x': 2, 'y': 3, 'log': 4}",
    );
}

#[test]
fn an_append_never_passes_earlier_rows_through_a_lossy_filter() {
    let file = Scratch::written(
        r#"
        grows = {"maxshape": (None,), "chunks": (8,)}
        f.create_dataset("few bits", data=[1, 2, 3], scaleoffset=4, **grows)
        f.create_dataset("floats", data=[1.5, 2.5, 7.25], scaleoffset=2, **grows)
        f.create_dataset("exact", data=[1, 2, 3], scaleoffset=0, **grows)
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    for path in ["few bits", "floats"] {
        assert_eq!(
            archive.append(path, &-500).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
    }
    archive.append("exact", &-500).unwrap();
    archive.close().unwrap();
    file.check(
        r#"
        assert list(f["few bits"]) == [1, 2, 3] and list(f["floats"]) == [1.5, 2.5, 7.25]
        assert list(f["exact"]) == [1, 2, 3, -500]
        "#,
    );
}

#[test]
fn ascii_strings_grow_and_an_empty_virtual_dataset_does_not() {
    let file = Scratch::written(
        r#"
        f.create_dataset("words", data=[b"one"], maxshape=(None,))
        f.create_virtual_dataset("view", h5py.VirtualLayout((0,), "i4"))
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    archive.append("words", "two").unwrap();
    assert_eq!(
        archive.append("view", &1).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    archive.close().unwrap();
    file.check("assert list(f['words']) == [b'one', b'two'] and f['view'].is_virtual");
}

#[test]
fn the_path_of_an_edit_counts_toward_the_depth() {
    let file = Scratch::new();
    let options = Options::new().max_depth(4);
    let mut archive = options.create(&file).unwrap();
    let two_levels = BTreeMap::from([("x", BTreeMap::from([("y", 1)]))]);
    archive.put("a/b", &two_levels).unwrap();
    archive.append("log", &two_levels).unwrap();
    assert_eq!(
        archive.put("c/d/e", &two_levels).unwrap_err().kind(),
        ErrorKind::Limit
    );
    assert_eq!(
        archive.append("f/g", &two_levels).unwrap_err().kind(),
        ErrorKind::Limit
    );
    assert_eq!(
        archive.put("1/2/3/4/5", &0).unwrap_err().kind(),
        ErrorKind::Limit
    );
    archive.close().unwrap();
    options.from_file::<Value>(&file).unwrap();
}

#[test]
fn from_group_sees_what_another_opening_of_the_file_has_written() {
    let scratch = Scratch::written("f.create_dataset('x', data=[1, 1, 1, 1], chunks=(2,))");
    let writing = hdf5::File::open_rw(&scratch).unwrap();
    let reading = hdf5::File::open_rw(&scratch).unwrap();
    let dataset = writing.dataset("x").unwrap();
    dataset.write(&[2i64; 4]).unwrap();
    assert_eq!(
        serde_hdf5::from_group::<Vec<u8>>(&reading, "x").unwrap(),
        [2; 4]
    );
}

#[test]
fn a_late_serializer_or_deserializer_touches_no_other_member() {
    let scratch = Scratch::new();
    let file = scratch.open_with_libhdf5(hdf5::OpenMode::Create);
    let mut late_serializer = Serializer::new(&file, "x").unwrap();
    serde_hdf5::to_group(&file, "x", &vec![1u8; 50_000]).unwrap();
    0.serialize(&mut late_serializer).unwrap();
    let refusal = late_serializer.finish().unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Invalid);

    let late_deserializer = Deserializer::new(&file, "x").unwrap();
    file.unlink("x").unwrap();
    serde_hdf5::to_group(&file, "y", &vec![2u8; 50_000]).unwrap();
    assert!(Vec::<u8>::deserialize(late_deserializer).unwrap() == [1; 50_000]);
}

#[test]
fn strings_behind_a_filter_that_libhdf5_lacks_are_refused_inside_an_iteration() {
    let scratch = Scratch::written(
        r#"
        import hdf5plugin
        f.create_dataset("group/words", data=["word"] * 500, **hdf5plugin.BZip2())
        "#,
    );
    let file = hdf5::File::open_rw(&scratch).unwrap();
    let mut kinds = Vec::new();
    file.iter_visit_default(|name, _| {
        kinds.push(
            serde_hdf5::from_group::<Value>(&file, name)
                .unwrap_err()
                .kind(),
        );
        Ok(())
    })
    .unwrap();
    assert_eq!(kinds, [ErrorKind::Unsupported]);
}
