//! The names of links, attributes and fields, which HDF5 allows to be any bytes.

use std::fmt::{self, Write};

/// A stored name, and the text that stands for it.
///
/// In that text, each byte that is not part of UTF-8 is written as `\xb0`.
#[derive(Clone, PartialEq)]
pub(crate) struct Name {
    text: String,
    /// The stored bytes, unless they are the text's.
    other_bytes: Option<Box<[u8]>>,
}

impl Name {
    /// What the text of a name holds if the name is not UTF-8.
    pub(crate) const ESCAPE: &str = "\\x";

    pub(crate) fn new(stored: &[u8]) -> Self {
        if let Ok(text) = std::str::from_utf8(stored) {
            return Self {
                text: text.to_owned(),
                other_bytes: None,
            };
        }
        let mut text = String::new();
        for part in stored.utf8_chunks() {
            // Writing to a string cannot fail.
            let _ = write!(text, "{}{}", part.valid(), part.invalid().escape_ascii());
        }
        Self {
            text,
            other_bytes: Some(stored.into()),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// The name as it is stored.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.other_bytes.as_deref().unwrap_or(self.text.as_bytes())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
