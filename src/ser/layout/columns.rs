//! Laying out many values of one type: a dataset for each leaf, with offsets, masks and tags.

use std::borrow::Cow;

use super::leaves::{Text, small_numbers};
use super::place::{Group, Marker, Place, Placed, nothing};
use super::{single, sparse};
use crate::element::ElementType;
use crate::error::Result;
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, LARGE, Nothing};
use crate::h5::{Compression, Data, Datatype, MAX_RANK};
use crate::ser::View;
use crate::ser::column::{Array, Field, Kind, Mark};
use crate::ser::regroup::Regrouped;

/// Writes a column as an object.
pub(super) fn column(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    crate::depth::with_stack(|| column_here(view, place))
}

fn column_here(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let view = view.narrow();
    if view.is_recursive() {
        return tree(view, place);
    }
    if Regrouped::would_simplify(view) {
        return column(Regrouped::plain(view)?.view(), place);
    }
    if let Some((shape, data)) = rectangular(view)? {
        return place.dataset(&[&[view.len()], &shape[..]].concat(), &data);
    }
    match view.kind() {
        Kind::Text(strings) => place.marked(Marker::Form(Form::Text), |place| {
            let ends = (view.start..=view.end).map(|end| strings.joined(view.start..end).len());
            let (mut group, bytes) = (with_offsets(GroupKind::List, ends, place)?, strings.joined(view.range()));
            group
                .member(names::ITEMS, |place| place.dataset(&[bytes.len()], &Data::numbers(ElementType::U8, bytes)?))?;
            group.finish()
        }),
        Kind::List(offsets, _) => ragged(GroupKind::List, &[names::ITEMS], offsets, view, place),
        Kind::Map(offsets, ..) => match Regrouped::records(view)? {
            Some(records) => column(records.view(), place),
            None => ragged(GroupKind::Map, &[names::KEYS, names::VALUES], offsets, view, place),
        },
        Kind::Tuple(_) => numbered(view.children(), place.group(Some(GroupKind::Sequence))?),
        Kind::Record(_) => records(view, place),
        Kind::Enum(_) => variants(view, place),
        Kind::Marked(mark, _) => single::marked(mark, place, |place| column(view.children()[0], place)),
        Kind::Arrays(rows) => arrays(view, &rows[view.range()], place),
        Kind::Shared(numbers) => references(view, &numbers[view.range()], place),
        Kind::Mixed(..) => mixed(view, place),
        _ => place.wrapped(GroupKind::Value, |place| member(view, None, Text::IfCompact, place)),
    }
}

/// The shape of a row and the data, if the column is one dataset.
fn rectangular(view: View<'_>) -> Result<Option<(Vec<usize>, Data<'_>)>> {
    if let Some((shape, ty, bytes)) = view.number_grid() {
        return Ok(Some((shape, Data::numbers(ty, bytes)?)));
    }
    let (shape, cells) = view.grid();
    let is_row = matches!(cells.kind(), Kind::Marked(..));
    Ok(if is_row { None } else { cells.scalars(None, Text::IfCompact)?.map(|data| (shape, data)) })
}

/// Which rows of a record have a field, unless all do.
fn presence(record: View<'_>, field: &Field) -> Option<Vec<u8>> {
    (record.field(field).len() < record.len()).then(|| {
        let mut mask = vec![1; record.len()];
        let first = field.missing.partition_point(|&row| row < record.start);
        field.missing[first..].iter().take_while(|&&row| row < record.end).for_each(|row| mask[row - record.start] = 0);
        mask
    })
}

/// A part of a record or tuple: its name in HDF5, its values, and which rows have it unless all do.
pub(super) type Part<'a> = (String, View<'a>, Option<Vec<u8>>);

/// The kind of group that records or tuples make, and their parts.
pub(super) fn named_parts(view: View<'_>) -> Option<(Option<GroupKind>, Vec<Part<'_>>)> {
    match view.kind() {
        Kind::Tuple(_) => Some((
            Some(GroupKind::Sequence),
            view.children().into_iter().enumerate().map(|(index, item)| (index.to_string(), item, None)).collect(),
        )),
        Kind::Record(record) => Some((
            None,
            view.fields(record)
                .map(|(field, values)| (names::escape(&field.name).into(), values, presence(view, field)))
                .collect(),
        )),
        _ => None,
    }
}

