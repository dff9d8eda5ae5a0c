//! Visitors that are known by their type id, and given their value whole.

use std::any::TypeId;
use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;

use serde::de::{self, DeserializeOwned, Visitor};

use crate::cast;
use crate::element::{Element, for_each_common_element, for_each_element};
use crate::error::Result;
use crate::node::{At, Node};

/// Whether `V` is serde's own visitor for `Vec<T>`. A user's visitor may return a `Vec<T>` too.
#[inline(always)]
fn is_vec_visitor<V, T: DeserializeOwned>() -> bool {
    struct Probe<'a>(&'a Cell<Option<TypeId>>);

    #[derive(Debug, thiserror::Error)]
    #[error("")]
    struct Done;

    impl de::Error for Done {
        fn custom<M>(_: M) -> Self {
            Self
        }
    }

    impl<'de> de::Deserializer<'de> for Probe<'_> {
        type Error = Done;

        #[inline(always)]
        fn deserialize_any<W: Visitor<'de>>(self, _: W) -> Result<W::Value, Done> {
            self.0.set(Some(typeid::of::<W>()));
            Err(Done)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
        }
    }

    let seen = Cell::new(None);
    let _ = <Vec<T> as de::Deserialize>::deserialize(Probe(&seen));
    seen.get() == Some(typeid::of::<V>())
}

/// The `Vec` of numbers that `V` would build from a bare value, read in one piece.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn vec<'de, V: Visitor<'de>>(at: &At) -> Option<Result<V::Value>> {
    macro_rules! try_element {
        ($element:ty) => {
            if cast::same::<V::Value, Vec<$element>>() && is_vec_visitor::<V, $element>() {
                return numbers::<$element>(at).transpose().and_then(cast::returned);
            }
        };
    }
    for_each_element!(try_element);
    None
}

fn numbers<T: Element>(at: &At) -> Result<Option<Vec<T>>> {
    let Some(items) = at.vector()? else {
        return match &*at.node {
            Node::Text(..) | Node::Bytes(..) if T::TYPE == crate::ElementType::U8 => {
                Ok(at.bytes()?.and_then(|bytes| cast::returned(bytes.into_owned())))
            }
            _ => Err(at.mismatch(format_args!("a 1-D array of {}", T::TYPE))),
        };
    };
    items.numbers().map(|(numbers, range)| numbers.vec(range)).transpose()
}

/// What `S` would load from a row, if it is serde's own seed for a number or an optional one and
/// the row is at hand. Most fields of most records go no further.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn shortcut<'de, S: de::DeserializeSeed<'de>>(column: &Rc<Node>, row: usize) -> Option<S::Value> {
    macro_rules! try_element {
        ($element:ty) => {
            if cast::same::<S, PhantomData<$element>>() {
                return cast::returned(column.held::<$element>(row)?);
            }
            if cast::same::<S, PhantomData<Option<$element>>>() {
                return cast::returned(column.held_option::<$element>(row)?);
            }
        };
    }
    if size_of::<S::Value>() <= 16 {
        for_each_common_element!(try_element);
    }
    None
}

/// Whether `V` wants a sequence of scalars, for which a 1×n array will do.
#[inline(always)]
pub(super) fn wants_vector<'de, V: Visitor<'de>>() -> bool {
    cast::same::<V::Value, Vec<String>>()
}

/// The form of the nalgebra matrix whose storage `V` builds.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg(feature = "nalgebra")]
pub(super) fn nalgebra<'de, V: Visitor<'de>>() -> Option<crate::format::Form> {
    use nalgebra::{Const, Dyn};

    use crate::format::Form;
    macro_rules! try_element {
        ($element:ty) => {
            try_element!($element: Dyn, Dyn => Nalgebra);
            try_element!($element: Dyn, Const<1> => NalgebraFixedColumns);
            try_element!($element: Const<1>, Dyn => NalgebraFixedRows);
        };
        ($element:ty: $rows:ty, $cols:ty => $form:ident) => {
            if cast::same::<V::Value, (Vec<$element>, $rows, $cols)>() {
                return Some(Form::$form);
            }
        };
    }
    crate::array::crates::for_each_nalgebra_element!(try_element);
    None
}
