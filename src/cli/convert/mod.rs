//! The command `convert`. Every conversion starts or ends at HDF5, or passes through it.

mod export;
mod file_format;
mod import;
mod json_input;
mod json_value;
mod progress_bar;
mod shard_index;
mod urls;

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_hdf5::{Compression, Options};
use tempfile::TempPath;

use self::file_format::{FileFormat, dialect_of};
use self::progress_bar::ConversionBar;
use crate::cli::Status;
use crate::cli::failure::{Failure, Result, cause};
use crate::cli::reading::ReadingFlags;

const HELP: &str = "\
The output appears only once it is whole. What it cannot hold is an error.

Examples:
  serde-hdf5 convert model.safetensors model.h5
  serde-hdf5 convert model.safetensors.index.json model.h5
  serde-hdf5 convert run.h5 encoder.safetensors --path model/encoder
  serde-hdf5 convert run.h5 run.h5 --force               reclaim unused space
  serde-hdf5 convert run.h5 small.h5 --compression gzip:6
  serde-hdf5 convert svm.h5 old.h5 --to shogun
  serde-hdf5 convert train.rec train.h5 --records image --index train.idx";

const OUTPUT_EXISTS: &str = "it exists; `--force` replaces it";

/// The values of `--records`.
#[derive(Clone, Copy, ValueEnum)]
enum RecordsFlag {
    Raw,
    Image,
}

/// Convert between HDF5, safetensors, JSON, Shogun, SystemDS, DGL and MXNet
#[derive(Clone, clap::Args)]
#[command(after_help = HELP)]
pub struct ConvertArguments {
    /// The file to read
    input: PathBuf,
    /// The file to write
    output: PathBuf,
    /// The input's format [default: by its content, else by its extension]
    #[arg(long, value_name = "FORMAT")]
    from: Option<FileFormat>,
    /// The output's format [default: by its extension]
    #[arg(long, value_name = "FORMAT")]
    to: Option<FileFormat>,
    /// Replace the output if it exists
    #[arg(long, short)]
    force: bool,
    /// For HDF5: none, gzip[:0-9] or zstd[:1-22] [default: as in the input]
    #[arg(long, value_name = "HOW", value_parser = parse_compression)]
    compression: Option<Compression>,
    /// For HDF5: seal also a copy of another tool's file
    #[arg(long, conflicts_with = "ignore_seal")]
    seal: bool,
    /// For safetensors: convert only the value at this path
    #[arg(long, value_name = "PATH")]
    path: Option<String>,
    /// For MXNet: the .idx file to read or to write
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// From MXNet: what the records hold [default: raw]
    #[arg(long, value_name = "KIND")]
    records: Option<RecordsFlag>,
    /// For Shogun: write for releases before 2.0
    #[arg(long)]
    old_shogun: bool,
    #[command(flatten)]
    reading: ReadingFlags,
}

fn parse_compression(text: &str) -> Result<Compression, &'static str> {
    const EXPECTED: &str = "expected none, gzip, gzip:0 to gzip:9, zstd, or zstd:1 to zstd:22";
    let Some((name, level)) = text.split_once(':') else {
        return match text {
            "none" => Ok(Compression::None),
            "gzip" => Ok(Compression::Gzip(4)),
            "zstd" => Ok(Compression::Zstd(3)),
            _ => Err(EXPECTED),
        };
    };
    match (name, level.parse()) {
        ("gzip", Ok(level @ 0..=9)) => Ok(Compression::Gzip(level)),
        ("zstd", Ok(level @ 1..=22)) => Ok(Compression::Zstd(level)),
        _ => Err(EXPECTED),
    }
}

/// One conversion, once both formats are known.
struct Conversion<'a> {
    arguments: &'a ConvertArguments,
    from: FileFormat,
    to: FileFormat,
    /// The settings of the reading flags. They report to the bar.
    reading: Options,
    bar: ConversionBar,
}

pub fn run(arguments: &ConvertArguments) -> Result<Status> {
    urls::convert_locations(arguments)?;
    Ok(Status::Good)
}

