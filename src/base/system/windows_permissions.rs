//! Who may use a file on Windows, carried over to the file that replaces it.

use std::fs::{self, File};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;

use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW, SetFileSecurityW};

use super::this::{check, is_unsupported, without_length_limit};

/// The most that an access control list can take, with the descriptor around it.
const MAX_BYTES: usize = 65 << 10;

/// A file's access control list.
pub(crate) struct Permissions {
    /// A security descriptor, in words for its alignment. It is `None` where none can be had.
    descriptor: Option<Vec<u64>>,
}

impl Permissions {
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let name = wide_name(path)?;
        let mut descriptor = vec![0u64; MAX_BYTES / size_of::<u64>()];
        let mut needed = 0;
        // SAFETY: the name ends in NUL, and the buffer comes with its length.
        let has_succeeded = unsafe {
            GetFileSecurityW(
                name.as_ptr(),
                DACL_SECURITY_INFORMATION,
                descriptor.as_mut_ptr().cast(),
                MAX_BYTES as u32,
                &mut needed,
            )
        };
        let descriptor = match check(has_succeeded) {
            Ok(()) => Some(descriptor),
            // FAT and some network file systems have no such lists.
            Err(cause) if is_unsupported(&cause) => None,
            Err(cause) => return Err(cause),
        };
        Ok(Self { descriptor })
    }

    /// Creates a file that nobody can open whom these permissions keep out.
    pub(crate) fn create_private(&self, path: &Path) -> io::Result<File> {
        // It starts with the folder's list, so it is not shared until it has this one.
        let mut unshared = File::options();
        unshared.write(true).create_new(true).share_mode(0);
        let created = unshared.open(path)?;
        let applied = self.apply_at(path);
        drop(created);
        let opened = applied.and_then(|()| File::options().read(true).write(true).open(path));
        if opened.is_err() {
            // The error that has led here is the one to report.
            let _ = fs::remove_file(path);
        }
        opened
    }

    pub(crate) fn apply_to(self, _: &File, path: &Path) -> io::Result<()> {
        self.apply_at(path)
    }

    fn apply_at(&self, path: &Path) -> io::Result<()> {
        let Some(descriptor) = &self.descriptor else {
            return Ok(());
        };
        // A share may let us make files, and not change their lists.
        if Self::of(path)?.descriptor == self.descriptor {
            return Ok(());
        }
        let name = wide_name(path)?;
        let descriptor = descriptor.as_ptr().cast_mut().cast();
        // SAFETY: the name ends in NUL, and the call only reads the descriptor.
        check(unsafe { SetFileSecurityW(name.as_ptr(), DACL_SECURITY_INFORMATION, descriptor) })
    }
}

/// Fails for a file that is marked as read-only.
pub(crate) fn check_is_writable(path: &Path) -> io::Result<()> {
    if path.metadata()?.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

/// A new file is never read-only here.
pub(crate) fn with_owner_writing(permissions: &fs::Permissions) -> fs::Permissions {
    permissions.clone()
}

fn wide_name(path: &Path) -> io::Result<Vec<u16>> {
    let path = without_length_limit(path)?;
    Ok(path.as_os_str().encode_wide().chain([0]).collect())
}
