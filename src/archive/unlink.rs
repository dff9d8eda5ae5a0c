//! Taking a member out of its group, and deciding whether its space may be used again.

use std::collections::HashSet;

use crate::base::error::Result;
use crate::h5::{self, Editor};
use crate::layout::Host;
use crate::parse::{Object, Target};

/// Removes a link if there is one.
///
/// libhdf5 frees what no link leads to any more. In two cases it must not, and the object then stays
/// in the file without a name:
///
/// - Another tool's references may point to it. They would lead to whatever is stored there next.
/// - libhdf5 is too old for some part of it. It would free the others, fail, and keep the link.
pub(super) fn unlink(group: &Editor, name: &str, host: Host) -> Result<()> {
    if !group.has_link(name)? {
        return Ok(());
    }
    let parsed = group.parsed()?;
    if let Some(address) = parsed.link_address(name)?
        && group.as_builder().file().was_there_at_opening(address)
    {
        let can_be_freed = || is_known_to_library(parsed.relative(address)?);
        if host == Host::Foreign || !can_be_freed().unwrap_or(false) {
            group.as_builder().open_address(address)?.keep_forever()?;
        }
    }
    group.remove_link(name)
}

/// Whether libhdf5 can decode an object and all that it leads to.
fn is_known_to_library(top: Object) -> Result<bool> {
    let mut seen = HashSet::from([top.address()]);
    let mut unvisited = vec![top.address()];
    while let Some(address) = unvisited.pop() {
        let object = top.relative(address)?;
        if !h5::can_decode(&object)? {
            return Ok(false);
        }
        for link in object.links()? {
            if let Target::Hard(member) = link.target
                && seen.insert(member)
            {
                unvisited.push(member);
            }
        }
    }
    Ok(true)
}
