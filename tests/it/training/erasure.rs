//! What an edit removes is gone from the file's bytes, and all else stays.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Options, Shared, Value};
use test_support::python::{self, Scratch};

/// Each secret is a number, and is found as `secret-N-` in text and as this plus `N` in arrays.
const NUMBER_MARK: u64 = 0x5ec2_e75e_0000_0000;

fn text(secret: u32) -> String {
    format!("secret-{secret}-")
}

fn number(secret: u32) -> u64 {
    NUMBER_MARK + u64::from(secret)
}

/// The secrets that some bytes give away.
fn secrets_in(bytes: &[u8]) -> BTreeSet<u32> {
    let mark = &NUMBER_MARK.to_le_bytes()[4..];
    let mut secrets = BTreeSet::new();
    for start in 0..bytes.len().saturating_sub(7) {
        let rest = &bytes[start..];
        if rest[4] == mark[0] && rest[4..8] == *mark {
            secrets.insert(u32::from_le_bytes(rest[..4].try_into().unwrap()));
        } else if rest[0] == b's' && rest.starts_with(b"secret-") {
            let digits = rest[7..].iter().take_while(|byte| byte.is_ascii_digit());
            let end = 7 + digits.count();
            if rest.get(end) == Some(&b'-') {
                secrets.insert(str::from_utf8(&rest[7..end]).unwrap().parse().unwrap());
            }
        }
    }
    secrets
}

#[track_caller]
fn assert_holds_only(file: &Scratch, secrets: impl IntoIterator<Item = u32>) {
    let found = secrets_in(&fs::read(file).unwrap());
    assert_eq!(found, BTreeSet::from_iter(secrets));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    id: u64,
    name: String,
    tags: Vec<String>,
}

fn row(secret: u32) -> Row {
    Row {
        id: number(secret),
        name: text(secret),
        tags: vec![text(secret); secret as usize % 3],
    }
}

/// A value of one of the ways in which a secret can be stored.
fn value(secret: u32, random: &mut fastrand::Rng) -> Value {
    let len = [1, 3, 70, 1200][random.usize(..4)];
    let keyed = (0..len.min(70)).map(|key| (format!("{}{key}", text(secret)), number(secret)));
    let value = match random.u8(..8) {
        0 => serde_hdf5::to_value(&number(secret)),
        1 => serde_hdf5::to_value(&text(secret).repeat(len)),
        2 => serde_hdf5::to_value(&vec![number(secret); 10 * len]),
        3 => serde_hdf5::to_value(&vec![text(secret); len]),
        4 => serde_hdf5::to_value(&vec![row(secret); len]),
        5 => serde_hdf5::to_value(&BTreeMap::from_iter(keyed)),
        6 => serde_hdf5::to_value(&row(secret)),
        _ => serde_hdf5::to_value(&text(secret)),
    };
    value.unwrap()
}

