//! Between a table and the columns of `_parts.py`. What NumPy has no array for is a list of objects.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use serde_hdf5::table::{Buffers, Field, Table, Variant};
use serde_hdf5::{Tensor, Value, from_value, to_value};

use crate::call::{OrRaise, detached, within};
use crate::from_python::{Converter, text_of};
use crate::parts::Dense;
use crate::to_python::{Assembler, Object};

pub fn from_python<'py>(converter: &mut Converter<'py>, column: &Object<'py>) -> PyResult<Table> {
    let py = converter.py;
    let classes = converter.classes;
    let class = column.get_type();
    let buffers = if class.is(&classes.dense) {
        Buffers::Numbers(Dense::of(column)?.to_tensor(py)?)
    } else if class.is(&classes.masked) {
        let (mask, values) = column.extract()?;
        Buffers::Optional {
            mask: mask_from_python(&mask)?,
            values: Box::new(from_python(converter, &values)?),
        }
    } else if class.is(&classes.records) {
        records_from_python(converter, column)?
    } else {
        return objects_from_python(converter, column.cast()?);
    };
    Table::new(buffers).or_raise(py)
}

fn mask_from_python(mask: &Object<'_>) -> PyResult<Vec<bool>> {
    Dense::of(mask)?
        .to_tensor(mask.py())?
        .into_vec()
        .or_raise(mask.py())
}

fn records_from_python<'py>(
    converter: &mut Converter<'py>,
    records: &Object<'py>,
) -> PyResult<Buffers> {
    type Described<'py> = (Bound<'py, PyString>, Option<Object<'py>>, Object<'py>);

    let py = converter.py;
    let (len, described, version): (usize, Vec<Described<'py>>, Option<u32>) = records.extract()?;
    let mut fields = Vec::new();
    for (name, mask, values) in described {
        let name = text_of(&name)?;
        fields.push(Field {
            name: name.to_owned(),
            mask: mask.as_ref().map(mask_from_python).transpose()?,
            values: from_python(converter, &values).map_err(|error| within(py, error, name))?,
        });
    }
    let records = Buffers::Records { len, fields };
    let Some(version) = version else {
        return Ok(records);
    };
    let values = Box::new(Table::new(records).or_raise(py)?);
    Ok(Buffers::Versioned { version, values })
}

fn objects_from_python<'py>(
    converter: &mut Converter<'py>,
    objects: &Bound<'py, PyList>,
) -> PyResult<Table> {
    let py = converter.py;
    if !objects.is_empty()
        && objects
            .iter()
            .all(|object| object.is_exact_instance_of::<PyString>())
    {
        let mut offsets = vec![0];
        let mut text = String::new();
        for object in objects {
            text.push_str(text_of(object.cast()?)?);
            offsets.push(text.len());
        }
        return Table::new(Buffers::Text { offsets, text }).or_raise(py);
    }
    let rows = Value::Sequence(converter.cells(objects)?);
    detached(py, || from_value(&rows))
}

pub fn to_python<'py>(assembler: &mut Assembler<'_, 'py>, table: Table) -> PyResult<Object<'py>> {
    let py = assembler.py;
    match table.into_buffers() {
        Buffers::Numbers(numbers) => assembler.buffer(numbers),
        Buffers::Text { offsets, text } => {
            let strings = offsets.windows(2).map(|ends| &text[ends[0]..ends[1]]);
            PyList::new(py, strings)?.into_bound_py_any(py)
        }
        Buffers::Enums { tags, variants } => {
            let mut described = Vec::new();
            for Variant { name, data, .. } in variants {
                described.push((
                    name,
                    data.map(|data| to_python(assembler, data)).transpose()?,
                ));
            }
            let fields = (assembler.buffer(tags.into())?, described);
            assembler.classes.enums.bind(py).call1(fields)
        }
        Buffers::Mixed { tags, parts } => {
            let mut described = Vec::new();
            for part in parts {
                described.push((None::<&str>, to_python(assembler, part)?));
            }
            let fields = (assembler.buffer(tags.into())?, described);
            assembler.classes.enums.bind(py).call1(fields)
        }
        Buffers::Lists { offsets, items } if !matches!(items.buffers(), Buffers::Formed { .. }) => {
            let offsets = Vec::from_iter(offsets.into_iter().map(|offset| offset as u64));
            let fields = (
                assembler.buffer(offsets.into())?,
                to_python(assembler, *items)?,
            );
            assembler.classes.lists.bind(py).call1(fields)
        }
        Buffers::Optional { mask, values } if is_never_none(&values) => {
            let fields = (
                assembler.buffer(mask.into())?,
                to_python(assembler, *values)?,
            );
            assembler.classes.masked.bind(py).call1(fields)
        }
        Buffers::Records { len, fields } => records_to_python(assembler, len, fields, None),
        Buffers::Versioned { version, values }
            if matches!(values.buffers(), Buffers::Records { .. }) =>
        {
            let Buffers::Records { len, fields } = values.into_buffers() else {
                unreachable!("the guard has seen records")
            };
            records_to_python(assembler, len, fields, Some(version))
        }
        other => objects_to_python(assembler, &Table::new(other).or_raise(py)?),
    }
}

/// Whether a `Some` around each row goes without saying.
fn is_never_none(table: &Table) -> bool {
    matches!(
        table.buffers(),
        Buffers::Numbers(_)
            | Buffers::Text { .. }
            | Buffers::Lists { .. }
            | Buffers::Records { .. }
            | Buffers::Enums { .. }
    )
}

fn records_to_python<'py>(
    assembler: &mut Assembler<'_, 'py>,
    len: usize,
    fields: Vec<Field>,
    version: Option<u32>,
) -> PyResult<Object<'py>> {
    let mut described = Vec::new();
    for field in fields {
        let mask = field.mask.map(|mask| assembler.buffer(Tensor::from(mask)));
        described.push((
            field.name,
            mask.transpose()?,
            to_python(assembler, field.values)?,
        ));
    }
    assembler
        .classes
        .records
        .bind(assembler.py)
        .call1((len, described, version))
}

fn objects_to_python<'py>(
    assembler: &mut Assembler<'_, 'py>,
    table: &Table,
) -> PyResult<Object<'py>> {
    match detached(assembler.py, || to_value(table))? {
        Value::Sequence(rows) => Ok(assembler.list(rows, None)?.into_any()),
        // Rows of numbers that are all of one shape come as one array.
        Value::Tensor(rows) => assembler.buffer(rows),
        other => assembler.object(other, None),
    }
}
