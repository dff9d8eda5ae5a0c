//! Values that have several holders. The first holder stores the value, and the others link to it.

use std::collections::HashSet;

use super::group::Group;
use super::place::{Marker, Place, Placed};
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
        let mut linked = HashSet::new();
        for &number in numbers {
            let name = linked.len().to_string();
            if linked.insert(number) {
                targets.member(&name, |place| write(holders, number, place))?;
            }
        }
        targets.finish()?;

        let known = place.job.shared_addresses.borrow();
        let addresses: Vec<_> = numbers.iter().map(|number| known[number]).collect();
        let references = Data::new(LibraryType::reference()?, bytemuck::cast_slice(&addresses));
        place.dataset(&[numbers.len()], &references)
    })
}
