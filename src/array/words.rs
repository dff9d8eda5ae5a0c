//! Bytes that are aligned for their element type, and so convert to and from a `Vec` for free.

use bytemuck::Pod;
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

use crate::base::element::{Element, ElementType};
use crate::base::error::Result;
use crate::base::memory;

/// The variant is the width of the words, which gives the alignment.
#[derive(Clone)]
pub(crate) enum Words {
    W1(Vec<u8>),
    W2(Vec<u16>),
    W4(Vec<u32>),
    W8(Vec<u64>),
    W16(Vec<u128>),
}

crate::base::cast::lifetime_free!(Words);

/// Runs `$body` with `$vec` bound to the `Vec` inside, whatever its width.
macro_rules! with_words {
    ($words:expr, $vec:ident => $body:expr) => {
        match $words {
            Words::W1($vec) => $body,
            Words::W2($vec) => $body,
            Words::W4($vec) => $body,
            Words::W8($vec) => $body,
            Words::W16($vec) => $body,
        }
    };
}

/// The same bytes as another type. They are copied only if its alignment is different.
fn recast<A: Pod, B: Pod>(vec: Vec<A>) -> Vec<B> {
    bytemuck::try_cast_vec(vec).unwrap_or_else(|(_, vec)| bytemuck::pod_collect_to_vec(&vec))
}

fn retain_rows<W: Copy>(words: &mut Vec<W>, mask: &[bool]) {
    let width = words.len() / mask.len().max(1);
    let mut kept = 0;
    // Each row is copied whether or not it is kept, since a branch on the mask would be a guess.
    for (row, &is_kept) in mask.iter().enumerate() {
        match width {
            1 => words[kept] = words[row],
            _ => words.copy_within(row * width..(row + 1) * width, kept * width),
        }
        kept += usize::from(is_kept);
    }
    words.truncate(kept * width);
}

impl Words {
    fn empty(ty: ElementType) -> Self {
        // A complex number is aligned as its parts are.
        match ty.part().unwrap_or(ty).size() {
            1 => Self::W1(Vec::new()),
            2 => Self::W2(Vec::new()),
            4 => Self::W4(Vec::new()),
            8 => Self::W8(Vec::new()),
            _ => Self::W16(Vec::new()),
        }
    }

    pub(crate) fn zeroed(ty: ElementType, len: usize) -> Result<Self> {
        let mut words = Self::empty(ty);
        let words_per_element = if ty.part().is_some() { 2 } else { 1 };
        let word_count = len.saturating_mul(words_per_element);
        with_words!(&mut words, vec => *vec = memory::zeroed(word_count)?);
        Ok(words)
    }

    pub(crate) fn from_vec<T: Element>(elements: Vec<T>) -> Self {
        let raw: Vec<T::Raw> = elements.into_iter().map(T::into_raw).collect();
        let mut words = Self::empty(T::TYPE);
        with_words!(&mut words, vec => *vec = recast(raw));
        words
    }

    pub(crate) fn into_vec<T: Element>(self) -> Vec<T> {
        let raw: Vec<T::Raw> = with_words!(self, vec => recast(vec));
        raw.into_iter().map(T::from_raw).collect()
    }

    /// The same bytes, which must be whole elements, aligned for `ty`.
    pub(crate) fn aligned(self, ty: ElementType) -> Self {
        let mut words = Self::empty(ty);
        with_words!(&mut words, target => *target = with_words!(self, source => recast(source)));
        words
    }

    /// Takes the words for as many rows of one size as `mask` has, and keeps those where it is true.
    pub(crate) fn retain(&mut self, mask: &[bool]) {
        with_words!(self, vec => retain_rows(vec, mask));
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        with_words!(self, vec => bytemuck::cast_slice(vec))
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        with_words!(self, vec => bytemuck::cast_slice_mut(vec))
    }
}

/// Our deserializer knows this visitor, and reads straight into aligned memory.
pub(crate) struct WordsVisitor;

impl<'de> Visitor<'de> for WordsVisitor {
    type Value = Words;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Words, E> {
        Ok(Words::W1(bytes.to_vec()))
    }

    fn visit_byte_buf<E>(self, bytes: Vec<u8>) -> Result<Words, E> {
        Ok(Words::W1(bytes))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Words, A::Error> {
        Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(seq)).map(Words::W1)
    }
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_byte_buf(WordsVisitor)
    }
}

impl serde::Serialize for Words {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.bytes())
    }
}
