//! The datatypes that we write, as libhdf5 holds them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use hdf5::globals::{H5T_C_S1, H5T_IEEE_F64LE, H5T_STD_I8LE, H5T_STD_REF_OBJ, H5T_STD_U8LE};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5t::*;

use super::handle::{Id, c_name, h5, locked};
use crate::base::element::{ByteFloat, Class, ElementType, FloatFormat, HALVES, PARTS, TRUTHS};
use crate::base::error::{Result, bail};
use crate::parse::{Datatype, MessageType};

/// A datatype must fit in one message of an object's header, which holds 64 KiB.
const MAX_DESCRIPTION_BYTES: usize = 60_000;
/// What a member of an enum, and one of a compound, takes in a header besides its name.
const LABEL_BYTES: usize = 16;
const MEMBER_BYTES: usize = 128;

/// One of libhdf5's datatypes. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct LibraryType(Arc<Created>);

struct Created {
    id: Id,
    size: usize,
    content: Content,
    description_bytes: usize,
}

/// What each element of a [`LibraryType`] is in memory.
#[derive(Clone, Copy)]
enum Content {
    Number(ElementType),
    /// A pointer to a C string.
    Text,
    /// A length, and a pointer to so many items.
    Sequence,
    /// Anything else, and what an error calls it.
    Other(&'static str),
}

impl LibraryType {
    fn new(id: Id, content: Content, description_bytes: usize) -> Self {
        // SAFETY: the call takes no pointers.
        let size = locked(|| unsafe { H5Tget_size(id.0) });
        Self(Arc::new(Created {
            id,
            size,
            content,
            description_bytes,
        }))
    }

    pub(super) fn id(&self) -> hid_t {
        self.0.id.0
    }

    /// The bytes of one element in memory.
    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    fn content(&self) -> Content {
        self.0.content
    }

    /// The element type, if this is a number.
    pub(crate) fn element(&self) -> Option<ElementType> {
        match self.content() {
            Content::Number(ty) => Some(ty),
            _ => None,
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.content(), Content::Text)
    }

    /// Whether its elements are pointers.
    pub(super) fn is_variable(&self) -> bool {
        !matches!(self.content(), Content::Number(_) | Content::Other(_))
    }

    /// The most that its members take in an object's header.
    fn description_bytes(&self) -> usize {
        self.0.description_bytes
    }

    fn bytes_as_member(&self, name: &str) -> usize {
        name.len() + MEMBER_BYTES + self.description_bytes()
    }

    /// Whether a stored type is this one.
    pub(crate) fn equals(&self, stored: &Datatype) -> bool {
        let Ok(other) = Self::like(stored) else {
            return false;
        };
        // SAFETY: the call takes no pointers.
        locked(|| unsafe { H5Tequal(self.id(), other.id()) }) > 0
    }

    /// The type that a parsed dataset or attribute has. Only if that is self-contained are its
    /// elements fit for a `Data`.
    pub(crate) fn like(stored: &Datatype) -> Result<Self> {
        // `H5Tdecode` wants the type of the message and a version in front of it.
        let mut encoded = vec![MessageType::Datatype as u8, 0];
        encoded.extend(Self::message_for_library(stored)?);
        // SAFETY: the parser has checked that the message is whole, and ends within the buffer.
        let id = Id(unsafe {
            #[cfg(hdf5_2)]
            let id = h5!(H5Tdecode2(encoded.as_ptr().cast(), encoded.len()))?;
            #[cfg(not(hdf5_2))]
            let id = h5!(H5Tdecode1(encoded.as_ptr().cast()))?;
            id
        });
        Ok(Self::new(
            id,
            Content::Other("stored type"),
            2 * encoded.len(),
        ))
    }

    /// The message of a parsed type, in a version that the linked libhdf5 knows.
    pub(super) fn message_for_library(stored: &Datatype) -> Result<Vec<u8>> {
        if stored.has_revised_references() {
            bail!(
                Unsupported,
                "references in the format of HDF5 1.12 cannot be copied"
            );
        }
        if cfg!(hdf5_2) {
            return Ok(stored.message().to_vec());
        }
        stored.portable_message()
    }

    /// The type that we store numbers of `ty` as.
    pub(crate) fn number(ty: ElementType) -> Result<Self> {
        const COUNT: usize = ElementType::ALL.len();
        static TYPES: [OnceLock<LibraryType>; COUNT] = [const { OnceLock::new() }; COUNT];
        if ty == ElementType::F128 {
            bail!(
                Unsupported,
                "f128 numbers cannot be saved; `Tensor::into_type` rounds them to f64, and `repack` copies them"
            );
        }
        cached(&TYPES[ty as usize], || {
            Ok(Self::new(number_id(ty)?, Content::Number(ty), 0))
        })
    }

