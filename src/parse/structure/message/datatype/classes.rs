//! Reading a datatype by its class. Some classes hold further datatypes.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::{Datatype, Described, Field, NumberEncoding, Padding, Type, numbers};
use crate::base::element::{ByteFloat, Class, ElementType, HALVES, Number, PARTS, TRUTHS, count};
use crate::base::error::{Result, bail};
use crate::base::region::MAX_RANK;
use crate::parse::fields::{Fields, Widths, bytes_for};
use crate::parse::{Name, ReferenceEncoding};

const MAX_NESTING: usize = 32;

const FIXED_POINT: u8 = 0;
const FLOATING_POINT: u8 = 1;
const TIME: u8 = 2;
const STRING: u8 = 3;
const BIT_FIELD: u8 = 4;
const OPAQUE: u8 = 5;
pub(super) const COMPOUND: u8 = 6;
const REFERENCE: u8 = 7;
const ENUMERATED: u8 = 8;
const VARIABLE_LENGTH: u8 = 9;
const ARRAY: u8 = 10;
pub(super) const COMPLEX: u8 = 11;

/// The only flags that libhdf5 writes for a complex number: two parts of one type, the real one first.
const RECTANGULAR: u32 = 0x01;
/// A member of a compound of version 1 can be an array of up to this many axes.
const OLD_MEMBER_AXES: usize = 4;

/// What every datatype starts with.
#[derive(Clone, Copy)]
struct Prefix {
    version: u8,
    /// Each class has its own meaning for these 24 bits.
    flags: u32,
    size: usize,
}

pub(super) struct TypeParser<'a> {
    fields: Fields<'a>,
    message_len: usize,
    depth: usize,
    /// Where in the message each datatype is that has been read, the inner ones first.
    pub spans: Vec<Range<usize>>,
}

impl<'a> TypeParser<'a> {
    pub(super) fn new(message: &'a [u8], widths: Widths) -> Self {
        Self {
            fields: Fields::new(message, widths, "a datatype"),
            message_len: message.len(),
            depth: 0,
            spans: Vec::new(),
        }
    }

    pub(super) fn position(&self) -> usize {
        self.message_len - self.fields.rest().len()
    }

    pub(super) fn parse(&mut self) -> Result<Described> {
        let start = self.position();
        let class_and_version = self.fields.u8()?;
        let version = u32::from(class_and_version >> 4);
        let prefix = Prefix {
            version: self.fields.check_version(version, 1..=5)?,
            flags: self.fields.number(3)? as u32,
            size: self.fields.size(4)?,
        };
        let Prefix { flags, size, .. } = prefix;
        if size == 0 {
            bail!(Malformed, "a datatype has no size");
        }

        let ty = match class_and_version & 0x0f {
            FIXED_POINT => numbers::parse_integer(&mut self.fields, flags, size)?,
            FLOATING_POINT => numbers::parse_float(&mut self.fields, flags, size)?,
            TIME => self.opaque(2)?,
            STRING => Type::FixedText(padding(flags)),
            BIT_FIELD => numbers::parse_bit_field(&mut self.fields, flags, size)?,
            OPAQUE => self.opaque(flags as usize & 0xff)?,
            COMPOUND => self.compound(prefix)?,
            REFERENCE => self.reference(prefix)?,
            ENUMERATED => self.enumerated(prefix)?,
            VARIABLE_LENGTH => self.variable_length(prefix)?,
            ARRAY => self.array(prefix)?,
            COMPLEX => self.complex(prefix)?,
            _ => return Err(self.fields.damaged("it is of no known class")),
        };
        self.spans.push(start..self.position());
        Ok(Described::new(size, ty))
    }

    fn inner(&mut self) -> Result<Datatype> {
        if self.depth == MAX_NESTING {
            bail!(Limit, "a datatype is nested more than {MAX_NESTING} deep");
        }
        self.depth += 1;
        let inner = self.parse()?;
        self.depth -= 1;
        Ok(Datatype(Arc::new(inner)))
    }

    /// The name of a member. Before version 3, it is padded to a multiple of eight bytes.
    fn name(&mut self, version: u8) -> Result<Name> {
        let name = self.fields.c_string()?;
        if version < 3 {
            self.fields.skip(7 - name.len() % 8)?;
        }
        Ok(Name::new(name))
    }

