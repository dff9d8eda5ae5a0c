//! Writing one value.

use std::borrow::Cow;

use super::group::Group;
use super::place::{Marker, Place, Placed};
use super::scalars::{self, TextStyle};
use super::{collections, columns, shared, sparse};
use crate::base::depth::with_stack;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::column::{
    Annotation, ColumnContent, DenseArray, Elements, RecordColumn, Regrouped, View,
};
use crate::format::arrangement::{Arrangement, max_group_len};
use crate::format::{Form, GroupKind, Nothing, names};
use crate::h5::{Builder, Data};

/// Writes the only row of a view.
pub(super) fn write(value: View<'_>, place: Place<'_>) -> Result<Placed> {
    with_stack(|| write_on_this_stack(value.lone(), place))
}

fn write_on_this_stack(value: View<'_>, place: Place<'_>) -> Result<Placed> {
    if value.is_recursive() && arrangement_of_tree(value, &place) == Arrangement::Columns {
        return columns::write_trees(value, place);
    }
    if let Some(text) = value.label_bytes(0) {
        return write_string(text, place);
    }
    match value.content() {
        ColumnContent::Numbers { .. } | ColumnContent::Tuple(_) => match value.number_grid() {
            Some(grid) => place.leaf(&grid.row_shape, &Data::numbers(grid.element, grid.bytes)?),
            None => collections::write_numbered(value.children().into_iter(), place),
        },
        ColumnContent::Optional { .. } if value.inner().is_empty() => place.nothing(Nothing::None),
        ColumnContent::Optional { .. } => {
            place.wrapped(GroupKind::Some, |place| write(value.inner(), place))
        }
        ColumnContent::List { .. } => collections::write_sequence(value.inner().narrow(), place),
        ColumnContent::Map { .. } => collections::write_map(value, place),
        ColumnContent::Record(record) => write_struct(value, record, place),
        ColumnContent::Enum(_) => write_variant(value, place),
        ColumnContent::Annotated {
            annotation: Annotation::Form(Form::Attributed),
            ..
        } => write_attributed(value.inner().lone(), place),
        ColumnContent::Annotated { annotation, .. } => {
            place.annotated(annotation, |place| write(value.inner(), place))
        }
        ColumnContent::Arrays(arrays) => {
            write_array(value, &arrays[value.range().start], &[], place)
        }
        ColumnContent::Shared(numbers) => shared::write(value, numbers[value.range().start], place),
        ColumnContent::Early(_) => write(Regrouped::plain(value)?.view(), place),
        _ => place.nothing(Nothing::Unit),
    }
}

/// A tree is judged like a sequence of all its nodes.
fn arrangement_of_tree(root: View<'_>, place: &Place<'_>) -> Arrangement {
    if let Some(arrangement) = place.requested_arrangement() {
        return arrangement;
    }
    let weight = root.weight();
    let nodes = 1 + root.count_descendants(max_group_len(weight));
    Arrangement::of(nodes, weight)
}

fn write_string(text: &[u8], place: Place<'_>) -> Result<Placed> {
    // An HDF5 string ends at its first NUL.
    if text.contains(&0) {
        let bytes = Data::numbers(ElementType::U8, text)?;
        return place.marked(Marker::Form(Form::Text), |place| {
            place.dataset(&[text.len()], &bytes)
        });
    }
    place.leaf(&[], &Data::text([text])?)
}

fn write_struct(value: View<'_>, record: &RecordColumn, place: Place<'_>) -> Result<Placed> {
    if let Some(vector) = value.sparse_vectors() {
        return sparse::write_by_reference(&vector, &[], place);
    }
    if let Some(matrix) = value.sparse_matrix() {
        return sparse::write_matrix(&matrix, place);
    }
    let mut group = Group::create(place, None)?;
    for (field, field_value) in value.fields(record) {
        group.member(&field.name, |place| write(field_value, place))?;
    }
    group.finish()
}

