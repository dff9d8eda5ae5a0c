//! netCDF's packed variables and fill values, which are decoded as xarray decodes them.
//!
//! Only netCDF's files count, since other conventions use the same names with another formula.

use std::ops::Range;

use bytemuck::{Pod, pod_read_unaligned};

use super::{Attributes, Enclosing};
use crate::base::element::{Class, ElementType, Number, convert};
use crate::base::error::Result;
use crate::base::memory;
use crate::node::cursor::Cursor;
use crate::node::graph::{Body, Member, Node};
use crate::node::numbers::Numbers;

const SCALE: &str = "scale_factor";
const OFFSET: &str = "add_offset";
/// Each may list several numbers that stand for a missing one.
const FILLS: [&str; 2] = ["_FillValue", "missing_value"];
/// The classic data model has only signed integers, and this says that they are meant as unsigned.
const UNSIGNED: &str = "_Unsigned";

/// The attributes by which the library knows its files, its variables and its dimensions.
const ROOT_MARKERS: [&str; 2] = ["_NCProperties", "_nc3_strict"];
const VARIABLE_MARKERS: [&str; 2] = ["_Netcdf4Coordinates", "_Netcdf4Dimid"];
const DIMENSIONS: &str = "DIMENSION_LIST";

/// How many counts are in memory at once.
const BLOCK_LEN: usize = 1 << 16;

/// The stored counts of a variable, and what makes its values of them.
pub(in crate::node) struct Packing {
    pub counts: Numbers,
    /// The type of the values, which is `f32` or `f64`.
    pub ty: ElementType,
    scale: Option<f64>,
    offset: Option<f64>,
    /// The bytes of each count that stands for a missing value.
    fills: Vec<Vec<u8>>,
}

/// What `stored` means, if it has attributes that netCDF would decode it by.
pub(super) fn unpacked(
    stored: &Node,
    attributes: Attributes<'_>,
    enclosing: &dyn Enclosing,
) -> Result<Option<Node>> {
    let mut names = [SCALE, OFFSET, UNSIGNED].into_iter().chain(FILLS);
    if !names.any(|name| attributes.has(name)) {
        return Ok(None);
    }
    let mut is_marked = has_marker(attributes);
    for marker in ROOT_MARKERS {
        is_marked = is_marked || enclosing.root_has(marker)?;
    }
    let stored = stored.clone();
    let attributes: Vec<Member> = attributes.0.to_vec();
    Ok(Some(Node::cached(move || {
        let attributes = Attributes(&attributes);
        if is_marked || has_marked_dimension(attributes)? {
            return decoded(&stored, attributes);
        }
        Ok(stored.clone())
    })))
}

fn has_marker(attributes: Attributes<'_>) -> bool {
    VARIABLE_MARKERS.iter().any(|marker| attributes.has(marker))
}

/// Before netCDF 4.4.1, only a variable's dimensions show what wrote it.
fn has_marked_dimension(attributes: Attributes<'_>) -> Result<bool> {
    let Some(mut scale) = attributes.find(DIMENSIONS) else {
        return Ok(false);
    };
    // It lists the axes, and for each of them references to its scales.
    for _level in 0..2 {
        match scale.bare()?.sequence()? {
            Some(items) if items.len() > 0 => scale = items.get(0),
            _ => return Ok(false),
        }
    }
    let scale = scale.resolve()?.link_target()?;
    let Some(record) = scale.marks()?.attributes else {
        return Ok(false);
    };
    let record = scale.beside(record).bare()?;
    let members = record.record().map(|record| Attributes(&record.members));
    Ok(members.is_some_and(has_marker))
}

