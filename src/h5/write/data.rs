//! Elements on their way into a dataset or an attribute.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::element::ElementType;
use crate::base::error::{Result, bail};
use crate::h5::LibraryType;
use crate::h5::datatype::Content;

/// What the file's heap takes for each variable-length element, besides its content.
pub(in crate::h5) const HEAP_ENTRY_BYTES: usize = 40;

/// Elements as libhdf5 takes them, with the type that describes them.
pub(crate) struct Data<'a> {
    datatype: LibraryType,
    /// For a variable-length type, these are pointers to the contents.
    pub(in crate::h5) bytes: Cow<'a, [u8]>,
    /// The NUL-terminated strings that such pointers lead to.
    strings: Vec<u8>,
}

impl<'a> Data<'a> {
    /// Elements of a type that has a fixed size.
    pub(crate) fn new(datatype: LibraryType, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        assert!(!datatype.is_variable());
        Self {
            datatype,
            bytes: bytes.into(),
            strings: Vec::new(),
        }
    }

    pub(crate) fn numbers(ty: ElementType, bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        Ok(Self::new(LibraryType::number(ty)?, bytes))
    }

    /// Sizes, offsets or indices, which we always store as `i64`.
    pub(crate) fn sizes(sizes: &'a [usize]) -> Result<Self> {
        Self::numbers(ElementType::I64, bytemuck::cast_slice(sizes))
    }

    /// Variable-length UTF-8 strings, which cannot hold NUL.
    pub(crate) fn text<S: AsRef<[u8]>>(texts: impl IntoIterator<Item = S>) -> Result<Self> {
        let mut strings = Vec::new();
        let mut starts = Vec::new();
        for text in texts {
            let text = text.as_ref();
            if text.contains(&0) {
                bail!(Unsupported, "a variable-length string cannot hold NUL");
            }
            starts.push(strings.len());
            strings.extend_from_slice(text);
            strings.push(0);
        }

        // `strings` no longer grows, and moving it does not move its content.
        let base = strings.as_ptr().expose_provenance();
        let pointers = starts
            .into_iter()
            .flat_map(|start| (base + start).to_ne_bytes());
        Ok(Self {
            datatype: LibraryType::text()?,
            bytes: pointers.collect(),
            strings,
        })
    }

    /// Variable-length sequences of a type that has a fixed size.
    #[cfg(feature = "shogun")]
    pub(crate) fn sequences(
        item: LibraryType,
        sequences: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Self> {
        assert!(!item.is_variable());
        let mut bytes = Vec::new();
        for sequence in sequences {
            // This is libhdf5's `hvl_t`.
            let len = sequence.len() / item.size();
            let pointer = if len == 0 {
                0
            } else {
                sequence.as_ptr().expose_provenance()
            };
            bytes.extend(len.to_ne_bytes());
            bytes.extend(pointer.to_ne_bytes());
        }
        Ok(Self {
            datatype: LibraryType::sequence(item)?,
            bytes: bytes.into(),
            strings: Vec::new(),
        })
    }

    pub(crate) fn datatype(&self) -> &LibraryType {
        &self.datatype
    }

    /// The number of elements.
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.datatype.size()
    }

    /// The elements, unless they are of variable length.
    pub(crate) fn fixed_bytes(&self) -> Option<&[u8]> {
        if self.datatype.is_variable() {
            None
        } else {
            Some(&self.bytes)
        }
    }

    /// The most that a range of the elements takes in the file's heap.
    pub(in crate::h5) fn heap_bytes(&self, elements: Range<usize>) -> usize {
        let contents = match self.datatype.content() {
            Content::Text => self.string_start(elements.end) - self.string_start(elements.start),
            Content::Sequence(item_size) => {
                let items: usize = elements.clone().map(|index| self.first_word(index)).sum();
                items * item_size
            }
            _ => return 0,
        };
        contents + elements.len() * HEAP_ENTRY_BYTES
    }

    /// Where a string starts in `strings`, or where the last one ends.
    fn string_start(&self, index: usize) -> usize {
        if index == self.len() {
            return self.strings.len();
        }
        self.first_word(index) - self.strings.as_ptr().addr()
    }

    /// The pointer of a string, or the length of a sequence.
    fn first_word(&self, index: usize) -> usize {
        let element = &self.bytes[index * self.datatype.size()..];
        bytemuck::pod_read_unaligned(&element[..size_of::<usize>()])
    }
}
