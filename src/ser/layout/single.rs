//! Laying out one value, and choosing between groups and columns for the collections in it.

use std::collections::HashSet;

use super::leaves::Text;
use super::place::{Marker, Place, Placed, nothing};
use super::{columns, compound, sparse};
use crate::element::ElementType;
use crate::error::{Result, bail};
use crate::format::{FEW, Form, GroupKind, HEAVY, Nothing, names};
use crate::h5::{Data, Object};
use crate::options::Layout;
use crate::ser::View;
use crate::ser::arrays::is_weight;
use crate::ser::column::{Array, Kind, Mark};
use crate::ser::regroup::Regrouped;

const ARRANGEMENTS: &[Layout] = &[Layout::Groups, Layout::Columns];

pub(super) fn value(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    crate::depth::with_stack(|| value_here(view, place))
}

fn value_here(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let view = view.single();
    if view.is_recursive() && is_large_tree(view, &place) {
        return columns::tree(view, place);
    }
    if let Some(text) = view.label_bytes(0) {
        return string(text, place);
    }
    match view.kind() {
        Kind::Numbers(..) => grid(view, place),
        Kind::Optional(tags, _) if tags.codes[view.start] == 0 => place.leaf(None, &nothing(Nothing::None)?),
        Kind::Optional(..) => place.wrapped(GroupKind::Some, |place| value(view.children()[0], place)),
        Kind::List(..) => sequence(view.children()[0].narrow(), place),
        Kind::Tuple(_) if view.number_grid().is_some() => grid(view, place),
        Kind::Tuple(_) => numbered(view.children().into_iter(), place),
        Kind::Map(..) => map(view, place),
        Kind::Record(_) => record(view, place),
        Kind::Enum(_) => members(view.variant().into_iter(), place),
        Kind::Marked(Mark::Form(Form::Attributed), _) => attributed(view.children()[0], place),
        Kind::Marked(mark, _) => marked(mark, place, |place| value(view.children()[0], place)),
        Kind::Arrays(arrays) => array(&arrays[view.start], place, |_| Ok(())),
        Kind::Shared(numbers) => place.named(|place, name| shared(view, numbers[view.start], place, name)),
        _ => place.leaf(None, &nothing(Nothing::Unit)?),
    }
}

pub(super) fn marked(mark: &Mark, place: Place<'_>, write: impl FnOnce(Place<'_>) -> Result<Placed>) -> Result<Placed> {
    match mark {
        Mark::Type(name) => place.marked(Marker::Type(name), write),
        Mark::Version(version) => place.marked(Marker::Version(*version), write),
        Mark::Form(form) => place.marked(Marker::Form(*form), write),
        Mark::Hint(hint) => write(place.hinted(*hint)?),
    }
}

fn string(text: &[u8], place: Place<'_>) -> Result<Placed> {
    if text.contains(&0) {
        return place.marked(Marker::Form(Form::Text), |place| {
            place.dataset(&[text.len()], &Data::numbers(ElementType::U8, text)?)
        });
    }
    place.leaf(Some(&[]), &Data::text([text])?)
}

fn grid(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let (shape, ty, bytes) = view.number_grid().expect("the caller has checked");
    place.leaf(Some(&shape), &Data::numbers(ty, bytes)?)
}

fn array(array: &Array, place: Place<'_>, annotate: impl FnOnce(&Object) -> Result<()>) -> Result<Placed> {
    place.marked(Marker::Form(array.form), |place| {
        if place.takes_attribute(array.shape.len()) {
            return place.leaf(Some(&array.shape), &Data::numbers(array.ty, array.bytes()?)?);
        }
        let storage = place.storage();
        place.dataset_by(|parent, name| {
            let dataset = match array.take_stored().transpose()? {
                Some(dataset) => parent.add_link(name, &dataset).map(|()| dataset)?,
                None => parent.write_dataset(name, &array.shape, &Data::numbers(array.ty, array.bytes()?)?, storage)?,
            };
            annotate(&dataset).map(|()| dataset)
        })
    })
}

