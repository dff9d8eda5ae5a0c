//! A stored value as JSON, written while it is read.

use std::io::{self, Write};
use std::path::Path;

use serde_hdf5::{ElementType, Entry, EntryKind, Region, Tensor, Value};

use crate::failure::{Failure, Result};
use crate::reading::BLOCK;
use crate::scalar::{Scalar, scalars};
use crate::slice::{Axis, Slice};
use crate::terminal::is_active;

/// Writes JSON text with the characters escaped that JSON allows and a terminal would act on.
pub fn write_harmless(out: &mut impl Write, json: &str) -> io::Result<()> {
    // serde_json has escaped the ASCII controls in strings, so that any here are layout.
    let mut start = 0;
    for (position, c) in json.char_indices().filter(|&(_, c)| c > ' ' && is_active(c)) {
        write!(out, "{}\\u{:04x}", &json[start..position], u32::from(c))?;
        start = position + c.len_utf8();
    }
    out.write_all(&json.as_bytes()[start..])
}

/// Prints the result of `--json`.
pub fn print(report: &impl serde::Serialize) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write_harmless(&mut out, &serde_json::to_string_pretty(report)?)?;
    writeln!(out).and_then(|()| out.flush())
}

pub struct Json<'a, W> {
    out: W,
    file: &'a Path,
    /// Whether a number that JSON cannot hold is an error.
    exact: bool,
    /// For each open bracket, whether something is in it yet.
    open: Vec<bool>,
}

impl<'a, W: Write> Json<'a, W> {
    pub fn new(out: W, file: &'a Path, exact: bool) -> Self {
        Self { out, file, exact, open: Vec::new() }
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(writeln!(self.out).and_then(|()| self.out.flush())?)
    }

    /// Writes what `inside` writes between two brackets, an item to a line.
    fn between(&mut self, [open, close]: [char; 2], inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        write!(self.out, "{open}")?;
        self.open.push(false);
        inside(self)?;
        if self.open.pop() == Some(true) {
            self.line()?;
        }
        Ok(write!(self.out, "{close}")?)
    }

    fn list(&mut self, inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.between(['[', ']'], inside)
    }

    fn object(&mut self, inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.between(['{', '}'], inside)
    }

    fn line(&mut self) -> io::Result<()> {
        write!(self.out, "\n{:1$}", "", 2 * self.open.len())
    }

    fn item(&mut self) -> Result<&mut Self> {
        if self.open.last_mut().is_some_and(|filled| std::mem::replace(filled, true)) {
            self.out.write_all(b",")?;
        }
        self.line()?;
        Ok(self)
    }

    fn key(&mut self, name: &str) -> Result<&mut Self> {
        self.item()?.plain(&name)?;
        self.out.write_all(b": ")?;
        Ok(self)
    }

    fn plain(&mut self, value: &impl serde::Serialize) -> Result<()> {
        Ok(write_harmless(&mut self.out, &serde_json::to_string(value).map_err(io::Error::from)?)?)
    }

    /// A whole file: its value, with any metadata from safetensors under the key that it had there.
    pub fn root(&mut self, root: &Entry<'_>, metadata: Option<Vec<(String, String)>>) -> Result<()> {
        let Some(metadata) = metadata else { return self.value(root) };
        self.object(|json| {
            let pair = |json: &mut Self, (key, value): &(String, String)| json.key(key)?.plain(value);
            json.key("__metadata__")?.object(|json| metadata.iter().try_for_each(|entry| pair(json, entry)))?;
            json.fields(root)
        })
    }

    /// A value with its attributes, its type's name and its version.
    pub fn value(&mut self, entry: &Entry<'_>) -> Result<()> {
        let versioned = |json: &mut Self| match entry.version() {
            Some(version) => json.object(|json| json.key(&format!("$v{version}"))?.content(entry)),
            None => json.content(entry),
        };
        let named = |json: &mut Self| match entry.type_name() {
            Some(name) => json.object(|json| versioned(json.key(name)?)),
            None => versioned(json),
        };
        let attributes = entry.attributes()?;
        if attributes.is_empty() {
            return named(self);
        }
        self.object(|json| {
            named(json.key("$value")?)?;
            attributes.iter().try_for_each(|attribute| json.key(attribute.name())?.value(attribute))
        })
    }

