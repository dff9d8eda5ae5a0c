//! Timing a save and a load, and the peers that take any serde value.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_hdf5::Options;
use serde_json::{Value, json};

pub struct Run<'a> {
    pub peer: &'a str,
    pub path: PathBuf,
}

/// A field of `/proc/self/status` in MiB.
fn memory(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim_matches([':', ' ', '\t', 'k', 'B']).parse::<f64>().ok())
        .unwrap()
        / 1024.0
}

/// The best time in milliseconds of at least three rounds and about a second, and how far memory
/// rose, in the first round, above the larger of what was in use before and after it.
pub fn best<T>(prepare: impl Fn(), work: impl Fn() -> T) -> (f64, f64) {
    let (started, mut times, mut extra) = (Instant::now(), Vec::new(), 0.0);
    while times.len() < 3 || started.elapsed() < Duration::from_secs(1) {
        prepare();
        std::fs::write("/proc/self/clear_refs", "5").unwrap();
        let (before, start) = (memory("VmRSS"), Instant::now());
        let result = black_box(work());
        times.push(start.elapsed());
        if times.len() == 1 {
            extra = memory("VmHWM") - before.max(if size_of::<T>() == 0 { 0.0 } else { memory("VmRSS") });
        }
        drop(result);
    }
    (times.iter().min().unwrap().as_secs_f64() * 1e3, extra.max(0.0))
}

impl Run<'_> {
    /// Every save makes a new file, and every load finds it in the page cache and fills owned memory.
    pub fn both<T>(&self, save: impl Fn(&Path), load: impl Fn(&Path) -> T) -> Value {
        let saving = best(|| drop(std::fs::remove_file(&self.path)), || save(&self.path));
        let loading = best(|| (), || load(&self.path));
        let size = self.path.metadata().unwrap().len();
        std::fs::remove_file(&self.path).unwrap();
        json!({"save": saving.0, "save_memory": saving.1, "load": loading.0, "load_memory": loading.1, "size": size})
    }

    pub fn serde<T: Serialize + DeserializeOwned>(&self, value: &T, options: Options) -> Value {
        let ours = |options: Options| {
            self.both(|path| options.to_file(path, value).unwrap(), |path| options.from_file::<T>(path).unwrap())
        };
        let buffered = |path: &Path, write: &dyn Fn(&mut BufWriter<File>)| {
            let mut writer = BufWriter::new(File::create(path).unwrap());
            write(&mut writer);
            writer.flush().unwrap();
        };
        match self.peer {
            "serde-hdf5" => ours(options.sync(false)),
            "serde-hdf5, synced" => ours(options),
            "serde-hdf5, sealed" => ours(options.sync(false).seal(true)),
            "bincode" => self.both(
                |path| buffered(path, &|writer| bincode::serialize_into(writer, value).unwrap()),
                |path| bincode::deserialize_from::<_, T>(BufReader::new(File::open(path).unwrap())).unwrap(),
            ),
            "bincode, Vec" => self.both(
                |path| std::fs::write(path, bincode::serialize(value).unwrap()).unwrap(),
                |path| bincode::deserialize::<T>(&std::fs::read(path).unwrap()).unwrap(),
            ),
            // Reading from a slice is serde_json's fastest way.
            "serde_json" => self.both(
                |path| buffered(path, &|writer| serde_json::to_writer(writer, value).unwrap()),
                |path| serde_json::from_slice::<T>(&std::fs::read(path).unwrap()).unwrap(),
            ),
            other => panic!("no peer is called {other}"),
        }
    }
}
