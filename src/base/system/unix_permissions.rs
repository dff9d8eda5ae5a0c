//! Who may use a file on Unix, carried over to the file that replaces it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// The bits of a mode that `chmod` sets.
const MODE_BITS: u32 = 0o7777;
const OWNER_WRITES: u32 = 0o200;
const GROUP_BITS: u32 = 0o070;
const OTHER_BITS: u32 = 0o007;

/// A file's owner, group, mode and access control list.
pub(crate) struct Permissions {
    owner: u32,
    group: u32,
    mode: u32,
    /// As the kernel encodes it. With a list, the group's bits in `mode` are only a mask.
    acl: Option<Vec<u8>>,
}

impl Permissions {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        Ok(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            mode: metadata.mode() & MODE_BITS,
            acl: acl::read(path)?,
        })
    }

    pub(crate) fn apply_to(&self, file: &File, _: &Path) -> io::Result<()> {
        // Only some users may give a file away. For the others it becomes their own.
        if fchown(file, Some(self.owner), Some(self.group)).is_err() {
            let _ = fchown(file, None, Some(self.group));
        }
        acl::write(file, self.acl.as_deref())?;

        let current = file.metadata()?;
        let mut mode = self.mode;
        if current.gid() != self.group && self.acl.is_none() {
            // The rights were meant for another group, so this one gets no more than anyone has.
            mode &= !GROUP_BITS | (mode & OTHER_BITS) << 3;
        }
        // Some file systems refuse every `chmod`, and give all their files the same mode.
        if current.mode() & MODE_BITS != mode {
            file.set_permissions(fs::Permissions::from_mode(mode))?;
        }
        Ok(())
    }
}

pub(crate) fn with_owner_writing(permissions: &fs::Permissions) -> fs::Permissions {
    fs::Permissions::from_mode(permissions.mode() | OWNER_WRITES)
}

/// Linux keeps a POSIX access control list in an extended attribute.
#[cfg(target_os = "linux")]
mod acl {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr, getxattr};
    use rustix::io::Errno;

    const ATTRIBUTE: &str = "system.posix_acl_access";
    /// The most that an extended attribute can hold.
    const MAX_BYTES: usize = 64 << 10;

    pub(super) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
        let mut acl = vec![0; MAX_BYTES];
        match getxattr(path, ATTRIBUTE, &mut acl[..]) {
            Ok(len) => {
                acl.truncate(len);
                Ok(Some(acl))
            }
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
            Err(cause) => Err(cause.into()),
        }
    }

    pub(super) fn write(file: &File, acl: Option<&[u8]>) -> io::Result<()> {
        if let Some(acl) = acl {
            fsetxattr(file, ATTRIBUTE, acl, XattrFlags::empty())?;
        } else if fgetxattr(file, ATTRIBUTE, &mut [0u8; 0][..]).is_ok() {
            // The new file has inherited its folder's default list, which the old one did not have.
            fremovexattr(file, ATTRIBUTE)?;
        }
        Ok(())
    }
}

/// The lists of other systems are not carried over.
#[cfg(not(target_os = "linux"))]
mod acl {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub(super) fn read(_: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(None)
    }

    pub(super) fn write(_: &File, _: Option<&[u8]>) -> io::Result<()> {
        Ok(())
    }
}
