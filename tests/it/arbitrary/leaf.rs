//! The values of ordinary Rust types that an arbitrary value ends in.

use fastrand::Rng;
use half::f16;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_hdf5::{Matrix, SparseVector, Tensor};

use super::NAMES;

/// Lists each type once, with the function that draws a value of it.
macro_rules! leaves {
    ($($variant:ident($ty:ty) = $draw:expr;)*) => {
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Leaf {
            $($variant($ty),)*
        }

        /// For each type, a function that draws a leaf of it.
        pub const LEAF_TYPES: &[fn(&mut Rng) -> Leaf] = &[$(|rng| {
            let draw: fn(&mut Rng) -> $ty = $draw;
            Leaf::$variant(draw(rng))
        },)*];

        impl Leaf {
            fn load_same_type<'de, D: Deserializer<'de>>(&self, from: D) -> Result<Self, D::Error> {
                match self {
                    $(Self::$variant(_) => Deserialize::deserialize(from).map(Self::$variant),)*
                }
            }
        }
    };
}

leaves! {
    Bool(bool) = Rng::bool;
    I8(i8) = |rng| rng.i8(..);
    I16(i16) = |rng| rng.i16(..);
    I32(i32) = |rng| rng.i32(..);
    I64(i64) = |rng| rng.i64(..);
    I128(i128) = |rng| rng.i128(..);
    U8(u8) = |rng| rng.u8(..);
    U16(u16) = |rng| rng.u16(..);
    U32(u32) = |rng| rng.u32(..);
    U64(u64) = |rng| rng.u64(..);
    U128(u128) = |rng| rng.u128(..);
    F16(f16) = |rng| f16::from_bits(rng.u16(..));
    F32(f32) = single;
    F64(f64) = |rng| f64::from_bits(rng.u64(..));
    Char(char) = character;
    Text(String) = text;
    Bytes(ByteBuf) = |rng| ByteBuf::from(few(rng, |rng| rng.u8(..)));
    Unit(()) = |_| ();
    Floats(Vec<f64>) = floats;
    Rows(Vec<Vec<i16>>) = |rng| few(rng, |rng| few(rng, |rng| rng.i16(..)));
    Point([f32; 2]) = |rng| [rng.f32(), rng.f32()];
    Matrix(Matrix<i32>) = matrix;
    Tensor(Tensor) = tensor;
    Sparse(SparseVector<f32>) = sparse_vector;
}

impl Leaf {
    /// Loads a value of this leaf's type, and fails unless it is this leaf.
    pub fn expect<'de, D: Deserializer<'de>>(&self, deserializer: D) -> Result<(), D::Error> {
        let found = self.load_same_type(deserializer)?;
        if found.bits() != self.bits() {
            return Err(Error::custom(format!("{found:?} is not {self:?}")));
        }
        Ok(())
    }

    /// Its bytes in bincode, in which floats compare by their bits.
    pub fn bits(&self) -> Vec<u8> {
        bincode::serialize(self).unwrap()
    }
}

fn many<T>(rng: &mut Rng, len: usize, draw: fn(&mut Rng) -> T) -> Vec<T> {
    (0..len).map(|_| draw(rng)).collect()
}

fn few<T>(rng: &mut Rng, draw: fn(&mut Rng) -> T) -> Vec<T> {
    let len = rng.usize(..4);
    many(rng, len, draw)
}

/// Half of them are infinity or a signalling NaN.
fn single(rng: &mut Rng) -> f32 {
    if rng.bool() {
        f32::from_bits(rng.u32(..))
    } else {
        f32::from_bits(f32::INFINITY.to_bits() | rng.u32(..4))
    }
}

fn character(rng: &mut Rng) -> char {
    match rng.u8(..20) {
        0 => '\0',
        _ => rng.char(..),
    }
}

pub fn text(rng: &mut Rng) -> String {
    match rng.u8(..40) {
        0 => "a\0b\0".into(),
        1 => "x".repeat(rng.usize(..300)),
        2..20 => rng.choice(NAMES).unwrap().to_string(),
        _ => {
            let len = rng.usize(..6);
            (0..len).map(|_| rng.char('\u{1}'..='\u{2603}')).collect()
        }
    }
}

/// Now and then there are enough of them to go to the file at once.
fn floats(rng: &mut Rng) -> Vec<f64> {
    match rng.u8(..200) {
        0 => many(rng, 9000, Rng::f64),
        _ => few(rng, Rng::f64),
    }
}

fn matrix(rng: &mut Rng) -> Matrix<i32> {
    let rows = rng.usize(..3);
    let elements = many(rng, rows * 3, |rng| rng.i32(..));
    Matrix::new(rows, 3, elements).unwrap()
}

fn tensor(rng: &mut Rng) -> Tensor {
    if rng.bool() {
        let rows = rng.usize(..3);
        Tensor::new([rows, 1], many(rng, rows, Rng::bool)).unwrap()
    } else {
        Tensor::new([], vec![rng.u16(..)]).unwrap()
    }
}

fn sparse_vector(rng: &mut Rng) -> SparseVector<f32> {
    let len = rng.usize(..3);
    let dim = rng.usize(5..7);
    SparseVector::new(dim, (1..=len).collect(), many(rng, len, Rng::f32)).unwrap()
}