    fn opaque(&mut self, property_bytes: usize) -> Result<Type> {
        self.fields.skip(property_bytes)?;
        Ok(Type::Opaque)
    }

    fn compound(&mut self, prefix: Prefix) -> Result<Type> {
        let offset_bytes = match prefix.version {
            1 | 2 => 4,
            _ => bytes_for(prefix.size as u64),
        };
        let mut members = Vec::new();
        for _ in 0..prefix.flags & 0xffff {
            let name = self.name(prefix.version)?;
            let offset = self.fields.size(offset_bytes)?;
            let datatype = match prefix.version {
                1 => self.old_member()?,
                _ => self.inner()?,
            };
            members.push(Field {
                name,
                offset,
                datatype,
            });
        }
        check_members(&members, prefix.size)?;

        // libhdf5 sorts the members of a type that it must convert, and so every other tool does.
        if !members
            .iter()
            .all(|member| member.datatype.is_self_contained())
        {
            members.sort_by_key(|member| member.offset);
        }
        Ok(compound_or_number(members, prefix.size))
    }

    /// Before there was a class for arrays, each member of a compound had room for a shape.
    fn old_member(&mut self) -> Result<Datatype> {
        let rank = self.fields.size(1)?;
        // Reserved bytes, and an order of the axes that was never used.
        self.fields.skip(11)?;
        let mut shape = self.shape(OLD_MEMBER_AXES)?;
        let item = self.inner()?;
        if rank == 0 {
            return Ok(item);
        }
        shape.truncate(rank);
        match array_size(&shape, &item) {
            Some(size @ 1..) if rank <= OLD_MEMBER_AXES => {
                let array = Described::new(size, Type::Array(shape, item));
                Ok(Datatype(Arc::new(array)))
            }
            _ => Err(self.fields.damaged("a member has no possible shape")),
        }
    }

    fn shape(&mut self, rank: usize) -> Result<Vec<usize>> {
        (0..rank).map(|_| self.fields.size(4)).collect()
    }

    fn reference(&mut self, prefix: Prefix) -> Result<Type> {
        let address_bytes = self.fields.widths.address;
        let (encoding, needed_bytes) = match prefix.flags & 0x0f {
            0 => (ReferenceEncoding::Object, address_bytes),
            1 => (ReferenceEncoding::Region, address_bytes + 4),
            2..=4 => (ReferenceEncoding::Revised, address_bytes + 10),
            _ => return Err(self.fields.damaged("a reference is of no known type")),
        };
        check_size(prefix.size, needed_bytes)?;
        Ok(Type::Reference(encoding))
    }

    fn enumerated(&mut self, prefix: Prefix) -> Result<Type> {
        let base = self.inner()?;
        let Some(element) = base.element().filter(|_| base.size() == prefix.size) else {
            bail!(Malformed, "an enum is not made of numbers");
        };
        let mut names = Vec::new();
        for _ in 0..prefix.flags & 0xffff {
            names.push(self.name(prefix.version)?.to_string());
        }
        let values = self.fields.bytes(names.len() * prefix.size)?;
        let values = base.widen(values.to_vec())?;
        let mut members = Vec::new();
        for (name, value) in names.into_iter().zip(values.chunks_exact(element.size())) {
            members.push((name, Number::read(element, value)?));
        }

        let has_truth = |value: usize| {
            members.contains(&(TRUTHS[value].into(), Number::Natural(value as u128)))
        };
        let is_plain_byte = matches!(base.ty(), Type::Number(ty) if ty.size() == 1);
        if is_plain_byte && members.len() == 2 && has_truth(0) && has_truth(1) {
            return Ok(Type::Number(ElementType::Bool));
        }
        Ok(Type::Labels(base, members))
    }

    fn variable_length(&mut self, prefix: Prefix) -> Result<Type> {
        let item = self.inner()?;
        // An element is a length, and the address and the index of an object in the global heap.
        check_size(prefix.size, self.fields.widths.address + 8)?;
        match prefix.flags & 0x0f {
            0 => Ok(Type::Sequence(item)),
            1 if item.size() == 1 => Ok(Type::Text),
            _ => Err(self.fields.damaged("it is neither a sequence nor a string")),
        }
    }

