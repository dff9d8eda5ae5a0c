//! HDF5 columns back to records, in constant memory.

use std::path::Path;

use super::conversion::{CONTENT, KEYS, RECORDS, RawRecord, check_distinct};
use super::part::HEADER_BYTES;
use super::{Content, ImageRecord, IndexWriter, Writer};
use crate::archive::{Archive, Entry};
use crate::base::error::{Result, bail};
use crate::options::Options;

/// Converts a file of [`import`](super::import()) back, with an index if one is named, and returns
/// the number of records.
///
/// If the file has no `keys`, the index numbers the records from 0. Neither old file is replaced
/// before both new ones are whole.
///
/// The options say how the HDF5 file is read, so `seal(true)` requires it to have a seal. Of them,
/// only `sync` applies to the new files, which are never compressed or sealed.
///
/// # Errors
///
/// It fails as a load does if the file is not laid out as `import` lays it out, and as [`Writer`]
/// and [`IndexWriter`] do. Records that add up to more than [`Options::max_bytes`] are refused with
/// [`Limit`](crate::ErrorKind::Limit) before any is written.
pub fn export(
    hdf5: impl AsRef<Path>,
    rec: impl AsRef<Path>,
    index: Option<&Path>,
    options: &Options,
) -> Result<u64> {
    let hdf5 = hdf5.as_ref();
    let rec = rec.as_ref();
    check_distinct(rec, index, hdf5)?;
    let archive = options.open(hdf5)?;
    let content = archive.get(CONTENT)?;
    let records = archive.entry(RECORDS)?;
    let len = records.iter::<ImageRecord>()?.len();
    check_declared_size(&archive, len)?;

    // Reading reports the progress already.
    let writing = Options::new().sync(options.sync);
    let mut outputs = ExportedFiles {
        records: Writer::create_with(rec, &writing)?,
        index: None,
    };
    if let Some(index) = index {
        outputs.index = Some(ExportedIndex {
            writer: IndexWriter::create_with(index, &writing)?,
            keys: keys(&archive, len).map_err(|error| error.in_file(hdf5))?,
        });
    }

    match content {
        Content::Image => {
            for record in records.iter::<ImageRecord>()? {
                outputs.add(&records, &record?.pack())?;
            }
        }
        Content::Raw => {
            for record in records.iter::<RawRecord>()? {
                outputs.add(&records, &record?.payload)?;
            }
        }
    }
    outputs.commit()?;
    Ok(len as u64)
}

/// Counts what the records declare against the limit on bytes, without reading their data.
///
/// Records are loaded one at a time, and each load has a limit of its own. Without this, a tiny
/// file that declares a petabyte would fill the disk.
fn check_declared_size(archive: &Archive, len: usize) -> Result<()> {
    // A newly opened entry has a count of its own, apart from that of the records being written.
    let records = archive.entry(RECORDS)?;
    records.reserve((len as u64).saturating_mul(HEADER_BYTES as u64))?;
    for record in records.members()? {
        let record = record?;
        for field in ["payload", "labels"] {
            // A field that is missing or damaged is reported when the record is loaded.
            if let Ok(array) = record.entry(field) {
                records.reserve(declared_len(&array))?;
            }
        }
    }
    Ok(())
}

/// The number of elements in an array, or 0 for something that does not declare one.
fn declared_len(array: &Entry<'_>) -> u64 {
    let Some(shape) = array.shape() else {
        return 0;
    };
    shape
        .iter()
        .fold(1, |len, &axis| len.saturating_mul(axis as u64))
}

type KeyIterator<'a> = Box<dyn Iterator<Item = Result<String>> + 'a>;

/// The two files that an export writes.
struct ExportedFiles<'a> {
    records: Writer,
    index: Option<ExportedIndex<'a>>,
}

struct ExportedIndex<'a> {
    writer: IndexWriter,
    keys: KeyIterator<'a>,
}

impl ExportedFiles<'_> {
    /// Adds a record that was loaded from `source`, and its line of the index.
    fn add(&mut self, source: &Entry<'_>, record: &[u8]) -> Result<()> {
        // A payload that is stored as a string declares no length, so it is counted only now.
        source.reserve(record.len().saturating_sub(ImageRecord::HEADER_BYTES) as u64)?;
        let offset = self.records.write_raw(record)?;
        if let Some(index) = &mut self.index
            && let Some(key) = index.keys.next()
        {
            index.writer.write(key?, offset)?;
        }
        Ok(())
    }

    fn commit(self) -> Result<()> {
        let mut outputs = vec![self.records.output];
        if let Some(index) = self.index {
            outputs.push(index.writer.output);
        }
        for output in &mut outputs {
            output.prepare_commit()?;
        }
        for output in outputs {
            output.commit()?;
        }
        Ok(())
    }
}

/// One key for each of `len` records.
fn keys(archive: &Archive, len: usize) -> Result<KeyIterator<'_>> {
    let members = archive.members("")?;
    let Some(stored) = members.iter().find(|member| member.name() == KEYS) else {
        return Ok(Box::new((0..len).map(|number| Ok(number.to_string()))));
    };
    let strings = stored.iter::<String>()?;
    if strings.len() != len {
        bail!(
            Malformed,
            "there are {} keys for {len} records",
            strings.len()
        );
    }
    if stored.element_type().is_none() {
        return Ok(Box::new(strings));
    }
    let integers = stored.iter::<i128>()?;
    Ok(Box::new(integers.map(|key| Ok(key?.to_string()))))
}