/// The shape and the data of a value that is a scalar or an array of scalars.
fn plain_data(view: View<'_>) -> Result<Option<(Vec<usize>, Data<'_>)>> {
    let view = view.single();
    if let Kind::Arrays(arrays) = view.kind()
        && let array = &arrays[view.start]
        && array.is_in_memory()
        && array.form == Form::Plain
    {
        return Ok(Some((array.shape.clone(), Data::numbers(array.ty, array.bytes()?)?)));
    }
    if let Some((shape, ty, bytes)) = view.number_grid() {
        return Ok(Some((shape, Data::numbers(ty, bytes)?)));
    }
    let (shape, items) = view.grid();
    Ok(items.scalars(None, Text::Variable)?.map(|data| (shape, data)))
}

/// A dataset with attributes of its own, where HDF5 can hold them; else a group of the two.
fn attributed(pair: View<'_>, place: Place<'_>) -> Result<Placed> {
    let parts = pair.single().children();
    let (content, attributes) = (parts[0].single(), parts[1].single());
    if let Kind::Record(record) = attributes.kind()
        && let Some(plain) = attributes
            .fields(record)
            .map(|(field, view)| Ok(plain_data(view)?.map(|data| (names::escape(&field.name), data))))
            .collect::<Result<Option<Vec<_>>>>()?
    {
        let annotate = |dataset: &Object| {
            plain.iter().try_for_each(|(name, (shape, data))| dataset.write_attribute(name, Some(shape), data))
        };
        if let Kind::Arrays(arrays) = content.kind() {
            return array(&arrays[content.start], place.for_an_object(), annotate);
        }
        if let Some((shape, data)) = plain_data(content)? {
            let storage = place.storage();
            return place.dataset_by(|parent, name| {
                parent
                    .write_dataset(name, &shape, &data, storage)
                    .and_then(|dataset| annotate(&dataset).map(|()| dataset))
            });
        }
    }
    place.marked(Marker::Form(Form::Attributed), |place| value(pair, place))
}

/// The first holder stores the value, and the others link to it.
pub(super) fn shared(view: View<'_>, number: usize, place: Place<'_>, name: &str) -> Result<Placed> {
    if !place.is_unmarked() {
        return place.wrapped(GroupKind::Value, |place| shared(view, number, place, names::VALUE));
    }
    let (job, parent) = (place.job, place.parent);
    let known = job.placed.borrow().get(&number).copied();
    if let Some(address) = known {
        return parent.add_link(name, &parent.dereference(address)?).map(|()| Placed::Link);
    }
    place.marked(Marker::Shared, |place| value(view.shared(number), place))?;
    let Some(object) = parent.follow(name)? else { bail!(Hdf5, "a shared value is gone from where it was written") };
    job.placed.borrow_mut().insert(number, object.address()?);
    Ok(Placed::Link)
}

fn record(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    if let Some(vector) = view.sparse() {
        return sparse::by_reference(&vector, &[], place);
    }
    if let Some(matrix) = view.compressed() {
        return sparse::matrix(&matrix, place);
    }
    let Kind::Record(record) = view.kind() else { unreachable!("the caller has checked") };
    members(view.fields(record).map(|(field, view)| (&*field.name, view)), place)
}

fn members<'a>(members: impl Iterator<Item = (&'a str, View<'a>)>, place: Place<'_>) -> Result<Placed> {
    let mut group = place.group(None)?;
    for (name, view) in members {
        group.member(name, |place| value(view, place))?;
    }
    group.finish()
}

fn numbered<'a>(items: impl Iterator<Item = View<'a>>, place: Place<'_>) -> Result<Placed> {
    let mut group = place.group(Some(GroupKind::Sequence))?;
    for (index, item) in items.enumerate() {
        group.member(&index.to_string(), |place| value(item, place))?;
    }
    group.finish()
}

