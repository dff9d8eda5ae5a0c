//! Writing the layout that Shogun's strict reader accepts.

use std::borrow::Cow;
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use super::*;
use crate::array::Tensor;
use crate::array::transpose::transpose;
use crate::error::{Error, Result, bail, error};
use crate::file::Staged;
use crate::format::names;
use crate::h5::{Data, Datatype, File, Object, Storage};
use crate::options::Options;
use crate::value::{Value, from_value, to_value};

/// Shogun's longest text attribute, without its NUL.
const MAX_TEXT: usize = 255;

/// Which releases are to read the file. No sparse parameter is readable by both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Era {
    /// 0.10.0 to 1.x, whose sparse tables have a `vec_index`.
    Old,
    /// 2.0.0 to 6.1.4.
    #[default]
    New,
}

/// Saves a struct as a Shogun object, atomically. `docs/shogun.md` says what becomes what.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("labels.h5");
/// use serde_hdf5::shogun::{self, Era};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Labels { labels: Vec<f64> }
///
/// shogun::to_file(&path, &Labels { labels: vec![1.0, -1.0] }, Era::New)?;
/// assert_eq!(serde_hdf5::from_file::<Labels>(&path)?.labels, [1.0, -1.0]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub fn to_file<T: ?Sized + Serialize>(path: impl AsRef<Path>, value: &T, era: Era) -> Result<()> {
    let write = || {
        let (value, staged) = (to_value(value)?, Staged::beside(path.as_ref())?);
        let file = File::create(staged.path(), false)?;
        staged.inherit(file.raw().expect("it is on disk"))?;
        let root = file.root(&Options::new().access())?;
        text(&root, names::FILETYPE, FILETYPE)?;
        parameters(&root, &Parts::of(&value), era)?;
        root.close()?;
        staged.commit(&file.close()?.expect("it is on disk"), true)
    };
    write().map_err(|error| error.in_file(path.as_ref()))
}

/// A value with what is said about it.
struct Parts<'a> {
    content: &'a Value,
    class: Option<&'a str>,
    attributes: Option<&'a IndexMap<String, Value>>,
}

impl<'a> Parts<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::Object { name, value } => Self { class: Some(name), ..Self::of(value) },
            Value::Attributed { value, attributes } => Self { attributes: Some(attributes), ..Self::of(value) },
            Value::Versioned { value, .. } => Self::of(value),
            Value::Shared(value) => Self::of(value),
            content => Self { content, class: None, attributes: None },
        }
    }

    fn attribute(&self, name: &str) -> Option<&'a Value> {
        self.attributes?.get(name)
    }

    fn text(&self, name: &str) -> Option<&'a str> {
        if let Value::String(text) = self.attribute(name)? { Some(text) } else { None }
    }

    /// An enum's variant with fields stands for a class, as it does on load.
    fn object(self) -> Option<Self> {
        match (self.class, self.content) {
            (Some(_), _) => Some(self),
            (None, Value::Struct(variant)) if variant.len() == 1 => {
                let (name, fields) = variant.first()?;
                let is_class = name.starts_with(char::is_uppercase) && matches!(fields.content(), Value::Struct(_));
                is_class.then(|| Self { class: Some(name), ..Self::of(fields) })
            }
            _ => None,
        }
    }
}

fn cannot_hold(what: impl std::fmt::Display) -> Error {
    error!(Unsupported, "Shogun cannot hold {what}")
}

fn text(object: &Object, name: &str, text: &str) -> Result<()> {
    if !text.is_ascii() || text.contains('\0') || text.len() > MAX_TEXT {
        return Err(cannot_hold(format_args!("the name `{text}`, which is not at most {MAX_TEXT} ASCII characters")));
    }
    object.write_attribute(
        name,
        Some(&[]),
        &Data::new(Datatype::c_string(text.len() + 1)?, [text.as_bytes(), &[0]].concat()),
    )
}

fn int32(value: usize) -> Result<[u8; 4]> {
    i32::try_from(value).map(i32::to_le_bytes).map_err(|_| cannot_hold(format_args!("a length or index of {value}")))
}

fn integer(object: &Object, name: &str, value: usize) -> Result<()> {
    object.write_attribute(name, Some(&[]), &Data::numbers(ElementType::I32, &int32(value)?)?)
}

fn flag(object: &Object, name: &str) -> Result<()> {
    object.write_attribute(name, Some(&[]), &Data::numbers(ElementType::U8, &[1])?)
}

fn stored_type(ty: ElementType) -> Result<Datatype> {
    primitive_name(ty).ok_or_else(|| cannot_hold(format_args!("numbers of type {ty}")))?;
    Datatype::number(if ty == ElementType::Bool { ElementType::U8 } else { ty })
}

