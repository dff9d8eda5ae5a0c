//! Objects, their parameters, and containers of objects.

use indexmap::IndexMap;

use super::annotated::Annotated;
use super::grid::Grid;
use super::{Era, cannot_hold, sparse, stored, strings};
use crate::base::element::ElementType;
use crate::base::error::{Error, Result, bail};
use crate::base::region::unravel;
use crate::format::names;
use crate::h5::{Builder, Data};
use crate::interop::shogun::{
    CONTAINER_TYPE, GENERIC_NAME, INSTANCE_NAME, IS_CONTAINER, IS_NULL, IS_OBJECT, LENGTHS,
    STRUCTURE, STRUCTURES, VERSION_PARAMETER, cell_name, primitive_name, primitive_named,
};
use crate::value::Value;

/// Writes the fields of an object as the members of its group.
pub(super) fn write_parameters(group: &Builder, object: &Annotated<'_>, era: Era) -> Result<()> {
    let no_fields = IndexMap::new();
    let fields = match object.content {
        Value::Struct(fields) => fields,
        Value::Unit => &no_fields,
        _ => return Err(cannot_hold("an object that is not a struct")),
    };
    let write = |name: &str, value: &Value| {
        write_parameter(group, name, value, era).map_err(|error| error.within(names::escape(name)))
    };
    for (name, value) in fields {
        write(name, value)?;
    }

    match object.attribute(VERSION_PARAMETER) {
        // A value that was read from Shogun says whether it had one.
        Some(Value::None) => Ok(()),
        Some(version) => write(VERSION_PARAMETER, version),
        // Without one, release 3.2.0 takes a migration path that crashes on sparse parameters.
        None if era == Era::New && !fields.contains_key(VERSION_PARAMETER) => {
            write(VERSION_PARAMETER, &Value::I32(1))
        }
        None => Ok(()),
    }
}

fn check_parameter_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
    if matches!(name, "" | ".") || !name.chars().all(is_allowed) {
        return Err(cannot_hold(
            "a name with other characters than letters, digits, `_` and `.`",
        ));
    }
    Ok(())
}

/// Decides which of Shogun's kinds of parameter a value is, and writes it as that.
fn write_parameter(group: &Builder, name: &str, value: &Value, era: Era) -> Result<()> {
    check_parameter_name(name)?;
    let parameter = Annotated::of(value);
    let declared_rank = parameter.declared_rank()?;
    if parameter.class.is_some() {
        return write_object(group, name, value, era);
    }

    // A value that was read from Shogun says what it is, which an empty one could not show.
    if let Some(structure) = parameter.text_attribute(STRUCTURE) {
        let grid = Grid::of(parameter.content, declared_rank.unwrap_or(1))?;
        let [string_structure, _] = STRUCTURES;
        if structure == string_structure {
            return strings::write(group, name, &parameter, &grid);
        }
        return sparse::write(group, name, &parameter, &grid, era);
    }

    if let Some((ty, bytes)) = parameter.content.as_number() {
        return stored::write_dataset(group, name, &[], &Data::new(stored::datatype(ty)?, bytes));
    }
    match parameter.content {
        Value::Tensor(tensor) if declared_rank.is_none() => {
            stored::write_tensor(group, name, tensor)
        }
        Value::String(_) | Value::Bytes(_) => {
            strings::write(group, name, &parameter, &Grid::of(parameter.content, 0)?)
        }
        Value::Sparse { .. } => Err(cannot_hold("a lone sparse vector; put it in a `Vec`")),
        Value::Sequence(_) | Value::Tensor(_) => {
            let rank = declared_rank.unwrap_or(apparent_rank(parameter.content));
            write_grid(
                group,
                name,
                &parameter,
                &Grid::of(parameter.content, rank)?,
                era,
            )
        }
        _ => write_object(group, name, value, era),
    }
}

/// A sequence of sequences is a matrix, and any other is a vector.
fn apparent_rank(sequence: &Value) -> usize {
    if let Value::Sequence(rows) = sequence
        && let Some(first) = rows.first()
        && let Value::Sequence(_) = first.content()
    {
        return 2;
    }
    1
}

/// Writes a vector or a matrix as whatever its first cell is.
fn write_grid(
    group: &Builder,
    name: &str,
    parameter: &Annotated<'_>,
    grid: &Grid<'_>,
    era: Era,
) -> Result<()> {
    match grid.cells.first().map(|cell| cell.content()) {
        Some(Value::Sparse { .. }) => sparse::write(group, name, parameter, grid, era),
        Some(Value::String(_) | Value::Bytes(_) | Value::Tensor(_)) => {
            strings::write(group, name, parameter, grid)
        }
        _ => write_container(group, name, parameter, grid, era),
    }
}

/// Writes a vector or a matrix of objects, as a group with a member for each.
fn write_container(
    group: &Builder,
    name: &str,
    parameter: &Annotated<'_>,
    grid: &Grid<'_>,
    era: Era,
) -> Result<()> {
    let container_type = match parameter.text_attribute(CONTAINER_TYPE) {
        Some(declared) => declared,
        None if grid.shape.len() == 2 => "Matrix<SGSerializable*>",
        None => "Vector<SGSerializable*>",
    };
    let container = group.create_group(name)?;
    stored::write_flag(&container, IS_CONTAINER)?;
    stored::write_text(&container, CONTAINER_TYPE, container_type)?;
    for (attribute, &len) in LENGTHS.iter().zip(&grid.shape) {
        stored::write_len(&container, attribute, len)?;
    }

    for (position, cell) in grid.cells.iter().enumerate() {
        let coordinates = unravel(&grid.shape, position);
        write_object(&container, &cell_name(&coordinates), cell, era)
            .map_err(|error| coordinates.iter().rev().fold(error, Error::within))?;
    }
    container.close()
}

/// Writes a nested object, or a null one.
fn write_object(parent: &Builder, name: &str, value: &Value, era: Era) -> Result<()> {
    let group = parent.create_group(name)?;
    stored::write_flag(&group, IS_OBJECT)?;
    let object = Annotated::of_object(value);
    match (object.class, object.content) {
        (Some(class), _) => {
            write_class(&group, class)?;
            write_parameters(&group, &object, era)?;
        }
        (None, Value::None) => stored::write_flag(&group, IS_NULL)?,
        (None, Value::Struct(_)) => bail!(
            Unsupported,
            "Shogun needs the class of a nested object; make it a trait object or an enum's variant"
        ),
        (None, Value::Map(_)) => return Err(cannot_hold("a map")),
        (None, _) => {
            return Err(cannot_hold(
                "a unit, a nested option, a link, or a sequence of mixed values",
            ));
        }
    }
    group.close()
}

/// Writes the name of a class. That of a template, such as `DenseFeatures<f64>`, is two attributes.
fn write_class(group: &Builder, class: &str) -> Result<()> {
    let template = class
        .strip_suffix('>')
        .and_then(|class| class.split_once('<'));
    let Some((name, argument)) = template else {
        return stored::write_text(group, INSTANCE_NAME, class);
    };
    stored::write_text(group, INSTANCE_NAME, name)?;

    // The argument may be spelled as in Shogun or as in Rust.
    if argument == "char" || primitive_named(argument).is_some() {
        return stored::write_text(group, GENERIC_NAME, argument);
    }
    match ElementType::named(argument).and_then(primitive_name) {
        Some(primitive) => stored::write_text(group, GENERIC_NAME, &primitive),
        None => Err(cannot_hold(format_args!("a template over `{argument}`"))),
    }
}
