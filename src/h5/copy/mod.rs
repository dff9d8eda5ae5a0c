//! Copying every object of a file into another.
//!
//! `H5Ocopy` cannot change filters, and zeroes the references in compounds and sequences. So all
//! objects are created first, and filled once every reference has somewhere to point.

mod dataset;
mod references;

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use hdf5::globals::{H5P_FILE_CREATE, H5P_GROUP_CREATE};
use hdf5_sys::h5a::*;
use hdf5_sys::h5f::{H5F_ACC_EXCL, H5F_libver_t, H5Fcreate, H5Fget_create_plist};
use hdf5_sys::h5g::{H5Gcreate_anon, H5Gget_create_plist};
use hdf5_sys::h5l::{H5Lcreate_external, H5Lcreate_soft};
use hdf5_sys::h5o::H5Oget_comment;
use hdf5_sys::h5p::*;
use hdf5_sys::h5t::{H5Tcommit_anon, H5Tcommitted, H5Tcopy, H5Tget_create_plist};

use super::handle::{Id, c_name, fetch_name, h5, plist};
use super::{Address, Compression, Dataset, Datatype, Extent, File, Kind, Link, Object, attribute, file, object};
use crate::error::{Error, Result, bail};

pub(crate) const SEAL_BLOCK: u64 = file::USER_BLOCK as u64;

impl File {
    /// The size of the block before the superblock: 0, or a power of two from 512 on.
    pub(crate) fn user_block(&self) -> Result<u64> {
        let mut size = 0;
        // SAFETY: `size` outlives the call.
        unsafe {
            let fcpl = Id(h5!(H5Fget_create_plist(self.id.0))?);
            h5!(H5Pget_userblock(fcpl.0, &mut size))?;
        }
        Ok(size)
    }
}

/// Creates the file that is to hold a copy of `root`, under a name that is not in use.
pub(crate) fn create(path: &Path, root: &Object, user_block: u64) -> Result<Arc<File>> {
    let (name, fapl) = (c_name(path.as_os_str().as_bytes())?, file::writing()?);
    let fcpl = ordered_like(root, plist(&H5P_FILE_CREATE)?)?;
    // SAFETY: the name outlives the call.
    let id = unsafe {
        // Only a virtual dataset makes libhdf5 use the newer format.
        h5!(H5Pset_libver_bounds(fapl.0, H5F_libver_t::H5F_LIBVER_V18, H5F_libver_t::H5F_LIBVER_V110))?;
        h5!(H5Pset_file_locking(fapl.0, 0, 1))?;
        h5!(H5Pset_userblock(fcpl.0, user_block))?;
        h5!(H5Fcreate(name.as_ptr(), H5F_ACC_EXCL, fcpl.0, fapl.0))?
    };
    File::new(Id(id), Some(path), true)
}

/// Tracks creation order as `group` does. Its own properties also hold addresses in its file.
fn ordered_like(group: &Object, properties: Id) -> Result<Id> {
    let (mut links, mut attributes) = (0, 0);
    // SAFETY: the flags outlive the calls.
    unsafe {
        let gcpl = Id(h5!(H5Gget_create_plist(group.id.0))?);
        h5!(H5Pget_link_creation_order(gcpl.0, &mut links))?;
        h5!(H5Pget_attr_creation_order(gcpl.0, &mut attributes))?;
        h5!(H5Pset_link_creation_order(properties.0, links))?;
        h5!(H5Pset_attr_creation_order(properties.0, attributes))?;
        h5!(H5Pset_obj_track_times(properties.0, 0))?;
    }
    Ok(properties)
}

/// Copies all that `source` leads to. A `compression` of `None` keeps each dataset's filters.
pub(crate) fn objects(source: &Object, target: Object, compression: Option<Compression>) -> Result<()> {
    let mut copier =
        Copier { source, target, compression, found: Vec::new(), copies: HashMap::new(), held: HashMap::new() };
    copier.record(source, &copier.target.share()?, None)?;
    copier.each(Copier::members)?;
    copier.each(Copier::fill)?;
    copier.held.into_values().try_for_each(|(_, copy)| copy.close())?;
    copier.target.close()
}

