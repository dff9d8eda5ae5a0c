//! Walking a file for what `tree` shows of it.

use std::collections::HashMap;

use serde::Serialize;
use serde_hdf5::{Entry, EntryKind, Error, ErrorKind, Result};

use super::stats::Stats;
use crate::failure::cause;
use crate::scalar::preview;

/// A list of more members than the first number folds to the second.
const LONG_LIST: (usize, usize) = (8, 3);
/// The same for a group, which may be a whole model's tensors by name.
const LONG_GROUP: (usize, usize) = (500, 20);
/// A map with more entries is shown as its keys and its values.
const LONG_MAP: usize = 64;

#[derive(Default, Serialize)]
pub struct Node {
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
    /// Its rows or members.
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
    pub attributes: Vec<Node>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Node>,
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
    /// They are not in the other totals, since each would have to be opened.
    pub sparse_vectors: u64,
    pub unread: u64,
}

#[derive(Clone, Copy)]
struct Role {
    is_shown: bool,
    /// Whether its numbers are the user's, and not the layout's.
    is_data: bool,
}

pub struct Walk {
    with_stats: bool,
    unfolded: bool,
    seen: HashMap<u128, String>,
    pub totals: Totals,
    pub found_damage: bool,
}

impl Walk {
    pub fn new(with_stats: bool, unfolded: bool) -> Self {
        Self { with_stats, unfolded, seen: HashMap::new(), totals: Totals::default(), found_damage: false }
    }

    pub fn root(&mut self, entry: &Entry<'_>) -> Node {
        self.node(Ok(entry.clone()), Role { is_shown: true, is_data: true })
    }

    fn node(&mut self, entry: Result<Entry<'_>>, role: Role) -> Node {
        let (path, name) = match &entry {
            Ok(entry) => (entry.path(), entry.name()),
            Err(error) => (error.path(), error.path().rsplit('/').next().unwrap_or_default()),
        };
        let mut node = Node { name: name.into(), path: path.into(), kind: "unread", ..Node::default() };
        if let Err(error) = entry.and_then(|entry| self.describe(&entry, role, &mut node)) {
            self.failed(&error, &mut node);
        }
        node
    }

