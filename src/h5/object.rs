//! Groups and datasets as objects: the links to them, and their addresses.

use std::collections::{HashMap, VecDeque};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use hdf5::globals::{H5P_GROUP_CREATE, H5P_LINK_CREATE};
use hdf5_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_sys::h5g::H5Gcreate2;
use hdf5_sys::h5i::{H5I_type_t, hid_t};
use hdf5_sys::h5l::*;
use hdf5_sys::h5o::{H5O_INFO_BASIC, H5Olink, H5Oopen};
use hdf5_sys::h5p::*;
use hdf5_sys::h5r::H5Rdereference2;
use hdf5_sys::h5t::H5T_cset_t;

use super::handle::{Id, c_name, h5, locked, plist, utf8_name};
use super::{Access, File, ffi};
use crate::error::{Result, bail, error};

/// The most soft and external links that one path may pass through.
const MAX_HOPS: usize = 16;

/// Where an object's header is, which is also the value of a classic reference to it.
pub(crate) type Address = u64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Group,
    Dataset,
    Datatype,
}

pub(crate) enum Link {
    Hard,
    Soft(String),
    External { file: String, path: String },
}

pub(crate) struct Object {
    // Dropped before the file.
    pub(super) id: Id,
    pub(super) file: Arc<File>,
    pub(super) access: Arc<Access>,
}

impl Object {
    pub(super) fn relative(&self, id: Id) -> Self {
        Self { id, file: self.file.clone(), access: self.access.clone() }
    }

    pub(crate) fn share(&self) -> Result<Self> {
        Id::share(self.id.0).map(|id| self.relative(id))
    }

    pub(crate) fn close(self) -> Result<()> {
        self.id.close()
    }

    pub(crate) fn access(&self) -> &Arc<Access> {
        &self.access
    }

    pub(crate) fn file_path(&self) -> Option<&Path> {
        self.file.path.as_deref()
    }

    /// Whether an external link led here from a file that is open for changes.
    pub(crate) fn is_in_other_file(&self) -> bool {
        !self.file.writable
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.file.flush()
    }

    pub(crate) fn kind(&self) -> Kind {
        // SAFETY: the call takes no pointers.
        match locked(|| unsafe { ffi::H5Iget_type(self.id.0) }) {
            kind if kind == H5I_type_t::H5I_GROUP as c_int => Kind::Group,
            kind if kind == H5I_type_t::H5I_DATASET as c_int => Kind::Dataset,
            _ => Kind::Datatype,
        }
    }

    pub(crate) fn address(&self) -> Result<Address> {
        let mut info = ffi::ObjectInfo::default();
        // SAFETY: `info` is larger than any version's record.
        unsafe { h5!(ffi::H5Oget_info(self.id.0, &mut info, H5O_INFO_BASIC))? };
        Ok(info.address)
    }

    /// Equal for two handles of one object, also across files.
    pub(crate) fn identity(&self) -> Result<(u64, Address)> {
        Ok((self.file.serial, self.address()?))
    }

    /// The names of a group's links: as they were created if the file knows, else by name.
    pub(crate) fn links(&self) -> Result<Vec<String>> {
        // SAFETY: `names` passes a callback together with the data that it expects.
        let names = names(|index, visit, data| unsafe {
            h5!(ffi::H5Literate(self.id.0, index, H5_iter_order_t::H5_ITER_INC, &mut 0, visit, data))
        })?;
        Ok(names.into_iter().map(|(name, _)| name).collect())
    }

    pub(crate) fn has_link(&self, name: &str) -> Result<bool> {
        let name = c_name(name)?;
        // SAFETY: the name outlives the call.
        unsafe { h5!(H5Lexists(self.id.0, name.as_ptr(), H5P_DEFAULT)) }.map(|exists| exists > 0)
    }

    pub(crate) fn link(&self, name: &str) -> Result<Link> {
        if name.contains('/') {
            bail!(Malformed, "the name of the link `{name}` holds a slash");
        }
        let (listed, name, mut info) = (name, c_name(name)?, ffi::LinkInfo::default());
        // SAFETY: `info` is as large as any version's record.
        unsafe { h5!(ffi::H5Lget_info(self.id.0, name.as_ptr(), &mut info, H5P_DEFAULT)) }
            .map_err(|error| unopenable(listed, error))?;
        if info.kind == H5L_type_t::H5L_TYPE_HARD as c_int {
            return Ok(Link::Hard);
        }
        let mut value = vec![0u8; info.size.min(1 << 16)];
        // SAFETY: the buffer comes with its length.
        unsafe { h5!(H5Lget_val(self.id.0, name.as_ptr(), value.as_mut_ptr().cast(), value.len(), H5P_DEFAULT))? };
        let external = info.kind == H5L_type_t::H5L_TYPE_EXTERNAL as c_int;
        // An external link is a byte of flags, then two C strings.
        let mut parts = value.get(external.into()..).unwrap_or_default().split(|&byte| byte == 0);
        let mut part = || utf8_name(parts.next().unwrap_or_default());
        match info.kind {
            _ if external => Ok(Link::External { file: part()?, path: part()? }),
            kind if kind == H5L_type_t::H5L_TYPE_SOFT as c_int => Ok(Link::Soft(part()?)),
            kind => bail!(Unsupported, "a user-defined link of class {kind} cannot be followed"),
        }
    }

