//! The element types of arrays, listed once.

mod number;

pub(crate) use number::{Number, check_in_place, convert};

use std::fmt;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
}

macro_rules! element_types {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $class:ident, $size:literal;)*) => {
        /// The type of an array's elements, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ElementType {
            $($(#[$doc])* #[doc = concat!("Named `", $name, "`.")] #[serde(rename = $name)] $variant,)*
        }

        impl ElementType {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The short name, such as `f32`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The bytes that one element takes.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* }
            }

            pub(crate) const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }
        }
    };
}

element_types! {
    /// One byte, 0 or 1.
    Bool = "bool", Bool, 1;
    I8 = "i8", Signed, 1;
    I16 = "i16", Signed, 2;
    I32 = "i32", Signed, 4;
    I64 = "i64", Signed, 8;
    I128 = "i128", Signed, 16;
    U8 = "u8", Unsigned, 1;
    U16 = "u16", Unsigned, 2;
    U32 = "u32", Unsigned, 4;
    U64 = "u64", Unsigned, 8;
    U128 = "u128", Unsigned, 16;
    /// IEEE half precision.
    F16 = "f16", Float, 2;
    /// The upper half of an `f32`.
    Bf16 = "bf16", Float, 2;
    F32 = "f32", Float, 4;
    F64 = "f64", Float, 8;
    /// C's `long double` on x86-64: 80 bits, then six bytes of zero.
    F80 = "f80", Float, 16;
    /// Two `f32`, the real part first.
    Complex64 = "complex64", Complex, 8;
    /// Two `f64`, the real part first.
    Complex128 = "complex128", Complex, 16;
}

impl ElementType {
    /// The first type in the table of this class and size.
    pub(crate) fn of(class: Class, size: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.class() == class && ty.size() == size)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.name() == name)
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// The type of each half of a complex number.
    pub(crate) fn part(self) -> Option<Self> {
        (self.class() == Class::Complex).then(|| Self::of(Class::Float, self.size() / 2))?
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A Rust type that an array can hold: `bool`, the integers, `f32`, `f64`, `half`'s `f16` and
/// `bf16`, and `Complex` with the feature `complex`.
pub trait Element: sealed::Bits {
    /// Its run-time description.
    const TYPE: ElementType;
}

pub(crate) mod sealed {
    /// How an element is made from bytes. Only `bool` has bit patterns that are not values.
    pub trait Bits: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync + 'static {
        type Raw: bytemuck::Pod + Send;
        fn from_raw(raw: Self::Raw) -> Self;
        fn into_raw(self) -> Self::Raw;
        fn as_raw_mut(elements: &mut [Self]) -> Option<&mut [Self::Raw]>;
    }
}

macro_rules! plain_elements {
    ($($rust:ty => $ty:expr),* $(,)?) => {$(
        impl Element for $rust {
            const TYPE: ElementType = { use ElementType::*; $ty };
        }

        impl sealed::Bits for $rust {
            type Raw = Self;
            #[inline]
            fn from_raw(raw: Self) -> Self { raw }
            #[inline]
            fn into_raw(self) -> Self { self }
            fn as_raw_mut(elements: &mut [Self]) -> Option<&mut [Self]> { Some(elements) }
        }
    )*};
}

plain_elements! {
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, u128 => U128,
    isize => I64, usize => U64, f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64,
}

#[cfg(feature = "complex")]
plain_elements! { num_complex::Complex32 => Complex64, num_complex::Complex64 => Complex128 }

impl Element for bool {
    const TYPE: ElementType = ElementType::Bool;
}

impl sealed::Bits for bool {
    type Raw = u8;
    #[inline]
    fn from_raw(raw: u8) -> Self {
        raw != 0
    }
    #[inline]
    fn into_raw(self) -> u8 {
        self.into()
    }
    fn as_raw_mut(_: &mut [Self]) -> Option<&mut [u8]> {
        None
    }
}

/// Expands `$each!(T)` for every [`Element`].
macro_rules! for_each_element {
    ($each:ident) => {
        $crate::element::for_each_element!($each: f32, f64, u8, u16, u32, u64, usize, u128, i8, i16,
            i32, i64, isize, i128, bool, half::f16, half::bf16);
        #[cfg(feature = "complex")]
        $crate::element::for_each_element!($each: num_complex::Complex32, num_complex::Complex64);
    };
    ($each:ident: $($rust:ty),*) => { $($each!($rust);)* };
}

/// The same for the types that most fields have, which are worth a shortcut each.
macro_rules! for_each_common_element {
    ($each:ident) => {
        $crate::element::for_each_element!($each: f32, f64, u8, u32, u64, usize, i32, i64, bool);
    };
}

pub(crate) use {for_each_common_element, for_each_element};

/// The number of elements in an array of this shape, unless it overflows.
pub(crate) fn count(shape: &[usize]) -> Option<usize> {
    // Zeros are skipped at first, so that every part of a shape that passes has a count too.
    let product = shape.iter().try_fold(1usize, |n, &extent| n.checked_mul(extent.max(1)))?;
    Some(if shape.contains(&0) { 0 } else { product })
}
