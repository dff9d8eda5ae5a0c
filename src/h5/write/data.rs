//! Elements on their way into a dataset or an attribute.

use std::borrow::Cow;

use crate::base::element::ElementType;
use crate::base::error::{Result, bail};
use crate::h5::LibraryType;

/// Elements as libhdf5 takes them, with the type that describes them.
pub(crate) struct Data<'a> {
    datatype: LibraryType,
    /// For a variable-length type, these are pointers to the contents.
    pub(in crate::h5) bytes: Cow<'a, [u8]>,
    /// The NUL-terminated strings that such pointers lead to.
    _strings: Vec<u8>,
}

impl<'a> Data<'a> {
    /// Elements of a type that has a fixed size.
    pub(crate) fn new(datatype: LibraryType, bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        assert!(!datatype.is_variable());
        Self {
            datatype,
            bytes: bytes.into(),
            _strings: Vec::new(),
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
            _strings: strings,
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
            _strings: Vec::new(),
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
}
