//! What `tree` shows of a file. `--json` prints these types as they are.

use serde::{Serialize, Serializer};

use super::stats::Stats;

#[derive(Serialize)]
pub struct TreeReport {
    pub root: Outline,
    /// The metadata of a file that was converted from safetensors.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_object")]
    pub metadata: Option<Vec<(String, String)>>,
    pub totals: Totals,
    pub file_bytes: u64,
}

fn as_object<S: Serializer>(
    metadata: &Option<Vec<(String, String)>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let pairs = metadata.iter().flatten();
    serializer.collect_map(pairs.map(|(key, value)| (key, value)))
}

/// One value, which is one line of the tree, with the values below it.
#[derive(Default, Serialize)]
pub struct Outline {
    pub name: String,
    pub path: String,
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Vec<usize>>,
    /// The number of its rows or members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub len: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<String>,
    /// Where the same object was shown before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Outline>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Outline>,
    /// How many members follow those that are listed.
    #[serde(skip)]
    pub folded: usize,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Totals {
    /// The numbers in arrays, without masks, offsets and indices.
    pub parameters: u64,
    pub arrays: u64,
    pub bytes: u64,
    /// Sparse vectors are not in the other totals, since each would have to be opened.
    pub sparse_vectors: u64,
    /// The members that could not be read.
    pub unread: u64,
}
