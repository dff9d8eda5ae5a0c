//! An endless script of edits, and what the file must hold after each of them.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_hdf5::{Archive, Compression, Options, Result};
use test_support::python::{self, Scratch};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub step: u32,
    pub loss: Option<f32>,
    pub note: String,
    pub tags: Vec<u16>,
}

pub fn record(step: u32) -> Record {
    Record {
        step,
        loss: (step % 3 != 1).then_some(1.0 / (step + 1) as f32),
        note: format!("step {step}"),
        tags: vec![step as u16; step as usize % 4],
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Content {
    pub log: Vec<Record>,
    frames: Vec<Vec<u32>>,
    weights: Vec<u32>,
    last: Option<u32>,
    scratch: Option<String>,
}

fn noise(seed: u32, len: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    (0..len).map(|_| random.u32(..)).collect()
}

enum Edit {
    Append(Record),
    Extend(Vec<Record>),
    Truncate(usize),
    AppendFrame(Vec<u32>),
    PutWeights(Vec<u32>),
    PutLast(u32),
    PutScratch(String),
    RemoveScratch,
}

/// The length of the script's cycle.
pub const CYCLE: u32 = 12;

impl Content {
    fn edit_at(&self, step: u32) -> Edit {
        match step % CYCLE {
            2 => Edit::PutWeights(noise(step, 20_000 + step as usize % 7)),
            3 => Edit::AppendFrame(noise(step, 3000)),
            4 => Edit::PutScratch(format!("draft {step}")),
            5 => Edit::Extend((step..step + 40).map(record).collect()),
            7 => Edit::PutLast(step),
            8 => Edit::RemoveScratch,
            10 => Edit::Truncate(self.log.len() - 5),
            _ => Edit::Append(record(step)),
        }
    }

    /// What this becomes through one step of the script.
    pub fn after(&self, step: u32) -> Self {
        let mut next = self.clone();
        match self.edit_at(step) {
            Edit::Append(row) => next.log.push(row),
            Edit::Extend(rows) => next.log.extend(rows),
            Edit::Truncate(rows) => next.log.truncate(rows),
            Edit::AppendFrame(frame) => next.frames.push(frame),
            Edit::PutWeights(weights) => next.weights = weights,
            Edit::PutLast(last) => next.last = Some(last),
            Edit::PutScratch(text) => next.scratch = Some(text),
            Edit::RemoveScratch => next.scratch = None,
        }
        next
    }

    /// Takes that step in a file that holds this.
    pub fn apply(&self, step: u32, archive: &mut Archive) -> Result<()> {
        match self.edit_at(step) {
            Edit::Append(row) => archive.append("log", &row),
            Edit::Extend(rows) => archive.extend("log", rows),
            Edit::Truncate(rows) => archive.truncate("log", rows),
            Edit::AppendFrame(frame) => archive.append("frames", &frame),
            Edit::PutWeights(weights) => archive.put("weights", &weights),
            Edit::PutLast(last) => archive.put("last", &last),
            Edit::PutScratch(text) => archive.put("scratch", &text),
            Edit::RemoveScratch => archive.remove("scratch"),
        }
    }

    /// The contents before the first of so many steps, and after each.
    pub fn all_up_to(steps: u32) -> Vec<Self> {
        let mut contents = vec![Self::default()];
        for step in 0..steps {
            contents.push(contents[step as usize].after(step));
        }
        contents
    }

    /// What [`summaries_by_h5py`] says of it.
    pub fn summary(&self) -> String {
        let sum = |numbers: &[u32]| numbers.iter().map(|&n| u64::from(n)).sum::<u64>();
        let steps: Vec<_> = self.log.iter().map(|record| record.step).collect();
        let frames = sum(&self.frames.concat());
        format!("{} {} {frames}", sum(&steps), sum(&self.weights))
    }
}

/// Python for the sums of the log's steps, the weights and the frames. It reads all of a file.
const SUMMARY: &str = r#"
        def summary(f):
            f.visititems(lambda _, item: None if isinstance(item, h5py.Group) else item[()].shape and None)
            assert "log" not in f or len(f["log/step"]) == len(f["log/note"]) == len(f["log/tags/offsets"]) - 1
            return [int(f[name][:].sum(dtype="u8")) if name in f else 0 for name in ["log/step", "weights", "frames"]]
"#;

/// The summaries of `0.h5`, `1.h5` and so on.
pub fn summaries_by_h5py(folder: &Path, count: usize) -> Vec<String> {
    let script = format!(
        r#"{SUMMARY}
        for number in range({count}):
            with h5py.File(f"{{path}}/{{number}}.h5") as f:
                print(*summary(f))
        "#
    );
    let output = python::run(folder, &script);
    output.lines().map(String::from).collect()
}

/// The same with `None` where h5py refuses to open a file. It opens each for writing too.
pub fn summaries_by_h5py_as_a_writer(folder: &Path, count: usize) -> Vec<Option<String>> {
    let script = format!(
        r#"{SUMMARY}
        def try_summary(name, mode):
            try:
                f = h5py.File(name, mode)
            except OSError:
                return []
            with f:
                return summary(f)

        for number in range({count}):
            as_reader = try_summary(f"{{path}}/{{number}}.h5", "r")
            assert try_summary(f"{{path}}/{{number}}.h5", "r+") == as_reader
            print(*as_reader)
        "#
    );
    let output = python::run(folder, &script);
    let summary_in = |line: &str| (!line.is_empty()).then(|| line.to_owned());
    output.lines().map(summary_in).collect()
}

/// The kinds of file that the script is run on.
#[derive(Clone, Copy, Debug)]
pub enum Variant {
    Plain,
    Compressed,
    Unsealed,
    OldH5py,
    /// Its first edit seals it.
    NewH5py,
    /// It keeps a record of its free space from one opening to the next.
    PersistentH5py,
}

impl Variant {
    pub const ALL: [Self; 6] = [
        Self::Plain,
        Self::Compressed,
        Self::Unsealed,
        Self::OldH5py,
        Self::NewH5py,
        Self::PersistentH5py,
    ];

    pub fn options(self) -> Options {
        match self {
            Self::Compressed => Options::new().compression(Compression::Gzip(1)),
            Self::Unsealed => Options::new().seal(false),
            Self::NewH5py => Self::Compressed.options().seal(true),
            _ => Options::new(),
        }
    }

    pub fn empty_file(self) -> Scratch {
        let file = Scratch::new();
        let settings = match self {
            Self::OldH5py => "libver='earliest'",
            Self::NewH5py => "libver='v110', track_order=True",
            Self::PersistentH5py => "fs_strategy='fsm', fs_persist=True, fs_threshold=1",
            _ => {
                self.options().create(&file).unwrap().close().unwrap();
                return file;
            }
        };
        let script = format!("h5py.File(path, 'w', {settings}).close()");
        python::run(&file.path, &script);
        file
    }
}
