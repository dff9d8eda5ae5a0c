//! A value as a member of a group that the caller has opened with the `hdf5` crate.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::base::error::{Error, Result, bail};
use crate::column::{ArraySink, Store};
use crate::format::names::{self, Beside};
use crate::h5::{Editor, ForeignGroup};
use crate::layout::{self, EarlyArrays, Headroom, Host, Top};
use crate::node::{self, Cursor};
use crate::options::Options;
use crate::ser::Destination;

/// Where a member is.
pub(super) struct Location {
    file: Option<PathBuf>,
    group_path: String,
    /// The member's name in HDF5.
    name: String,
}

impl Location {
    fn of(group: &ForeignGroup, name: &str) -> Self {
        let name = if group.path == "/" {
            names::escape_in_root(name)
        } else {
            names::escape(name)
        };
        Self {
            file: group.group.file().path().map(Path::to_owned),
            group_path: group.path.clone(),
            name: name.into(),
        }
    }

    /// Completes an error whose path starts at the member.
    pub(super) fn locate(&self, error: Error) -> Error {
        let error = error.within(&self.name).within(&self.group_path);
        error.in_any_file(self.file.as_deref())
    }
}

/// The value of a member or an attribute, and where that is.
pub(super) fn open(
    group: &hdf5::Group,
    name: &str,
    options: &Options,
) -> Result<(Cursor, Location)> {
    let foreign = ForeignGroup::adopt(group, &options.operation())?;
    let location = Location::of(&foreign, name);
    let open = || {
        let group = Editor::new(foreign.group)?;
        let builder = group.as_builder();
        if !builder.file().can_be_parsed()? {
            let excerpt = group.excerpt(&[&location.name, name])?;
            return node::member_value(excerpt.clone(), excerpt, "", &location.name, name, options);
        }
        let root = builder.file().parsed()?.root(builder.operation())?;
        let parsed = root.relative(builder.address()?)?;
        let value = node::member_value(
            root,
            parsed,
            &location.group_path,
            &location.name,
            name,
            options,
        )?;
        // If the caller unlinks the member before it is read, libhdf5 must not use its space again.
        let held = [&location.name, name].map(|name| group.hold_member(name));
        Ok(value.holding(held))
    };
    match open() {
        Ok(value) => Ok((value, location)),
        Err(error) => Err(location.locate(error)),
    }
}

/// The member that a [`Serializer`](crate::Serializer) is saving its value as.
pub(super) struct MemberDestination {
    early: Rc<EarlyArrays>,
    group: Editor,
    headroom: Headroom,
    location: Location,
    options: Options,
}

impl MemberDestination {
    pub(super) fn new(group: &hdf5::Group, name: &str, options: &Options) -> Result<Self> {
        let foreign = ForeignGroup::adopt(group, &options.operation())?;
        let location = Location::of(&foreign, name);
        let start = || {
            options.check_compression()?;
            let group = Editor::new(foreign.group)?;
            check_name_fits(name)?;
            check_name_is_free(&group, &location.name)?;
            let early = EarlyArrays::new(group.as_builder(), options)?;
            let headroom = Headroom::new(group.as_builder().file().size()?);
            Ok((group, early, headroom))
        };
        let (group, early, headroom) = start().map_err(|error| location.locate(error))?;
        Ok(Self {
            early: Rc::new(early),
            group,
            headroom,
            location,
            options: options.clone(),
        })
    }

    fn write(&mut self, value: &Store) -> Result<()> {
        let group = self.group.as_builder();
        let top = Top::Member {
            group,
            name: &self.location.name,
            path: "",
            host: Host::Foreign,
        };
        layout::write(value.root(), &self.early, top, &self.options)?;
        self.headroom.keep_loadable(group)
    }
}

fn check_name_fits(name: &str) -> Result<()> {
    if !names::fits(name) {
        bail!(
            Invalid,
            "a name of {} bytes is too long for HDF5",
            name.len()
        );
    }
    Ok(())
}

fn check_name_is_free(group: &Editor, escaped: &str) -> Result<()> {
    if group.has_link(escaped)? || group.has_attribute(escaped)? {
        bail!(Invalid, "the group has a member of this name already");
    }
    Ok(())
}

impl Destination for MemberDestination {
    fn sink(&self) -> Rc<dyn ArraySink> {
        self.early.clone()
    }

    fn finish(mut self: Box<Self>, value: Store) -> Result<()> {
        // Something else may have taken the name since the start, and must not be cleared away.
        check_name_is_free(&self.group, &self.location.name).map_err(|error| self.locate(error))?;
        let Err(error) = self.write(&value) else {
            return Ok(());
        };
        // The error that has led here is the one to report.
        let name = &self.location.name;
        let _ = self.group.remove_link(name);
        let _ = self.group.remove_link(&Beside::Referenced.of(name));
        Err(self.locate(error))
    }

    fn locate(&self, error: Error) -> Error {
        self.location.locate(error)
    }
}