fn decoded(stored: &Node, attributes: Attributes<'_>) -> Result<Node> {
    let Some(array) = Cursor::lone(stored.clone()).bare()?.stored_array()? else {
        return Ok(stored.clone());
    };
    let Some(numbers) = array.elements.as_numbers() else {
        return Ok(stored.clone());
    };
    let Some(packing) = Packing::of(numbers, attributes)? else {
        return Ok(stored.clone());
    };
    let values = if packing.is_scaled() || !packing.fills.is_empty() {
        Numbers::unpacked(packing)
    } else {
        packing.counts
    };
    let (values, budget) = (Body::Numbers(values).into(), array.budget.as_ref());
    Ok(Node::array(
        array.form,
        &array.shape,
        values,
        array.start,
        budget,
    ))
}

impl Packing {
    fn of(stored: &Numbers, attributes: Attributes<'_>) -> Result<Option<Self>> {
        let is_unsigned = attributes.text(UNSIGNED)?;
        let is_unsigned = is_unsigned.is_some_and(|word| word.eq_ignore_ascii_case("true"));
        let count_type = match stored.ty.class() {
            Class::Signed if is_unsigned => ElementType::of(Class::Unsigned, stored.ty.size()),
            Class::Signed | Class::Unsigned | Class::Float => Some(stored.ty),
            Class::Bool | Class::Complex => None,
        };
        let Some(counts) = count_type.and_then(|ty| stored.reinterpreted(ty)) else {
            return Ok(None);
        };

        let scale = Factor::named(SCALE, attributes)?;
        let offset = Factor::named(OFFSET, attributes)?;
        let counts_fit_f32 = counts.ty.size() <= 2 || counts.ty == ElementType::F32;
        let factors_are_f32 = [&scale, &offset]
            .into_iter()
            .flatten()
            .all(|factor| factor.is_f32);
        let has_offset_alone = offset.is_some() && scale.is_none();
        let is_f32 = counts_fit_f32 && factors_are_f32 && !has_offset_alone;
        Ok(Some(Self {
            ty: if is_f32 {
                ElementType::F32
            } else {
                ElementType::F64
            },
            scale: scale.map(|scale| scale.value),
            offset: offset.map(|offset| offset.value),
            fills: fills(attributes, [stored.ty, counts.ty])?,
            counts,
        }))
    }

    pub(in crate::node) fn is_scaled(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }

    /// It is false for a count that cannot be read. The request for the value then reports why.
    #[inline(never)]
    pub(in crate::node) fn is_fill(&self, row: usize) -> bool {
        let count = self
            .counts
            .with_page(row..row + 1, |count| Ok(self.stands_for_missing(count)));
        count.unwrap_or(false)
    }

    fn stands_for_missing(&self, count: &[u8]) -> bool {
        let is_nan = |bytes| matches!(Number::read(self.counts.ty, bytes), Ok(Number::Float(float)) if float.is_nan());
        self.fills
            .iter()
            .any(|fill| fill == count || (is_nan(fill) && is_nan(count)))
    }

    /// Reads the values of a range, with NaN for those that are missing.
    pub(in crate::node) fn read(&self, range: Range<usize>, target: &mut [u8]) -> Result<()> {
        let count_size = self.counts.ty.size();
        let mut counts = Vec::new();
        let mut floats = Vec::new();
        let starts = range.step_by(BLOCK_LEN);
        for (start, values) in starts.zip(target.chunks_mut(BLOCK_LEN * self.ty.size())) {
            let len = values.len() / self.ty.size();
            memory::resize(&mut counts, len * count_size)?;
            self.counts
                .read(start..start + len, self.counts.ty, &mut counts)?;
            self.widen(&counts, &mut floats)?;
            self.scale_into(&floats, values);
        }
        Ok(())
    }

