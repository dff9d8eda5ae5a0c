//! The [`Options`] that other systems' formats cannot honour.

use crate::base::codec::Compression;
use crate::base::error::{Result, error};
use crate::options::Options;

/// Fails if the options ask for compression or a seal, which the file would then silently lack.
pub(super) fn refuse_compression_and_seal(options: &Options, system: &str) -> Result<()> {
    let setting = if options.compression.unwrap_or_default() != Compression::None {
        "Options::compression"
    } else if options.seal == Some(true) {
        "Options::seal"
    } else {
        return Ok(());
    };
    let error = error!(
        Unsupported,
        "a file for {system} cannot be written with `{setting}`"
    );
    Err(error.with_remedy(setting))
}
