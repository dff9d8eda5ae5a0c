//! [`Reflect`] for the types that a path ends at or passes through.

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, HashMap};

use half::{bf16, f16};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::merge::{Container, Slot, Verdict};
use super::parameters::NewValue;
use super::path::{self, Step, in_element, is_whole, join, join_index};
use super::private::setters_that_assign;
use super::{Parameter, Reflect, Shared, leaf, text};
use crate::array::{Matrix, SparseVector, Tensor};
use crate::base::error::Result;
use crate::value::Value;

/// Refuses a path into one of this crate's leaves, which no derive could open.
fn check_is_whole<T>(path: &str) -> Result<()> {
    if is_whole(path) {
        return Ok(());
    }
    let reason = format!("`{}` is set only as a whole", type_name::<T>());
    Err(path::no_such_parameter_because(reason).within(path))
}

/// Expands to the methods that only read, for a type that has no parameters inside it.
macro_rules! leaf_getters {
    () => {
        fn parameter(&self, path: &str) -> Result<Value> {
            leaf::get(self, path)
        }

        fn list_parameters(&self, _: &str, _: &mut Vec<Parameter>) {}

        fn is_leaf(&self) -> bool {
            true
        }
    };
}

/// Expands to the method that takes a walk of `load_into` through the value.
macro_rules! merge_parts {
    (|$this:tt, $slot:ident| $merge:expr) => {
        fn merge_parts(&mut self, $slot: Slot<'_>) -> Result<Verdict>
        where
            Self: 'static,
        {
            let $this = self;
            $merge
        }
    };
}

/// Implements [`Reflect`] for a type that has no parameters inside it, with any further methods.
macro_rules! reflect_leaf {
    ($ty:ty $(where $element:ident)? { $($methods:tt)* }) => {
        impl $(<$element: Serialize + DeserializeOwned>)? Reflect for $ty {
            leaf_getters!();
            setters_that_assign!();
            $($methods)*

            fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
                check_is_whole::<Self>(path)?;
                leaf::set_whole(self, value)
            }
        }
    };
}

macro_rules! reflect_scalars {
    ($($ty:ty),*) => {$(
        reflect_leaf!($ty { merge_parts!(|_, slot| slot.leaf(&[])); });
    )*};
}

reflect_scalars!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
);
reflect_scalars!(f16, bf16, f32, f64, bool, char, String);
reflect_leaf!(Value {});
reflect_leaf!(SparseVector<T> where T {});
reflect_leaf!(Matrix<T> where T {
    merge_parts!(|matrix, slot| slot.leaf(&[matrix.rows(), matrix.cols()]));
});

impl Reflect for Tensor {
    leaf_getters!();
    setters_that_assign!();
    merge_parts!(|tensor, slot| slot.leaf(tensor.shape()));

    fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
        check_is_whole::<Self>(path)?;
        let NewValue::Text(text) = value else {
            return leaf::set_whole(self, value);
        };
        // Text names no element type, so the tensor keeps the one that it has.
        *self = text::parse_tensor(text)?.into_type(self.element_type())?;
        Ok(())
    }
}

/// Setting the whole of a boxed trait object can give it another type.
impl<T: ?Sized + Reflect + Serialize> Reflect for Box<T>
where
    Self: DeserializeOwned,
{
    setters_that_assign!();
    merge_parts!(|content, slot| {
        let concrete = T::concrete_type(content);
        if concrete == TypeId::of::<T>() {
            return T::merge_parts(content, slot);
        }
        slot.object(concrete, &mut |slot| T::merge_parts(content, slot))
    });

    fn parameter(&self, path: &str) -> Result<Value> {
        if is_whole(path) {
            return leaf::get(self, path);
        }
        T::parameter(self, path)
    }

    fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
        if is_whole(path) {
            return leaf::set_whole(self, value);
        }
        T::assign_parameter(self, path, value)
    }

    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        T::list_parameters(self, prefix, parameters);
    }
}

/// Setting a shared value changes it for all its holders.
impl<T: ?Sized + Reflect + Serialize> Reflect for Shared<T>
where
    Box<T>: DeserializeOwned,
{
    setters_that_assign!();
    merge_parts!(|shared, slot| slot.shared(shared, Box::<T>::merge_parts));

    fn parameter(&self, path: &str) -> Result<Value> {
        let content = self.enter()?;
        if is_whole(path) {
            return leaf::get(&*content, path);
        }
        content.parameter(path)
    }

    fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
        self.change(|content| content.assign_parameter(path, value))
    }

    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        // A value that contains itself cannot be entered again, and so is listed once.
        if let Ok(content) = self.enter() {
            content.list_parameters(prefix, parameters);
        }
    }
}

impl<T: Reflect + Serialize + DeserializeOwned> Reflect for Option<T> {
    setters_that_assign!();
    merge_parts!(|option, slot| option.merge_items(slot, T::merge_parts));

