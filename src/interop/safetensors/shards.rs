//! The files that a model is in: one, or several shards that an index lists.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::header::TensorHeader;
use crate::base::error::{Result, bail, error};
use crate::base::source::Source;
use crate::format::names;
use crate::interop::input::{BYTE_ORDER_MARK, InputFile};

/// A safetensors file whose header has been checked.
pub(super) struct Shard {
    pub path: PathBuf,
    pub input: InputFile,
    pub header: TensorHeader,
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let input = InputFile::open(path).map_err(|error| error.in_file(path))?;
        let header = TensorHeader::read(&input).map_err(|error| error.in_file(path))?;
        Ok(Self {
            path: path.to_owned(),
            input,
            header,
        })
    }
}

/// A file such as `model.safetensors.index.json`.
#[derive(Deserialize)]
struct Index {
    /// The name of the shard that has each tensor.
    weight_map: BTreeMap<String, String>,
}

impl Index {
    fn read(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(InputFile::open(path)?.file);
        if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            reader.consume(BYTE_ORDER_MARK.len());
        }
        serde_json::from_reader(reader)
            .map_err(|cause| error!(Malformed, "not an index of safetensors files: {cause}"))
    }
}

/// A safetensors file starts with a length, most of whose eight bytes are zero.
fn starts_as_json(path: &Path) -> bool {
    let mut start = [0; 8];
    let read = InputFile::open(path).and_then(|input| input.file.read_at(0, &mut start));
    let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start);
    read.is_ok() && !start.contains(&0) && matches!(text.trim_ascii_start(), [] | [b'{', ..])
}

/// Opens a safetensors file, or all the shards of an index.
pub(super) fn open(path: &Path) -> Result<Vec<Shard>> {
    if starts_as_json(path) {
        return open_index(path).map_err(|error| error.in_file(path));
    }
    Ok(vec![Shard::open(path)?])
}

fn open_index(path: &Path) -> Result<Vec<Shard>> {
    let index = Index::read(path)?;
    let shard_names: BTreeSet<&str> = index.weight_map.values().map(String::as_str).collect();
    let mut shards = Vec::new();
    let mut holders = HashMap::new();
    for shard_name in shard_names {
        check_is_file_name(shard_name)?;
        let shard = Shard::open(&path.with_file_name(shard_name))?;
        for tensor in shard.header.tensors.keys() {
            if let Some(other) = holders.insert(tensor.clone(), shard_name) {
                let error = error!(Malformed, "both `{other}` and `{shard_name}` have it");
                return Err(error.within(names::escape(tensor)));
            }
        }
        shards.push(shard);
    }

    for (tensor, shard_name) in &index.weight_map {
        if holders.get(tensor) != Some(&shard_name.as_str()) {
            let error = error!(Malformed, "it is listed in `{shard_name}`, which lacks it");
            return Err(error.within(names::escape(tensor)));
        }
    }
    Ok(shards)
}

/// An index may come from anyone, and must not lead out of its folder.
fn check_is_file_name(name: &str) -> Result<()> {
    let components: Vec<_> = Path::new(name).components().collect();
    if !matches!(components[..], [Component::Normal(_)]) {
        bail!(
            External,
            "the shard `{name}` is not a file in the folder of the index"
        );
    }
    Ok(())
}

/// The metadata of all shards. It is `None` if no shard has any.
///
/// A key on which they differ is kept for each of them, after the shard's name and a slash.
pub(super) fn metadata(shards: &[Shard]) -> Option<IndexMap<String, &String>> {
    let mut values = IndexMap::<&String, Vec<(&Shard, &String)>>::new();
    let mut has_any = false;
    for shard in shards {
        has_any |= shard.header.metadata.is_some();
        for (key, value) in shard.header.metadata.iter().flatten() {
            values.entry(key).or_default().push((shard, value));
        }
    }

    let mut merged = IndexMap::new();
    for (key, values) in values {
        let (_, first) = values[0];
        if values.iter().all(|&(_, value)| value == first) {
            merged.insert(key.clone(), first);
            continue;
        }
        for (shard, value) in values {
            let name = shard.path.file_name().unwrap_or_default().display();
            merged.insert(format!("{name}/{key}"), value);
        }
    }
    has_any.then_some(merged)
}