    /// Whether an enum can have these members, and h5py would not take it for a bool.
    pub(crate) fn can_label(names: &[&str]) -> bool {
        let bytes: usize = names.iter().map(|name| name.len() + LABEL_BYTES).sum();
        let is_allowed =
            |name: &&str| !name.is_empty() && !name.contains('\0') && !TRUTHS.contains(name);
        !names.is_empty() && bytes < MAX_DESCRIPTION_BYTES && names.iter().all(is_allowed)
    }

    /// An enum of these members, each with its number. `base` must have at most eight bytes.
    pub(crate) fn labels(base: ElementType, members: &[(&str, u32)]) -> Result<Self> {
        assert!(base.size() <= size_of::<u64>());
        let base = Self::number(base)?;
        // SAFETY: the call takes no pointers.
        let id = Id(unsafe { h5!(H5Tenum_create(base.id()))? });
        let mut description_bytes = 0;
        for &(name, number) in members {
            description_bytes += name.len() + LABEL_BYTES;
            let name = c_name(name)?;
            let number = u64::from(number);
            // SAFETY: libhdf5 reads as many of the number's low bytes as the base type has.
            unsafe {
                h5!(H5Tenum_insert(
                    id.0,
                    name.as_ptr(),
                    (&raw const number).cast()
                ))?
            };
        }
        Ok(Self::new(id, Content::Other("enum"), description_bytes))
    }

    /// UTF-8 of any length.
    pub(crate) fn text() -> Result<Self> {
        static TEXT: OnceLock<LibraryType> = OnceLock::new();
        cached(&TEXT, || {
            let id = string_id(
                H5T_VARIABLE,
                H5T_cset_t::H5T_CSET_UTF8,
                H5T_str_t::H5T_STR_NULLTERM,
            )?;
            Ok(Self::new(id, Content::Text, 0))
        })
    }

    /// UTF-8 that is padded with NUL to `width` bytes.
    pub(crate) fn fixed_text(width: usize) -> Result<Self> {
        let id = string_id(width, H5T_cset_t::H5T_CSET_UTF8, H5T_str_t::H5T_STR_NULLPAD)?;
        Ok(Self::new(id, Content::Other("str"), 0))
    }

    /// ASCII that ends in a NUL, in `size` bytes.
    #[cfg(feature = "shogun")]
    pub(crate) fn c_string(size: usize) -> Result<Self> {
        let id = string_id(
            size,
            H5T_cset_t::H5T_CSET_ASCII,
            H5T_str_t::H5T_STR_NULLTERM,
        )?;
        Ok(Self::new(id, Content::Other("str"), 0))
    }

    /// Sequences of any length.
    pub(in crate::h5) fn sequence(item: Self) -> Result<Self> {
        // SAFETY: the call takes no pointers.
        let id = Id(unsafe { h5!(H5Tvlen_create(item.id()))? });
        Ok(Self::new(id, Content::Sequence, 0))
    }

    /// Classic references to objects.
    pub(crate) fn reference() -> Result<Self> {
        Ok(Self::new(
            copy(*H5T_STD_REF_OBJ)?,
            Content::Other("reference"),
            0,
        ))
    }

    /// Whether a compound can have these members, and h5py would not take it for a complex number.
    pub(crate) fn can_pack(members: &[(&str, Self)]) -> bool {
        let bytes: usize = members
            .iter()
            .map(|(name, member)| member.bytes_as_member(name))
            .sum();
        let looks_complex = members.iter().map(|(name, _)| *name).eq(PARTS);
        !members.is_empty() && bytes < MAX_DESCRIPTION_BYTES && !looks_complex
    }

    /// A compound whose members follow each other without padding.
    pub(crate) fn packed(members: &[(&str, Self)]) -> Result<Self> {
        let mut placed = Vec::new();
        let mut offset = 0;
        for (name, member) in members {
            placed.push((name.to_string(), offset, member.clone()));
            offset += member.size();
        }
        Self::compound(placed, offset)
    }

