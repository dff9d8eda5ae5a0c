//! Saving and loading a member of a group that the caller has opened.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::member;
use crate::base::error::Result;
use crate::de::Deserializer;
use crate::options::Options;
use crate::ser::Serializer;

/// Saves a value as a new member of a group that you opened with [`hdf5`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("experiment.h5");
/// let file = serde_hdf5::hdf5::File::create(&path)?;
/// let run = file.create_group("run")?;
///
/// serde_hdf5::to_group(&run, "losses", &[0.9, 0.4])?;
/// assert_eq!(serde_hdf5::from_group::<Vec<f64>>(&run, "losses")?, [0.9, 0.4]);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// `name` is one name, not a path. Closing the file, and checking the result of that, is up to you.
///
/// # Errors
/// It fails as [`to_file`](crate::to_file) does, and if the group has a member of that name already. The group then
/// gets no new member.
pub fn to_group<T: ?Sized + Serialize>(group: &hdf5::Group, name: &str, value: &T) -> Result<()> {
    Options::new().to_group(group, name, value)
}

/// Loads a value from a member or an attribute of a group that you opened with
/// [`hdf5`]. [`to_group`] has an example.
///
/// The group's file is flushed first. If its driver is not the default one, it is copied for each call.
///
/// # Errors
/// It fails as [`from_file`](crate::from_file) does, and if the group has nothing of that name.
pub fn from_group<T: DeserializeOwned>(group: &hdf5::Group, name: &str) -> Result<T> {
    Options::new().from_group(group, name)
}

#[allow(
    clippy::wrong_self_convention,
    reason = "these are the free functions, with settings"
)]
impl Options {
    /// [`to_group`] with these settings.
    pub fn to_group<T: ?Sized + Serialize>(
        &self,
        group: &hdf5::Group,
        name: &str,
        value: &T,
    ) -> Result<()> {
        self.serializer(group, name)?.save(value)
    }

    /// [`from_group`] with these settings.
    pub fn from_group<T: DeserializeOwned>(&self, group: &hdf5::Group, name: &str) -> Result<T> {
        let (value, location) = member::open(group, name, self)?;
        Deserializer::start(value, self)
            .load()
            .map_err(|error| location.locate(error))
    }

    /// [`Serializer::new`] with these settings.
    pub fn serializer(&self, group: &hdf5::Group, name: &str) -> Result<Serializer> {
        let destination = member::MemberDestination::new(group, name, self)?;
        Ok(Serializer::for_destination(Box::new(destination), self))
    }

    /// [`Deserializer::new`] with these settings.
    pub fn deserializer(&self, group: &hdf5::Group, name: &str) -> Result<Deserializer> {
        let (value, _) = member::open(group, name, self)?;
        Ok(Deserializer::start(value, self))
    }
}

impl Serializer {
    /// A serializer for one value, which becomes a new member of `group` as with [`to_group`].
    ///
    /// # Errors
    /// It fails if the group has a member of that name already.
    pub fn new(group: &hdf5::Group, name: &str) -> Result<Self> {
        Options::new().serializer(group, name)
    }
}

impl Deserializer {
    /// A deserializer for a member or an attribute of `group`.
    ///
    /// It reads the file as it is now, so use it before you change anything inside that member.
    ///
    /// # Errors
    /// It fails if the group has nothing of that name.
    pub fn new(group: &hdf5::Group, name: &str) -> Result<Self> {
        Options::new().deserializer(group, name)
    }
}