    /// The address that a hard link leads to, if there is one of this name.
    pub(crate) fn link_address(&self, name: &str) -> Option<Address> {
        let (name, mut info) = (c_name(name).ok()?, ffi::LinkInfo::default());
        // SAFETY: `info` is as large as any version's record.
        unsafe { h5!(ffi::H5Lget_info(self.id.0, name.as_ptr(), &mut info, H5P_DEFAULT)) }.ok()?;
        (info.kind == H5L_type_t::H5L_TYPE_HARD as c_int).then_some(info.size as Address)
    }

    /// Follows a path. `None` means that it, or a soft link on the way, leads nowhere.
    ///
    /// libhdf5 is given one hard link at a time, so that it never opens another file by itself.
    pub(crate) fn find(&self, path: &str) -> Result<Option<Self>> {
        self.walk(path, &mut 0)
    }

    fn walk(&self, path: &str, hops: &mut usize) -> Result<Option<Self>> {
        let mut here = if path.starts_with('/') { self.file.open_root(&self.access)? } else { self.share()? };
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            if here.kind() != Kind::Group || !here.has_link(name)? {
                return Ok(None);
            }
            let Some(next) = here.step(name, hops)? else { return Ok(None) };
            here = next;
        }
        Ok(Some(here))
    }

    /// Follows a link that [`Object::links`] listed.
    pub(crate) fn follow(&self, name: &str) -> Result<Option<Self>> {
        self.step(name, &mut 0)
    }

    pub(crate) fn follow_if_linked(&self, name: &str) -> Result<Option<Self>> {
        if self.has_link(name)? { self.follow(name) } else { Ok(None) }
    }

    fn step(&self, name: &str, hops: &mut usize) -> Result<Option<Self>> {
        let link = self.link(name)?;
        *hops += usize::from(!matches!(link, Link::Hard));
        if *hops > MAX_HOPS {
            bail!(Cycle, "the soft or external links lead in a circle");
        }
        match link {
            Link::Hard => {
                self.access.count_object()?;
                self.open_hard(name).map(Some)
            }
            Link::Soft(path) => self.walk(&path, hops),
            Link::External { file, path } => {
                let found = self.other_file("an external link", &file)?.walk(&path, hops)?;
                found
                    .ok_or_else(|| {
                        error!(External, "an external link leads to `{path}` in `{file}`, which is not there")
                    })
                    .map(Some)
            }
        }
    }

    fn open_hard(&self, name: &str) -> Result<Self> {
        let name = c_name(name)?;
        // SAFETY: the name outlives the call.
        unsafe { h5!(H5Oopen(self.id.0, name.as_ptr(), H5P_DEFAULT)) }.map(|id| self.relative(Id(id)))
    }

    /// The object of this file that a classic reference points to.
    pub(crate) fn dereference(&self, address: Address) -> Result<Self> {
        // SAFETY: a classic object reference is these eight bytes.
        let id =
            unsafe { h5!(H5Rdereference2(self.id.0, H5P_DEFAULT, ffi::OBJECT_REFERENCE, (&raw const address).cast())) };
        id.map(|id| self.relative(Id(id)))
            .map_err(|_| error!(Malformed, "a reference points to address {address}, where there is no object"))
    }

    /// The same for a reference that is being loaded, which counts toward the limit.
    pub(crate) fn referenced(&self, address: Address) -> Result<Self> {
        self.access.count_object().and_then(|()| self.dereference(address))
    }

    /// The same for a reference of ours. The header of a deleted object stays in the file and would open.
    pub(crate) fn referenced_and_linked(&self, address: Address, known_to_be_linked: bool) -> Result<Self> {
        if !known_to_be_linked && self.path_of(address)?.is_none() {
            bail!(Malformed, "a reference points to address {address}, where there is no object any more");
        }
        self.referenced(address)
    }

    /// A shortest path to an object of this file. libhdf5 would search the file for each one.
    pub(crate) fn path_of(&self, address: Address) -> Result<Option<String>> {
        let mut known = self.file.paths.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if known.is_empty() {
            let root = self.file.open_root(&self.access)?;
            let mut paths = HashMap::from([(root.address()?, "/".to_owned())]);
            let mut groups = VecDeque::from([(root.address()?, String::new())]);
            while let Some((group, path)) = groups.pop_front() {
                let group = self.dereference(group)?;
                for name in group.links()? {
                    let Some(address) = group.link_address(&name) else { continue };
                    let member = group.open_hard(&name)?;
                    let path = format!("{path}/{name}");
                    self.access.spend(path.len(), 1)?;
                    if !paths.contains_key(&address) && member.kind() == Kind::Group {
                        groups.push_back((address, path.clone()));
                    }
                    paths.entry(address).or_insert(path);
                }
            }
            *known = paths;
        }
        Ok(known.get(&address).cloned())
    }

    pub(crate) fn create_group(&self, name: &str) -> Result<Self> {
        static ORDERED: OnceLock<Id> = OnceLock::new();
        self.make_room(name.len(), 0)?;
        let gcpl = cached(&ORDERED, || plist(&H5P_GROUP_CREATE).and_then(|gcpl| track_order(&gcpl).map(|()| gcpl)))?;
        let (lcpl, name) = (naming(name)?, c_name(name)?);
        // SAFETY: the name outlives the call.
        unsafe { h5!(H5Gcreate2(self.id.0, name.as_ptr(), lcpl, gcpl, H5P_DEFAULT)) }.map(|id| self.relative(Id(id)))
    }

    /// Gives `target` a name, or one more, in this group.
    pub(crate) fn add_link(&self, name: &str, target: &Self) -> Result<()> {
        self.make_room(name.len(), 0)?;
        let (lcpl, name) = (naming(name)?, c_name(name)?);
        // SAFETY: the name outlives the call.
        unsafe { h5!(H5Olink(target.id.0, self.id.0, name.as_ptr(), lcpl, H5P_DEFAULT)) }.map(drop)
    }

    pub(crate) fn move_link(&self, name: &str, group: &Self, new_name: &str) -> Result<()> {
        let (lcpl, name, new_name) = (naming(new_name)?, c_name(name)?, c_name(new_name)?);
        // SAFETY: the names outlive the call.
        unsafe { h5!(H5Lmove(self.id.0, name.as_ptr(), group.id.0, new_name.as_ptr(), lcpl, H5P_DEFAULT)) }.map(drop)
    }

    /// Removes a link if there is one.
    pub(crate) fn remove_link(&self, name: &str) -> Result<()> {
        if self.has_link(name)? {
            let name = c_name(name)?;
            // SAFETY: the name outlives the call.
            unsafe { h5!(H5Ldelete(self.id.0, name.as_ptr(), H5P_DEFAULT))? };
        }
        Ok(())
    }
}

