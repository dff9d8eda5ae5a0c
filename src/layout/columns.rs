//! Creating the objects of a column, as its [`Encoding`] describes them.

use std::rc::Rc;

use super::encoding::{ColumnMember, Encoding, GroupEncoding, Index, MemberContent};
use super::group::Group;
use super::place::{Marker, Place, Placed, nothing_data};
use super::style::Style;
use super::{shared, sparse};
use crate::base::codec::Compression;
use crate::base::depth::with_stack;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::column::{ColumnContent, DenseArray, EarlyColumn, Regrouped, View};
use crate::format::arrangement::{FILLER_COMPRESSION, LARGE_ARRAY_BYTES, is_mostly_filler};
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, Nothing};
use crate::h5::{Data, LibraryType};

/// Writes all rows of a view as one object.
pub(super) fn write(rows: View<'_>, place: Place<'_>) -> Result<Placed> {
    with_stack(|| write_on_this_stack(rows.narrow(), place))
}

fn write_on_this_stack(rows: View<'_>, mut place: Place<'_>) -> Result<Placed> {
    // No rows do not show what they will need, so they are replaced when the first ones come.
    if rows.is_empty() {
        place.style = Style::Compact;
    }
    let encoding = Encoding::of(rows, place.style)?;
    place.style = place.style.inside(rows);
    match encoding {
        Encoding::Dataset { row_shape, data } => {
            let shape = [&[rows.len()], &row_shape[..]].concat();
            place.dataset(&shape, &data)
        }
        Encoding::Stack(arrays) => write_stack(rows, arrays, place),
        Encoding::Group(group) => write_group(&group, place),
        Encoding::TextAsBytes { offsets, bytes } => write_text_as_bytes(&offsets, bytes, place),
        Encoding::Wrapped(member) => {
            place.wrapped(GroupKind::Value, |place| write_member(&member, place))
        }
        Encoding::Annotated(annotation, inner) => {
            place.annotated(annotation, |place| write(inner, place))
        }
        Encoding::Regrouped(copy) => write(copy.view(), place),
        Encoding::Trees => write_trees(rows, place),
        Encoding::SparseMatrix(vectors) => sparse::write_matrix(&vectors, place),
        Encoding::References(numbers) => shared::write_column(rows, numbers, place),
    }
}

/// Writes one table of all the nodes of some trees. Its first rows are the roots.
pub(super) fn write_trees(roots: View<'_>, mut place: Place<'_>) -> Result<Placed> {
    // A further root would change the numbers of all other nodes, so the table never grows.
    place.style = Style::Compact;
    let table = Regrouped::tree(roots)?;
    let nodes = table.view();
    let mut group = Group::create(place, Some(GroupKind::Tree))?;
    group.member(names::NODES, |place| {
        place.marked(Marker::Rows(nodes.len()), |place| write(nodes, place))
    })?;
    group.finish()
}

pub(super) fn write_group(encoding: &GroupEncoding<'_>, place: Place<'_>) -> Result<Placed> {
    let mut group = Group::create(place, encoding.kind)?;
    match &encoding.index {
        Index::None => {}
        Index::Offsets(offsets) => write_offsets(offsets, &mut group)?,
        Index::Tags(tags) => {
            group.place(names::TAG).dataset(&[tags.len()], tags)?;
        }
    }
    for member in &encoding.members {
        group.member(&member.name, |place| write_member(member, place))?;
    }
    group.finish()
}

fn write_offsets(offsets: &[usize], group: &mut Group<'_>) -> Result<()> {
    group.member(names::OFFSETS, |place| {
        place.dataset(&[offsets.len()], &Data::sizes(offsets)?)
    })
}

fn write_text_as_bytes(offsets: &[usize], bytes: &[u8], place: Place<'_>) -> Result<Placed> {
    place.marked(Marker::Form(Form::Text), |place| {
        let mut group = Group::create(place, Some(GroupKind::List))?;
        write_offsets(offsets, &mut group)?;
        let data = Data::numbers(ElementType::U8, bytes)?;
        group.member(names::ITEMS, |place| place.dataset(&[bytes.len()], &data))?;
        group.finish()
    })
}