/// Writes cells that are in the order of the file, for a logical shape.
fn dataset(group: &Object, name: &str, shape: &[usize], data: &Data<'_>) -> Result<()> {
    shape.iter().try_for_each(|&len| int32(len).map(drop))?;
    let stored: Vec<_> = shape.iter().rev().copied().collect();
    if shape.contains(&0) {
        group.create_null_dataset(name, data.datatype())
    } else {
        group.write_dataset(name, &stored, data, Storage::default())
    }?
    .close()
}

fn parameters(group: &Object, object: &Parts<'_>, era: Era) -> Result<()> {
    let empty = IndexMap::new();
    let fields = match object.content {
        Value::Struct(fields) => fields,
        Value::Unit => &empty,
        _ => return Err(cannot_hold("an object that is not a struct")),
    };
    // Without it, 3.2.0 takes a migration path that crashes on sparse parameters. A value that
    // was read from Shogun says whether it had one.
    let version = object
        .attribute(VERSION_PARAMETER)
        .cloned()
        .or((era == Era::New && !fields.contains_key(VERSION_PARAMETER)).then_some(Value::I32(1)))
        .filter(|version| *version != Value::None);
    for (name, value) in fields
        .iter()
        .map(|(name, value)| (name.as_str(), value))
        .chain(version.iter().map(|version| (VERSION_PARAMETER, version)))
    {
        let is_valid =
            !matches!(name, "" | ".") && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
        let written = if is_valid {
            parameter(group, name, value, era)
        } else {
            Err(cannot_hold("a name with other characters than letters, digits, `_` and `.`"))
        };
        written.map_err(|error| error.within(names::escape(name)))?;
    }
    Ok(())
}

fn parameter(group: &Object, name: &str, value: &Value, era: Era) -> Result<()> {
    let parts = Parts::of(value);
    let rank = parts.attribute(RANK).map(from_value::<usize>).transpose()?;
    let rank = rank.or(parts.text(CONTAINER_TYPE).map(|kind| if kind.contains("Matrix") { 2 } else { 1 }));
    match (parts.content.as_number(), parts.content, parts.text(STRUCTURE)) {
        _ if parts.class.is_some() => object(group, name, value, era),
        (_, _, Some(structure)) => {
            let (shape, cells) = cells(parts.content, rank.unwrap_or(1))?;
            if structure == STRUCTURES[0] {
                strings(group, name, &shape, &cells, &parts)
            } else {
                sparse(group, name, &shape, &cells, &parts, era)
            }
        }
        (Some((ty, bytes)), ..) => dataset(group, name, &[], &Data::new(stored_type(ty)?, bytes)),
        (_, Value::Tensor(tensor), _) if rank.is_none() => {
            let (size, mut bytes) = (tensor.element_type().size(), Cow::from(tensor.as_bytes()));
            match *tensor.shape() {
                [rows, columns] => transpose(tensor.as_bytes(), columns, bytes.to_mut(), rows, [rows, columns], size),
                [_, _, _, ..] => return Err(cannot_hold("an array of more than two axes")),
                _ => {}
            }
            dataset(group, name, tensor.shape(), &Data::new(stored_type(tensor.element_type())?, bytes))
        }
        (_, Value::String(_) | Value::Bytes(_), _) => {
            strings(group, name, &[], &[Cow::Borrowed(parts.content)], &parts)
        }
        (_, Value::Sparse { .. }, _) => Err(cannot_hold("a lone sparse vector; put it in a `Vec`")),
        (_, Value::Sequence(_) | Value::Tensor(_), _) => {
            let nested = matches!(parts.content, Value::Sequence(rows) if rows.first().is_some_and(|row| matches!(row.content(), Value::Sequence(_))));
            let (shape, cells) = cells(parts.content, rank.unwrap_or(1 + usize::from(nested)))?;
            match cells.first().map(|cell| cell.content()) {
                Some(Value::Sparse { .. }) => sparse(group, name, &shape, &cells, &parts, era),
                Some(Value::String(_) | Value::Bytes(_) | Value::Tensor(_)) => {
                    strings(group, name, &shape, &cells, &parts)
                }
                _ => container(group, name, &shape, &cells, &parts, era),
            }
        }
        _ => object(group, name, value, era),
    }
}