    /// A compound of `size` bytes. Each member comes with its name and its offset.
    pub(crate) fn compound(members: Vec<(String, usize, Self)>, size: usize) -> Result<Self> {
        // SAFETY: the call takes no pointers.
        let id = Id(unsafe { h5!(H5Tcreate(H5T_class_t::H5T_COMPOUND, size))? });
        let mut description_bytes = 0;
        for (name, offset, member) in &members {
            assert!(!member.is_variable());
            description_bytes += member.bytes_as_member(name);
            let name = c_name(name.as_str())?;
            // SAFETY: the name outlives the call.
            unsafe { h5!(H5Tinsert(id.0, name.as_ptr(), *offset, member.id()))? };
        }
        Ok(Self::new(id, Content::Other("compound"), description_bytes))
    }
}

impl fmt::Display for LibraryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.content() {
            Content::Number(ty) => ty.fmt(f),
            Content::Text => f.write_str("str"),
            Content::Sequence => f.write_str("sequence"),
            Content::Other(name) => f.write_str(name),
        }
    }
}

fn cached(
    cell: &OnceLock<LibraryType>,
    make: impl FnOnce() -> Result<LibraryType>,
) -> Result<LibraryType> {
    if let Some(datatype) = cell.get() {
        return Ok(datatype.clone());
    }
    let datatype = make()?;
    Ok(cell.get_or_init(|| datatype).clone())
}

fn copy(original: hid_t) -> Result<Id> {
    // SAFETY: the call takes no pointers.
    Ok(Id(unsafe { h5!(H5Tcopy(original))? }))
}

/// The table "Elements" of `docs/format.md`.
fn number_id(ty: ElementType) -> Result<Id> {
    if let Some(float) = ByteFloat::of(ty) {
        let bits = (float.member, LibraryType::number(ElementType::U8)?);
        return copy(LibraryType::packed(&[bits])?.id());
    }
    match (ty, ty.class()) {
        (ElementType::I128, _) => pair_id(HALVES, ElementType::U64, ElementType::I64),
        (ElementType::U128, _) => pair_id(HALVES, ElementType::U64, ElementType::U64),
        (_, Class::Signed) => integer_id(*H5T_STD_I8LE, ty.size()),
        (_, Class::Unsigned) => integer_id(*H5T_STD_U8LE, ty.size()),
        (_, Class::Float) => float_id(FloatFormat::of(ty), ty.size()),
        (_, Class::Bool) => {
            let truths = LibraryType::labels(ElementType::I8, &[(TRUTHS[0], 0), (TRUTHS[1], 1)])?;
            copy(truths.id())
        }
        (_, Class::Complex) => {
            let part = ty.part().expect("a complex type has parts");
            pair_id(PARTS, part, part)
        }
    }
}

/// A compound of two numbers that stands for one.
fn pair_id(names: [&str; 2], first: ElementType, second: ElementType) -> Result<Id> {
    let members = [
        (names[0], LibraryType::number(first)?),
        (names[1], LibraryType::number(second)?),
    ];
    copy(LibraryType::packed(&members)?.id())
}

/// An integer like the one byte `model`, but of `size` bytes.
fn integer_id(model: hid_t, size: usize) -> Result<Id> {
    let id = copy(model)?;
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Tset_size(id.0, size))?;
        h5!(H5Tset_precision(id.0, 8 * size))?;
    }
    Ok(id)
}

fn float_id(format: FloatFormat, size: usize) -> Result<Id> {
    let FloatFormat {
        exponent_bits,
        mantissa_bits,
        bias,
        has_hidden_bit,
    } = format;
    let sign_at = exponent_bits + mantissa_bits;
    let id = copy(*H5T_IEEE_F64LE)?;
    // SAFETY: the calls take no pointers.
    unsafe {
        // The fields must fit the precision after every call, so the type is first made wide.
        h5!(H5Tset_size(id.0, 16))?;
        h5!(H5Tset_precision(id.0, 128))?;
        h5!(H5Tset_fields(
            id.0,
            sign_at,
            mantissa_bits,
            exponent_bits,
            0,
            mantissa_bits
        ))?;
        h5!(H5Tset_precision(id.0, sign_at + 1))?;
        h5!(H5Tset_size(id.0, size))?;
        h5!(H5Tset_ebias(id.0, bias))?;
        if !has_hidden_bit {
            h5!(H5Tset_norm(id.0, H5T_norm_t::H5T_NORM_NONE))?;
        }
    }
    Ok(id)
}

fn string_id(size: usize, charset: H5T_cset_t, padding: H5T_str_t) -> Result<Id> {
    let id = copy(*H5T_C_S1)?;
    // SAFETY: the calls take no pointers.
    unsafe {
        h5!(H5Tset_size(id.0, size))?;
        h5!(H5Tset_cset(id.0, charset))?;
        h5!(H5Tset_strpad(id.0, padding))?;
    }
    Ok(id)
}
