//! A stored value as JSON, written while it is read.

use std::io::Write;
use std::path::Path;

use serde_hdf5::{Archive, ElementType, Entry, EntryKind, Tensor, Value, safetensors};

use super::elements::SelectedElements;
use super::keys::has_plain_keys;
use super::syntax::JsonText;
use crate::cli::failure::{Failure, Result, cause};
use crate::cli::scalar::{Scalar, is_long_double, scalars};
use crate::cli::slice::Axis;

/// What becomes of a number that JSON cannot hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Inexact {
    /// NaN and the infinities become strings, and a long double is rounded.
    Approximate,
    Refuse,
}

pub struct JsonWriter<'a, W> {
    text: JsonText<W>,
    /// The file that errors name.
    file: &'a Path,
    inexact: Inexact,
}

/// Gives the elements of an array in row-major order.
type NextScalar<'a> = dyn FnMut() -> Result<Scalar> + 'a;

impl<'a, W: Write> JsonWriter<'a, W> {
    pub fn new(out: W, file: &'a Path, inexact: Inexact) -> Self {
        Self {
            text: JsonText::new(out),
            file,
            inexact,
        }
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.text.finish()?)
    }

    /// Writes a file's value. Metadata from safetensors goes under the key that it had there.
    pub fn whole_file(&mut self, archive: &Archive) -> Result<()> {
        let metadata = safetensors::metadata(archive)?;
        let root = archive.entry("")?;
        let Some(metadata) = metadata else {
            return self.value(&root);
        };
        self.text.begin_object()?;
        self.text.key("__metadata__")?;
        self.text.begin_object()?;
        for (key, value) in &metadata {
            self.text.key(key)?;
            self.text.compact(value)?;
        }
        self.text.end_object()?;
        self.members(&root)?;
        Ok(self.text.end_object()?)
    }

    /// Writes a value with its attributes, its type's name and its version.
    pub fn value(&mut self, entry: &Entry<'_>) -> Result<()> {
        let attributes = entry.attributes()?;
        if attributes.is_empty() {
            return self.with_type_name(entry);
        }
        self.text.begin_object()?;
        self.text.key("$value")?;
        self.with_type_name(entry)?;
        for attribute in &attributes {
            self.text.key(attribute.name())?;
            self.value(attribute)?;
        }
        Ok(self.text.end_object()?)
    }

    fn with_type_name(&mut self, entry: &Entry<'_>) -> Result<()> {
        let Some(type_name) = entry.type_name() else {
            return self.with_version(entry);
        };
        self.text.begin_object()?;
        self.text.key(type_name)?;
        self.with_version(entry)?;
        Ok(self.text.end_object()?)
    }

    fn with_version(&mut self, entry: &Entry<'_>) -> Result<()> {
        let Some(version) = entry.version() else {
            return self.content(entry);
        };
        self.text.begin_object()?;
        self.text.key(&format!("$v{version}"))?;
        self.content(entry)?;
        Ok(self.text.end_object()?)
    }

    fn content(&mut self, entry: &Entry<'_>) -> Result<()> {
        if entry.element_type().is_some() {
            let shape = entry.shape().unwrap_or_default();
            let axes: Vec<Axis> = shape.into_iter().map(Axis::whole).collect();
            return self.selection(entry, &axes);
        }
        match entry.kind() {
            EntryKind::Map if !has_plain_keys(entry)? => self.pairs(entry),
            EntryKind::Struct | EntryKind::Map | EntryKind::SparseMatrix => {
                self.text.begin_object()?;
                self.members(entry)?;
                Ok(self.text.end_object()?)
            }
            EntryKind::Sequence => {
                self.text.begin_list()?;
                for row in entry.members()? {
                    self.text.item()?;
                    self.value(&row?)?;
                }
                Ok(self.text.end_list()?)
            }
            _ => self.loaded(entry.get::<Value>()?.content(), entry.path()),
        }
    }

    /// Writes the members of a struct or a map into the object that is open.
    fn members(&mut self, entry: &Entry<'_>) -> Result<()> {
        for member in entry.members()? {
            let member = member?;
            self.text.key(member.name())?;
            self.value(&member)?;
        }
        Ok(())
    }

    /// Writes a map as a list of `[key, value]`.
    fn pairs(&mut self, map: &Entry<'_>) -> Result<()> {
        self.text.begin_list()?;
        for member in map.members()? {
            let member = member?;
            let key: Value = member.key()?.unwrap_or_default();
            self.text.item()?;
            self.text.begin_list()?;
            self.text.item()?;
            self.loaded(&key, map.path())?;
            self.text.item()?;
            self.value(&member)?;
            self.text.end_list()?;
        }
        Ok(self.text.end_list()?)
    }

    /// Writes a small value that is in memory: a leaf, a sparse vector or the key of a map.
    fn loaded(&mut self, value: &Value, path: &str) -> Result<()> {
        match value {
            Value::F32(number) => self.scalar(Scalar::Single(*number), path)?,
            Value::F64(number) => self.scalar(Scalar::Double(*number), path)?,
            Value::Tensor(tensor) => self.tensor(tensor.clone(), path)?,
            Value::Link(target) => {
                self.text.begin_object()?;
                self.text.key("$link")?;
                self.text.compact(target)?;
                self.text.end_object()?;
            }
            Value::Sparse {
                dim,
                indices,
                values,
            } => {
                self.text.begin_object()?;
                self.text.key("dim")?;
                self.text.compact(dim)?;
                self.text.key("indices")?;
                self.tensor(indices.clone().into(), path)?;
                self.text.key("values")?;
                self.tensor(values.clone(), path)?;
                self.text.end_object()?;
            }
            Value::Sequence(items) => {
                self.text.begin_list()?;
                for item in items {
                    self.text.item()?;
                    self.loaded(item, path)?;
                }
                self.text.end_list()?;
            }
            Value::Struct(fields) => {
                self.text.begin_object()?;
                for (name, field) in fields {
                    self.text.key(name)?;
                    self.loaded(field, path)?;
                }
                self.text.end_object()?;
            }
            _ => self.text.compact(value)?,
        }
        Ok(())
    }

    fn tensor(&mut self, tensor: Tensor, path: &str) -> Result<()> {
        self.check_type(tensor.element_type(), path)?;
        let shape = tensor.shape().to_vec();
        let mut elements = scalars(tensor)?;
        let mut next = || Ok(elements.next().expect("the shape counts them"));
        self.nested_lists(&shape, &mut next, path)
    }

    fn check_type(&self, element_type: ElementType, path: &str) -> Result<()> {
        if self.inexact == Inexact::Refuse && is_long_double(element_type) {
            let cause = "a long double would be rounded in JSON";
            return Err(Failure::at(self.file, path, cause));
        }
        Ok(())
    }

    /// Writes part of an array of numbers, or of any sequence.
    pub fn selection(&mut self, entry: &Entry<'_>, axes: &[Axis]) -> Result<()> {
        let Some(element_type) = entry.element_type() else {
            return self.selected_rows(entry, axes);
        };
        let file = self.file;
        let path = entry.path();
        self.check_type(element_type, path)?;

        let kept_axes = axes.iter().filter(|axis| !axis.is_dropped);
        let shape: Vec<usize> = kept_axes.map(|axis| axis.len).collect();
        let mut elements = SelectedElements::new(entry, axes);
        let mut next = || {
            let element = elements.next_element();
            element.map_err(|error| Failure::at(file, path, cause(&error)))
        };
        self.nested_lists(&shape, &mut next, path)
    }

    fn selected_rows(&mut self, entry: &Entry<'_>, axes: &[Axis]) -> Result<()> {
        let Some((axis, inner_axes)) = axes.split_first() else {
            return self.value(entry);
        };
        if axis.is_dropped {
            return self.selected_rows(&axis.row_of(entry, 0)?, inner_axes);
        }
        self.text.begin_list()?;
        for index in 0..axis.len {
            self.text.item()?;
            self.selected_rows(&axis.row_of(entry, index)?, inner_axes)?;
        }
        Ok(self.text.end_list()?)
    }

    /// Writes nested lists of this shape. Each innermost list stays on one line.
    fn nested_lists(&mut self, shape: &[usize], next: &mut NextScalar, path: &str) -> Result<()> {
        let Some((&len, inner_shape)) = shape.split_first() else {
            return self.scalar(next()?, path);
        };
        if inner_shape.is_empty() {
            self.text.line().write_all(b"[")?;
            for index in 0..len {
                if index > 0 {
                    self.text.line().write_all(b", ")?;
                }
                self.scalar(next()?, path)?;
            }
            return Ok(self.text.line().write_all(b"]")?);
        }
        self.text.begin_list()?;
        for _ in 0..len {
            self.text.item()?;
            self.nested_lists(inner_shape, next, path)?;
        }
        Ok(self.text.end_list()?)
    }

    fn scalar(&mut self, scalar: Scalar, path: &str) -> Result<()> {
        let parts = match scalar {
            Scalar::Complex64(real, imaginary) => [real, imaginary].map(Scalar::Single),
            Scalar::Complex128(real, imaginary) => [real, imaginary].map(Scalar::Double),
            _ => return self.real_number(scalar, path),
        };
        let mut parts = parts.into_iter();
        let mut next = || Ok(parts.next().expect("there are two parts"));
        self.nested_lists(&[2], &mut next, path)
    }

    fn real_number(&mut self, number: Scalar, path: &str) -> Result<()> {
        if number.real().is_finite() {
            return Ok(write!(self.text.line(), "{number}")?);
        }
        if self.inexact == Inexact::Refuse {
            let cause = format!("JSON cannot hold {number}; `dump` writes it as a string");
            return Err(Failure::at(self.file, path, cause));
        }
        let name = match number.real() {
            f64::INFINITY => "Infinity",
            f64::NEG_INFINITY => "-Infinity",
            _ => "NaN",
        };
        Ok(self.text.compact(name)?)
    }
}
