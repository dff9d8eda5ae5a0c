//! When two values are equal.

use super::{Value, for_each_scalar};
use crate::array::Tensor;

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        macro_rules! try_scalar {
            ($variant:ident, $ty:ty) => {
                if let (Self::$variant(a), Self::$variant(b)) = (self, other) {
                    return a == b;
                }
            };
        }
        for_each_scalar!(try_scalar);

        match (self, other) {
            (Self::None, Self::None) | (Self::Unit, Self::Unit) => true,
            (Self::Some(a), Self::Some(b)) => a == b,
            (Self::String(a), Self::String(b)) | (Self::Link(a), Self::Link(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Tensor(a), Self::Tensor(b)) => are_saved_alike(a, b),
            (Self::Sequence(a), Self::Sequence(b)) => a == b,
            (Self::Struct(a), Self::Struct(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Shared(a), Self::Shared(b)) => a == b,
            (Self::Embedded(a), Self::Embedded(b)) => a == b,
            (Self::Object { name: a, value: x }, Self::Object { name: b, value: y })
            | (Self::Labelled { label: a, value: x }, Self::Labelled { label: b, value: y }) => {
                a == b && x == y
            }
            (
                Self::Versioned {
                    version: a,
                    value: x,
                },
                Self::Versioned {
                    version: b,
                    value: y,
                },
            ) => a == b && x == y,
            (
                Self::Attributed {
                    value: x,
                    attributes: a,
                },
                Self::Attributed {
                    value: y,
                    attributes: b,
                },
            ) => a == b && x == y,
            (
                Self::Sparse {
                    dim: m,
                    indices: a,
                    values: x,
                },
                Self::Sparse {
                    dim: n,
                    indices: b,
                    values: y,
                },
            ) => m == n && a == b && x == y,
            _ => false,
        }
    }
}

fn are_saved_alike(first: &Tensor, second: &Tensor) -> bool {
    first.form == second.form && first == second
}
