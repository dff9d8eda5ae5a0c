//! Opening the sources of a virtual dataset, and finding out how large they make it.
//!
//! libhdf5 searches for sources wherever it likes, and reads a missing one as zeros. We do neither.

use super::Dataset;
use super::selected::Selected;
use crate::base::error::{Error, Result, bail, error};
use crate::base::limits::CHUNK_COST;
use crate::parse::structure::selection::{Blocks, Selection};
use crate::parse::{Extent, Name, Object, ObjectKind, StoredMapping};

const WHAT: &str = "a virtual dataset";
const MAX_NESTING: usize = 8;

/// One source. Its n-th selected element is the n-th selected element of the virtual dataset.
pub(super) struct Mapping {
    pub source: Dataset,
    /// What the source is called in an error.
    pub name: String,
    pub in_source: Selected,
    pub in_virtual: Selected,
}

/// Opens the sources of one virtual dataset.
struct SourceOpener<'a> {
    dataset: &'a Object,
    shape: &'a [usize],
    depth: usize,
}

/// The names of one source.
struct SourceName {
    file: Name,
    dataset: Name,
}

impl Mapping {
    /// `depth` is the number of virtual datasets that have led to `dataset`.
    pub(super) fn open_all(
        dataset: &Object,
        shape: &[usize],
        stored: &[StoredMapping],
        depth: usize,
    ) -> Result<Vec<Self>> {
        if depth >= MAX_NESTING {
            bail!(
                Cycle,
                "virtual datasets are nested more than {MAX_NESTING} deep"
            );
        }
        let opener = SourceOpener {
            dataset,
            shape,
            depth,
        };
        let mut mappings = Vec::new();
        for stored in stored {
            match numbered_axis(stored) {
                Some((axes, axis)) => opener.numbered(stored, axes, axis, &mut mappings)?,
                None => mappings.push(opener.single(stored)?),
            }
        }
        Ok(mappings)
    }

    /// The source's band, as a number of elements of the virtual dataset.
    pub(super) fn band_in(&self, extent: &Extent) -> usize {
        let row_len = |shape: &[usize]| shape.iter().skip(1).product::<usize>().max(1);
        let band = self.source.band();
        let source_rows = band / row_len(&self.source.extent.shape);
        band.max(source_rows.saturating_mul(row_len(&extent.shape)))
    }

    pub(super) fn too_small(&self) -> Error {
        let name = &self.name;
        error!(
            External,
            "{WHAT}'s source {name} is smaller than its mapping"
        )
    }

    /// A source may have more or fewer rows than its mapping, but not rows of another shape.
    pub(super) fn check_fit(&self) -> Result<()> {
        let (Some(source_counts), Some(virtual_counts)) =
            (self.in_source.counts(), self.in_virtual.counts())
        else {
            return Ok(());
        };
        let long_axes = |counts: &[usize]| -> Vec<usize> {
            counts.iter().copied().filter(|&count| count != 1).collect()
        };
        let source_row = long_axes(source_counts.get(1..).unwrap_or_default());
        let len = self.in_virtual.len();
        if len == 0
            || len == self.in_source.len()
            || long_axes(&virtual_counts).ends_with(&source_row)
        {
            return Ok(());
        }
        bail!(
            External,
            "{WHAT}'s source {} has the shape {:?}, which does not fit its mapping",
            self.name,
            self.source.extent.shape
        )
    }
}