/// For a view of options: which rows of the enclosing record are `Some`, and their content.
pub(super) fn somes<'a>(view: View<'a>, has: Option<&[u8]>) -> Option<(Cow<'a, [u8]>, View<'a>)> {
    let Kind::Optional(tags, _) = view.kind() else { return None };
    let codes = &tags.codes[view.range()];
    let mut next = codes.iter().copied();
    let mask = has.map_or(codes.into(), |has| {
        has.iter().map(|&has| if has == 1 { next.next().unwrap_or(0) } else { 0 }).collect()
    });
    Some((mask, view.children()[0].narrow()))
}

/// Writes a column as a member of a group: an object or a constant, with its masks beside it.
fn member(view: View<'_>, has: Option<&[u8]>, text: Text, place: Place<'_>) -> Result<Placed> {
    let view = view.narrow();
    if let Kind::Marked(Mark::Hint(hint), _) = view.kind() {
        return member(view.children()[0], has, text, place.hinted(crate::options::Hint { layout: None, ..*hint })?);
    }
    place.named(|mut place, name| {
        let (parent, storage) = (place.parent, place.storage());
        let mask = |beside: Beside, mask: &[u8]| {
            parent
                .write_dataset(&beside.of(name), &[mask.len()], &Data::numbers(ElementType::Bool, mask)?, storage)?
                .close()
        };
        has.map(|has| mask(Beside::Has, has)).transpose()?;
        let constant = |value| parent.write_attribute(name, None, &nothing(value)?).map(|()| Placed::Attribute);
        let optional = somes(view, has);
        let (spread, content) = match &optional {
            None if matches!(view.kind(), Kind::Unit) => return constant(Nothing::Unit),
            None => (has, view),
            Some((_, content)) if content.len() == 0 => return constant(Nothing::None),
            Some((some, content)) => mask(Beside::Some, some).map(|()| (Some(&**some), *content))?,
        };
        if optional.is_some() && content.is_nullish() {
            return place.wrapped(GroupKind::Some, |place| member(content, None, Text::IfCompact, place));
        }
        // Scalars keep a row for every record, so that a record group is a table.
        let Some(data) = content.scalars(spread, text)? else { return column(content, place) };
        let rows = spread.map_or(content.len(), <[u8]>::len);
        if content.len() * 5 < rows * 2
            && rows * data.datatype().size() >= LARGE
            && storage.compression == Compression::None
        {
            // Mostly filler, which costs next to nothing once compressed.
            place.hint.compression = Some(Compression::Gzip(1));
        }
        let form = if let Kind::Marked(Mark::Form(form), _) = content.kind() { *form } else { Form::Plain };
        place.marked(Marker::Form(form), |place| place.dataset(&[rows], &data))
    })
}

fn records(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    if let Some(vectors) = view.sparse() {
        return sparse::matrix(&vectors, place);
    }
    let Kind::Record(record) = view.kind() else { unreachable!("the caller has checked") };
    let mut group = place.group(None)?;
    for (field, values) in view.fields(record) {
        group.member(&field.name, |place| member(values, presence(view, field).as_deref(), Text::OneDataset, place))?;
    }
    group.finish()
}

fn numbered(parts: Vec<View<'_>>, mut group: Group<'_>) -> Result<Placed> {
    for (index, part) in parts.into_iter().enumerate() {
        group.member(&index.to_string(), |place| member(part, None, Text::IfCompact, place))?;
    }
    group.finish()
}

