//! MXNet's RecordIO files (`.rec`), their indexes (`.idx`), and both as HDF5 columns.
//!
//! ```
//! use serde_hdf5::recordio::{self, Content, ImageRecord, Reader, Writer};
//! use serde_hdf5::{Archive, Options};
//! # let folder = tempfile::tempdir()?;
//! # let rec = folder.path().join("train.rec");
//! # let h5 = folder.path().join("train.h5");
//!
//! let cat = ImageRecord { label: 3.0, id: 7, payload: b"a JPEG".into(), ..Default::default() };
//! let mut writer = Writer::create(&rec)?;
//! writer.write_image(&cat)?;
//! writer.finish()?;
//!
//! for record in Reader::open(&rec)?.images() {
//!     assert_eq!(record?.all_labels(), [3.0]);
//! }
//!
//! recordio::import(&rec, None, &h5, Content::Image, &Options::new())?;
//! assert_eq!(Archive::open(&h5)?.get::<ImageRecord>("records/0")?, cat);
//! # Ok::<(), serde_hdf5::Error>(())
//! ```

mod conversion;
mod export;
mod image;
#[cfg(saving)]
mod import;
mod index;
mod part;
mod reader;
mod writer;

pub use conversion::Content;
pub use export::export;
pub use image::ImageRecord;
#[cfg(saving)]
pub use import::import;
pub use index::{IndexEntry, IndexReader, IndexWriter};
pub use reader::Reader;
pub use writer::Writer;