/// Writes a member of a group, and its masks beside it.
fn write_member(member: &ColumnMember<'_>, mut place: Place<'_>) -> Result<Placed> {
    if let ColumnContent::Early(column) = member.rows.content() {
        return link_early_member(column, place);
    }
    for hint in member.hints() {
        place = place.with_hint(hint)?;
    }
    if let Some(copy) = place.style.simplify(member.rows.unhinted())? {
        return write_member(&member.with_rows(copy.view()), place);
    }
    let encoding = member.encode(place.style)?;
    if let Some(has) = &member.has {
        write_mask(Beside::Has, has, &mut place)?;
    }
    let is_all_none = matches!(encoding.content, MemberContent::Constant(Nothing::None));
    if let Some(some) = &encoding.some
        && !is_all_none
        && !some.is_empty()
    {
        write_mask(Beside::Some, some, &mut place)?;
    }
    write_content(encoding.content, place)
}

/// Writes a member of a group without its masks.
pub(super) fn write_content(content: MemberContent<'_>, mut place: Place<'_>) -> Result<Placed> {
    match content {
        MemberContent::Constant(nothing) => place.attribute(None, &nothing_data(nothing)?),
        MemberContent::NestedOption(inner) => {
            place.wrapped(GroupKind::Some, |place| write_member(&inner, place))
        }
        MemberContent::Column(rows) => write(rows, place),
        MemberContent::Scalars {
            form,
            data,
            fillers,
        } => {
            let is_uncompressed = place.dataset_options().compression == Compression::None;
            let is_large = data.len() * data.datatype().size() >= LARGE_ARRAY_BYTES;
            let is_wasteful = is_large && is_mostly_filler(fillers, data.len());
            if is_uncompressed && is_wasteful && place.style == Style::Compact {
                place.hint.compression = Some(FILLER_COMPRESSION);
            }
            place.marked(Marker::Form(form), |place| {
                place.dataset(&[data.len()], &data)
            })
        }
    }
}

/// Gives their names to the datasets of a member that is in the file already.
fn link_early_member(column: &EarlyColumn, mut place: Place<'_>) -> Result<Placed> {
    let early = place.job.early;
    if let Some(mask) = column.mask {
        let name = Beside::Some.of(&place.take_name()?);
        early.link(mask, place.parent, &name)?.close()?;
    }
    place.dataset_made_by(|parent, name| early.link(column.values, parent, name))
}

fn write_mask(beside: Beside, mask: &[u8], place: &mut Place<'_>) -> Result<()> {
    let name = beside.of(&place.take_name()?);
    let data = Data::numbers(ElementType::Bool, mask)?;
    place.write_dataset(&name, &[mask.len()], &data)?.close()
}

fn write_stack(rows: View<'_>, arrays: &[Rc<DenseArray>], place: Place<'_>) -> Result<Placed> {
    let ty = &arrays[0].ty;
    let shape = [&[arrays.len()], &ty.shape[..]].concat();
    if place.style != Style::Compact
        && let Some(stack) = rows.stack()?
    {
        let data = Data::numbers(stack.element, stack.bytes)?;
        return place.marked(Marker::Form(ty.form), |place| place.dataset(&shape, &data));
    }

    // Early arrays are read back before the dataset is created, so that it can take their space.
    let mut pieces = Vec::with_capacity(arrays.len());
    for array in arrays {
        pieces.push(rows.store.bytes_of(array)?);
    }
    let datatype = LibraryType::number(ty.element)?;
    let options = place.dataset_options();
    place.marked(Marker::Form(ty.form), |place| {
        place.dataset_made_by(|parent, name| {
            let mut writer = parent.create_dataset(Some(name), &datatype, &shape, options)?;
            writer.write_pieces(pieces.iter().map(|piece| &**piece))?;
            Ok(writer.finish())
        })
    })
}
