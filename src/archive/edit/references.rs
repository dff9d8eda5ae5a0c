//! Which objects of another tool's file are pointed to by references. libhdf5 counts only links.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use crate::base::error::{IfReadable, Result};
use crate::h5::freed_with;
use crate::parse::{Address, Object, PointerKind, Target};

/// For each object, those that have a reference to it.
type Holders = HashMap<Address, HashSet<Address>>;

/// The file is gone through once, when this is first asked. Our edits add no reference to an object
/// that was there.
#[derive(Default)]
pub(super) struct References(Mutex<Option<Holders>>);

impl References {
    /// The objects that would be freed with a link to `top`, though a reference from elsewhere leads to
    /// them. The caller keeps those, and removes the link.
    pub(super) fn still_needed(&self, top: &Object) -> Result<HashSet<Address>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let holders = match &mut *known {
            Some(holders) => holders,
            None => known.insert(find_holders(top)?),
        };
        let mut needed = HashSet::new();
        loop {
            let freed = freed_with(top, |address| needed.contains(&address))?;
            let freed: HashSet<Address> = freed.into_iter().collect();
            let is_held = |address: &&Address| {
                let holders = holders.get(address);
                holders.is_some_and(|holders| !holders.is_subset(&freed))
            };
            let held: Vec<Address> = freed.iter().filter(is_held).copied().collect();
            if held.is_empty() {
                holders.retain(|_, holders| {
                    holders.retain(|holder| !freed.contains(holder));
                    !holders.is_empty()
                });
                return Ok(needed);
            }
            // What stays may have references of its own.
            needed.extend(held);
        }
    }
}

/// Goes through all that the root leads to. Some tools have objects that only references lead to.
fn find_holders(any: &Object) -> Result<Holders> {
    let root = any.file_root()?;
    let mut holders = Holders::new();
    let mut seen = HashSet::from([root.address()]);
    let mut unvisited = vec![root];
    while let Some(object) = unvisited.pop() {
        for link in object.links()? {
            if let Target::Hard(member) = link.target
                && seen.insert(member)
            {
                unvisited.push(object.relative(member)?);
            }
        }
        for target in object.pointers(PointerKind::Object)?.objects {
            holders.entry(target).or_default().insert(object.address());
            // A reference may lead nowhere.
            if seen.insert(target) {
                unvisited.extend(object.relative(target).ok_if_readable()?);
            }
        }
    }
    Ok(holders)
}
