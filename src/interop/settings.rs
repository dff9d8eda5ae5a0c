//! The [`Options`] that other systems' formats cannot honour.

use crate::base::codec::Compression;
use crate::base::error::{Error, Result, error};
use crate::options::Options;

/// Fails if the options ask for compression, which the file would then silently lack.
pub(super) fn refuse_compression(options: &Options, system: &str) -> Result<()> {
    if options.compression.unwrap_or_default() != Compression::None {
        return Err(refusal("Options::compression", system));
    }
    Ok(())
}

/// Does the same for a format that is not HDF5, and so has no place for a seal either.
#[cfg(any(feature = "dgl", feature = "recordio"))]
pub(super) fn refuse_compression_and_seal(options: &Options, system: &str) -> Result<()> {
    refuse_compression(options, system)?;
    if options.seal == Some(true) {
        return Err(refusal("Options::seal", system));
    }
    Ok(())
}

fn refusal(setting: &'static str, system: &str) -> Error {
    let error = error!(
        Unsupported,
        "a file for {system} cannot be written with `{setting}`"
    );
    error.with_remedy(setting)
}
