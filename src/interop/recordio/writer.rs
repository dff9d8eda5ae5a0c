//! Writing a `.rec` file.

use std::path::Path;

use super::ImageRecord;
use super::part::{ALIGNMENT, MAGIC, MAX_LEN, PartHeader, PartPosition, find_magic};
use crate::base::error::{Result, error};
use crate::interop::output::Output;
use crate::interop::settings::refuse_compression_and_seal;
use crate::options::Options;

/// Writes a `.rec` file one record at a time, with the bytes that MXNet would write.
///
/// The file appears at [`Writer::finish`]. Dropping the writer leaves any old one as it was.
///
/// ```
/// use serde_hdf5::recordio::{IndexWriter, Writer};
/// # let folder = tempfile::tempdir()?;
/// # let rec = folder.path().join("train.rec");
/// # let idx = folder.path().join("train.idx");
///
/// let mut records = Writer::create(&rec)?;
/// let mut index = IndexWriter::create(&idx)?;
/// for (key, text) in ["first", "second"].iter().enumerate() {
///     let offset = records.write_raw(text.as_bytes())?;
///     index.write(key, offset)?;
/// }
/// records.finish()?;
/// index.finish()?;
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the file appears only at `finish`"]
pub struct Writer {
    pub(super) output: Output,
}

impl Writer {
    /// Starts a file with no records.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be created.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_with(path, &Options::new())
    }

    /// The same as [`Writer::create`], with the `sync` and `progress` of the options.
    ///
    /// # Errors
    ///
    /// As [`Writer::create`], and [`Unsupported`](crate::ErrorKind::Unsupported) if the options ask
    /// for compression or a seal.
    pub fn create_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let output = create_output(path.as_ref(), options)?;
        Ok(Self { output })
    }

    /// Adds a record of any bytes, and returns its offset for the index.
    ///
    /// # Errors
    ///
    /// [`Range`](crate::ErrorKind::Range) for a record of 512 MiB or more, which writes nothing.
    /// After [`Io`](crate::ErrorKind::Io) or [`Cancelled`](crate::ErrorKind::Cancelled), every
    /// further call fails too.
    pub fn write_raw(&mut self, record: &[u8]) -> Result<u64> {
        let len = record.len();
        if len > MAX_LEN {
            let error = error!(
                Range,
                "a record has {len} bytes, and RecordIO allows {MAX_LEN}"
            );
            return Err(error.in_file(self.output.path()));
        }

        let offset = self.output.offset();
        let mut rest = record;
        let mut before_cut = PartPosition::First;
        let mut at_end = PartPosition::Only;
        while let Some(cut) = find_magic(rest) {
            self.write_part(before_cut, &rest[..cut])?;
            rest = &rest[cut + MAGIC.len()..];
            before_cut = PartPosition::Middle;
            at_end = PartPosition::Last;
        }
        self.write_part(at_end, rest)?;
        Ok(offset)
    }

    /// Adds an image record, and returns its offset for the index.
    ///
    /// # Errors
    ///
    /// As [`Writer::write_raw`].
    pub fn write_image(&mut self, record: &ImageRecord) -> Result<u64> {
        self.write_raw(&record.pack())
    }

    /// Syncs the file, unless the options say not to, and puts it in place.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if a write failed, and
    /// [`Cancelled`](crate::ErrorKind::Cancelled) if the progress callback asks to stop.
    pub fn finish(self) -> Result<()> {
        self.output.commit()
    }

    fn write_part(&mut self, position: PartPosition, data: &[u8]) -> Result<()> {
        let header = PartHeader {
            position,
            len: data.len(),
        };
        let padding = header.padded_len() - data.len();
        self.output.write(&MAGIC)?;
        self.output.write(&header.to_word().to_le_bytes())?;
        self.output.write(data)?;
        self.output.write(&[0; ALIGNMENT][..padding])
    }
}

/// Starts a `.rec` or an `.idx` file.
pub(super) fn create_output(path: &Path, options: &Options) -> Result<Output> {
    refuse_compression_and_seal(options, "MXNet").map_err(|error| error.in_file(path))?;
    Output::create(path, options)
}
