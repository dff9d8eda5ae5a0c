//! Recognising sparse vectors and matrices among the records, and laying them out.

use std::borrow::Cow;

use super::compound::interleave;
use super::place::{Marker, Place, Placed, text_attribute};
use crate::array::crates::{COMPRESSED, SPARSE, STORAGE};
use crate::element::{ElementType, convert};
use crate::error::Result;
use crate::format::{Form, names};
use crate::h5::{Data, Datatype, Object};
use crate::ser::View;
use crate::ser::column::Kind;

/// Sparse lines back to back: vectors, or the rows or columns of a matrix.
pub(in crate::ser) struct Lines<'a> {
    pub form: Form,
    /// The dimension of each line, or one for them all.
    pub dims: Vec<usize>,
    /// Starts at 0.
    offsets: Vec<usize>,
    /// As `i64`, the only width that SciPy slices and that holds any index.
    pub indices: Cow<'a, [u8]>,
    pub ty: ElementType,
    pub values: &'a [u8],
    by_rows: bool,
}

impl Lines<'_> {
    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether the parts agree, which tells a sparse array from a look-alike.
    fn checked(self) -> Option<Self> {
        let (indices, count) = (self.indices.as_chunks::<8>().0, self.values.len() / self.ty.size());
        let line_is_valid = |(line, bounds): (usize, &[usize])| {
            let dim = self.dims[line.min(self.dims.len() - 1)] as u64;
            let mut indices = indices.get(bounds[0]..bounds[1])?.iter().map(|&index| u64::from_le_bytes(index));
            indices.try_fold(0, |least, index| (least <= index && index < dim).then(|| index + 1))
        };
        let valid = indices.len() == count
            && self.offsets.last() == Some(&count)
            && self.dims.iter().all(|&dim| i64::try_from(dim).is_ok())
            && self.offsets.windows(2).enumerate().all(|line| line_is_valid(line).is_some());
        valid.then_some(self)
    }
}

impl<'a> View<'a> {
    /// The fields of a struct with this name and just these fields. A `Value` has no name.
    fn fields_of(self, name: &str, expected: impl Iterator<Item = &'static str>, anonymous: bool) -> Option<Vec<Self>> {
        let Kind::Record(record) = self.kind() else { return None };
        let named = record.name == name || anonymous && record.name.is_empty();
        let complete = named
            && self
                .fields(record)
                .map(|(field, view)| (&*field.name, view.len()))
                .eq(expected.map(|name| (name, self.len())));
        complete.then(|| self.children().into_iter().map(Self::narrow).collect())
    }

    /// The numbers in a range of lists. An empty list may not have shown their type.
    fn listed_numbers(self, unknown: ElementType) -> Option<(ElementType, &'a [u8])> {
        let items = self.items()?;
        items.numbers().or((items.len() == 0).then_some((unknown, &[])))
    }

    fn listed_indices(self) -> Option<Cow<'a, [u8]>> {
        match self.listed_numbers(ElementType::U64).filter(|numbers| numbers.0.is_integer())? {
            (ElementType::U64 | ElementType::I64, bytes) => Some(bytes.into()),
            (ty, bytes) => {
                let mut wide = vec![0; bytes.len() / ty.size() * 8];
                convert(ty, bytes, ElementType::I64, &mut wide).ok().map(|()| wide.into())
            }
        }
    }

    /// For a narrowed view: its rows as sparse vectors, if that is what they are.
    pub(in crate::ser) fn sparse(self) -> Option<Lines<'a>> {
        let (form, fields) = SPARSE
            .iter()
            .find_map(|shape| Some((shape.form, self.fields_of(shape.name, shape.fields.into_iter(), false)?)))?;
        let offsets = |list: Self| match list.kind() {
            Kind::List(offsets, _) => Some(
                offsets[list.start..=list.end].iter().map(|offset| offset - offsets[list.start]).collect::<Vec<_>>(),
            ),
            _ => None,
        };
        let ((ty, values), own) = (fields[2].listed_numbers(ElementType::F64)?, offsets(fields[2]));
        let offsets = offsets(fields[1]).filter(|offsets| Some(offsets) == own.as_ref())?;
        let mut dims = fields[0].sizes()?;
        if dims.iter().all(|&dim| dim == dims[0]) {
            dims.truncate(1);
        }
        Lines { form, dims, offsets, indices: fields[1].listed_indices()?, ty, values, by_rows: true }.checked()
    }

    /// For one row: its lines, if it is a CSR or CSC matrix.
    pub(super) fn compressed(self) -> Option<Lines<'a>> {
        let (shape, mut fields) = COMPRESSED
            .iter()
            .find_map(|shape| Some((shape, self.fields_of(shape.name, shape.field_names(), true)?)))?;
        let by_rows = shape.by_rows.or_else(|| {
            fields
                .remove(0)
                .label(0)
                .and_then(|label| STORAGE.1.iter().position(|&name| name == label))
                .map(|position| position == 1)
        })?;
        let (rows, cols) = (fields[0].sizes()?[0], fields[1].sizes()?[0]);
        let (len, dim) = if by_rows { (rows, cols) } else { (cols, rows) };
        let mut offsets: Vec<usize> = bytemuck::pod_collect_to_vec(&fields[2].listed_indices()?);
        // sprs's view into a larger matrix starts at its own offset, which SciPy refuses.
        let is_view =
            matches!(self.kind(), Kind::Record(record) if record.name == shape.name && shape.by_rows.is_none());
        let (first, sorted) = (*offsets.first().filter(|&&first| first == 0 || is_view)?, offsets.is_sorted());
        offsets.iter_mut().for_each(|offset| *offset = offset.wrapping_sub(first));
        let (ty, values) = fields[4].listed_numbers(ElementType::F64)?;
        let lines = Lines {
            form: shape.form,
            dims: vec![dim],
            offsets,
            indices: fields[3].listed_indices()?,
            ty,
            values,
            by_rows,
        };
        (sorted && lines.len() == len).then(|| lines.checked())?
    }
}