/// Keeps the order of links and attributes, and drops the times that would make files differ.
pub(super) fn track_order(plist: &Id) -> Result<()> {
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Pset_link_creation_order(plist.0, H5P_CRT_ORDER_TRACKED))?;
        h5!(H5Pset_attr_creation_order(plist.0, H5P_CRT_ORDER_TRACKED))?;
        h5!(H5Pset_obj_track_times(plist.0, 0)).map(drop)
    }
}

/// A property list that is made once and never changed.
pub(super) fn cached(cell: &OnceLock<Id>, make: impl FnOnce() -> Result<Id>) -> Result<hid_t> {
    match cell.get() {
        Some(id) => Ok(id.0),
        None => make().map(|id| cell.get_or_init(|| id).0),
    }
}

/// The link properties that declare a name's character set.
pub(super) fn naming(name: &str) -> Result<hid_t> {
    static UTF8: OnceLock<Id> = OnceLock::new();
    if name.is_ascii() { Ok(H5P_DEFAULT) } else { cached(&UTF8, || utf8(plist(&H5P_LINK_CREATE)?)) }
}

pub(super) fn utf8(plist: Id) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    unsafe { h5!(H5Pset_char_encoding(plist.0, H5T_cset_t::H5T_CSET_UTF8))? };
    Ok(plist)
}

/// Why a member that was listed does not open. A name that is not UTF-8 fails only its own member.
pub(super) fn unopenable(name: &str, error: crate::Error) -> crate::Error {
    if name.contains(char::REPLACEMENT_CHARACTER) {
        error!(Unsupported, "this member's name is not UTF-8")
    } else {
        error
    }
}

/// Collects the names that `iterate` visits, each with the first byte of its record: in creation
/// order if libhdf5 accepts that, else by name.
pub(super) fn names(
    iterate: impl Fn(H5_index_t, ffi::Visit, *mut c_void) -> Result<c_int>,
) -> Result<Vec<(String, u8)>> {
    unsafe extern "C" fn collect(_: hid_t, name: *const c_char, record: *const u8, names: *mut c_void) -> c_int {
        // SAFETY: libhdf5 passes a C string and a record, and `names` is the vector below.
        unsafe { (*names.cast::<Vec<(String, u8)>>()).push((CStr::from_ptr(name).to_string_lossy().into(), *record)) };
        0
    }
    let list = |index| {
        let mut names = Vec::<(String, u8)>::new();
        iterate(index, collect, (&raw mut names).cast()).map(|_| names)
    };
    list(H5_index_t::H5_INDEX_CRT_ORDER).or_else(|_| list(H5_index_t::H5_INDEX_NAME))
}