    fn array(&mut self, prefix: Prefix) -> Result<Type> {
        let rank = self.fields.size(1)?;
        if prefix.version < 3 {
            self.fields.skip(3)?;
        }
        let shape = self.shape(rank)?;
        if prefix.version < 3 {
            // An order of the axes that was never used.
            self.fields.skip(4 * rank)?;
        }
        let item = self.inner()?;
        if rank > MAX_RANK || array_size(&shape, &item) != Some(prefix.size) {
            bail!(
                Malformed,
                "an array datatype of shape {shape:?} is {} bytes long",
                prefix.size
            );
        }
        Ok(Type::Array(shape, item))
    }

    /// HDF5 2.0's own complex numbers. They are read as the compound that h5py uses for them.
    fn complex(&mut self, prefix: Prefix) -> Result<Type> {
        if prefix.flags != RECTANGULAR {
            bail!(
                Unsupported,
                "only complex numbers that are a real and an imaginary part can be read"
            );
        }
        let part = self.inner()?;
        if part.element().is_none() {
            bail!(Malformed, "a complex number is not made of numbers");
        }
        let member = |position: usize| Field {
            name: Name::new(PARTS[position].as_bytes()),
            offset: position * part.size(),
            datatype: part.clone(),
        };
        let members = vec![member(0), member(1)];
        check_members(&members, prefix.size)?;
        Ok(compound_or_number(members, prefix.size))
    }
}

fn padding(flags: u32) -> Padding {
    match flags & 0x0f {
        0 => Padding::Terminated,
        2 => Padding::Space,
        _ => Padding::Nul,
    }
}

fn array_size(shape: &[usize], item: &Datatype) -> Option<usize> {
    count(shape)?.checked_mul(item.size())
}

fn check_size(size: usize, needed: usize) -> Result<()> {
    if size < needed {
        bail!(
            Malformed,
            "a datatype is {size} bytes long in place of {needed}"
        );
    }
    Ok(())
}

fn check_members(members: &[Field], size: usize) -> Result<()> {
    let mut names = HashSet::new();
    if members.is_empty()
        || !members
            .iter()
            .all(|member| names.insert(member.name.as_str()))
    {
        bail!(Malformed, "a compound has no members, or two of one name");
    }
    let mut by_offset: Vec<_> = members.iter().collect();
    by_offset.sort_by_key(|member| member.offset);
    let mut end = 0;
    for member in by_offset {
        if member.offset < end {
            bail!(Malformed, "the members of a compound overlap");
        }
        end = member.offset.saturating_add(member.datatype.size());
    }
    if end > size {
        bail!(Malformed, "a member of a compound lies outside it");
    }
    Ok(())
}

/// A compound, or the one number that it stands for.
fn compound_or_number(members: Vec<Field>, size: usize) -> Type {
    if let [bits] = &members[..]
        && size == 1
        && *bits.datatype.ty() == Type::Number(ElementType::U8)
        && let Some(float) = ByteFloat::stored_as(bits.name.as_str())
    {
        return Type::Number(float.ty);
    }
    if let [first, second] = &members[..]
        && first.offset == 0
        && [first.datatype.size(), second.datatype.size()] == [size / 2; 2]
        && second.offset == size / 2
        && let Some(number) = number_of_pair(first, second, size)
    {
        return number;
    }
    Type::Compound(members)
}

fn number_of_pair(first: &Field, second: &Field, size: usize) -> Option<Type> {
    let names = [first.name.as_str(), second.name.as_str()];
    let types = (first.datatype.ty(), second.datatype.ty());
    if names == HALVES
        && let (Type::Number(ElementType::U64), Type::Number(high)) = types
        && high.is_integer()
    {
        return ElementType::of(high.class(), size).map(Type::Number);
    }

    let complex = ElementType::of(Class::Complex, size)?;
    if names != PARTS || types.0 != types.1 || first.datatype.element() != complex.part() {
        return None;
    }
    match types.0 {
        Type::Number(_) => Some(Type::Number(complex)),
        Type::Converted(_, NumberEncoding::BigEndian) => {
            Some(Type::Converted(complex, NumberEncoding::BigEndian))
        }
        _ => None,
    }
}
