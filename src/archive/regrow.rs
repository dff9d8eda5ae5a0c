//! Writing a sequence that was saved whole again, in the form that can grow.

use super::log::{BATCH_BYTES, next_batch};
use super::pattern::Pattern;
use super::target::Target;
use super::{Entry, EntryKind};
use crate::base::codec::Compression;
use crate::base::error::{Error, Result, bail};
use crate::base::region::Region;
use crate::column::{NumberGrid, View};
use crate::format::names;
use crate::h5::Editor;
use crate::layout;
use crate::options::Options;
use crate::ser::{Native, Serializer};
use crate::value::Value;

/// Replaces the sequence that `entry` and `target` both stand for. `new_rows` will be appended next.
pub(super) fn make_growable(
    entry: &Entry<'_>,
    target: &Target,
    new_rows: View<'_>,
    options: &Options,
) -> Result<()> {
    check_stands_alone(target)?;
    if !matches!(entry.kind(), EntryKind::Array | EntryKind::Sequence) {
        bail!(Mismatch, "this is not a sequence, and cannot grow");
    }
    let options = with_compression_of(target, options)?;
    let old = target.object()?;
    target.replace_sequence(|group, name| {
        let copied = match entry.shape() {
            Some(shape) if entry.element_type().is_some() && !shape.contains(&0) => {
                copy_numbers(entry, &shape, group, name, &options)
            }
            _ => {
                let mut pattern = Pattern::of(new_rows);
                if let Some(old) = &old {
                    layout::start_like(old, group, name)?;
                    pattern = pattern.or(Pattern::of_columns(old, options.depth())?);
                }
                copy_rows(entry, &pattern, group, name, &options)
            }
        };
        copied.map_err(Error::unlocated)?;
        match &old {
            Some(old) => layout::carry_attributes(old, group, name),
            None => Ok(()),
        }
    })
}

/// Fails if the sequence is more than its rows, so that writing it again would lose something.
pub(super) fn check_stands_alone(target: &Target) -> Result<()> {
    let Some(object) = target.object()? else {
        return Ok(());
    };
    // After `$rows`, the other two markers are about each row.
    let markers: &[&str] = if object.has_attribute(names::ROWS)? {
        &[names::SHARED]
    } else {
        &[names::SHARED, names::TYPE, names::VERSION]
    };
    for marker in markers {
        if object.has_attribute(marker)? {
            bail!(
                Unsupported,
                "the sequence has a `{marker}` marker, and can only be replaced as a whole"
            );
        }
    }
    Ok(())
}

/// The options with the compression that the sequence has, unless they name one.
pub(super) fn with_compression_of(target: &Target, options: &Options) -> Result<Options> {
    let mut options = options.clone();
    if options.compression.is_none()
        && let Some(object) = target.object()?
        && let Some(dataset) = layout::first_dataset(&object)?
    {
        options.compression = dataset.filters().iter().find_map(Compression::of_filter);
    }
    Ok(options)
}

fn copy_numbers(
    entry: &Entry<'_>,
    shape: &[usize],
    group: &Editor,
    name: &str,
    options: &Options,
) -> Result<()> {
    let row_len: usize = shape[1..].iter().product();
    let rows_at_once = (BATCH_BYTES / size_of::<f64>() / row_len).max(1);
    for first_row in (0..shape[0]).step_by(rows_at_once) {
        let mut region = Region::new(vec![0; shape.len()], shape);
        region.offset[0] = first_row;
        region.shape[0] = rows_at_once.min(shape[0] - first_row);
        let block = entry.slice_tensor(&region)?;
        let grid = NumberGrid {
            row_shape: shape[1..].to_vec(),
            element: block.element_type(),
            bytes: block.as_bytes().into(),
        };
        layout::append_frames(region.shape[0], grid, group, name, options)?;
    }
    Ok(())
}

fn copy_rows(
    entry: &Entry<'_>,
    pattern: &Pattern,
    group: &Editor,
    name: &str,
    options: &Options,
) -> Result<()> {
    let mut failure = None;
    let loaded = entry.iter::<Value>()?;
    let values = loaded.map_while(|row| row.map_err(|error| failure = Some(error)).ok());
    let rows = values.map(|row| Native(move |out: &mut Serializer| pattern.push(&row, out)));
    let mut rows = rows.peekable();
    while let Some(batch) = next_batch(&mut rows, options)? {
        layout::append(batch.view()?, group, name, options)?;
    }
    drop(rows);
    match failure {
        Some(error) => Err(error),
        None => Ok(()),
    }
}