/// The rule of the manual: few elements, or heavy ones, are worth an object each.
fn worth_objects(len: usize, view: View<'_>) -> bool {
    len <= FEW || view.weight() >= len * HEAVY
}

fn is_large_tree(root: View<'_>, place: &Place<'_>) -> bool {
    let enough = FEW.max(root.weight() / HEAVY);
    place.wants(ARRANGEMENTS).map_or_else(|| root.descendants(enough) >= enough, |layout| layout == Layout::Columns)
}

fn sequence(items: View<'_>, place: Place<'_>) -> Result<Placed> {
    let (len, forced) =
        (items.len(), place.wants(&[Layout::Groups, Layout::Columns, Layout::Compound, Layout::Packed]));
    if forced == Some(Layout::Groups) && len > 0 && !items.is_scalar() {
        return numbered(items.rows(), place);
    }
    if let Some((shape, ty, bytes)) = items.number_grid() {
        return place.leaf(Some(&[&[len], &shape[..]].concat()), &Data::numbers(ty, bytes)?);
    }
    let (shape, cells) = items.grid();
    if let Some(data) = cells.scalars(None, Text::IfCompact)? {
        return place.leaf(Some(&[&[len], &shape[..]].concat()), &data);
    }
    let in_columns = |place: Place<'_>| place.marked(Marker::Rows(len), |place| columns::column(items, place));
    if let Some(vectors) = items.sparse() {
        return if forced.is_some() { in_columns(place) } else { sparse::by_reference(&vectors, &[len], place) };
    }
    if forced == Some(Layout::Compound)
        && let Some((version, data)) = compound::records(items)?
    {
        let form = if let Kind::Tuple(_) = items.kind() { Form::Tuple } else { Form::Plain };
        let write = |place: Place<'_>| place.marked(Marker::Form(form), |place| place.dataset(&[len], &data));
        return place.marked(Marker::Rows(len), |place| match version {
            Some(version) => place.marked(Marker::Version(version), write),
            None => write(place),
        });
    }
    let columns_asked = matches!(forced, Some(Layout::Columns | Layout::Compound));
    if !columns_asked && !items.is_flat() && worth_objects(len, items) {
        numbered(items.rows(), place)
    } else {
        in_columns(place)
    }
}

fn map(view: View<'_>, place: Place<'_>) -> Result<Placed> {
    let [keys, values] = [0, 1].map(|part| view.children()[part].narrow());
    let holds_weights = || {
        values.rows().any(|row| {
            let row = row.single();
            matches!(row.kind(), Kind::Arrays(arrays) if is_weight(arrays[row.start].form, &arrays[row.start].shape))
        })
    };
    let forced = place.wants(ARRANGEMENTS);
    let groups = forced
        .map_or_else(|| worth_objects(values.len(), values) || holds_weights(), |layout| layout == Layout::Groups);
    let mut seen = HashSet::new();
    let distinct_name = |key: View<'_>| {
        key.single().label(0).filter(|name| names::fits(name) && seen.insert(name.to_string())).map(str::to_owned)
    };
    if let Some(names) = groups.then(|| keys.rows().map(distinct_name).collect::<Option<Vec<_>>>()).flatten() {
        return members(names.iter().map(String::as_str).zip(values.rows()), place);
    }
    let mut group = place.group(Some(GroupKind::Map))?;
    group.member(names::KEYS, |place| sequence(keys, place))?;
    // Large arrays of one length would not stack unless they are plain lists again.
    let regrouped = (!groups && Regrouped::would_simplify(values)).then(|| Regrouped::plain(values)).transpose()?;
    group.member(names::VALUES, |mut place| {
        place.hint.layout = forced.or((!groups).then_some(Layout::Columns));
        sequence(regrouped.as_ref().map_or(values, |copy| copy.view().narrow()), place)
    })?;
    group.finish()
}