    fn failed(&mut self, error: &Error, node: &mut Node) {
        self.totals.unread += 1;
        self.found_damage |= matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Hdf5 | ErrorKind::Io);
        node.error = Some(cause(error));
    }

    fn describe(&mut self, entry: &Entry<'_>, role: Role, node: &mut Node) -> Result<()> {
        let (kind, storage) = (entry.kind(), entry.storage());
        (node.kind, node.type_name, node.version) = (name(kind), entry.type_name().map(String::from), entry.version());
        node.dtype = entry.element_type().map(|ty| ty.to_string()).or_else(|| Some(storage.as_ref()?.datatype.clone()));
        node.shape = entry.shape().or_else(|| Some(storage.as_ref()?.shape.clone())).filter(|shape| !shape.is_empty());
        if let Some(id) = entry.object_id() {
            node.same_as = self.seen.get(&id).cloned();
            if node.same_as.is_some() {
                return Ok(());
            }
            self.seen.insert(id, node.path.clone());
        }
        for attribute in entry.attributes()? {
            node.attributes.push(self.node(Ok(attribute), Role { is_data: false, ..role }));
        }
        match kind {
            EntryKind::Sequence | EntryKind::Struct | EntryKind::Map | EntryKind::SparseMatrix => {
                self.container(entry, role, node)
            }
            EntryKind::Array | EntryKind::Bytes => self.array(entry, role, node),
            EntryKind::SparseVector => {
                (node.dtype, self.totals.sparse_vectors) = (None, self.totals.sparse_vectors + 1);
                Ok(())
            }
            _ => {
                node.dtype = entry.element_type().map(|ty| ty.to_string());
                node.shape = None;
                node.preview = role.is_shown.then(|| preview(entry)).transpose()?;
                Ok(())
            }
        }
    }

    fn container(&mut self, entry: &Entry<'_>, role: Role, node: &mut Node) -> Result<()> {
        let (kind, storage) = (entry.kind(), entry.storage());
        if kind == EntryKind::Sequence && (storage.is_some() || node.shape.is_some()) {
            if let Some(first) = entry.members()?.next().and_then(Result::ok) {
                if first.kind() == EntryKind::SparseVector {
                    self.totals.sparse_vectors += entry.members()?.len() as u64;
                    node.dtype = Some("sparse vector".into());
                } else if first.kind() == EntryKind::String {
                    node.dtype.get_or_insert_with(|| "str".into());
                }
            }
            node.kind = name(EntryKind::Array);
            return self.array(entry, role, node);
        }
        let is_table = entry.is_columns() || kind == EntryKind::Map && entry.members()?.len() > LONG_MAP;
        if let Some(raw) = is_table.then(|| entry.raw()).transpose()?.flatten() {
            node.kind = if kind == EntryKind::Struct { "tree" } else { "table" };
            node.len = (kind != EntryKind::Struct).then(|| entry.members().map(|rows| rows.len())).transpose()?;
            return self.columns(&raw, "", role, &mut node.members);
        }
        let members = entry.members()?;
        let (long, kept) = if kind == EntryKind::Sequence { LONG_LIST } else { LONG_GROUP };
        let shown = if self.unfolded || members.len() <= long { members.len() } else { kept };
        (node.len, node.folded, node.dtype) = (Some(members.len()), members.len() - shown, None);
        for (position, member) in members.enumerate() {
            let is_index = kind == EntryKind::SparseMatrix && member.as_ref().is_ok_and(|part| part.name() != "data");
            let role = Role { is_shown: role.is_shown && position < shown, is_data: role.is_data && !is_index };
            let member = self.node(member, role);
            node.members.extend(role.is_shown.then_some(member));
        }
        Ok(())
    }

    /// Lists the datasets below a group of columns, by their paths from it.
    fn columns(&mut self, group: &Entry<'_>, prefix: &str, role: Role, columns: &mut Vec<Node>) -> Result<()> {
        let is_marked = group.entry("$kind").is_ok() || group.entry("encoding-type").is_ok();
        for member in group.members()? {
            let member = match member {
                Ok(attribute) if attribute.object_id().is_none() => continue,
                Ok(member) => member,
                failed => {
                    columns.push(self.node(failed, role));
                    continue;
                }
            };
            let name = format!("{prefix}{}", member.name());
            let is_layout = member.name().starts_with('$') && !member.name().starts_with("$=")
                || is_marked && matches!(member.name(), "offsets" | "indices" | "indptr");
            if member.name().starts_with("$refs.") {
                // Shared values, which are objects of their own.
                let shared = self.node(Ok(member), Role { is_shown: false, ..role });
                columns.push(Node { name, ..shared });
            } else if member.storage().is_none() {
                self.columns(&member, &format!("{name}/"), role, columns)?;
            } else {
                let (dtype, shape) = member.storage().map(|storage| (storage.datatype, storage.shape)).unzip();
                let mut column =
                    Node { name, path: member.path().into(), kind: "array", dtype, shape, ..Node::default() };
                if let Err(error) =
                    self.array(&member, Role { is_data: role.is_data && !is_layout, ..role }, &mut column)
                {
                    self.failed(&error, &mut column);
                }
                columns.push(column);
            }
        }
        Ok(())
    }

    fn array(&mut self, entry: &Entry<'_>, role: Role, node: &mut Node) -> Result<()> {
        let (ty, len) = (entry.element_type(), node.shape.iter().flatten().product::<usize>() as u64);
        if let Some(storage) = entry.storage() {
            (node.stored_bytes, node.filters) = (Some(storage.stored_bytes), storage.filters);
        }
        node.bytes = ty.map(|ty| len.saturating_mul(ty.size() as u64)).or(node.stored_bytes);
        self.totals.arrays += 1;
        self.totals.bytes = self.totals.bytes.saturating_add(node.bytes.unwrap_or(0));
        if role.is_data && ty.is_some() && entry.kind() == EntryKind::Array {
            self.totals.parameters = self.totals.parameters.saturating_add(len);
            if self.with_stats && role.is_shown && len > 0 {
                node.stats = Some(Stats::of(entry)?);
            }
        }
        Ok(())
    }
}

/// A kind in words.
pub fn name(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::None => "none",
        EntryKind::Unit => "unit",
        EntryKind::Some => "some",
        EntryKind::Number => "number",
        EntryKind::String => "string",
        EntryKind::Bytes => "bytes",
        EntryKind::Array => "array",
        EntryKind::Sequence => "list",
        EntryKind::Struct => "group",
        EntryKind::Map => "map",
        EntryKind::SparseVector => "sparse vector",
        EntryKind::SparseMatrix => "sparse matrix",
        EntryKind::Link => "link",
        _ => "value",
    }
}
