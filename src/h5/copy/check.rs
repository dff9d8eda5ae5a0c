//! Reading a finished copy back, and comparing it with its original.

use super::Copies;
use super::elements::{for_each_batch, has_data};
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::base::region::Region;
use crate::parse::{Cells, Dataset, Datatype, Object, ObjectKind, Type};

/// How much of a copy is compared with its original.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CheckScope {
    /// The objects that libhdf5 may have copied wrongly.
    Doubtful,
    /// All names, attributes and data, since the original is about to be replaced.
    Everything,
}

impl Copies {
    /// Whether [`CheckScope::Doubtful`] has anything to check.
    pub(crate) fn are_any_doubtful(&self) -> bool {
        !self.doubtful.is_empty()
    }

    /// Fails unless the copy, which has been closed and opened again, holds what `source` does.
    pub(crate) fn check(&self, source: &Object, copy: &Object, scope: CheckScope) -> Result<()> {
        for (position, original) in self.originals.iter().enumerate() {
            let is_in_scope =
                scope == CheckScope::Everything || self.doubtful.contains(&original.address);
            if !is_in_scope {
                continue;
            }
            let compare = || {
                let copy = copy.dereference(self.addresses[&original.address])?;
                self.check_object(source.dereference(original.address)?, copy)
            };
            let result = source.budget().separately(compare);
            result.map_err(|error| self.locate(error, position))?;
        }
        Ok(())
    }

    fn check_object(&self, original: Object, copy: Object) -> Result<()> {
        let attributes = original.attributes()?;
        if sorted(attributes.clone()) != sorted(copy.attributes()?) {
            return Err(differs("attributes"));
        }
        for name in attributes {
            self.check_attribute(&original, &copy, &name)
                .map_err(|error| error.within(format_args!("@{name}")))?;
        }
        if sorted(original.link_names()?) != sorted(copy.link_names()?) {
            return Err(differs("members"));
        }
        if original.kind() == ObjectKind::Dataset {
            self.check_dataset(&Dataset::without_sources(original, None)?, copy)?;
        }
        Ok(())
    }

    fn check_attribute(&self, original: &Object, copy: &Object, name: &str) -> Result<()> {
        let datatype = original.attribute(name)?.datatype;
        let (old_extent, old) = original.read_attribute(name)?;
        let (new_extent, new) = copy.read_attribute(name).map_err(as_difference)?;
        if old_extent.shape != new_extent.shape || !self.agree(&datatype, &old, &new) {
            return Err(differs("values"));
        }
        Ok(())
    }

    fn check_dataset(&self, original: &Dataset, copy: Object) -> Result<()> {
        if original.is_elsewhere() || !has_data(original)? {
            return Ok(());
        }
        let copy = Dataset::without_sources(copy, None)?;
        let shape = &original.extent.shape;
        if copy.extent.shape != *shape {
            return Err(differs("elements"));
        }

        let check_region = |region: Region| {
            let region = region.clipped_to(shape);
            let old = read_cells(original, &region)?;
            let new = read_cells(&copy, &region).map_err(as_difference)?;
            if self.agree(&original.datatype, &old, &new) {
                Ok(())
            } else {
                Err(differs("values"))
            }
        };
        match original.chunk() {
            Some(_) => original.for_each_stored_chunk(|region, _| check_region(region)),
            None => for_each_batch(original, check_region),
        }
    }

    /// Whether elements of this type are the same, once each reference is taken for its copy.
    fn agree(&self, datatype: &Datatype, old: &Cells, new: &Cells) -> bool {
        match (datatype.ty(), old, new) {
            (_, Cells::Numbers(_, old), Cells::Numbers(_, new)) => old == new,
            (_, Cells::Labels(_, old, _), Cells::Labels(_, new, _)) => old == new,
            (_, Cells::Text(old, _), Cells::Text(new, _)) => old == new,
            // A reference to a region names a place in a heap, which each file has its own of.
            (_, Cells::Opaque(_, old), Cells::Opaque(_, new)) => {
                old == new || datatype.has_references()
            }
            (_, Cells::References(old), Cells::References(new)) => {
                let copied = old
                    .iter()
                    .map(|address| self.addresses.get(address).unwrap_or(&0));
                copied.eq(new)
            }
            (Type::Array(_, item), Cells::Arrays(_, old), Cells::Arrays(_, new)) => {
                self.agree(item, old, new)
            }
            (
                Type::Sequence(item),
                Cells::Sequences(old_offsets, old),
                Cells::Sequences(new_offsets, new),
            ) => old_offsets == new_offsets && self.agree(item, old, new),
            (Type::Compound(fields), Cells::Record(old), Cells::Record(new)) => {
                fields.iter().zip(old).all(|(field, (name, old))| {
                    let new = new.iter().find(|(new_name, _)| new_name == name);
                    new.is_some_and(|(_, new)| self.agree(&field.datatype, old, new))
                })
            }
            _ => false,
        }
    }
}

fn read_cells(dataset: &Dataset, region: &Region) -> Result<Cells> {
    let object = &dataset.object;
    object
        .budget()
        .separately(|| object.cells(&dataset.datatype, dataset.read_region_to_vec(region)?))
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

/// A copy that cannot be read must not pass for damage in the original.
fn as_difference(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Malformed | ErrorKind::Hdf5 => differs("values"),
        _ => error,
    }
}

fn differs(what: &str) -> Error {
    error!(
        Unsupported,
        "the copy would have other {what} than the original, so it is not made"
    )
}
