//! Reading from a caller's file whose bytes cannot be had.
//!
//! There are two such cases. Some drivers split a file into several. And while libhdf5 iterates
//! over an old group that has changed, a flush fails, and the file then crashes when it is closed.
//!
//! libhdf5 then copies the part that is wanted into a file in memory, which is parsed in its stead.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::Arc;

use hdf5::globals::{H5FD_FAMILY, H5FD_MULTI, H5P_OBJECT_COPY};
use hdf5_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_sys::h5d::{H5Dget_create_plist, H5Dget_type};
use hdf5_sys::h5f::{H5F_info2_t, H5Fget_info2};
use hdf5_sys::h5g::{H5G_info_t, H5G_storage_type_t, H5Gget_info};
use hdf5_sys::h5i::{H5I_type_t, H5Iget_type, hid_t};
use hdf5_sys::h5o::{
    H5O_COPY_EXPAND_REFERENCE_FLAG, H5O_COPY_EXPAND_SOFT_LINK_FLAG, H5O_INFO_BASIC, H5Ocopy,
    H5Oopen,
};
use hdf5_sys::h5p::{H5P_DEFAULT, H5Pall_filters_avail, H5Pset_copy_object};
use hdf5_sys::h5t::{H5T_class_t, H5Tget_class};

use super::foreign::{driver_of, is_writable};
use super::handle::{Id, c_name, h5, locked};
use super::properties::{self, Versions};
use super::{Builder, Editor, LibraryFile, ffi};
use crate::base::error::{Result, bail};
use crate::base::store::MemoryStore;
use crate::parse::{File, Object};

/// The name that a copy of a whole group has in an excerpt.
const GROUP: &str = "group";

impl LibraryFile {
    /// Whether [`LibraryFile::parsed`] can be used now.
    pub(crate) fn can_be_parsed(&self) -> Result<bool> {
        if !self.is_foreign() {
            return Ok(true);
        }
        let is_split = [*H5FD_FAMILY, *H5FD_MULTI].contains(&driver_of(&self.id)?);
        // The `hdf5` crate holds its lock while it calls back.
        let may_be_iterating = hdf5_sys::LOCK.is_owned_by_current_thread();
        let flush_may_fail = may_be_iterating && self.may_have_changed_old_groups()?;
        Ok(!is_split && !flush_may_fail)
    }

    fn may_have_changed_old_groups(&self) -> Result<bool> {
        let mut info = H5F_info2_t::default();
        // SAFETY: `info` outlives the call.
        unsafe { h5!(H5Fget_info2(self.id.0, &mut info))? };
        // In a file with a newer superblock, libhdf5 creates only newer groups.
        Ok(is_writable(&self.id)? && info.super_.version < 2)
    }
}

impl Editor {
    /// A group in memory that has this group's member of one of the `names`, if it has any.
    pub(crate) fn excerpt(&self, names: &[&str]) -> Result<Object> {
        let group = self.as_builder();
        // Our own groups are never old ones, so an old one says nothing about its members.
        if is_old_group(group)? {
            for name in names {
                if !name.contains('/') && self.has_link(name).unwrap_or(false) {
                    return copy_to_memory(group, name, name);
                }
            }
        }
        let copy = copy_to_memory(group, ".", GROUP)?.follow(GROUP)?;
        Ok(copy.expect("it has just been copied"))
    }
}

fn is_old_group(group: &Builder) -> Result<bool> {
    let mut info = H5G_info_t::default();
    // SAFETY: `info` outlives the call.
    unsafe { h5!(H5Gget_info(group.id(), &mut info))? };
    Ok(info.storage_type == H5G_storage_type_t::H5G_STORAGE_TYPE_SYMBOL_TABLE)
}

/// The root of a new file, in which the object at `path` from `group` is called `name`.
fn copy_to_memory(group: &Builder, path: &str, name: &str) -> Result<Object> {
    for inner_path in paths_below(group, path)? {
        check_can_be_copied(group, &inner_path)?;
    }
    let store = Arc::new(MemoryStore::default());
    let fcpl = properties::for_new_file()?;
    let copy = LibraryFile::create_with(store.clone(), &fcpl, Versions::From18)?;
    let root = copy.root(group.operation())?;
    let list = properties::new_list(&H5P_OBJECT_COPY)?;
    let takes_targets_along = H5O_COPY_EXPAND_SOFT_LINK_FLAG | H5O_COPY_EXPAND_REFERENCE_FLAG;
    let path = c_name(path)?;
    let name = c_name(name)?;
    // SAFETY: the names outlive the call.
    unsafe {
        h5!(H5Pset_copy_object(list.0, takes_targets_along))?;
        h5!(H5Ocopy(
            group.id(),
            path.as_ptr(),
            root.id(),
            name.as_ptr(),
            list.0,
            H5P_DEFAULT
        ))?;
    }
    root.close()?;
    copy.close()?;
    let file = File::open_excerpt(store, group.file().path())?;
    file.root(group.operation())
}

/// The paths from `group` to the object at `path`, and to each object below that.
fn paths_below(group: &Builder, path: &str) -> Result<Vec<CString>> {
    unsafe extern "C" fn collect(
        _: hid_t,
        name: *const c_char,
        _: *const c_void,
        names: *mut c_void,
    ) -> c_int {
        // SAFETY: libhdf5 passes a C string, and `names` is the vector below.
        unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr(name).to_owned()) };
        0
    }

    let mut names = Vec::<CString>::new();
    let c_path = c_name(path)?;
    // SAFETY: the path and the vector outlive the calls.
    unsafe {
        let top = Id(h5!(H5Oopen(group.id(), c_path.as_ptr(), H5P_DEFAULT))?);
        h5!(ffi::H5Ovisit(
            top.0,
            H5_index_t::H5_INDEX_NAME,
            H5_iter_order_t::H5_ITER_NATIVE,
            collect,
            (&raw mut names).cast(),
            H5O_INFO_BASIC
        ))?;
    }
    let whole_path = |name: &CString| c_name([path.as_bytes(), b"/", name.as_bytes()].concat());
    names.iter().map(whole_path).collect()
}

/// libhdf5 must decode strings and references in order to copy them, and crashes if it lacks a filter.
fn check_can_be_copied(group: &Builder, path: &CStr) -> Result<()> {
    // SAFETY: the path outlives the call, and no other call takes a pointer.
    unsafe {
        let object = Id(h5!(H5Oopen(group.id(), path.as_ptr(), H5P_DEFAULT))?);
        if locked(|| H5Iget_type(object.0)) != H5I_type_t::H5I_DATASET {
            return Ok(());
        }
        let dcpl = Id(h5!(H5Dget_create_plist(object.0))?);
        let datatype = Id(h5!(H5Dget_type(object.0))?);
        let class = locked(|| H5Tget_class(datatype.0));
        let is_number = matches!(class, H5T_class_t::H5T_INTEGER | H5T_class_t::H5T_FLOAT);
        if is_number || h5!(H5Pall_filters_avail(dcpl.0))? > 0 {
            return Ok(());
        }
    }
    bail!(
        Unsupported,
        "libhdf5 lacks a filter of this data, so it cannot be read from a split file, \
         nor inside an iteration over a file that is open for writing"
    )
}
