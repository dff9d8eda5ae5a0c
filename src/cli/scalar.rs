//! The elements of an array of any type, one at a time.

use std::fmt::{self, Display};

use half::{bf16, f16};
use serde_hdf5::{Element, ElementType, Result, Tensor};

/// One element of an array.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Bool(bool),
    Integer {
        is_negative: bool,
        magnitude: u128,
    },
    /// It is kept apart from doubles, so that it prints in its own shortest form.
    Single(f32),
    Double(f64),
    Complex64(f32, f32),
    Complex128(f64, f64),
}

pub type ScalarIter = Box<dyn Iterator<Item = Scalar>>;

impl Scalar {
    fn signed(number: impl Into<i128>) -> Self {
        let number = number.into();
        Self::Integer {
            is_negative: number < 0,
            magnitude: number.unsigned_abs(),
        }
    }

    fn unsigned(number: impl Into<u128>) -> Self {
        Self::Integer {
            is_negative: false,
            magnitude: number.into(),
        }
    }

    fn single(number: impl Into<f32>) -> Self {
        Self::Single(number.into())
    }

    /// Its real part. A large integer is rounded.
    pub fn real(self) -> f64 {
        match self {
            Self::Bool(truth) => u8::from(truth).into(),
            Self::Integer {
                is_negative,
                magnitude,
            } => {
                let rounded = magnitude as f64;
                if is_negative { -rounded } else { rounded }
            }
            Self::Single(real) | Self::Complex64(real, _) => real.into(),
            Self::Double(real) | Self::Complex128(real, _) => real,
        }
    }

    /// Its imaginary part, if it is a complex number.
    pub fn imaginary(self) -> Option<f64> {
        match self {
            Self::Complex64(_, imaginary) => Some(imaginary.into()),
            Self::Complex128(_, imaginary) => Some(imaginary),
            _ => None,
        }
    }
}

/// Whether a type is a float that has more digits and a wider range than `f64`.
pub fn is_long_double(element_type: ElementType) -> bool {
    matches!(element_type, ElementType::F80 | ElementType::F128)
}

/// A tensor's elements in row-major order. A long double is rounded to a double.
pub fn scalars(tensor: Tensor) -> Result<ScalarIter> {
    match tensor.element_type() {
        ElementType::Bool => reals::<bool>(tensor, Scalar::Bool),
        ElementType::I8 => reals::<i8>(tensor, Scalar::signed),
        ElementType::I16 => reals::<i16>(tensor, Scalar::signed),
        ElementType::I32 => reals::<i32>(tensor, Scalar::signed),
        ElementType::I64 => reals::<i64>(tensor, Scalar::signed),
        ElementType::I128 => reals::<i128>(tensor, Scalar::signed),
        ElementType::U8 => reals::<u8>(tensor, Scalar::unsigned),
        ElementType::U16 => reals::<u16>(tensor, Scalar::unsigned),
        ElementType::U32 => reals::<u32>(tensor, Scalar::unsigned),
        ElementType::U64 => reals::<u64>(tensor, Scalar::unsigned),
        ElementType::U128 => reals::<u128>(tensor, Scalar::unsigned),
        ElementType::F16 => reals::<f16>(tensor, Scalar::single),
        ElementType::Bf16 => reals::<bf16>(tensor, Scalar::single),
        ElementType::F32
        | ElementType::F8E4M3
        | ElementType::F8E5M2
        | ElementType::F8E4M3Fnuz
        | ElementType::F8E5M2Fnuz
        | ElementType::F8E8M0 => reals::<f32>(tensor, Scalar::Single),
        ElementType::Complex64 => Ok(complexes(&tensor, Scalar::Complex64)),
        ElementType::Complex128 => Ok(complexes(&tensor, Scalar::Complex128)),
        _ => reals::<f64>(tensor, Scalar::Double),
    }
}

fn reals<T: Element>(tensor: Tensor, make: impl Fn(T) -> Scalar + 'static) -> Result<ScalarIter> {
    let numbers = tensor.into_vec::<T>()?;
    Ok(Box::new(numbers.into_iter().map(make)))
}

fn complexes<T: bytemuck::Pod>(tensor: &Tensor, make: fn(T, T) -> Scalar) -> ScalarIter {
    let pairs: Vec<[T; 2]> = bytemuck::pod_collect_to_vec(tensor.as_bytes());
    let to_scalar = move |[real, imaginary]: [T; 2]| make(real, imaginary);
    Box::new(pairs.into_iter().map(to_scalar))
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Integer {
                is_negative,
                magnitude,
            } => {
                let sign = if is_negative { "-" } else { "" };
                write!(f, "{sign}{magnitude}")
            }
            Self::Single(number) => write!(f, "{number:?}"),
            Self::Double(number) => write!(f, "{number:?}"),
            Self::Complex64(real, imaginary) => write!(f, "{real:?}{imaginary:+?}i"),
            Self::Complex128(real, imaginary) => write!(f, "{real:?}{imaginary:+?}i"),
        }
    }
}
