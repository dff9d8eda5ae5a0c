//! The flags of every command that reads a file.

use clap::ValueEnum;
use serde_hdf5::{ExternalFiles, Options};

/// How many elements of an array are held in memory at once.
pub const BLOCK_LEN: usize = 1 << 20;
/// The commands recurse once for each level, and this many fit easily in the main thread's stack.
const MAX_DEPTH: i64 = 1024;

/// The values of `--external-files`.
#[derive(Clone, Copy, ValueEnum)]
enum OtherFiles {
    Refuse,
    SameFolder,
    Anywhere,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadingFlags {
    /// Which other files an external link or a virtual dataset may lead to
    #[arg(long, value_enum, value_name = "WHICH", default_value = "refuse")]
    external_files: OtherFiles,
    /// The most bytes that the data may expand to [default: 64 MiB, and more as the file grows]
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
    /// Refuse the filters that run inside libhdf5: szip, Blosc and plugins
    #[arg(long)]
    no_library_filters: bool,
    /// Read a sealed file unchecked, and leave the seal out of a copy
    #[arg(long)]
    ignore_seal: bool,
    /// Read what Shogun declared and never wrote as zeros or as empty
    #[arg(long)]
    unwritten_as_zeros: bool,
}

impl ReadingFlags {
    pub fn ignores_seal(&self) -> bool {
        self.ignore_seal
    }

    /// The library's settings for these flags.
    pub fn options(&self) -> Options {
        let external = match self.external_files {
            OtherFiles::Refuse => ExternalFiles::Refuse,
            OtherFiles::SameFolder => ExternalFiles::SameFolder,
            OtherFiles::Anywhere => ExternalFiles::Anywhere,
        };
        let mut options = Options::new()
            .conventions(false)
            .external_files(external)
            .max_depth(self.max_depth)
            .filter_plugins(self.filter_plugins)
            .library_filters(!self.no_library_filters)
            .unwritten_as_zeros(self.unwritten_as_zeros);
        if let Some(bytes) = self.max_bytes {
            options = options.max_bytes(bytes);
        }
        if let Some(objects) = self.max_objects {
            options = options.max_objects(objects);
        }
        if self.ignore_seal {
            options = options.seal(false);
        }
        options
    }
}
