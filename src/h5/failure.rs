//! Turning libhdf5's error stack into our [`Error`].
//!
//! libhdf5 tells most causes apart only by their wording, the system's error number included. This
//! is the one place that reads that wording. Everything else looks at the [`ErrorKind`].

use std::ffi::{CStr, c_uint, c_void};
use std::io;

use hdf5_sys::h5e::{H5E_DEFAULT, H5E_direction_t, H5E_error2_t, H5Ewalk2};

use crate::base::error::{Error, ErrorKind, error};

/// The error of the call that has just failed. The library's lock must still be held.
#[cold]
pub(super) fn of_last_call() -> Error {
    unsafe extern "C" fn collect(
        _: c_uint,
        frame: *const H5E_error2_t,
        causes: *mut c_void,
    ) -> i32 {
        // SAFETY: libhdf5 passes a valid frame, and `causes` is the vector below.
        unsafe {
            let description = (*frame).desc;
            if !description.is_null() {
                let causes = &mut *causes.cast::<Vec<String>>();
                causes.push(CStr::from_ptr(description).to_string_lossy().into());
            }
        }
        0
    }

    let mut causes = Vec::<String>::new();
    let direction = H5E_direction_t::H5E_WALK_DOWNWARD;
    // SAFETY: the lock is held, and the vector outlives the walk.
    unsafe {
        H5Ewalk2(
            H5E_DEFAULT,
            direction,
            Some(collect),
            (&raw mut causes).cast(),
        )
    };
    classify(&causes)
}

/// The ways in which libhdf5 and its filters say that they got no memory.
const OUT_OF_MEMORY: [&str; 5] = [
    "memory allocation failed",
    "can't allocate",
    "unable to allocate",
    "h5mm_malloc",
    "h5mm_realloc",
];

/// `causes` runs from the call that we made down to the one that failed first.
fn classify(causes: &[String]) -> Error {
    if let Some(error) = causes.iter().find_map(|cause| system_error(cause)) {
        return error;
    }
    let summary = match causes {
        [] => return error!(Hdf5, "libhdf5 failed without giving a reason"),
        [only] => format!("libhdf5: {only}"),
        [first, .., last] => format!("libhdf5: {first}: {last}"),
    };
    let all_causes = causes.join("\n").to_lowercase();
    let mentions = |words: &str| all_causes.contains(words);
    if mentions("signature not found") {
        error!(Hdf5, "not an HDF5 file")
    } else if mentions("already open") || mentions("swmr") {
        error!(
            Io,
            "the file is in use, or its writer was killed: {summary}"
        )
    } else if mentions("bad version") || mentions("bad superblock version") {
        error!(
            Unsupported,
            "the format is newer than this libhdf5 reads: {summary}"
        )
    } else if mentions("driver should be used") {
        error!(
            Unsupported,
            "this is one part of a file that was split into several: {summary}"
        )
    } else if OUT_OF_MEMORY.into_iter().any(mentions) {
        Error::new(ErrorKind::Limit, summary)
    } else {
        Error::new(ErrorKind::Hdf5, summary)
    }
}

/// Reads a cause such as "unable to open file: name = 'a.h5', errno = 2, error message = …".
fn system_error(cause: &str) -> Option<Error> {
    // The last match is libhdf5's own, whatever the name of the file is.
    let (before, after) = cause.rsplit_once("errno = ")?;
    let action = before.split([':', ',']).next()?;
    let code = after.split(',').next()?.trim().parse().ok()?;
    if code == 0 {
        return None;
    }
    Some(Error::from(io::Error::from_raw_os_error(code)).during(action))
}

/// Lets `?` pass on the errors of the [`hdf5`] calls around [`to_group`](crate::to_group) and
/// [`from_group`](crate::from_group).
impl From<hdf5::Error> for Error {
    fn from(error: hdf5::Error) -> Self {
        let frames = error.stack();
        match frames {
            Some(frames) if !frames.is_empty() => {
                let causes: Vec<_> = frames.iter().map(|frame| frame.desc().to_owned()).collect();
                classify(&causes)
            }
            _ => Self::new(ErrorKind::Hdf5, error),
        }
    }
}