fn with_offsets(kind: GroupKind, offsets: impl Iterator<Item = usize>, place: Place<'_>) -> Result<Group<'_>> {
    let (mut group, offsets) = (place.group(Some(kind))?, offsets.collect::<Vec<_>>());
    group.member(names::OFFSETS, |place| {
        place.dataset(&[offsets.len()], &Data::numbers(ElementType::I64, bytemuck::cast_slice(&offsets))?)
    })?;
    Ok(group)
}

fn ragged(kind: GroupKind, names: &[&str], offsets: &[usize], view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let mut group =
        with_offsets(kind, offsets[view.start..=view.end].iter().map(|offset| offset - offsets[view.start]), place)?;
    for (name, part) in names.iter().zip(view.children()) {
        group.member(name, |place| {
            if part.len() == 0 { column(part, place) } else { member(part, None, Text::IfCompact, place) }
        })?;
    }
    group.finish()
}

fn variants(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let Kind::Enum(column) = view.kind() else { unreachable!("the caller has checked") };
    let mut group = place.group(Some(GroupKind::Enum))?;
    group.place(names::TAG.into()).dataset(&[view.len()], &view.variant_tags(None)?)?;
    let with_data = column.variants.iter().filter(|variant| variant.column.is_some());
    for (variant, data) in with_data.zip(view.children()).filter(|(_, data)| data.len() > 0) {
        group.member(variant.name, |place| member(data, None, Text::IfCompact, place))?;
    }
    group.finish()
}

fn mixed(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let Kind::Mixed(tags, _) = view.kind() else { unreachable!("the caller has checked") };
    let (mut numbers, mut parts) = (Vec::new(), Vec::new());
    for part in view.children() {
        numbers.push(parts.len() as u32);
        parts.extend(Some(part).filter(|part| part.len() > 0));
    }
    let (ty, bytes) =
        small_numbers(tags.codes[view.range()].iter().map(|&code| numbers[code as usize]), numbers.last().copied());
    let group = place.group(Some(GroupKind::Mixed))?;
    group.place(names::TAG.into()).dataset(&[view.len()], &Data::numbers(ty, bytes)?)?;
    numbered(parts, group)
}

fn arrays(view: View<'_>, rows: &[std::rc::Rc<Array>], place: Place<'_>) -> Result<Placed> {
    let first = &rows[0];
    if first.shape.len() >= MAX_RANK
        || rows.iter().any(|row| (row.form, row.ty, &row.shape) != (first.form, first.ty, &first.shape))
    {
        return column(Regrouped::arrays(view, rows)?.view(), place);
    }
    // Stored rows are read back before the dataset is made, so that it can take their space.
    let (storage, parts) = (place.storage(), rows.iter().map(|row| row.bytes()).collect::<Result<Vec<_>>>()?);
    place.marked(Marker::Form(first.form), |place| {
        place.dataset_by(|parent, name| {
            let mut writer = parent.create_dataset(
                Some(name),
                &Datatype::number(first.ty)?,
                &[&[rows.len()], &first.shape[..]].concat(),
                storage,
            )?;
            writer.write_pieces(parts.iter().map(|part| &**part))?;
            writer.finish()
        })
    })
}

/// Each value is also linked from the group beside the references, which keeps it alive.
fn references(view: View<'_>, numbers: &[usize], place: Place<'_>) -> Result<Placed> {
    place.for_references(Form::Shared, |place, name| {
        let (mut group, mut linked) = (place.referenced(name)?, std::collections::HashSet::new());
        for (index, &number) in numbers.iter().filter(|&&number| linked.insert(number)).enumerate() {
            group.member(&index.to_string(), |place| {
                place.named(|place, name| single::shared(view, number, place, name))
            })?;
        }
        group.finish()?;
        let addresses: Vec<_> = numbers.iter().map(|number| place.job.placed.borrow()[number]).collect();
        place.dataset(&[numbers.len()], &Data::new(Datatype::reference()?, bytemuck::cast_slice(&addresses)))
    })
}

/// A type nested in itself: one table of all its nodes, whose first rows are these.
pub(super) fn tree(roots: View<'_>, place: Place<'_>) -> Result<Placed> {
    let (table, mut group) = (Regrouped::tree(roots)?, place.group(Some(GroupKind::Tree))?);
    group.member(names::NODES, |place| {
        place.marked(Marker::Rows(table.view().len()), |place| column(table.view(), place))
    })?;
    group.finish()
}