/// The position in [`Copier::found`] of a group, and the name of a link in it.
type Place = (usize, String);

struct Copier<'a> {
    source: &'a Object,
    target: Object,
    compression: Option<Compression>,
    /// The originals, each with where it was first seen.
    found: Vec<(Address, Option<Place>)>,
    copies: HashMap<Address, Address>,
    /// Committed datatypes and the targets of fill values, with their copies. They stay open, since
    /// they are needed before they have a name.
    held: HashMap<Address, (Object, Object)>,
}

impl Copier<'_> {
    fn record(&mut self, original: &Object, copy: &Object, place: Option<Place>) -> Result<()> {
        let address = original.address()?;
        self.copies.insert(address, copy.address()?);
        self.found.push((address, place));
        Ok(())
    }

    /// Runs a step on every object and its copy, also on those that the steps find.
    fn each(&mut self, step: fn(&mut Self, usize, &Object, &Object) -> Result<()>) -> Result<()> {
        let mut position = 0;
        while let Some(&(address, _)) = self.found.get(position) {
            let mut run = || {
                let (original, copy) = match self.held.get(&address) {
                    Some((original, copy)) => (original.share()?, copy.share()?),
                    None => (self.source.dereference(address)?, self.target.dereference(self.copies[&address])?),
                };
                step(self, position, &original, &copy).and_then(|()| copy.close())
            };
            run().map_err(|error| self.located(error, position))?;
            position += 1;
        }
        Ok(())
    }

    fn located(&self, error: Error, position: usize) -> Error {
        std::iter::successors(self.found[position].1.as_ref(), |(group, _)| self.found[*group].1.as_ref())
            .fold(error, |error, (_, name)| error.within(name))
    }

    fn members(&mut self, position: usize, original: &Object, copy: &Object) -> Result<()> {
        if original.kind() != Kind::Group {
            return Ok(());
        }
        (original.links()?.iter())
            .try_for_each(|name| self.link(position, original, copy, name).map_err(|error| error.within(name)))
    }

    fn link(&mut self, position: usize, original: &Object, copy: &Object, name: &str) -> Result<()> {
        let (group, lcpl, c_link) = (copy.id.0, object::naming(name)?, c_name(name)?);
        match original.link(name)? {
            Link::Hard => {
                let member = original.follow(name)?.expect("a hard link leads somewhere");
                let member = self.copy_of(member, (position, name.into()))?;
                copy.add_link(name, &member).and_then(|()| member.close())
            }
            Link::Soft(path) => {
                let path = c_name(path)?;
                // SAFETY: the names outlive the call.
                unsafe { h5!(H5Lcreate_soft(path.as_ptr(), group, c_link.as_ptr(), lcpl, H5P_DEFAULT)) }.map(drop)
            }
            Link::External { file, path } => {
                let (file, path) = (c_name(file)?, c_name(path)?);
                // SAFETY: the names outlive the call.
                unsafe {
                    h5!(H5Lcreate_external(file.as_ptr(), path.as_ptr(), group, c_link.as_ptr(), lcpl, H5P_DEFAULT))
                }
                .map(drop)
            }
        }
    }

    /// The copy of an object, which is created empty and without a name if there is none yet.
    fn copy_of(&mut self, original: Object, place: Place) -> Result<Object> {
        let address = original.address()?;
        if let Some((_, copy)) = self.held.get(&address) {
            return copy.share();
        } else if let Some(&copy) = self.copies.get(&address) {
            return self.target.dereference(copy);
        }
        let copy = match original.kind() {
            Kind::Group => {
                let gcpl = ordered_like(&original, plist(&H5P_GROUP_CREATE)?)?;
                // SAFETY: the call takes no pointers.
                Id(unsafe { h5!(H5Gcreate_anon(self.target.id.0, gcpl.0, H5P_DEFAULT))? })
            }
            Kind::Dataset => {
                let dataset = Dataset::new(original.share()?, None)?;
                let datatype = self.datatype(&dataset.datatype, place.clone())?;
                let fill = dataset::fill_reference(&dataset)?.map(|fill| self.fill_target(fill, place.clone()));
                self.create_dataset(&dataset, &datatype, fill.transpose()?)?
            }
            // SAFETY: the calls take no pointers.
            Kind::Datatype => unsafe {
                let (copy, tcpl) = (Id(h5!(H5Tcopy(original.id.0))?), Id(h5!(H5Tget_create_plist(original.id.0))?));
                h5!(H5Pset_obj_track_times(tcpl.0, 0))?;
                h5!(H5Tcommit_anon(self.target.id.0, copy.0, tcpl.0, H5P_DEFAULT))?;
                copy
            },
        };
        let copy = self.target.relative(copy);
        self.record(&original, &copy, Some(place))?;
        if original.kind() == Kind::Datatype {
            self.held.insert(address, (original, copy.share()?));
        }
        Ok(copy)
    }

    /// Where a fill value must point in the copy. MATLAB gives its arrays of references one.
    fn fill_target(&mut self, address: Address, user: Place) -> Result<Address> {
        if !self.copies.contains_key(&address) {
            let original = self.source.dereference(address)?;
            let is_dataset = original.kind() == Kind::Dataset;
            if is_dataset && dataset::fill_reference(&Dataset::new(original.share()?, None)?)?.is_some() {
                bail!(Unsupported, "the fill value points to a dataset whose own fill value is a reference");
            }
            let copy = self.copy_of(original.share()?, user)?;
            self.held.insert(address, (original, copy));
        }
        Ok(self.copies[&address])
    }

    /// The type to create a copy with, so that those who shared a committed one still do.
    fn datatype(&mut self, datatype: &Datatype, user: Place) -> Result<Id> {
        let id = Id::share(datatype.id())?;
        // SAFETY: the call takes no pointers.
        if unsafe { h5!(H5Tcommitted(id.0))? } == 0 {
            return Ok(id);
        }
        Id::share(self.copy_of(self.source.relative(id), user)?.id.0)
    }

    fn fill(&mut self, position: usize, original: &Object, copy: &Object) -> Result<()> {
        for name in original.attributes()? {
            self.attribute(position, original, copy, &name).map_err(|error| error.within(format_args!("@{name}")))?;
        }
        // SAFETY: the buffer comes with its length.
        let comment = fetch_name(|buffer, len| unsafe { h5!(H5Oget_comment(original.id.0, buffer, len)) })?;
        if !comment.is_empty() {
            let comment = c_name(comment)?;
            #[allow(deprecated, reason = "a file that has comments keeps them")]
            // SAFETY: the text outlives the call.
            unsafe {
                h5!(hdf5_sys::h5o::H5Oset_comment(copy.id.0, comment.as_ptr()))?
            };
        }
        if original.kind() == Kind::Dataset {
            self.fill_dataset(&Dataset::new(original.share()?, None)?, copy)?;
        }
        Ok(())
    }

    fn attribute(&mut self, position: usize, original: &Object, copy: &Object, name: &str) -> Result<()> {
        let (acpl, c_text) = (attribute::naming(name)?, c_name(name)?);
        // SAFETY: the name outlives the calls, and `transfer` sizes the buffer by type and extent.
        unsafe {
            let from = Id(h5!(H5Aopen(original.id.0, c_text.as_ptr(), H5P_DEFAULT))?);
            let (datatype, space) =
                (Datatype::describe(Id(h5!(H5Aget_type(from.0))?))?, Id(h5!(H5Aget_space(from.0))?));
            let stored = self.datatype(&datatype, (position, format!("@{name}")))?;
            let to = Id(h5!(H5Acreate2(copy.id.0, c_text.as_ptr(), stored.0, space.0, acpl, H5P_DEFAULT))?);
            self.transfer(
                &datatype,
                Extent::of(&space)?.len(),
                |buffer| h5!(H5Aread(from.0, datatype.id(), buffer.as_mut_ptr().cast())).map(drop),
                |buffer| h5!(H5Awrite(to.0, datatype.id(), buffer.as_ptr().cast())).map(drop),
            )?;
            to.close()
        }
    }
}