    fn fields(&mut self, entry: &Entry<'_>) -> Result<()> {
        entry.members()?.try_for_each(|member| {
            let member = member?;
            self.key(member.name())?.value(&member)
        })
    }

    fn content(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.kind() {
            _ if entry.element_type().is_some() => self.sliced(entry, &Slice::default()),
            EntryKind::Map if !has_plain_keys(entry)? => self.list(|json| {
                entry.members()?.try_for_each(|member| {
                    let (member, json) = (member?, json.item()?);
                    let key = member.key()?.unwrap_or_default();
                    json.list(|json| json.item()?.loaded(&key, entry).and_then(|()| json.item()?.value(&member)))
                })
            }),
            EntryKind::Struct | EntryKind::Map | EntryKind::SparseMatrix => self.object(|json| json.fields(entry)),
            EntryKind::Sequence => self.list(|json| entry.members()?.try_for_each(|row| json.item()?.value(&row?))),
            _ => self.loaded(entry.get::<Value>()?.content(), entry),
        }
    }

    /// A small value that is in memory: a leaf, a sparse vector or the key of a map.
    fn loaded(&mut self, value: &Value, place: &Entry<'_>) -> Result<()> {
        match value {
            Value::F32(number) => self.scalar(Scalar::Single(*number), place),
            Value::F64(number) => self.scalar(Scalar::Double(*number), place),
            Value::Tensor(tensor) => self.tensor(tensor, place),
            Value::Link(path) => self.object(|json| json.key("$link")?.plain(path)),
            Value::Sparse { dim, indices, values } => self.object(|json| {
                json.key("dim")?.plain(dim)?;
                json.key("indices")?.tensor(&indices.clone().into(), place)?;
                json.key("values")?.tensor(values, place)
            }),
            Value::Sequence(items) => {
                self.list(|json| items.iter().try_for_each(|item| json.item()?.loaded(item, place)))
            }
            Value::Struct(fields) => {
                self.object(|json| fields.iter().try_for_each(|(name, field)| json.key(name)?.loaded(field, place)))
            }
            _ => self.plain(value),
        }
    }

    fn tensor(&mut self, tensor: &Tensor, place: &Entry<'_>) -> Result<()> {
        self.check(Some(tensor.element_type()), place)?;
        let mut elements = scalars(tensor.clone())?;
        self.nested(tensor.shape(), &mut || Ok(elements.next().expect("the shape counts them")), place)
    }

    fn check(&self, ty: Option<ElementType>, place: &Entry<'_>) -> Result<()> {
        if self.exact && ty == Some(ElementType::F80) {
            return Err(Failure::at(self.file, place.path(), "a long double would be rounded in JSON"));
        }
        Ok(())
    }

    /// Part of an array of numbers, or of any sequence.
    pub fn sliced(&mut self, entry: &Entry<'_>, slice: &Slice) -> Result<()> {
        let refuse = |cause: String| Failure::at(self.file, entry.path(), cause);
        let shape = match (entry.kind(), entry.shape()) {
            (EntryKind::Number | EntryKind::Bytes | EntryKind::Array | EntryKind::Sequence, Some(shape)) => shape,
            (EntryKind::Sequence, None) => vec![entry.members()?.len()],
            _ => return Err(refuse("only an array or a sequence can be sliced".into())),
        };
        let axes = slice.axes(&shape).map_err(refuse)?;
        if entry.element_type().is_none() {
            return self.rows(entry, &axes);
        }
        let kept: Vec<_> = axes.iter().filter(|axis| !axis.is_dropped).map(|axis| axis.len).collect();
        self.check(entry.element_type(), entry)?;
        let (file, mut boxes) = (self.file, boxes(axes));
        let mut held: Box<dyn Iterator<Item = Scalar>> = Box::new(std::iter::empty());
        let mut next = || {
            loop {
                if let Some(scalar) = held.next() {
                    return Ok(scalar);
                }
                held = read(entry, &boxes.next().expect("the boxes hold all the elements"))
                    .map_err(|error| Failure::at(file, entry.path(), crate::failure::cause(&error)))?;
            }
        };
        self.nested(&kept, &mut next, entry)
    }

    fn rows(&mut self, entry: &Entry<'_>, axes: &[Axis]) -> Result<()> {
        let Some((axis, inner)) = axes.split_first() else { return self.value(entry) };
        let row = |index| entry.entry(&axis.position(index).to_string());
        if axis.is_dropped {
            return self.rows(&row(0)?, inner);
        }
        self.list(|json| (0..axis.len).try_for_each(|index| json.item()?.rows(&row(index)?, inner)))
    }

