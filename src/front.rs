//! The front door: whole files, bytes and groups, and picking the reader by `filetype`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::de::Deserializer;
use crate::error::{Result, bail, error};
use crate::file::Staged;
use crate::file::seal::{self, Content};
use crate::format::names::{self, Beside};
use crate::format::version;
use crate::h5::{Access, File, Image, Mode, Object};
use crate::node::{At, Node, Source, text_attribute};
use crate::options::Options;
use crate::ser::{Destination, Serializer, Top};

/// Saves a value as an HDF5 file.
///
/// It is written beside `path`, synced and renamed, so that after an error, a panic or a kill the
/// path still holds the old file.
pub fn to_file<T: ?Sized + Serialize>(path: impl AsRef<Path>, value: &T) -> Result<()> {
    Options::new().to_file(path, value)
}

/// Loads a value from an HDF5 file: one of ours, one of Shogun's, or anyone else's.
pub fn from_file<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T> {
    Options::new().from_file(path)
}

/// The bytes of the file that [`to_file`] would write.
///
/// ```
/// let bytes = serde_hdf5::to_vec(&("adam", 0.001))?;
/// assert_eq!(serde_hdf5::from_slice::<(String, f64)>(&bytes)?, ("adam".into(), 0.001));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub fn to_vec<T: ?Sized + Serialize>(value: &T) -> Result<Vec<u8>> {
    Options::new().to_vec(value)
}

/// Loads a value from the bytes of an HDF5 file.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Options::new().from_slice(bytes)
}

/// Saves a value as a new member of a group that you opened with [`hdf5`](crate::hdf5).
///
/// `name` is one name, not a path. Closing the file, and checking the result, is up to you.
pub fn to_group<T: ?Sized + Serialize>(group: &hdf5::Group, name: &str, value: &T) -> Result<()> {
    Options::new().to_group(group, name, value)
}

/// Loads a value from a member or an attribute of a group that you opened with [`hdf5`](crate::hdf5).
pub fn from_group<T: DeserializeOwned>(group: &hdf5::Group, name: &str) -> Result<T> {
    Options::new().from_group(group, name)
}

#[allow(clippy::wrong_self_convention, reason = "these are the free functions, with settings")]
impl Options {
    /// [`to_file`] with these settings.
    pub fn to_file<T: ?Sized + Serialize>(&self, path: impl AsRef<Path>, value: &T) -> Result<()> {
        self.replace(path.as_ref(), &|root| self.save(root, value))
    }

    /// [`from_file`] with these settings.
    pub fn from_file<T: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<T> {
        let (path, access) = (path.as_ref(), self.access());
        self.open_checked(path, Mode::Read, &access)
            .and_then(|(file, _)| self.load(&file, &access))
            .map_err(|error| error.in_file(path))
    }

    /// [`to_vec`] with these settings.
    pub fn to_vec<T: ?Sized + Serialize>(&self, value: &T) -> Result<Vec<u8>> {
        let (access, sealed) = (self.access(), self.seal == Some(true));
        let mut bytes = Image::write(sealed, |file| self.save(file.root(&access)?, value))?;
        if sealed {
            seal::write_bytes(&mut bytes, &access)?;
        }
        Ok(bytes)
    }