/// The elements of a sequence. Rows of one length arrive as one array.
fn elements(sequence: Cow<'_, Value>) -> Result<Vec<Cow<'_, Value>>> {
    // Only the rows of an array are owned, and they are arrays.
    if let Cow::Borrowed(sequence) = sequence
        && let Value::Sequence(items) = sequence.content()
    {
        return Ok(items.iter().map(Cow::Borrowed).collect());
    }
    match sequence.content() {
        Value::Tensor(tensor) if !tensor.shape().is_empty() => {
            let (len, size) = (tensor.shape()[0], tensor.as_bytes().len().checked_div(tensor.shape()[0]).unwrap_or(0));
            (0..len)
                .map(|row| {
                    Tensor::from_bytes(
                        tensor.element_type(),
                        &tensor.shape()[1..],
                        &tensor.as_bytes()[row * size..][..size],
                    )
                    .map(|row| Cow::Owned(Value::Tensor(row)))
                })
                .collect()
        }
        _ => Err(cannot_hold("a sequence of mixed values")),
    }
}

/// The shape and the row-major cells of a scalar, vector or matrix.
fn cells(value: &Value, rank: usize) -> Result<(Vec<usize>, Vec<Cow<'_, Value>>)> {
    let (mut shape, mut cells) = (Vec::new(), vec![Cow::Borrowed(value)]);
    for _ in 0..rank {
        let rows = cells.into_iter().map(elements).collect::<Result<Vec<_>>>()?;
        shape.push(rows.first().map_or(0, Vec::len));
        if rows.iter().any(|row| row.len() != rows[0].len()) {
            return Err(cannot_hold("rows of strings, objects or sparse vectors that differ in length"));
        }
        cells = rows.into_iter().flatten().collect();
    }
    Ok((shape, cells))
}

/// The row-major position of each cell, in the column-major order of the file.
fn file_order(shape: &[usize]) -> impl Iterator<Item = usize> {
    let (rows, columns) = if let [rows, columns] = *shape { (rows, columns) } else { (shape.iter().product(), 1) };
    (0..rows * columns).map(move |index| index % rows * columns + index / rows)
}

/// The one type of the cells that show theirs, unless the value names it.
fn primitive(
    parts: &Parts<'_>,
    mut shown: impl Iterator<Item = ElementType>,
    otherwise: ElementType,
) -> Result<ElementType> {
    let ty = parts.text(PRIMITIVE).and_then(primitive_named).or_else(|| shown.next()).unwrap_or(otherwise);
    shown
        .find(|other| *other != ty)
        .map_or(Ok(ty), |other| Err(cannot_hold(format_args!("a sequence of both {ty} and {other}"))))
}

fn strings(group: &Object, name: &str, shape: &[usize], cells: &[Cow<'_, Value>], parts: &Parts<'_>) -> Result<()> {
    let string = |index: usize| match cells[index].content() {
        Value::String(text) => Ok((ElementType::I8, text.as_bytes())),
        Value::Bytes(bytes) => Ok((ElementType::I8, &bytes[..])),
        Value::Tensor(tensor) if tensor.shape().len() == 1 => Ok((tensor.element_type(), tensor.as_bytes())),
        _ => Err(cannot_hold("a sequence of matrices or of mixed values")),
    };
    let strings = file_order(shape).map(string).collect::<Result<Vec<_>>>()?;
    let ty = primitive(
        parts,
        strings.iter().filter(|string| !string.1.is_empty()).map(|string| string.0),
        strings.first().map_or(ElementType::I8, |string| string.0),
    )?;
    dataset(group, name, shape, &Data::sequences(stored_type(ty)?, strings.iter().map(|string| string.1))?)
}

/// The indices of one sparse list, and the type and bytes of its values.
fn entries(cell: &Value) -> Result<(Vec<usize>, Option<ElementType>, Vec<u8>)> {
    let parts = Parts::of(cell);
    let list = match parts.content {
        Value::Sparse { indices, values, .. } => {
            return Ok((indices.clone(), Some(values.element_type()), values.as_bytes().to_vec()));
        }
        list => elements(Cow::Borrowed(list))?,
    };
    let (mut indices, mut types, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for entry in &list {
        let [Some(index), Some(value)] = ENTRY.map(|member| entry.get(member)) else {
            return Err(cannot_hold("a sequence of mixed values"));
        };
        let (ty, bytes) = if let Value::Tensor(scalar) = value {
            Some((scalar.element_type(), scalar.as_bytes()))
        } else {
            value.as_number()
        }
        .ok_or_else(|| cannot_hold("a sparse entry that is no number"))?;
        indices.push(from_value(index)?);
        types.push(ty);
        values.extend_from_slice(bytes);
    }
    let known = !types.is_empty() || parts.attribute(PRIMITIVE).is_some();
    Ok((indices, known.then(|| primitive(&parts, types.into_iter(), ElementType::F64)).transpose()?, values))
}

fn sparse(
    group: &Object,
    name: &str,
    shape: &[usize],
    cells: &[Cow<'_, Value>],
    parts: &Parts<'_>,
    era: Era,
) -> Result<()> {
    let lists = cells.iter().map(|cell| entries(cell)).collect::<Result<Vec<_>>>()?;
    let ty = primitive(parts, lists.iter().filter_map(|list| list.1), ElementType::F64)?;
    // The C struct: the entry is aligned to its own size.
    let (offset, int) = (ty.size().max(4), Datatype::number(ElementType::I32)?);
    let entry = Datatype::compound(
        vec![(ENTRY[0].into(), 0, int.clone()), (ENTRY[1].into(), offset, stored_type(ty)?)],
        2 * offset,
    )?;
    let mut addresses = Vec::new();
    if !lists.is_empty() {
        let holder = group.create_group(&lists_of(name))?;
        flag(&holder, IS_SPARSE)?;
        for (position, (indices, _, values)) in lists.iter().enumerate() {
            let mut bytes = vec![0; indices.len() * entry.size()];
            for ((target, &index), value) in
                bytes.chunks_exact_mut(entry.size()).zip(indices).zip(values.chunks(ty.size()))
            {
                target[..4].copy_from_slice(&int32(index)?);
                target[offset..][..value.len()].copy_from_slice(value);
            }
            // Shogun writes an empty list with a null dataspace, and then refuses it.
            let list = holder.write_dataset(
                &cell_name(&crate::h5::unravel(shape, position)),
                &[indices.len()],
                &Data::new(entry.clone(), bytes),
                Storage::default(),
            )?;
            addresses.push(list.address()?);
            list.close()?;
        }
        holder.close()?;
    }
    let given: Vec<i32> = parts.attribute(VEC_INDEX).map(from_value).transpose()?.unwrap_or_default();
    // Shogun's reader looks for a square matrix's slots by rows.
    let order: Vec<_> = if matches!(shape, [rows, columns] if rows == columns) {
        (0..cells.len()).collect()
    } else {
        file_order(shape).collect()
    };
    let mut table = Vec::new();
    for (slot, position) in order.into_iter().enumerate() {
        table.extend(if era == Era::New {
            [0; 4]
        } else {
            given.get(slot).map_or(int32(position)?, |given| given.to_le_bytes())
        });
        table.extend(addresses[position].to_le_bytes());
    }
    let members = (era == Era::Old).then(|| (VEC_INDEX.into(), 0, int)).into_iter().chain([(
        FEATURES_PTR.into(),
        4,
        Datatype::reference()?,
    )]);
    dataset(group, name, shape, &Data::new(Datatype::compound(members.collect(), 12)?, table))
}

fn container(
    group: &Object,
    name: &str,
    shape: &[usize],
    cells: &[Cow<'_, Value>],
    parts: &Parts<'_>,
    era: Era,
) -> Result<()> {
    let holder = group.create_group(name)?;
    flag(&holder, IS_CONTAINER)?;
    text(
        &holder,
        CONTAINER_TYPE,
        parts.text(CONTAINER_TYPE).unwrap_or(if shape.len() == 2 {
            "Matrix<SGSerializable*>"
        } else {
            "Vector<SGSerializable*>"
        }),
    )?;
    LENGTHS.iter().zip(shape).try_for_each(|(name, &len)| integer(&holder, name, len))?;
    for (position, cell) in cells.iter().enumerate() {
        let coordinates = crate::h5::unravel(shape, position);
        object(&holder, &cell_name(&coordinates), cell, era)
            .map_err(|error| coordinates.iter().rev().fold(error, Error::within))?;
    }
    holder.close()
}

fn object(parent: &Object, name: &str, value: &Value, era: Era) -> Result<()> {
    let group = parent.create_group(name)?;
    flag(&group, IS_OBJECT)?;
    match (Parts::of(value).object(), value.content()) {
        (Some(object @ Parts { class: Some(class), .. }), _) => {
            let (instance, generic) = class
                .strip_suffix('>')
                .and_then(|class| class.split_once('<'))
                .map_or((class, None), |(instance, generic)| (instance, Some(generic)));
            text(&group, INSTANCE_NAME, instance)?;
            if let Some(generic) = generic {
                let is_shoguns = generic == "char" || primitive_named(generic).is_some();
                let primitive = if is_shoguns {
                    Some(generic.into())
                } else {
                    ElementType::named(generic).and_then(primitive_name)
                };
                text(
                    &group,
                    GENERIC_NAME,
                    &primitive.ok_or_else(|| cannot_hold(format_args!("a template over `{generic}`")))?,
                )?;
            }
            parameters(&group, &object, era)?;
        }
        (_, Value::None) => flag(&group, IS_NULL)?,
        (_, Value::Struct(_)) => {
            bail!(Unsupported, "Shogun needs the class of a nested object; make it a trait object or an enum's variant")
        }
        (_, Value::Map(_)) => return Err(cannot_hold("a map")),
        _ => return Err(cannot_hold("a unit, a nested option, a link, or a sequence of mixed values")),
    }
    group.close()
}
