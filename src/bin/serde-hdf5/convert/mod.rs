//! The command `convert`. Every conversion starts or ends at HDF5, or passes through it.

mod export;
mod format;
mod parse;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_hdf5::{Compression, Options, Value, dgl, recordio, safetensors};

use self::format::Format;
use crate::failure::{Failure, Result};
use crate::reading::Reading;
use crate::{Status, tree};

const HELP: &str = "\
The output appears only once it is whole. What it cannot hold is an error.

Examples:
  serde-hdf5 convert model.safetensors model.h5
  serde-hdf5 convert run.h5 run.h5 --force               reclaim unused space
  serde-hdf5 convert run.h5 small.h5 --compression gzip:6
  serde-hdf5 convert svm.h5 old.h5 --to shogun
  serde-hdf5 convert train.rec train.h5 --records image --index train.idx";

#[derive(Clone, Copy, ValueEnum)]
enum Records {
    Raw,
    Image,
}

/// Convert between HDF5, safetensors, JSON, Shogun, SystemDS, DGL and MXNet
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// The file to read
    input: PathBuf,
    /// The file to write
    output: PathBuf,
    /// The input's format [default: by its content, else by its extension]
    #[arg(long, value_name = "FORMAT")]
    from: Option<Format>,
    /// The output's format [default: by its extension]
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// Replace the output if it exists
    #[arg(long, short)]
    force: bool,
    /// For HDF5: none, gzip[:0-9] or zstd[:1-22] [default: as in the input]
    #[arg(long, value_name = "HOW", value_parser = compression)]
    compression: Option<Compression>,
    /// For HDF5: add a digest of the whole file
    #[arg(long, conflicts_with = "ignore_seal")]
    seal: bool,
    /// For MXNet: the .idx file to read or to write
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// From MXNet: what the records hold [default: raw]
    #[arg(long, value_name = "KIND")]
    records: Option<Records>,
    /// For Shogun: write for releases before 2.0
    #[arg(long)]
    old_shogun: bool,
    #[command(flatten)]
    reading: Reading,
}

fn compression(text: &str) -> Result<Compression, &'static str> {
    let (name, level) = text.split_once(':').map_or((text, None), |(name, level)| (name, Some(level.parse())));
    match (name, level) {
        ("none", None) => Ok(Compression::None),
        ("gzip", None) => Ok(Compression::Gzip(4)),
        ("gzip", Some(Ok(level @ 0..=9))) => Ok(Compression::Gzip(level)),
        ("zstd", None) => Ok(Compression::Zstd(3)),
        ("zstd", Some(Ok(level @ 1..=22))) => Ok(Compression::Zstd(level)),
        _ => Err("expected none, gzip, gzip:0 to gzip:9, zstd, or zstd:1 to zstd:22"),
    }
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let Arguments { input, output, .. } = arguments;
    let (reading, size) = (arguments.reading.options(), format::size(input)?);
    let from = arguments.from.map_or_else(|| Format::of_file(input, &reading), Ok)?;
    let to = arguments.to.or_else(|| Format::of_name(output));
    let to = to.ok_or_else(|| Failure::in_file(output, "the extension names no format; `--to` does"))?;
    arguments.check(from, to)?;

    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
    let bar = ProgressBar::new(size).with_style(style.expect("it is valid")).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() && from.is_hdf5() {
        bar.set_length(tree::array_bytes(&reading.clone().seal(false).open(input)?.entry("")?));
    }
    let shown = bar.downgrade();
    let reading = reading.progress(move |done| {
        shown.upgrade().inspect(|bar| bar.set_position(done));
        ControlFlow::Continue(())
    });

    if to == Format::Hdf5 {
        let writing = arguments.compression.into_iter().fold(reading.clone(), Options::compression);
        let writing = if arguments.seal { writing.seal(true) } else { writing };
        arguments.import(from, output, &reading, &writing)?;
    } else if from.is_hdf5() {
        export::run(arguments, input, to, &reading)?;
    } else {
        // Beside the output, where there must be room anyway.
        let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let between = tempfile::Builder::new().prefix(".serde-hdf5-").suffix(".tmp").tempfile_in(folder);
        let between = between.map_err(|cause| Failure::in_file(output, cause))?.into_temp_path();
        arguments.import(from, &between, &reading, &reading.clone().sync(false))?;
        export::run(arguments, &between, to, &reading).map_err(|failure| match failure {
            Failure::Library(error) if error.file() == Some(&between) => {
                Failure::at(input, error.path(), crate::failure::cause(&error))
            }
            other => other,
        })?;
    }
    Ok(Status::Good)
}

impl Arguments {
    fn check(&self, from: Format, to: Format) -> Result<()> {
        let flags = [
            (self.compression.is_some() && to != Format::Hdf5, "`--compression` applies only to HDF5 output"),
            (self.seal && to != Format::Hdf5, "`--seal` applies only to HDF5 output"),
            (self.old_shogun && to != Format::Shogun, "`--old-shogun` applies only with `--to shogun`"),
            (self.records.is_some() && from != Format::Mxnet, "`--records` applies only to MXNet input"),
            (
                self.index.is_some() && (from == Format::Mxnet) == (to == Format::Mxnet),
                "`--index` applies only if either the input or the output is MXNet's",
            ),
        ];
        if let Some((_, cause)) = flags.iter().find(|flag| flag.0) {
            return Err(Failure::Other((*cause).into()));
        }
        let mut outputs = [&self.output].into_iter().chain(self.index.as_ref().filter(|_| to == Format::Mxnet));
        match outputs.find(|output| !self.force && output.symlink_metadata().is_ok()) {
            Some(output) => Err(Failure::in_file(output, "it exists; `--force` replaces it")),
            None => Ok(()),
        }
    }

    fn import(&self, from: Format, output: &Path, reading: &Options, writing: &Options) -> Result<()> {
        let input = &self.input;
        match from {
            Format::Hdf5 | Format::Systemds => writing.repack(input, output),
            Format::Safetensors => safetensors::import(input, output, writing),
            Format::Json => writing.to_file(output, &parse::file(input)?),
            Format::Shogun => writing.to_file(output, &reading.from_file::<Value>(input)?),
            Format::Dgl if format::is_dgl_tensors(input)? => writing.to_file(output, &dgl::read_tensors(input)?),
            Format::Dgl => writing.to_file(output, &dgl::read(input)?),
            Format::Mxnet => {
                let content = match self.records {
                    Some(Records::Image) => recordio::Content::Image,
                    Some(Records::Raw) | None => recordio::Content::Raw,
                };
                recordio::import(input, self.index.as_deref(), output, content, writing).map(drop)
            }
        }?;
        Ok(())
    }
}
