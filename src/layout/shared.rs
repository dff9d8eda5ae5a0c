//! Values that have several holders. The first holder stores the value, and the others link to it.

use std::collections::HashSet;

use super::group::Group;
use super::place::{Job, Marker, Place, Placed};
use crate::base::error::Result;
use crate::column::View;
use crate::format::{Form, GroupKind};
use crate::h5::{Data, LibraryType};

/// Writes the shared value of this number, or one more link to it. `holder` is any view that has it.
pub(super) fn write(holder: View<'_>, number: usize, mut place: Place<'_>) -> Result<Placed> {
    let name = place.take_name()?;
    // The markers so far are this holder's alone, so they cannot go on the object that all share.
    if !place.markers.is_empty() {
        return place.wrapped(GroupKind::Value, |inner| write(holder, number, inner));
    }
    let job = place.job;
    let parent = place.parent;
    if let Some(&address) = job.shared_addresses.borrow().get(&number) {
        parent.add_link_to_address(&name, address)?;
        return Ok(Placed::Link);
    }
    place.marked(Marker::Shared, |place| place.value(holder.shared(number)))?;
    job.shared_addresses
        .borrow_mut()
        .insert(number, parent.address_of(&name)?);
    Ok(Placed::Link)
}

/// Writes a column of shared values as a dataset of references.
///
/// A reference does not keep its target alive, so each value is also linked from a group beside it.
pub(super) fn write_column(
    holders: View<'_>,
    numbers: &[usize],
    place: Place<'_>,
) -> Result<Placed> {
    place.for_references(Form::Shared, |mut place| {
        let mut targets = Group::create(place.for_targets()?, None)?;
        for (index, number) in distinct(numbers).enumerate() {
            targets.member(&index.to_string(), |place| write(holders, number, place))?;
        }
        targets.finish()?;
        let references = references_to(numbers, place.job)?;
        place.dataset(&[numbers.len()], &references)
    })
}

/// Each of these numbers once, in the order that they first occur.
pub(super) fn distinct(numbers: &[usize]) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    let numbers = numbers.iter().copied();
    numbers.filter(move |&number| seen.insert(number))
}

/// References to shared values that have been written.
pub(super) fn references_to(numbers: &[usize], job: &Job<'_>) -> Result<Data<'static>> {
    let known = job.shared_addresses.borrow();
    let addresses = numbers
        .iter()
        .flat_map(|number| known[number].to_le_bytes());
    Ok(Data::new(
        LibraryType::reference()?,
        Vec::from_iter(addresses),
    ))
}