    fn parameter(&self, path: &str) -> Result<Value> {
        match self {
            Some(content) if !is_whole(path) => content.parameter(path),
            _ => leaf::get(self, path),
        }
    }

    fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
        let is_for_content = !is_whole(path) || value.is_content_of_option();
        match self {
            Some(content) if is_for_content => content.assign_parameter(path, value),
            _ => leaf::set(self, path, value),
        }
    }

    fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
        if let Some(content) = self {
            content.list_parameters(prefix, parameters);
        }
    }

    fn is_leaf(&self) -> bool {
        self.as_ref().is_some_and(T::is_leaf)
    }
}

/// Expands to the methods of a type that derefs to a slice of `T`.
macro_rules! sequence_methods {
    () => {
        setters_that_assign!();
        merge_parts!(|items, slot| items.merge_items(slot, T::merge_parts));

        fn parameter(&self, path: &str) -> Result<Value> {
            if is_whole(path) {
                return leaf::get(self, path);
            }
            in_element(self.iter(), path, T::parameter)
        }

        fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
            if is_whole(path) {
                return leaf::set_whole(self, value);
            }
            in_element(self.iter_mut(), path, |element, rest| {
                element.assign_parameter(rest, value)
            })
        }

        fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
            for (index, element) in self.iter().enumerate() {
                // All elements have one type, so a million numbers need not be asked one by one.
                if element.is_leaf() {
                    break;
                }
                element.list_parameters(&join_index(prefix, index), parameters);
            }
        }

        fn is_leaf(&self) -> bool {
            self.first().is_some_and(T::is_leaf)
        }
    };
}

impl<T: Reflect + Serialize + DeserializeOwned> Reflect for Vec<T> {
    sequence_methods!();
}

impl<T: Reflect + Serialize + DeserializeOwned, const N: usize> Reflect for [T; N]
where
    Self: Serialize + DeserializeOwned,
{
    sequence_methods!();
}

macro_rules! reflect_tuple {
    ($($index:tt $element:ident),+) => {
        impl<$($element: Reflect + Serialize + DeserializeOwned),+> Reflect for ($($element,)+) {
            setters_that_assign!();
            merge_parts!(|tuple, slot| {
                slot.tuple(&mut [$(&mut |slot| slot.merge(&mut tuple.$index, $element::merge_parts)),+])
            });

            fn parameter(&self, path: &str) -> Result<Value> {
                if is_whole(path) {
                    return leaf::get(self, path);
                }
                let elements = [$(&self.$index as &dyn Reflect),+];
                in_element(elements.into_iter(), path, |element, rest| element.parameter(rest))
            }

            fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
                if is_whole(path) {
                    return leaf::set_whole(self, value);
                }
                let elements = [$(&mut self.$index as &mut dyn Reflect),+];
                in_element(elements.into_iter(), path, |element, rest| {
                    element.assign_parameter(rest, value)
                })
            }

            fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
                $(self.$index.list_parameters(&join_index(prefix, $index), parameters);)+
            }

            fn is_leaf(&self) -> bool {
                $(self.$index.is_leaf())&&+
            }
        }
    };
}

reflect_tuple!(0 A);
reflect_tuple!(0 A, 1 B);
reflect_tuple!(0 A, 1 B, 2 C);
reflect_tuple!(0 A, 1 B, 2 C, 3 D);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I, 9 J);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I, 9 J, 10 K);
reflect_tuple!(0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H, 8 I, 9 J, 10 K, 11 L);

macro_rules! reflect_map {
    ($map:ident) => {
        impl<T: Reflect + Serialize + DeserializeOwned> Reflect for $map<String, T> {
            setters_that_assign!();
            merge_parts!(|map, slot| map.merge_items(slot, T::merge_parts));

            fn parameter(&self, path: &str) -> Result<Value> {
                if is_whole(path) {
                    return leaf::get(self, path);
                }
                let step = Step::first(path);
                match self.get(step.name()) {
                    Some(member) => step.locate(member.parameter(step.rest())),
                    None => Err(step.blame(path::not_in_map(self.len()))),
                }
            }

            fn assign_parameter(&mut self, path: &str, value: NewValue<'_>) -> Result<()> {
                if is_whole(path) {
                    return leaf::set_whole(self, value);
                }
                let step = Step::first(path);
                match self.get_mut(step.name()) {
                    Some(member) => step.locate(member.assign_parameter(step.rest(), value)),
                    None => Err(step.blame(path::not_in_map(self.len()))),
                }
            }

            fn list_parameters(&self, prefix: &str, parameters: &mut Vec<Parameter>) {
                let members = self.iter().filter(|(_, member)| !member.is_leaf());
                let sorted: BTreeMap<_, _> = members.collect();
                for (key, member) in sorted {
                    member.list_parameters(&join(prefix, key), parameters);
                }
            }
        }
    };
}

reflect_map!(BTreeMap);
reflect_map!(HashMap);
