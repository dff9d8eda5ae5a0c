//! Whole files on disk: replacing one atomically, and sealing it.

mod atomic;
pub(crate) mod seal;

pub(crate) use atomic::Staged;