fn convert_files(arguments: &ConvertArguments) -> Result<()> {
    let input = &arguments.input;
    let input_size = regular_file_size(input)?;
    let reading = arguments.reading.options();
    let from = match arguments.from {
        Some(format) => format,
        None => FileFormat::of_file(input, &reading)?,
    };
    let to = arguments.output_format(from)?;
    arguments.check_flags(from, to)?;
    arguments.check_outputs_are_free(to)?;

    let bar = ConversionBar::new(input_size);
    let conversion = Conversion {
        arguments,
        from,
        to,
        reading: bar.follow(reading),
        bar,
    };
    if to == FileFormat::Hdf5 {
        conversion.import(&arguments.output, &conversion.writing())
    } else if from.is_hdf5() {
        conversion.export(input)
    } else {
        conversion.pass_through_hdf5()
    }
}

fn regular_file_size(file: &Path) -> Result<u64> {
    match file.metadata() {
        Ok(metadata) if metadata.is_file() => Ok(metadata.len()),
        Ok(_) => Err(Failure::in_file(file, "this is not a regular file")),
        Err(cause) => Err(Failure::in_file(file, cause)),
    }
}

impl ConvertArguments {
    fn output_format(&self, from: FileFormat) -> Result<FileFormat> {
        if let Some(format) = self.to {
            return Ok(format);
        }
        let output = &self.output;
        // A copy of an HDF5 file keeps whatever conventions it follows. Nothing else has them.
        if let Some(reader) = dialect_of(output)
            && from != FileFormat::Hdf5
        {
            let cause = format!(
                "{reader} has conventions of its own, which only a copy of its HDF5 files keeps; \
                 `--to hdf5` writes plain HDF5 under this name"
            );
            return Err(Failure::in_file(output, cause));
        }
        FileFormat::of_name(output)
            .ok_or_else(|| Failure::in_file(output, "the extension names no format; `--to` does"))
    }

    /// Refuses a flag that would have no effect.
    fn check_flags(&self, from: FileFormat, to: FileFormat) -> Result<()> {
        let reads_mxnet = from == FileFormat::Mxnet;
        let writes_mxnet = to == FileFormat::Mxnet;
        let cause = if self.compression.is_some() && to != FileFormat::Hdf5 {
            "`--compression` applies only to HDF5 output"
        } else if self.seal && to != FileFormat::Hdf5 {
            "`--seal` applies only to HDF5 output"
        } else if self.path.is_some() && to != FileFormat::Safetensors {
            "`--path` applies only to safetensors output"
        } else if self.old_shogun && to != FileFormat::Shogun {
            "`--old-shogun` applies only with `--to shogun`"
        } else if self.records.is_some() && !reads_mxnet {
            "`--records` applies only to MXNet input"
        } else if self.index.is_some() && reads_mxnet == writes_mxnet {
            "`--index` applies only if either the input or the output is MXNet's"
        } else {
            return Ok(());
        };
        Err(Failure::Other(cause.into()))
    }

    fn check_outputs_are_free(&self, to: FileFormat) -> Result<()> {
        if self.force {
            return Ok(());
        }
        let mut outputs = vec![&self.output];
        if to == FileFormat::Mxnet {
            outputs.extend(&self.index);
        }
        for output in outputs {
            if output.symlink_metadata().is_ok() {
                return Err(Failure::in_file(output, OUTPUT_EXISTS));
            }
        }
        Ok(())
    }
}

impl Conversion<'_> {
    /// The settings for an output that is HDF5.
    fn writing(&self) -> Options {
        let mut options = self.reading.clone();
        if let Some(compression) = self.arguments.compression {
            options = options.compression(compression);
        }
        if self.arguments.seal {
            options = options.seal(true);
        }
        options
    }

    /// Converts between two other formats by way of a temporary HDF5 file.
    fn pass_through_hdf5(&self) -> Result<()> {
        let temporary = temporary_beside(&self.arguments.output)?;
        self.import(&temporary, &self.reading.clone().sync(false))?;
        match self.export(&temporary) {
            // The user has never heard of the temporary file.
            Err(Failure::Library(error)) if error.file() == Some(&temporary) => {
                let input = &self.arguments.input;
                Err(Failure::at(input, error.path(), cause(&error)))
            }
            result => result,
        }
    }
}

/// An empty file in the output's folder, where there must be room for the data anyway.
fn temporary_beside(output: &Path) -> Result<TempPath> {
    let folder = match output.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    };
    let created = tempfile::Builder::new()
        .prefix(".serde-hdf5-")
        .suffix(".tmp")
        .tempfile_in(folder);
    match created {
        Ok(file) => Ok(file.into_temp_path()),
        Err(cause) => Err(Failure::in_file(output, cause)),
    }
}
