//! Who may use a file on Unix, carried over to the file that replaces it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, AtFlags, CWD, accessat};

use super::rights::Rights;

/// The bits of a mode that `chmod` sets.
const MODE_BITS: u32 = 0o7777;
/// Those of them that are no rights: set-user-ID, set-group-ID and sticky.
const SPECIAL_BITS: u32 = 0o7000;
const OWNER_WRITES: u32 = 0o200;
const OWNER_ONLY: u32 = 0o600;

/// A file's owner, group, mode and access control list.
pub(crate) struct Permissions {
    owner: u32,
    group: u32,
    special_bits: u32,
    rights: Rights,
}

impl Permissions {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let rights = match acl::read(path)? {
            Some(list) => Rights::decode(&list),
            None => Rights::of_mode(metadata.mode()),
        };
        Ok(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            special_bits: metadata.mode() & SPECIAL_BITS,
            rights,
        })
    }

    /// Creates a file that nobody can open whom these permissions keep out.
    pub(crate) fn create_private(&self, path: &Path) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        options.mode(OWNER_ONLY).open(path)
    }

    /// Gives them to a file. What cannot be carried over makes it narrower, and never wider.
    pub(crate) fn apply_to(mut self, file: &File, _: &Path) -> io::Result<()> {
        // Only some users may give a file away. For the others it becomes their own.
        if fchown(file, Some(self.owner), Some(self.group)).is_err() {
            let _ = fchown(file, None, Some(self.group));
        }
        if file.metadata()?.gid() != self.group {
            self.rights.change_group();
        }
        self.rights.drop_unmapped();
        acl::write(file, self.rights.encode().as_deref())?;

        let mode = self.special_bits | self.rights.mode();
        // Some file systems refuse every `chmod`, and give all their files the same mode.
        if file.metadata()?.mode() & MODE_BITS != mode {
            file.set_permissions(fs::Permissions::from_mode(mode))?;
        }
        Ok(())
    }
}

/// Fails where opening the file for writing would. Really opening it would wake those who watch it.
pub(crate) fn check_is_writable(path: &Path) -> io::Result<()> {
    Ok(accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS)?)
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