/// A variant with data is a group whose one member is named after it.
fn write_variant(value: View<'_>, place: Place<'_>) -> Result<Placed> {
    let mut group = Group::create(place, None)?;
    group.builder.set_comment(names::VARIANT_COMMENT)?;
    if let Some((name, data)) = value.variant() {
        group.member(name, |place| write(data, place))?;
    }
    group.finish()
}

fn write_array(
    owner: View<'_>,
    array: &DenseArray,
    attributes: &[Attribute<'_>],
    place: Place<'_>,
) -> Result<Placed> {
    let shape = &array.ty.shape;
    let data = || Data::numbers(array.ty.element, owner.store.bytes_of(array)?);
    place.marked(Marker::Form(array.ty.form), |place| {
        if place.takes_attribute(shape.len()) {
            return place.attribute(Some(shape), &data()?);
        }
        let early = place.job.early;
        let options = place.dataset_options();
        place.dataset_made_by(|parent, name| {
            let dataset = match array.elements {
                Elements::InMemory(_) => parent.write_dataset(name, shape, &data()?, options)?,
                Elements::Early(id) | Elements::Reserved(id) => early.link(id, parent, name)?,
            };
            write_attributes(&dataset, attributes)?;
            Ok(dataset)
        })
    })
}

/// A scalar or an array of scalars, which both a dataset and an attribute can hold.
struct PlainData<'a> {
    shape: Vec<usize>,
    data: Data<'a>,
}

/// An attribute of the user's, under its name in HDF5.
struct Attribute<'a> {
    name: Cow<'a, str>,
    value: PlainData<'a>,
}

/// Writes a [`Value::Attributed`](crate::Value::Attributed), given as a record of its two parts.
///
/// It is a dataset with attributes where HDF5 can hold them, and otherwise a group of the two parts.
fn write_attributed(pair: View<'_>, mut place: Place<'_>) -> Result<Placed> {
    if let [content, attributes] = pair.children()[..]
        && let Some(attributes) = plain_attributes(attributes.lone())?
    {
        let content = content.lone();
        if let Some([array]) = content.arrays() {
            place.may_be_attribute = false;
            return write_array(content, array, &attributes, place);
        }
        if let Some(PlainData { shape, data }) = plain_data(content)? {
            let options = place.dataset_options();
            return place.dataset_made_by(|parent, name| {
                let dataset = parent.write_dataset(name, &shape, &data, options)?;
                write_attributes(&dataset, &attributes)?;
                Ok(dataset)
            });
        }
    }
    place.marked(Marker::Form(Form::Attributed), |place| write(pair, place))
}

/// The fields of a record as attributes, if each of them can be one.
fn plain_attributes(record: View<'_>) -> Result<Option<Vec<Attribute<'_>>>> {
    let ColumnContent::Record(columns) = record.content() else {
        return Ok(None);
    };
    let mut attributes = Vec::new();
    for (field, field_value) in record.fields(columns) {
        let Some(value) = plain_data(field_value.lone())? else {
            return Ok(None);
        };
        attributes.push(Attribute {
            name: names::escape(&field.name),
            value,
        });
    }
    Ok(Some(attributes))
}

fn plain_data(value: View<'_>) -> Result<Option<PlainData<'_>>> {
    if let Some([array]) = value.arrays()
        && let Elements::InMemory(bytes) = &array.elements
        && array.ty.form == Form::Plain
    {
        let data = Data::numbers(array.ty.element, bytes)?;
        return Ok(Some(PlainData {
            shape: array.ty.shape.clone(),
            data,
        }));
    }
    let grid = scalars::encode_grid(value, TextStyle::Variable)?;
    Ok(grid.map(|(shape, data)| PlainData { shape, data }))
}

fn write_attributes(dataset: &Builder, attributes: &[Attribute<'_>]) -> Result<()> {
    for Attribute { name, value } in attributes {
        dataset.write_attribute(name, Some(&value.shape), &value.data)?;
    }
    Ok(())
}