    /// Nested lists of this shape, the innermost on one line each.
    fn nested(&mut self, shape: &[usize], next: &mut dyn FnMut() -> Result<Scalar>, place: &Entry<'_>) -> Result<()> {
        match shape {
            [] => self.scalar(next()?, place),
            [len] => {
                self.out.write_all(b"[")?;
                for index in 0..*len {
                    self.out.write_all(if index == 0 { b"" } else { b", " })?;
                    self.scalar(next()?, place)?;
                }
                Ok(self.out.write_all(b"]")?)
            }
            [len, inner @ ..] => self.list(|json| (0..*len).try_for_each(|_| json.item()?.nested(inner, next, place))),
        }
    }

    fn scalar(&mut self, scalar: Scalar, place: &Entry<'_>) -> Result<()> {
        let (real, imaginary) = match scalar {
            Scalar::Complex64(real, imaginary) => (Scalar::Single(real), Scalar::Single(imaginary)),
            Scalar::Complex128(real, imaginary) => (Scalar::Double(real), Scalar::Double(imaginary)),
            _ if scalar.parts().0.is_finite() => return Ok(write!(self.out, "{scalar}")?),
            _ if self.exact => {
                let cause = format_args!("JSON cannot hold {scalar}; `dump` writes it as a string");
                return Err(Failure::at(self.file, place.path(), cause));
            }
            _ => {
                return self.plain(&match scalar.parts().0 {
                    f64::INFINITY => "Infinity",
                    f64::NEG_INFINITY => "-Infinity",
                    _ => "NaN",
                });
            }
        };
        let mut parts = [real, imaginary].into_iter();
        self.nested(&[2], &mut || Ok(parts.next().expect("there are two")), place)
    }
}

/// Whether the keys of a map are distinct strings or integers, as the names in an object must be.
fn has_plain_keys(map: &Entry<'_>) -> Result<bool> {
    let mut seen = std::collections::HashSet::new();
    for member in map.members()? {
        let member = member?;
        let key = serde_json::to_value(member.key::<Value>()?).unwrap_or_default();
        let is_name = key.as_str().map_or_else(|| key.is_i64() || key.is_u64(), |text| text == member.name());
        if !is_name || !seen.insert(xxhash_rust::xxh3::xxh3_128(member.name().as_bytes())) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Cuts a selection into consecutive ones of at most [`BLOCK`] elements.
fn boxes(axes: Vec<Axis>) -> Box<dyn Iterator<Item = Vec<Axis>>> {
    let len: usize = axes.iter().map(|axis| axis.len).product();
    let Some(outer) = axes.iter().position(|axis| axis.len > 1).filter(|_| len > BLOCK) else {
        return Box::new(std::iter::once(axes));
    };
    let (axis, rows) = (axes[outer], (BLOCK / (len / axes[outer].len)).max(1));
    Box::new((0..axis.len).step_by(rows).flat_map(move |start| {
        let mut part = axes.clone();
        part[outer] = axis.part(start, rows.min(axis.len - start));
        boxes(part)
    }))
}

/// Reads a selection upwards, as the library must, and turns round the axes that run downwards.
fn read(entry: &Entry<'_>, axes: &[Axis]) -> serde_hdf5::Result<Box<dyn Iterator<Item = Scalar>>> {
    let sizes = |size: fn(&Axis) -> usize| axes.iter().map(size).collect::<Vec<_>>();
    let region = Region::new(sizes(|axis| axis.lowest()), sizes(|axis| axis.len));
    let elements = scalars(entry.slice_tensor(&region.stride(sizes(|axis| axis.step.unsigned_abs())))?)?;
    if axes.iter().all(|axis| axis.step > 0) {
        return Ok(elements);
    }
    let (mut elements, mut inner): (Vec<_>, _) = (elements.collect(), 1);
    for axis in axes.iter().rev() {
        if axis.step < 0 {
            for line in elements.chunks_mut(inner * axis.len) {
                line.reverse();
                line.chunks_mut(inner).for_each(<[Scalar]>::reverse);
            }
        }
        inner *= axis.len;
    }
    Ok(Box::new(elements.into_iter()))
}
