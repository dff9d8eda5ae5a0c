//! Taking a member out of its group, and deciding what goes with it.

use std::collections::HashSet;

use super::references::References;
use crate::base::error::Result;
use crate::h5::{self, Editor};
use crate::layout::Host;
use crate::parse::{Address, Object};

/// Removes a link if there is one. What nothing else leads to is erased.
pub(super) fn unlink(
    group: &Editor,
    name: &str,
    host: Host,
    references: &References,
) -> Result<()> {
    if !group.has_link(name)? {
        return Ok(());
    }
    let builder = group.as_builder();
    let address = group.parsed()?.link_address(name)?;
    let Some(address) = address.filter(|&address| builder.file().was_there_at_opening(address))
    else {
        return group.remove_link(name);
    };

    // Another tool's reference must not lead to whatever is stored in its object's place next.
    let top = group.parsed()?.relative(address)?;
    let mut kept = HashSet::new();
    if host == Host::Foreign {
        let unknown = |error: crate::Error| error.during("looking for references to this member");
        kept = references.still_needed(&top).map_err(unknown)?;
    }
    let freed = h5::freed_with(&top, |address| kept.contains(&address))?;
    if !are_known_to_library(&top, &freed)? {
        // libhdf5 would free some parts, fail, and keep the link.
        return group.abandon_link(name, &freed);
    }
    for address in kept {
        builder.open_address(address)?.keep_forever()?;
    }
    group.remove_link(name)
}

/// Whether libhdf5 is new enough to decode these objects of `file`.
fn are_known_to_library(file: &Object, objects: &[Address]) -> Result<bool> {
    for &address in objects {
        if !h5::can_decode(&file.relative(address)?)? {
            return Ok(false);
        }
    }
    Ok(true)
}
