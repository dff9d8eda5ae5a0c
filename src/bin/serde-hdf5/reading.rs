//! The flags of every command that reads a file.

use clap::ValueEnum;
use serde_hdf5::{ExternalFiles, Options};

/// The elements of an array that are held at once.
pub const BLOCK: usize = 1 << 20;
/// Well within the main thread's stack.
const MAX_DEPTH: i64 = 1024;

#[derive(Clone, Copy, ValueEnum)]
enum External {
    Refuse,
    SameFolder,
    Anywhere,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Which other files an external link or a virtual dataset may lead to
    #[arg(long, value_enum, value_name = "WHICH", default_value = "refuse")]
    external_files: External,
    /// The most bytes that one read may expand to [default: 64 MiB plus 256 times the file]
    #[arg(long, value_name = "N")]
    max_bytes: Option<u64>,
    /// The most objects and attributes to open [default: 10,000 plus one for every 8 bytes]
    #[arg(long, value_name = "N")]
    max_objects: Option<u64>,
    /// How deep values may nest
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u32).range(..=MAX_DEPTH))]
    max_depth: u32,
    /// Load missing filters from HDF5_PLUGIN_PATH
    #[arg(long)]
    filter_plugins: bool,
    /// Do not check the seal of a sealed file
    #[arg(long)]
    ignore_seal: bool,
    /// Read what Shogun declared and never wrote as zeros or as empty
    #[arg(long)]
    unwritten_as_zeros: bool,
}

impl Reading {
    pub fn options(&self) -> Options {
        let external = match self.external_files {
            External::Refuse => ExternalFiles::Refuse,
            External::SameFolder => ExternalFiles::SameFolder,
            External::Anywhere => ExternalFiles::Anywhere,
        };
        let mut options = Options::new()
            .external_files(external)
            .max_depth(self.max_depth)
            .filter_plugins(self.filter_plugins)
            .unwritten_as_zeros(self.unwritten_as_zeros);
        if let Some(bytes) = self.max_bytes {
            options = options.max_bytes(bytes);
        }
        if let Some(objects) = self.max_objects {
            options = options.max_objects(objects);
        }
        if self.ignore_seal { options.seal(false) } else { options }
    }

    pub fn refuses_other_files(&self) -> bool {
        matches!(self.external_files, External::Refuse)
    }
}