    /// [`from_slice`] with these settings.
    pub fn from_slice<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        let access = self.access();
        Content::Bytes(bytes).check(self.seal, &access)?;
        Image::read(bytes, |file| self.load(file, &access))
    }

    /// [`to_group`] with these settings.
    pub fn to_group<T: ?Sized + Serialize>(&self, group: &hdf5::Group, name: &str, value: &T) -> Result<()> {
        let mut serializer = self.serializer(group, name)?;
        match serializer.add(value) {
            Ok(()) => serializer.finish(),
            Err(error) => Err(serializer.destination().locate(error)),
        }
    }

    /// [`from_group`] with these settings.
    pub fn from_group<T: DeserializeOwned>(&self, group: &hdf5::Group, name: &str) -> Result<T> {
        let (deserializer, destination) = self.member(group, name)?;
        T::deserialize(deserializer).map_err(|error| destination.locate(error))
    }

    /// [`Serializer::new`] with these settings.
    pub fn serializer(&self, group: &hdf5::Group, name: &str) -> Result<Serializer> {
        let (group, _, destination) = Destination::of(group, name, &self.access())?;
        let start = || {
            if !names::fits(name) {
                bail!(Invalid, "a name of {} bytes is too long for HDF5", name.len());
            }
            if group.has_link(&destination.name)? || group.has_attribute(&destination.name)? {
                bail!(Invalid, "the group has a member of this name already");
            }
            Serializer::start(Some(group), self)
        };
        let mut serializer = start().map_err(|error| destination.locate(error))?;
        serializer.destination = Some(destination);
        Ok(serializer)
    }

    /// [`Deserializer::new`] with these settings.
    pub fn deserializer(&self, group: &hdf5::Group, name: &str) -> Result<Deserializer> {
        self.member(group, name).map(|(deserializer, _)| deserializer)
    }

    fn member(&self, group: &hdf5::Group, name: &str) -> Result<(Deserializer, Destination)> {
        let (group, root, destination) = Destination::of(group, name, &self.access())?;
        let find = || {
            // Whether markers count is said by the root, or by a saved value that encloses the group.
            let (mut ours, mut ancestor) =
                (filetype(&root)?.map_or(Ok(false), |filetype| version::is_ours(&filetype))?, Some(root));
            for name in destination.group.split('/') {
                ancestor = ancestor.map(|ancestor| ancestor.find(name)).transpose()?.flatten();
                ours |= ancestor.as_ref().map(|ancestor| ancestor.has_attribute(names::INNER_FILETYPE)).transpose()?
                    == Some(true);
            }
            let (source, group) = (Source::new(ours), Rc::new(group));
            let verbatim = (!name.is_empty() && !name.contains(['/', '\0'])).then_some(name);
            for name in [&*destination.name].into_iter().chain(verbatim) {
                if group.has_link(name)? {
                    return Ok(source.link(&group, name));
                } else if group.has_attribute(name)? {
                    return source.attribute(&group, name);
                }
            }
            Err(error!(NotFound, "there is no such member"))
        };
        let node = find().map_err(|error| destination.locate(error))?;
        Ok((Deserializer::start(At::new(node, 0), self), destination))
    }

    fn save<T: ?Sized + Serialize>(&self, root: Object, value: &T) -> Result<()> {
        Serializer::of(value, Some(root.share()?), self)?.write(Top::Root(&root))?;
        root.close()
    }

    fn load<T: DeserializeOwned>(&self, file: &Arc<File>, access: &Arc<Access>) -> Result<T> {
        T::deserialize(Deserializer::start(At::new(self.root_node(file.root(access)?)?, 0), self))
    }

    /// Replaces a file atomically with the one that `fill` writes under the given root.
    pub(crate) fn replace(&self, path: &Path, fill: &dyn Fn(Object) -> Result<()>) -> Result<()> {
        let write = || {
            let (staged, access, sealed) = (Staged::beside(path)?, self.access(), self.seal == Some(true));
            let file = File::create(staged.path(), sealed)?;
            staged.inherit(file.raw().expect("it is on disk"))?;
            fill(file.root(&access)?)?;
            let raw = file.close()?.expect("it is on disk");
            if sealed {
                seal::write(&raw, &access)?;
            }
            staged.commit(&raw, self.sync)
        };
        write().map_err(|error| error.in_file(path))
    }

    /// Opens a file after checking its seal, and tells whether it has one.
    pub(crate) fn open_checked(&self, path: &Path, mode: Mode, access: &Access) -> Result<(Arc<File>, bool)> {
        loop {
            if !path.metadata()?.is_file() {
                bail!(Io, "this is not a regular file");
            }
            let checked = std::fs::File::open(path)?;
            let sealed = Content::File(&checked).check(self.seal, access)?;
            let file = File::open(path, mode)?;
            // A save may have replaced the file between the check and the opening.
            let (first, second) = (checked.metadata()?, file.raw().expect("it is on disk").metadata()?);
            if (first.dev(), first.ino()) == (second.dev(), second.ino()) {
                return Ok((file, sealed));
            }
        }
    }

    /// The whole file as a node, by the reader that its `filetype` picks.
    pub(crate) fn root_node(&self, root: Object) -> Result<Rc<Node>> {
        match filetype(&root)? {
            #[cfg(feature = "shogun")]
            Some(filetype) if filetype == crate::interop::shogun::FILETYPE => crate::interop::shogun::root(root, self),
            filetype => Source::new(filetype.map_or(Ok(false), |filetype| version::is_ours(&filetype))?).root(root),
        }
    }
}

fn filetype(root: &Object) -> Result<Option<String>> {
    text_attribute(root, names::FILETYPE)
}

impl Serializer {
    /// A serializer for one value, which becomes a new member of `group`.
    pub fn new(group: &hdf5::Group, name: &str) -> Result<Self> {
        Options::new().serializer(group, name)
    }

    /// Lays the value out under its name. If that fails, the group gets no new member.
    pub fn finish(self) -> Result<()> {
        let (group, destination) = (self.file().expect("`new` gave it a group"), self.destination());
        self.write(Top::Member { group, name: &destination.name, path: "", stands_alone: true }).map_err(|error| {
            // The first error is the one to report.
            let _ =
                group.remove_link(&destination.name).and(group.remove_link(&Beside::Referenced.of(&destination.name)));
            destination.locate(error)
        })
    }

    fn destination(&self) -> &Destination {
        self.destination.as_ref().expect("`new` gave it a destination")
    }
}

impl Deserializer {
    /// A deserializer for a member or an attribute of `group`.
    pub fn new(group: &hdf5::Group, name: &str) -> Result<Self> {
        Options::new().deserializer(group, name)
    }
}