impl SourceOpener<'_> {
    fn single(&self, stored: &StoredMapping) -> Result<Mapping> {
        let name = SourceName::new(stored, 0);
        let Some(root) = self.file(&name)? else {
            return Err(self.dataset.missing_file(WHAT, &name.file));
        };
        let Some(source) = self.source(&root, &name)? else {
            bail!(External, "{WHAT}'s source {name} is missing");
        };
        let mut mapping = self.mapping(source, &name, &stored.in_source, &stored.in_virtual)?;

        // An unlimited selection takes as much as the source has now.
        if let Some(source_axis) = unlimited_axis(&stored.in_source)
            && let Some(virtual_axis) = unlimited_axis(&stored.in_virtual)
            && let Selected::Regular(source_axes) = &mapping.in_source
            && let Selected::Regular(virtual_axes) = &mut mapping.in_virtual
        {
            virtual_axes[virtual_axis].len = source_axes[source_axis].len;
            mapping.in_virtual.check_len()?;
        }
        Ok(mapping)
    }

    /// Adds a mapping for each block on `axis`, up to the first whose source does not exist.
    fn numbered(
        &self,
        stored: &StoredMapping,
        axes: &[Blocks],
        axis: usize,
        mappings: &mut Vec<Mapping>,
    ) -> Result<()> {
        let pattern = axes[axis];
        for number in 0usize.. {
            let name = SourceName::new(stored, number);
            let Some(root) = self.file(&name)? else {
                break;
            };
            let Some(source) = self.source(&root, &name)? else {
                break;
            };
            let mut block = axes.to_vec();
            let start = pattern
                .start
                .saturating_add(number.saturating_mul(pattern.stride));
            block[axis] = Blocks::single(start, pattern.block);
            let block = Selection::Regular(block);
            mappings.push(self.mapping(source, &name, &stored.in_source, &block)?);
        }
        Ok(())
    }

    /// The root of the source's file, if that is there.
    fn file(&self, name: &SourceName) -> Result<Option<Object>> {
        // An open source takes about as much memory as a chunk is charged for.
        let name_bytes = name.file.as_bytes().len() + name.dataset.as_bytes().len();
        self.dataset.budget().spend(CHUNK_COST + name_bytes, 1)?;
        if name.file.as_bytes() == StoredMapping::SAME_FILE {
            return self.dataset.file_root().map(Some);
        }
        self.dataset.other_file_if_present(WHAT, &name.file)
    }

    fn source(&self, root: &Object, name: &SourceName) -> Result<Option<Dataset>> {
        match root.find(name.dataset.as_str())? {
            Some(source) if source.kind() == ObjectKind::Dataset => {
                Dataset::nested(source, None, self.depth + 1).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn mapping(
        &self,
        source: Dataset,
        name: &SourceName,
        in_source: &Selection,
        in_virtual: &Selection,
    ) -> Result<Mapping> {
        let budget = self.dataset.budget();
        let in_source = if source.extent.null {
            Selected::Runs(Vec::new())
        } else {
            Selected::new(in_source, &source.extent.shape, budget)?
        };
        Ok(Mapping {
            in_source,
            in_virtual: Selected::new(in_virtual, self.shape, budget)?,
            source,
            name: name.to_string(),
        })
    }
}

/// Gives each unlimited axis the length that the sources fill now. The stored one may be out of date.
pub(super) fn fit_extent(
    stored: &[StoredMapping],
    mappings: &[Mapping],
    extent: &mut Extent,
) -> Result<()> {
    let stored_shape = extent.shape.clone();
    for axis in 0..stored_shape.len() {
        let is_unlimited =
            |stored: &StoredMapping| unlimited_axis(&stored.in_virtual) == Some(axis);
        if stored.iter().any(is_unlimited) {
            let ends = mappings
                .iter()
                .map(|mapping| mapping.in_virtual.end(&stored_shape, axis));
            extent.shape[axis] = ends.max().unwrap_or(0);
        }
    }
    extent.check_len()?;

    // Irregular selections have been laid out for rows of the stored shape.
    let is_irregular = |mapping: &Mapping| mapping.in_virtual.counts().is_none();
    if extent.shape.get(1..) != stored_shape.get(1..) && mappings.iter().any(is_irregular) {
        bail!(
            Unsupported,
            "{WHAT} that has irregular selections can grow only along its first axis"
        );
    }
    Ok(())
}

fn unlimited_axis(selection: &Selection) -> Option<usize> {
    match selection {
        Selection::Regular(axes) => axes.iter().position(Blocks::is_unlimited),
        _ => None,
    }
}

/// If each block on one axis has a source of its own: the selection, and that axis.
fn numbered_axis(stored: &StoredMapping) -> Option<(&[Blocks], usize)> {
    let Selection::Regular(axes) = &stored.in_virtual else {
        return None;
    };
    let axis = unlimited_axis(&stored.in_virtual)?;
    let first = SourceName::new(stored, 0);
    let second = SourceName::new(stored, 1);
    let is_numbered = first.file != second.file || first.dataset != second.dataset;
    is_numbered.then_some((axes, axis))
}

impl SourceName {
    fn new(stored: &StoredMapping, block: usize) -> Self {
        Self {
            file: expand(&stored.file, block),
            dataset: expand(&stored.dataset, block),
        }
    }
}

impl std::fmt::Display for SourceName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` in `{}`", self.dataset, self.file)
    }
}

/// Replaces `%b` with the number of a block, and `%%` with a percent sign.
fn expand(pattern: &Name, block: usize) -> Name {
    let mut name = Vec::new();
    let mut rest = pattern.as_bytes();
    loop {
        rest = match rest {
            [] => return Name::new(&name),
            [b'%', b'b', rest @ ..] => {
                name.extend(block.to_string().bytes());
                rest
            }
            [b'%', byte @ b'%', rest @ ..] | [byte, rest @ ..] => {
                name.push(*byte);
                rest
            }
        };
    }
}