    /// Sets `floats` to the counts, with NaN for those that are missing.
    fn widen(&self, counts: &[u8], floats: &mut Vec<f64>) -> Result<()> {
        floats.clear();
        match self.counts.ty {
            ElementType::I8 => self.widen_exactly::<i8>(counts, floats),
            ElementType::U8 => self.widen_exactly::<u8>(counts, floats),
            ElementType::I16 => self.widen_exactly::<i16>(counts, floats),
            ElementType::U16 => self.widen_exactly::<u16>(counts, floats),
            ElementType::I32 => self.widen_exactly::<i32>(counts, floats),
            ElementType::F32 => self.widen_exactly::<f32>(counts, floats),
            ElementType::F64 => self.widen_exactly::<f64>(counts, floats),
            ty => {
                for count in counts.chunks_exact(ty.size()) {
                    let mut float = f64::NAN.to_le_bytes();
                    if !self.stands_for_missing(count) {
                        convert(ty, count, ElementType::F64, &mut float)
                            .map_err(|(_, error)| error)?;
                    }
                    floats.push(f64::from_le_bytes(float));
                }
            }
        }
        Ok(())
    }

    /// The same, much faster, for the usual types. An `f64` holds each of their values.
    fn widen_exactly<T: Pod + Into<f64>>(&self, counts: &[u8], floats: &mut Vec<f64>) {
        let widened = |count: &[u8]| -> f64 { pod_read_unaligned::<T>(count).into() };
        floats.extend(counts.chunks_exact(size_of::<T>()).map(widened));
        for fill in self.fills.iter().map(|fill| widened(fill)) {
            for float in floats.iter_mut() {
                *float = if *float == fill { f64::NAN } else { *float };
            }
        }
    }

    fn scale_into(&self, floats: &[f64], values: &mut [u8]) {
        let scale = self.scale.unwrap_or(1.0);
        // Adding a negative zero changes nothing, not even the sign of a zero.
        let offset = self.offset.unwrap_or(-0.0);
        if self.ty == ElementType::F32 {
            for (value, &float) in values.as_chunks_mut().0.iter_mut().zip(floats) {
                *value = (float as f32 * scale as f32 + offset as f32).to_le_bytes();
            }
        } else {
            for (value, &float) in values.as_chunks_mut().0.iter_mut().zip(floats) {
                *value = (float * scale + offset).to_le_bytes();
            }
        }
    }
}

/// A scale or an offset.
struct Factor {
    value: f64,
    is_f32: bool,
}

impl Factor {
    fn named(name: &str, attributes: Attributes<'_>) -> Result<Option<Self>> {
        let Some(attribute) = attributes.scalar(name)? else {
            return Ok(None);
        };
        let is_f32 =
            matches!(attribute.body(), Body::Numbers(numbers) if numbers.ty == ElementType::F32);
        let value = Cursor::from(attribute).number();
        let value = value.map_err(|error| error.malformed(format_args!("netCDF's `{name}`")))?;
        Ok(Some(Self { value, is_f32 }))
    }
}

/// The fill values, each in the first of `count_types` that holds it. One that none holds never occurs.
fn fills(attributes: Attributes<'_>, count_types: [ElementType; 2]) -> Result<Vec<Vec<u8>>> {
    let mut fills = Vec::new();
    for attribute in FILLS.iter().filter_map(|name| attributes.find(name)) {
        let Some(array) = attribute.bare()?.number_array()? else {
            continue;
        };
        let ty = array.numbers().ty;
        for fill in array
            .numbers()
            .words(array.range())?
            .bytes()
            .chunks_exact(ty.size())
        {
            fills.extend(count_types.iter().find_map(|&to| as_count(ty, fill, to)));
        }
    }
    Ok(fills)
}

/// A float is rounded, since `missing_value` is often a double beside data that is not.
fn as_count(from: ElementType, fill: &[u8], to: ElementType) -> Option<Vec<u8>> {
    let mut count = vec![0; to.size()];
    match Number::read(from, fill).ok()? {
        Number::Float(float) if to.is_integer() && float.fract() == 0.0 => {
            convert(
                ElementType::I128,
                &(float as i128).to_le_bytes(),
                to,
                &mut count,
            )
            .ok()?;
        }
        _ => convert(from, fill, to, &mut count).ok()?,
    }
    Some(count)
}