/// Puts, replaces, removes, appends and truncates at random, and checks the bytes after each session.
fn edit_at_random(file: &Scratch, options: &Options, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    // For each key, the secret of its value. The key is a secret too.
    let mut users = BTreeMap::<u32, (u32, Value)>::new();
    let mut log = Vec::new();
    let mut next_secret = 1000..;
    for session in 0..4 {
        let mut archive = match session {
            2 => options.edit_copy(file).unwrap(),
            _ => options.edit(file).unwrap(),
        };
        for _ in 0..60 {
            let key = random.u32(..30);
            let path = format!("users/{}", text(key));
            let secret = next_secret.next().unwrap();
            match random.u8(..10) {
                0..5 => {
                    let value = value(secret, &mut random);
                    archive.put(&path, &value).unwrap();
                    users.insert(key, (secret, value));
                }
                5..7 if users.remove(&key).is_some() => archive.remove(&path).unwrap(),
                7 if !log.is_empty() => {
                    log.truncate(random.usize(..log.len()));
                    archive.truncate("log", log.len()).unwrap();
                }
                // A change that fails makes libhdf5 forget its free space.
                8 if secret % 4 == 0 => {
                    let error = archive.remove("missing").unwrap_err();
                    assert_eq!(error.kind(), serde_hdf5::ErrorKind::NotFound);
                }
                _ => {
                    archive.append("log", &row(secret)).unwrap();
                    log.push(secret);
                }
            }
        }
        archive.close().unwrap();

        let kept = users.iter().flat_map(|(key, (secret, _))| [*key, *secret]);
        assert_holds_only(file, kept.chain(log.iter().copied()));
        let archive = Archive::open(file).unwrap();
        for (key, (_, value)) in &users {
            let stored: Value = archive.get(&format!("users/{}", text(*key))).unwrap();
            let [stored, value] =
                [&stored, value].map(|value| serde_json::to_value(value).unwrap());
            assert!(stored == value, "seed {seed}, key {key}");
        }
        let rows: Vec<Row> = archive.get("log").unwrap();
        assert_eq!(rows, Vec::from_iter(log.iter().copied().map(row)));
    }
    file.check(
        r#"
        def read(name, member):
            dict(member.attrs)
            isinstance(member, h5py.Dataset) and member[()]
        f.visititems(read)
        "#,
    );
}

#[test]
fn random_edits_of_our_files_leave_nothing_behind() {
    for seed in 0..4 {
        let options = Options::new().sync(false).seal(seed % 2 == 1);
        let file = Scratch::saved_with(&options, &BTreeMap::from([("rate", 0.5)]));
        edit_at_random(&file, &options, seed);
    }
}

#[test]
fn random_edits_of_other_tools_files_leave_nothing_behind() {
    let settings = [
        "",
        "track_order=True, userblock_size=1024",
        "libver=('v110', 'v110')",
        "libver=('v110', 'v110'), fs_strategy='fsm', fs_persist=True",
        "libver=('v110', 'v110'), fs_strategy='page'",
    ];
    for (seed, settings) in (10..).zip(settings) {
        let file = Scratch::new();
        let script = format!("with h5py.File(path, 'w', {settings}) as f: f.create_group('users')");
        python::run(&file.path, &script);
        edit_at_random(&file, &Options::new().sync(false), seed);
    }
}

#[test]
fn what_h5py_wrote_is_erased_whatever_its_type() {
    for settings in ["", "libver='latest'"] {
        let file = Scratch::new();
        let script = r#"
            with h5py.File(path, "w", SETTINGS) as f:
                text = h5py.string_dtype()
                f["kept"] = ["secret-1-"]
                f["Ada"] = [1]
                f.attrs["note"] = "secret-2-"
                f["g/secret-3-"] = np.array([(["secret-4-"] * 2, 1)], [("a", text, 2), ("b", "i4")])
                f["g/flags"] = [True]
                f["g"].attrs["names"] = ["secret-5-"] * 900
                f["g/link"] = h5py.SoftLink("/secret-6-")
                f.create_dataset("g/chunks", data=[b"secret-7-"] * 50, dtype="S9", chunks=(7,))
                for n in range(20):
                    f["g"].attrs[f"secret-8-{n}"] = n
                f["g/kept"] = f["kept"]
            "#;
        python::run(&file.path, &script.replace("SETTINGS", settings));
        let mut archive = Archive::edit(&file).unwrap();
        for path in ["Ada", "note", "g"] {
            archive.remove(path).unwrap();
        }
        archive.close().unwrap();
        assert_holds_only(&file, [1]);
        assert!(
            !fs::read(&file)
                .unwrap()
                .windows(4)
                .any(|name| name == b"Ada\0")
        );
        file.check("assert list(f) == ['kept'] and list(f['kept']) == [b'secret-1-']");
    }
}

