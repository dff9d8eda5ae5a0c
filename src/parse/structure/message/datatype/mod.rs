//! The datatype message: what one element is (section IV.A.2.d).

mod classes;
mod numbers;
mod portable;

pub(crate) use numbers::{ByteOrder, NumberEncoding, StoredFloat, StoredInteger};

use std::fmt;
use std::sync::Arc;

use self::classes::TypeParser;
use crate::base::element::{ElementType, Number};
use crate::base::error::Result;
use crate::parse::metadata::Metadata;
use crate::parse::{Name, ReferenceEncoding};

/// What fills a string of fixed width after its text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Padding {
    /// One NUL, and then anything.
    Terminated,
    Nul,
    Space,
}

impl Padding {
    /// A string without its padding, and without whatever was left behind its terminator.
    #[inline]
    pub(crate) fn strip(self, stored: &[u8]) -> &[u8] {
        match self {
            Self::Terminated => match stored.iter().position(|&byte| byte == 0) {
                Some(terminator) => &stored[..terminator],
                None => stored,
            },
            Self::Nul => trim_end(stored, |byte| byte == 0),
            Self::Space => trim_end(stored, |byte| byte == b' ' || byte == 0),
        }
    }
}

#[inline]
fn trim_end(bytes: &[u8], is_padding: impl Fn(u8) -> bool) -> &[u8] {
    match bytes.iter().rposition(|&byte| !is_padding(byte)) {
        Some(last) => &bytes[..=last],
        None => &[],
    }
}

/// What a datatype is.
#[derive(PartialEq)]
pub(crate) enum Type {
    /// A number that is stored exactly as its element type is laid out in memory.
    Number(ElementType),
    /// A number of another byte order or precision, and the type that holds it exactly.
    Converted(ElementType, NumberEncoding),
    /// An enum: its base type and its members.
    Labels(Datatype, Vec<(String, Number)>),
    FixedText(Padding),
    /// A string of any length.
    Text,
    Compound(Vec<Field>),
    /// An array of this shape in each element.
    Array(Vec<usize>, Datatype),
    /// A sequence of any length in each element.
    Sequence(Datatype),
    Reference(ReferenceEncoding),
    /// Bytes that mean nothing to us: opaque data and times.
    Opaque,
}

/// A member of a compound.
#[derive(PartialEq)]
pub(crate) struct Field {
    pub name: Name,
    pub offset: usize,
    pub datatype: Datatype,
}

/// The type of a stored element. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct Datatype(Arc<Described>);

struct Described {
    size: usize,
    ty: Type,
    is_variable: bool,
    has_references: bool,
    /// The message that it was read from. It is empty for a type inside another.
    message: Vec<u8>,
}

impl PartialEq for Datatype {
    fn eq(&self, other: &Self) -> bool {
        let is_shared = Arc::ptr_eq(&self.0, &other.0);
        is_shared || (self.size() == other.size() && self.ty() == other.ty())
    }
}

impl Described {
    fn new(size: usize, ty: Type) -> Self {
        let any_part = |test: fn(&Datatype) -> bool| match &ty {
            Type::Compound(fields) => fields.iter().any(|field| test(&field.datatype)),
            Type::Array(_, item) | Type::Sequence(item) => test(item),
            _ => false,
        };
        let is_variable = matches!(ty, Type::Text | Type::Sequence(_));
        let is_reference = matches!(ty, Type::Reference(_));
        Self {
            size,
            is_variable: is_variable || any_part(Datatype::is_variable),
            has_references: is_reference || any_part(Datatype::has_references),
            ty,
            message: Vec::new(),
        }
    }
}

impl Datatype {
    pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        let mut parser = TypeParser::new(message, metadata.widths());
        let mut described = parser.parse()?;
        described.message = message[..parser.position()].to_vec();
        Ok(Self(Arc::new(described)))
    }

    /// Whether parsing this message would give the same type again.
    pub(in crate::parse) fn is_described_by(&self, message: &[u8]) -> bool {
        !self.0.message.is_empty() && message.starts_with(&self.0.message)
    }

    /// The message of a dataset's or an attribute's whole type. It has been checked.
    pub(crate) fn message(&self) -> &[u8] {
        &self.0.message
    }

    /// A message for the same bytes that HDF5 1.8 understands, unless it has revised references.
    pub(crate) fn portable_message(&self) -> Result<Vec<u8>> {
        portable::rewrite(self.message())
    }

    /// The bytes that one element takes in the file, without what it points to.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    #[inline]
    pub(crate) fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// The element type, if this is a number, however it is stored.
    pub(crate) fn element(&self) -> Option<ElementType> {
        match self.ty() {
            Type::Number(ty) | Type::Converted(ty, _) => Some(*ty),
            _ => None,
        }
    }

    /// Whether any part of it has a variable length, and so lies in the global heap.
    pub(crate) fn is_variable(&self) -> bool {
        self.0.is_variable
    }

    pub(crate) fn has_references(&self) -> bool {
        self.0.has_references
    }

    pub(crate) fn has_revised_references(&self) -> bool {
        match self.ty() {
            Type::Reference(encoding) => *encoding == ReferenceEncoding::Revised,
            Type::Compound(fields) => fields
                .iter()
                .any(|field| field.datatype.has_revised_references()),
            Type::Array(_, item) | Type::Sequence(item) => item.has_revised_references(),
            _ => false,
        }
    }

    /// Whether its stored bytes mean the same in any file.
    pub(crate) fn is_self_contained(&self) -> bool {
        !self.is_variable() && !self.has_references()
    }

    pub(crate) fn is_object_reference(&self) -> bool {
        matches!(self.ty(), Type::Reference(ReferenceEncoding::Object))
    }

    /// Whether every value of [`Datatype::element`] can be stored in it. That is so for a number that
    /// differs from its element type in byte order at most.
    pub(crate) fn holds_every_element(&self) -> bool {
        match self.ty() {
            Type::Converted(_, encoding) => *encoding == NumberEncoding::BigEndian,
            _ => true,
        }
    }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty() {
            Type::Number(ty) | Type::Converted(ty, _) => ty.fmt(f),
            Type::Labels(..) => f.write_str("enum"),
            Type::FixedText(_) | Type::Text => f.write_str("str"),
            Type::Compound(fields) => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|field| format!("{}: {}", field.name, field.datatype))
                    .collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            Type::Array(shape, item) => write!(f, "{item}{shape:?}"),
            Type::Sequence(item) => write!(f, "[{item}]"),
            Type::Reference(ReferenceEncoding::Region) | Type::Opaque => f.write_str("opaque"),
            Type::Reference(_) => f.write_str("reference"),
        }
    }
}
