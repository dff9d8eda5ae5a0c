//! What kind of sequence an object is, and what it holds, as far as its metadata shows that.

use std::collections::HashSet;

use super::stored::kind_of;
use crate::base::codec::Compression;
use crate::base::error::Result;
use crate::format::arrangement::weight_of_array;
use crate::format::{GroupKind, names};
use crate::h5::Editor;
use crate::parse::{Dataset, Object, ObjectKind, Target};

/// Whether it is a sequence that has a member for each element.
pub(crate) fn is_sequence_of_groups(object: &Object) -> Result<bool> {
    Ok(!object.has_attribute(names::ROWS)? && kind_of(object)? == Some(GroupKind::Sequence))
}

/// Whether it is a group that only stands for its member `value`.
pub(crate) fn is_wrapper(object: &Object) -> Result<bool> {
    Ok(kind_of(object)? == Some(GroupKind::Value))
}

/// Finds the first number that is no member of a group, without listing its members.
pub(crate) fn count_numbered(group: &Editor) -> Result<usize> {
    let has = |index: usize| group.has_member(&index.to_string());
    let mut at_least = 0;
    let mut at_most = 0;
    while has(at_most)? {
        at_least = at_most + 1;
        at_most = 2 * at_most + 1;
    }
    while at_least < at_most {
        let middle = at_least.midpoint(at_most);
        if has(middle)? {
            at_least = middle + 1;
        } else {
            at_most = middle;
        }
    }
    Ok(at_least)
}

/// The names in HDF5 of a group's attributes and links, but for the reserved ones.
pub(super) fn member_names(group: &Object) -> Result<Vec<String>> {
    let mut members = [group.attributes()?, group.link_names()?].concat();
    let is_format_marker = |name: &str| name == names::FILETYPE && group.is_root();
    members.retain(|name| names::unescape(name).is_some() && !is_format_marker(name));
    Ok(members)
}

/// What an object and all those inside it add up to.
#[derive(Default)]
pub(crate) struct Contents {
    /// The bytes of the large arrays.
    pub weight: usize,
    /// Whether any of them is shared or linked to, which a copy of the values would not be.
    pub has_ties: bool,
    pub has_trees: bool,
    /// That of any dataset that has one.
    pub compression: Option<Compression>,
}

impl Contents {
    pub(crate) fn of(top: &Object) -> Result<Self> {
        let mut contents = Self::default();
        let mut seen = HashSet::new();
        let mut unvisited = vec![top.address()];
        while let Some(address) = unvisited.pop() {
            if !seen.insert(address) {
                continue;
            }
            let object = top.relative(address)?;
            contents.has_ties |= object.link_count()? > 1 || object.has_attribute(names::SHARED)?;
            contents.has_trees |= kind_of(&object)? == Some(GroupKind::Tree);
            for link in object.links()? {
                match link.target {
                    Target::Hard(member) => unvisited.push(member),
                    _ => contents.has_ties = true,
                }
            }
            if object.kind() == ObjectKind::Dataset {
                let dataset = Dataset::without_sources(object, None)?;
                let compression = dataset.filters().iter().find_map(Compression::of_filter);
                contents.compression = contents.compression.or(compression);
                let weight = weight_of_array(dataset.data_bytes() as usize);
                contents.weight = contents.weight.saturating_add(weight);
            }
        }
        Ok(contents)
    }
}
