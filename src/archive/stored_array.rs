//! An array that is still in its file, and reading many of them at once.

use std::fmt;
use std::path::PathBuf;

use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use crate::array::Tensor;
use crate::array::words::Words;
use crate::base::bulk::BLOCK_BYTES;
use crate::base::element::{ElementType, check_in_place};
use crate::base::error::{Error, Result, error};
use crate::format::Form;
use crate::parse::Dataset;
use crate::value::Value;

/// What one thread takes at a time. Two threads that fill one huge page would both clear it first.
const BATCH_BYTES: usize = 4 << 20;

/// An array of an [`Outline`](super::Outline), whose elements have not been read.
///
/// It keeps its file open, and any thread can read it. Saving it reads it.
pub struct StoredArray {
    /// Its stored bytes are the elements as they are in memory.
    pub(super) dataset: Dataset,
    pub(super) element_type: ElementType,
    pub(super) shape: Vec<usize>,
    pub(super) form: Form,
    pub(super) is_in_editable_file: bool,
    pub(super) file: Option<PathBuf>,
    pub(super) path: String,
}

/// Consecutive elements of an array, and where they go.
struct Piece<'a> {
    array: &'a StoredArray,
    first: usize,
    target: &'a mut [u8],
}

impl StoredArray {
    /// The type of the elements.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// See [`Tensor::form`].
    pub fn form(&self) -> &'static str {
        self.form.name()
    }

    /// The size of all its elements.
    pub fn byte_len(&self) -> usize {
        self.dataset.extent.len() * self.element_type.size()
    }

    /// Reads it into new memory.
    ///
    /// # Errors
    /// It fails as [`StoredArray::read_all`] does.
    pub fn read(&self) -> Result<Tensor> {
        let words = Words::zeroed(self.element_type, self.dataset.extent.len());
        let mut words = words.map_err(|error| self.locate(error))?;
        Self::read_all([(self, words.bytes_mut())])?;
        Tensor::from_words(self.element_type, self.shape.clone(), words)
    }

    /// Reads each array into its buffer as little-endian bytes, and checks them against the seal.
    /// Small arrays keep all threads busy too.
    ///
    /// # Errors
    /// It fails if a buffer is not as long as its array, or if an array cannot be read. The buffers
    /// then hold anything.
    pub fn read_all<'a>(reads: impl IntoIterator<Item = (&'a Self, &'a mut [u8])>) -> Result<()> {
        let mut side_by_side = Vec::new();
        let mut in_turn = Vec::new();
        for (array, target) in reads {
            if target.len() != array.byte_len() {
                let error = error!(
                    Invalid,
                    "the buffer has {} bytes, and the array {}",
                    target.len(),
                    array.byte_len()
                );
                return Err(array.locate(error));
            }
            let whole = Piece {
                array,
                first: 0,
                target,
            };
            if array.dataset.object.file().is_stream() {
                in_turn.push(whole);
            } else if whole.target.len() <= BLOCK_BYTES {
                side_by_side.push(whole);
            } else if array.dataset.is_contiguous() {
                side_by_side.extend(whole.split());
            } else {
                // Its chunks are spread over the threads.
                in_turn.push(whole);
            }
        }

        let Some(first) = side_by_side.iter().chain(&in_turn).next() else {
            return Ok(());
        };
        let operation = first.array.dataset.object.operation().clone();
        operation.budget.separately(|| {
            let batches = in_batches(side_by_side).into_iter();
            operation
                .threads
                .run(batches, |(): &mut (), batch| read_each(batch))?;
            read_each(in_turn)
        })
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        error.within(&self.path).in_any_file(self.file.as_deref())
    }
}

impl Piece<'_> {
    fn split(self) -> impl Iterator<Item = Self> {
        let Self { array, target, .. } = self;
        let firsts = (0..).step_by(BLOCK_BYTES / array.element_type.size());
        let blocks = firsts.zip(target.chunks_mut(BLOCK_BYTES));
        blocks.map(move |(first, target)| Self {
            array,
            first,
            target,
        })
    }

    fn read(&mut self) -> Result<()> {
        let ty = self.array.element_type;
        let end = self.first + self.target.len() / ty.size();
        self.array.dataset.read(self.first..end, self.target)?;
        check_in_place(ty, ty, self.target)
            .map_err(|(index, error)| error.within(self.first + index))
    }
}

fn in_batches(pieces: Vec<Piece<'_>>) -> Vec<Vec<Piece<'_>>> {
    let mut batches = vec![Vec::new()];
    let mut bytes = 0;
    for piece in pieces {
        if bytes >= BATCH_BYTES {
            batches.push(Vec::new());
            bytes = 0;
        }
        bytes += piece.target.len();
        batches.last_mut().expect("there is a first").push(piece);
    }
    batches
}

fn read_each(pieces: Vec<Piece<'_>>) -> Result<()> {
    for mut piece in pieces {
        piece.read().map_err(|error| piece.array.locate(error))?;
    }
    Ok(())
}

impl Serialize for StoredArray {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tensor = self.read().map_err(S::Error::custom)?;
        Value::tensor(self.form, tensor).serialize(serializer)
    }
}

impl fmt::Debug for StoredArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoredArray")
            .field("path", &self.path)
            .field("element_type", &self.element_type)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}
