//! The files that a model is in: one, or several shards that an index lists.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::BufReader;
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::header::{METADATA_KEY, TensorHeader};
use crate::base::error::{Result, bail, error};
use crate::format::names;
use crate::interop::input::InputFile;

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

/// Opens a safetensors file, or all the shards of an index.
pub(super) fn open(path: &Path) -> Result<Vec<Shard>> {
    let extension = path.extension().unwrap_or_default();
    match Shard::open(path) {
        Ok(shard) => Ok(vec![shard]),
        Err(_) if extension.eq_ignore_ascii_case("json") => {
            open_index(path).map_err(|error| error.in_file(path))
        }
        Err(error) => Err(error),
    }
}

fn open_index(path: &Path) -> Result<Vec<Shard>> {
    let reader = BufReader::new(InputFile::open(path)?.file);
    let index: Index = serde_json::from_reader(reader)
        .map_err(|cause| error!(Malformed, "not an index of safetensors files: {cause}"))?;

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

/// The metadata of all shards, each key once. It is `None` if no shard has any.
pub(super) fn metadata(shards: &[Shard]) -> Result<Option<IndexMap<&String, &String>>> {
    let mut merged = None;
    for shard in shards {
        let Some(entries) = &shard.header.metadata else {
            continue;
        };
        let merged = merged.get_or_insert_with(IndexMap::new);
        for (key, value) in entries {
            if let Some(other) = merged.insert(key, value)
                && other != value
            {
                let error = error!(
                    Unsupported,
                    "`{key}` is `{value}` here, and `{other}` in an earlier shard"
                );
                return Err(error.within(METADATA_KEY).in_file(&shard.path));
            }
        }
    }
    Ok(merged)
}