#[test]
fn what_a_link_or_a_reference_leads_to_stays() {
    let tied = Shared::new(row(1));
    let file = Scratch::saved(&BTreeMap::from([("a", &tied), ("b", &tied)]));
    for (path, remaining) in [("a", Some(1)), ("b", None)] {
        let mut archive = Archive::edit(&file).unwrap();
        archive.remove(path).unwrap();
        archive.close().unwrap();
        assert_holds_only(&file, remaining);
    }

    let file = Scratch::written(
        r#"
        for n in 1, 2, 3:
            f[f"g/{n}"] = [f"secret-{n}-"]
        f.attrs["outside"] = f["g/1"].ref
        f["g/1"].attrs["onward"] = f["g/2"].regionref[:]
        f["g"].attrs["inside"] = f["g/3"].ref
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    archive.remove("g").unwrap();
    archive.close().unwrap();
    assert_holds_only(&file, [1, 2]);
    file.check("assert f[f[f.attrs['outside']].attrs['onward']][0] == b'secret-2-'");
}

#[test]
fn earlier_encodings_of_a_compressed_chunk_are_erased() {
    let file = Scratch::written(
        "f.create_dataset('log', (0,), 'u8', maxshape=(None,), chunks=(64,), compression=1)",
    );
    for secret in 0..20 {
        let mut archive = Archive::edit(&file).unwrap();
        archive.append("log", &number(secret)).unwrap();
        archive.close().unwrap();
    }
    let mut archive = Archive::edit(&file).unwrap();
    archive.truncate("log", 1).unwrap();
    archive.close().unwrap();
    file.check(
        r#"
        import zlib
        data, chunks = open(path, "rb").read(), []
        for start in range(len(data)):
            try:
                chunks.append(zlib.decompressobj().decompress(data[start:]))
            except zlib.error:
                pass
        assert [np.count_nonzero(np.frombuffer(c, "u8")) for c in chunks if len(c) == 512] == [1]
        "#,
    );
}

#[test]
fn an_array_that_a_save_wrote_twice_is_erased() {
    // The first element looks as if each were to be a dataset, and is taken back for a column.
    let lists = (0..5000).map(|index| vec![number(1); if index == 0 { 20_000 } else { 1 }]);
    let lists: Vec<_> = lists.collect();
    let after = vec![number(2); 20_000];
    let value = (Unannounced(&lists), &after);
    let in_memory = Scratch::new();
    fs::write(&in_memory, serde_hdf5::to_vec(&value).unwrap()).unwrap();
    for file in [Scratch::saved(&value), in_memory] {
        let mut archive = Archive::edit(&file).unwrap();
        archive.put("0", &0).unwrap();
        archive.close().unwrap();
        assert_holds_only(&file, [2]);
    }

    struct Unannounced<'a>(&'a [Vec<u64>]);
    impl Serialize for Unannounced<'_> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.iter().filter(|list| !list.is_empty()))
        }
    }
}

#[test]
fn a_reader_keeps_what_it_needs_until_the_next_close_without_it() {
    let file = Scratch::saved(&BTreeMap::from([("a", row(1)), ("b", row(2))]));
    let reader = Archive::open(&file).unwrap();
    let mut archive = Archive::edit(&file).unwrap();
    archive.remove("a").unwrap();
    archive.close().unwrap();
    assert_eq!(reader.get::<Row>("a").unwrap(), row(1));

    drop(reader);
    Archive::edit(&file).unwrap().close().unwrap();
    assert_holds_only(&file, [2]);
}

#[test]
fn a_kill_after_a_removal_brings_nothing_back() {
    let users = BTreeMap::from_iter((0..20).map(|secret| (text(secret), row(secret))));
    let file = Scratch::saved(&users);
    let mut archive = Archive::edit(&file).unwrap();
    for secret in 1..20 {
        archive.remove(&text(secret)).unwrap();
        archive.put(&format!("{secret}"), &["x"]).unwrap();
    }
    // A copy of the live file is what a kill leaves.
    let killed = Scratch::new();
    fs::write(&killed, fs::read(&file).unwrap()).unwrap();
    Archive::edit(&killed).unwrap().close().unwrap();
    assert_holds_only(&killed, [0]);
}

