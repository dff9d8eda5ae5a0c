//! Elements of any datatype, taken apart into owned columns.

use super::fields::until_nul;
use super::metadata::Metadata;
use super::structure::global_heap::GlobalHeap;
use super::{Address, Datatype, Field, Object, Padding, Reference, ReferenceEncoding, Type};
use crate::base::element::{ElementType, Number};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::strings::Strings;

pub(crate) enum Cells {
    Numbers(ElementType, Vec<u8>),
    /// The numbers of an enum, and its members.
    Labels(ElementType, Vec<u8>, Vec<(String, Number)>),
    /// Strings as stored, and what fills the end of each.
    Text(Strings, Option<Padding>),
    Record(Vec<(String, Cells)>),
    /// Arrays of one shape, and their elements back to back.
    Arrays(Vec<usize>, Box<Cells>),
    /// Where each sequence starts, then where the last ends; and their elements.
    Sequences(Vec<usize>, Box<Cells>),
    /// Classic references to objects. A null one is zero.
    References(Vec<Address>),
    /// References as HDF5 1.12 has revised them, and as many stored bytes for each.
    RevisedReferences(Vec<Option<Reference>>, Strings),
    Opaque(usize, Vec<u8>),
}

impl Object {
    /// Takes apart elements that are stored in this object's file.
    pub(crate) fn cells(&self, datatype: &Datatype, stored: Vec<u8>) -> Result<Cells> {
        split(self.metadata(), datatype, stored)
    }

    /// The stored items of one element of a [`Type::Text`] or a [`Type::Sequence`].
    pub(crate) fn variable_items(&self, element: &[u8], item_size: usize) -> Result<Vec<u8>> {
        let mut heap = GlobalHeap::new(self.metadata());
        let items = heap.items(element, item_size)?;
        self.budget().spend(items.len(), 1)?;
        Ok(items.to_vec())
    }

    /// What one element of a [`Type::Reference`] points to, unless it is null.
    pub(crate) fn reference(
        &self,
        encoding: ReferenceEncoding,
        element: &[u8],
    ) -> Result<Option<Reference>> {
        Reference::parse(self.metadata(), encoding, element)
    }
}

fn split(metadata: Metadata<'_>, datatype: &Datatype, stored: Vec<u8>) -> Result<Cells> {
    let size = datatype.size();
    if let Type::Converted(ty, _) = datatype.ty() {
        // Only the stored bytes have been charged, and the elements can be much wider.
        let growth = ty.size().saturating_sub(size);
        metadata
            .operation
            .budget
            .afford(stored.len() / size, growth)?;
    }
    Ok(match datatype.ty() {
        Type::Number(ty) | Type::Converted(ty, _) => Cells::Numbers(*ty, datatype.widen(stored)?),
        Type::Labels(base, members) => {
            let ty = base.element().expect("an enum is made of numbers");
            Cells::Labels(ty, base.widen(stored)?, members.clone())
        }
        Type::FixedText(padding) => Cells::Text(Strings::of_width(stored, size), Some(*padding)),
        Type::Text => Cells::Text(strings(metadata, &stored, size)?, None),
        Type::Compound(fields) => {
            let mut columns = Vec::with_capacity(fields.len());
            for field in fields {
                let column = split(metadata, &field.datatype, column(&stored, size, field)?)?;
                columns.push((field.name.as_str().to_owned(), column));
            }
            Cells::Record(columns)
        }
        Type::Array(shape, item) => {
            Cells::Arrays(shape.clone(), Box::new(split(metadata, item, stored)?))
        }
        Type::Sequence(item) => sequences(metadata, &stored, size, item)?,
        Type::Reference(ReferenceEncoding::Object) => {
            let width = metadata.widths().address;
            let addresses = stored
                .chunks_exact(size)
                .map(|element| metadata.fields(element, "a reference").number(width));
            Cells::References(addresses.collect::<Result<_>>()?)
        }
        Type::Reference(ReferenceEncoding::Revised) => {
            let mut references = Vec::new();
            for element in stored.chunks_exact(size) {
                metadata.operation.budget.spend(1, size_of::<Reference>())?;
                references.push(Reference::parse(
                    metadata,
                    ReferenceEncoding::Revised,
                    element,
                )?);
            }
            Cells::RevisedReferences(references, Strings::of_width(stored, size))
        }
        Type::Reference(ReferenceEncoding::Region) | Type::Opaque => Cells::Opaque(size, stored),
    })
}

/// One field of each of the `records`.
fn column(records: &[u8], record_size: usize, field: &Field) -> Result<Vec<u8>> {
    /// With the size a constant, each copy is one instruction.
    #[inline(always)]
    fn gather(records: &[u8], record_size: usize, offset: usize, column: &mut [u8], size: usize) {
        let targets = column.chunks_exact_mut(size);
        for (target, record) in targets.zip(records.chunks_exact(record_size)) {
            target.copy_from_slice(&record[offset..offset + size]);
        }
    }

    let size = field.datatype.size();
    let mut column = memory::zeroed(records.len() / record_size * size)?;
    match size {
        4 => gather(records, record_size, field.offset, &mut column, 4),
        8 => gather(records, record_size, field.offset, &mut column, 8),
        _ => gather(records, record_size, field.offset, &mut column, size),
    }
    Ok(column)
}

fn strings(metadata: Metadata<'_>, stored: &[u8], size: usize) -> Result<Strings> {
    let mut heap = GlobalHeap::new(metadata);
    let mut strings = Strings::default();
    for element in stored.chunks_exact(size) {
        let string = heap.items(element, 1)?;
        metadata.operation.budget.spend(string.len(), 1)?;
        strings.push(until_nul(string));
    }
    Ok(strings)
}

fn sequences(metadata: Metadata<'_>, stored: &[u8], size: usize, item: &Datatype) -> Result<Cells> {
    let mut heap = GlobalHeap::new(metadata);
    let mut offsets = vec![0];
    let mut items = Vec::new();
    for element in stored.chunks_exact(size) {
        let sequence = heap.items(element, item.size())?;
        metadata.operation.budget.spend(sequence.len(), 1)?;
        items.extend_from_slice(sequence);
        offsets.push(items.len() / item.size());
    }
    let items = split(metadata, item, items)?;
    Ok(Cells::Sequences(offsets, Box::new(items)))
}