fn write_sizes(object: &Object, name: &str, shape: &[usize], sizes: &[usize]) -> Result<()> {
    object.write_attribute(name, Some(shape), &Data::numbers(ElementType::I64, bytemuck::cast_slice(sizes))?)
}

/// A dataset of this shape that holds a reference to each vector's own dataset.
pub(super) fn by_reference(vectors: &Lines<'_>, shape: &[usize], place: Place<'_>) -> Result<Placed> {
    let entry = Datatype::packed(&[
        (names::INDEX, Datatype::number(ElementType::I64)?),
        (names::VALUE, Datatype::number(vectors.ty)?),
    ])?;
    let entries = interleave(&[(&vectors.indices, 8), (vectors.values, vectors.ty.size())], vectors.indices.len() / 8)?;
    place.for_references(vectors.form, |place, name| {
        let (group, storage) = (place.referenced(name)?, place.storage());
        let write = |(index, bounds): (usize, &[usize])| {
            let data = Data::new(entry.clone(), &entries[bounds[0] * entry.size()..bounds[1] * entry.size()]);
            let dataset = group.object.write_dataset(&index.to_string(), &[bounds[1] - bounds[0]], &data, storage)?;
            dataset.address().and_then(|address| dataset.close().map(|()| address))
        };
        let addresses = vectors.offsets.windows(2).enumerate().map(write).collect::<Result<Vec<_>>>()?;
        group.finish()?;
        place.dataset_by(|parent, name| {
            let table = parent.write_dataset(
                name,
                shape,
                &Data::new(Datatype::reference()?, bytemuck::cast_slice(&addresses)),
                Default::default(),
            )?;
            write_sizes(&table, names::DIM, if vectors.dims.len() == 1 { &[] } else { shape }, &vectors.dims)
                .map(|()| table)
        })
    })
}

/// A group in anndata's layout. Vectors become the rows of a matrix as wide as the widest.
pub(super) fn matrix(lines: &Lines<'_>, place: Place<'_>) -> Result<Placed> {
    place.marked(Marker::Form(lines.form), |place| {
        let group = place.group(None)?;
        let dim = lines.dims.iter().copied().max().unwrap_or(0);
        text_attribute(&group.object, names::ENCODING_TYPE, if lines.by_rows { names::CSR } else { names::CSC })?;
        text_attribute(&group.object, names::ENCODING_VERSION.0, names::ENCODING_VERSION.1)?;
        write_sizes(
            &group.object,
            names::SHAPE,
            &[2],
            &if lines.by_rows { [lines.len(), dim] } else { [dim, lines.len()] },
        )?;
        let parts = [
            (names::DATA, lines.ty, lines.values),
            (names::INDICES, ElementType::I64, &lines.indices),
            (names::INDPTR, ElementType::I64, bytemuck::cast_slice(&lines.offsets)),
            (names::DIM, ElementType::I64, bytemuck::cast_slice(&lines.dims)),
        ];
        for (name, ty, bytes) in &parts[..if lines.dims.len() > 1 { 4 } else { 3 }] {
            group.place(name.to_string()).dataset(&[bytes.len() / ty.size()], &Data::numbers(*ty, *bytes)?)?;
        }
        group.finish()
    })
}