#[test]
fn replacing_strings_again_and_again_does_not_grow_the_file() {
    let options = Options::new().sync(false);
    for (sessions, puts) in [(1, 50), (25, 1)] {
        let file = Scratch::new();
        let mut archive = options.create(&file).unwrap();
        archive.put("weights", &vec![0.5; 10_000]).unwrap();
        archive.put("classes", &vec!["cat", "dog"]).unwrap();
        archive.put("names", &vec![text(100); 100]).unwrap();
        archive.close().unwrap();
        let first_size = file.size();

        let mut secret = 100;
        for _ in 0..sessions {
            let mut archive = options.edit(&file).unwrap();
            for _ in 0..puts {
                secret += 1;
                archive.put("names", &vec![text(secret); 100]).unwrap();
            }
            archive.close().unwrap();
            assert_eq!(file.size(), first_size);
        }
        assert_holds_only(&file, [secret]);
        file.check(&format!(
            "assert list(f['names'].asstr()) == ['secret-{secret}-'] * 100"
        ));
    }
}

#[test]
fn old_bytes_do_not_stay_in_what_a_new_value_leaves_unwritten() {
    #[serde_hdf5::storage]
    #[derive(Serialize)]
    struct Chunked {
        /// Most of the second chunk lies beyond the end.
        #[hdf5(chunk = [500])]
        numbers: Vec<u64>,
    }
    let file = Scratch::new();
    let mut archive = Options::new().sync(false).create(&file).unwrap();
    archive.put("value", &vec![number(1); 5000]).unwrap();
    archive.put("last", &vec![number(2); 1000]).unwrap();
    let numbers = vec![number(3); 501];
    archive.put("value", &Chunked { numbers }).unwrap();
    archive.close().unwrap();
    assert_holds_only(&file, [2, 3]);
}

#[test]
fn a_file_whose_free_space_is_out_of_reach_needs_a_repack() {
    for settings in [
        "fs_strategy='none'",
        "fs_strategy='aggregate'",
        "fs_strategy='fsm', fs_threshold=4096",
        "fs_strategy='page', fs_persist=True",
    ] {
        let file = Scratch::new();
        let script = format!("with h5py.File(path, 'w', {settings}) as f: f['x'] = [2]");
        python::run(&file.path, &script);
        let remove = || {
            let mut archive = Archive::edit(&file)?;
            archive.remove("x")?;
            archive.close()
        };
        let error = remove().unwrap_err();
        assert!(error.message().contains("`repack`"), "{settings}: {error}");
        file.check("assert f['x'][0] == 2");

        serde_hdf5::repack(&file, &file).unwrap();
        remove().unwrap();
        file.check("assert 'x' not in f");
    }
}

#[test]
fn strings_that_are_sparse_or_damaged_can_be_removed() {
    let file = Scratch::written(
        r#"
        text = h5py.string_dtype()
        f.create_dataset("sparse", (10**12,), text, chunks=(1000,))[10**11] = "secret-1-"
        damaged = f.create_dataset("damaged", data=["a"] * 8, dtype=text, chunks=(4,), compression="gzip")
        damaged.id.write_direct_chunk((4,), b"no deflate stream")
        "#,
    );
    let mut archive = Archive::edit(&file).unwrap();
    archive.remove("sparse").unwrap();
    archive.remove("damaged").unwrap();
    archive.close().unwrap();
    file.check("assert len(f) == 0 and b'secret' not in open(path, 'rb').read()");
}

#[test]
fn a_string_is_copied_right_while_its_neighbours_are_freed() {
    let file = Scratch::new();
    let mut archive = Options::new().sync(false).create(&file).unwrap();
    let mut names = BTreeMap::new();
    for round in 0..60 {
        // An array of strings and a lone one take each other's place.
        let key = format!("key{}", round % 7);
        let name = text(round).repeat(round as usize % 5 + 1);
        archive.put(&key, &[&name, "other"]).unwrap();
        archive.put(&key, &name).unwrap();
        names.insert(key, name);
        assert_eq!(archive.get::<BTreeMap<String, String>>("").unwrap(), names);
    }
}
