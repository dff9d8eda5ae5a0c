//! Copying every object of a file into another file.
//!
//! The original is read by the parser, and libhdf5 only creates the copy. That takes two passes. The
//! first creates every object empty, and the second fills them, once every reference has somewhere
//! to point.

mod check;
mod create;
mod elements;
mod properties;
mod structure;

pub(crate) use check::CheckScope;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hdf5::globals::H5P_FILE_CREATE;

use super::properties::{Versions, new_list, set_user_block};
use super::{Builder, LibraryFile};
use crate::base::codec::Compression;
use crate::base::error::{Error, Result, bail};
use crate::base::store::ByteStore;
use crate::parse::{Address, Object};

/// Makes an empty store a file that can hold a copy of `root`.
pub(crate) fn create_file(
    store: Arc<dyn ByteStore>,
    root: &Object,
    user_block: u64,
) -> Result<Arc<LibraryFile>> {
    let fcpl = new_list(&H5P_FILE_CREATE)?;
    structure::order_of(root)?.apply_to(&fcpl)?;
    set_user_block(&fcpl, user_block)?;
    LibraryFile::create_with(store, &fcpl, Versions::From18)
}

/// Copies all that `source` leads to into the empty root group `target`.
///
/// A `compression` of `None` keeps each dataset's filters. The datasets that are to be `joined` are
/// stored in one piece, although they could grow.
pub(crate) fn objects(
    source: &Object,
    target: &Builder,
    compression: Option<Compression>,
    joined: &HashSet<Address>,
) -> Result<Copies> {
    let mut copier = Copier {
        source,
        target,
        compression,
        joined,
        copies: Copies::default(),
        kept_open: HashMap::new(),
    };
    copier
        .copies
        .record(source.address(), target.address()?, None);
    copier.for_each_object(Copier::create_members)?;
    copier.for_each_object(Copier::fill)?;
    for pair in copier.kept_open.into_values() {
        pair.copy.close()?;
    }
    Ok(copier.copies)
}

/// Which object has become which.
#[derive(Default)]
pub(crate) struct Copies {
    /// The originals, in the order that they were found.
    originals: Vec<Original>,
    /// The address of each copy, by the address of its original.
    addresses: HashMap<Address, Address>,
    /// The originals that libhdf5 may copy wrongly: those with a filter which we do not write
    /// ourselves, and those with a type that [trips it up](super::in_memory::may_be_miswritten).
    doubtful: HashSet<Address>,
}

struct Original {
    address: Address,
    /// It is `None` for the root.
    found_at: Option<FoundAt>,
}

/// Where an object was first seen, so that an error can name its path.
#[derive(Clone)]
struct FoundAt {
    /// A position in [`Copies::originals`].
    parent: usize,
    name: String,
}

impl Copies {
    fn record(&mut self, address: Address, copy: Address, found_at: Option<FoundAt>) {
        self.addresses.insert(address, copy);
        self.originals.push(Original { address, found_at });
    }

    /// Adds the path of the original at `position` to an error.
    fn locate(&self, mut error: Error, mut position: usize) -> Error {
        while let Some(found_at) = &self.originals[position].found_at {
            error = error.within(&found_at.name);
            position = found_at.parent;
        }
        error
    }
}

/// An object and its copy.
struct Pair {
    original: Object,
    copy: Builder,
}

impl Pair {
    fn share(&self) -> Result<Self> {
        Ok(Self {
            original: self.original.clone(),
            copy: self.copy.share()?,
        })
    }
}

/// One copy of a file, while it is being made.
struct Copier<'a> {
    source: &'a Object,
    target: &'a Builder,
    compression: Option<Compression>,
    joined: &'a HashSet<Address>,
    copies: Copies,
    /// Named datatypes and the targets of fill values. They are needed before they have a name, and
    /// libhdf5 frees an object that closes without one.
    kept_open: HashMap<Address, Pair>,
}

impl Copier<'_> {
    /// Runs one pass over all objects, also over those that the pass itself finds.
    fn for_each_object(&mut self, pass: fn(&mut Self, usize, &Pair) -> Result<()>) -> Result<()> {
        let mut position = 0;
        while position < self.copies.originals.len() {
            self.visit(position, pass)
                .map_err(|error| self.copies.locate(error, position))?;
            position += 1;
        }
        Ok(())
    }

    fn visit(
        &mut self,
        position: usize,
        pass: fn(&mut Self, usize, &Pair) -> Result<()>,
    ) -> Result<()> {
        let address = self.copies.originals[position].address;
        let pair = match self.kept_open.get(&address) {
            Some(pair) => pair.share()?,
            None => Pair {
                original: self.source.dereference(address)?,
                copy: self.open_copy(address)?,
            },
        };
        pass(self, position, &pair)?;
        pair.copy.close()
    }

    /// Opens the copy of the original at `address`, which must have a name by now.
    fn open_copy(&self, address: Address) -> Result<Builder> {
        self.target.open_address(self.copy_address(address)?)
    }

    fn copy_address(&self, original: Address) -> Result<Address> {
        match self.copies.addresses.get(&original) {
            Some(&copy) => Ok(copy),
            None => bail!(
                Malformed,
                "a reference points to address {original}, where no named object is"
            ),
        }
    }
}
