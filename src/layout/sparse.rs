//! Writing sparse vectors and matrices.

use super::compound::pack;
use super::group::Group;
use super::place::{Marker, Place, Placed};
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::column::SparseLines;
use crate::format::names;
use crate::h5::{Data, DatasetOptions, LibraryType};
use crate::parse::Address;

/// Writes each vector as a dataset of its own, and a dataset of this shape with references to them.
pub(super) fn write_by_reference(
    vectors: &SparseLines<'_>,
    shape: &[usize],
    place: Place<'_>,
) -> Result<Placed> {
    place.for_references(vectors.form, |mut place| {
        let addresses = write_vectors(vectors, place.for_targets()?)?;
        let references = Data::new(LibraryType::reference()?, bytemuck::cast_slice(&addresses));
        let dims_shape = if vectors.dims.len() == 1 { &[] } else { shape };
        place.dataset_made_by(|parent, name| {
            let table =
                parent.write_dataset(name, shape, &references, DatasetOptions::default())?;
            table.write_attribute(names::DIM, Some(dims_shape), &Data::sizes(&vectors.dims)?)?;
            Ok(table)
        })
    })
}

/// Writes a group with a dataset of index and value pairs for each vector.
fn write_vectors(vectors: &SparseLines<'_>, place: Place<'_>) -> Result<Vec<Address>> {
    let indices = Data::numbers(ElementType::I64, &*vectors.indices)?;
    let values = Data::numbers(vectors.element, vectors.values)?;
    let entry_count = values.len();
    let members = [
        (names::INDEX.into(), indices),
        (names::VALUE.into(), values),
    ];
    let entries = pack(&members, entry_count)?.expect("two numbers make a compound");
    let entry_type = entries.datatype();
    let entry_bytes = entries.fixed_bytes().expect("numbers have a fixed size");

    let options = place.dataset_options();
    let group = Group::create(place, None)?;
    let mut addresses = Vec::with_capacity(vectors.len());
    for (index, bounds) in vectors.offsets.windows(2).enumerate() {
        let bytes = &entry_bytes[bounds[0] * entry_type.size()..bounds[1] * entry_type.size()];
        let data = Data::new(entry_type.clone(), bytes);
        let dataset =
            group
                .builder
                .write_dataset(&index.to_string(), &[data.len()], &data, options)?;
        addresses.push(dataset.address()?);
        dataset.close()?;
    }
    group.finish()?;
    Ok(addresses)
}

/// Writes a group in anndata's layout. Vectors become the rows of a matrix as wide as the widest.
pub(super) fn write_matrix(lines: &SparseLines<'_>, place: Place<'_>) -> Result<Placed> {
    let dim = lines.dims.iter().copied().max().unwrap_or(0);
    let (encoding, shape) = if lines.by_rows {
        (names::CSR, [lines.len(), dim])
    } else {
        (names::CSC, [dim, lines.len()])
    };
    let mut parts = vec![
        (names::DATA, Data::numbers(lines.element, lines.values)?),
        (
            names::INDICES,
            Data::numbers(ElementType::I64, &*lines.indices)?,
        ),
        (names::INDPTR, Data::sizes(&lines.offsets)?),
    ];
    if lines.dims.len() > 1 {
        parts.push((names::DIM, Data::sizes(&lines.dims)?));
    }

    place.marked(Marker::Form(lines.form), |place| {
        let group = Group::create(place, None)?;
        let (version_name, version) = names::ENCODING_VERSION;
        group
            .builder
            .write_text_attribute(names::ENCODING_TYPE, encoding)?;
        group.builder.write_text_attribute(version_name, version)?;
        group
            .builder
            .write_attribute(names::SHAPE, Some(&[2]), &Data::sizes(&shape)?)?;
        for (name, data) in &parts {
            group.place(name).dataset(&[data.len()], data)?;
        }
        group.finish()
    })
}
