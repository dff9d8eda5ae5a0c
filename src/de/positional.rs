//! Giving a derived struct the fields of a table's row by position, where that means the same as
//! by name.
//!
//! A visitor that is given names compares strings for each field of each row. One that serde has
//! derived also takes its fields as a sequence, in the order that it lists them. So the names are
//! compared once for the table, and the outcome is kept as its [`RowPlan`].
//!
//! A hand-written visitor may know only maps, and should get names. Nothing but the name of its type
//! tells it from a derived one, and Rust does not promise that text. So the name is only a guess. If a
//! visitor then refuses the sequence, the load is run again with names alone. Where it could not be run
//! again, as when the user holds the deserializer, nothing is guessed.

use std::any::{TypeId, type_name};
use std::cell::Cell;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Visitor};

use super::Frame;
use super::records::within_member;
use crate::base::depth::{Depth, with_debug_stack};
use crate::base::error::{Error, Result, error};
use crate::node::{BareRef, Node, RecordNode, RowPlan};

thread_local! {
    static GUESSING: Cell<Guessing> = const { Cell::new(Guessing::Off) };
}

/// Whether this thread's load may guess that a visitor is derived.
#[derive(Clone, Copy, PartialEq)]
enum Guessing {
    Off,
    On,
    /// A guess has proved wrong.
    Failed,
}

/// Sets [`GUESSING`] until it is dropped.
struct Run {
    outer: Guessing,
}

impl Run {
    fn start(guessing: Guessing) -> Self {
        let outer = GUESSING.replace(guessing);
        Self { outer }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        GUESSING.set(self.outer);
    }
}

/// Runs a load that may give fields by position, and runs it again by name if a visitor refuses that.
#[inline]
pub(super) fn with_names_as_fallback<T>(load: impl Fn() -> T) -> T {
    let mut guessing = Guessing::On;
    loop {
        let _run = Run::start(guessing);
        let loaded = load();
        if GUESSING.get() != Guessing::Failed {
            return loaded;
        }
        guessing = Guessing::Off;
    }
}

struct FieldAccess<'a> {
    record: &'a RecordNode,
    columns: &'a [Node],
    next: usize,
    frame: &'a Frame<'a>,
}

/// The columns of a record, if `V` may be given them by position.
#[inline(always)]
pub(super) fn columns_for<'a, V>(
    record: &'a RecordNode,
    row: usize,
    fields: &[&str],
) -> Option<&'a [Node]> {
    let plan = match record.plan.get() {
        Some(plan) => plan,
        // A plan would not pay for a lone value, and its columns are not open yet.
        None if row == 0 => return None,
        None => make_plan(record, typeid::of::<V>(), type_name::<V>(), fields)?,
    };
    if plan.visitor.get() != typeid::of::<V>() {
        return None;
    }
    plan.columns.as_deref()
}

#[cold]
fn make_plan<'a>(
    record: &'a RecordNode,
    visitor: TypeId,
    visitor_name: &str,
    fields: &[&str],
) -> Option<&'a RowPlan> {
    if GUESSING.get() != Guessing::On {
        return None;
    }
    let members = &record.members;
    let stored_names = members.iter().map(|member| &*member.name);
    let is_same_by_position = looks_derived(visitor_name)
        && stored_names.eq(fields.iter().copied())
        && !members.iter().any(|member| member.is_masked());
    let columns = members.iter().map(|member| member.node.known().clone());
    Some(record.plan.get_or_init(|| RowPlan {
        visitor: Cell::new(visitor),
        columns: is_same_by_position.then(|| columns.collect()),
    }))
}

/// serde's derive calls a visitor `__Visitor`, and declares it inside an anonymous constant. That of
/// a struct variant is declared in the method `visit_enum` of such a visitor.
fn looks_derived(type_name: &str) -> bool {
    // What stands in angle brackets does not count, since it may be a visitor that this one wraps.
    let mut path = String::new();
    let mut open_brackets = 0;
    for character in type_name.chars() {
        match character {
            '<' => open_brackets += 1,
            '>' => open_brackets -= 1,
            _ if open_brackets == 0 => path.push(character),
            _ => {}
        }
    }
    if path == "::visit_enum::__Visitor" {
        // The enum's visitor is in the brackets before that path.
        return type_name.contains("::_::");
    }
    path.contains("::_::") && path.ends_with("::__Visitor")
}

/// Gives a visitor the `columns` of `value`, which is a row of `record`.
#[inline(always)]
pub(super) fn visit<'de, V: Visitor<'de>>(
    value: BareRef<'_>,
    record: &RecordNode,
    columns: &[Node],
    depth: Depth,
    visitor: V,
) -> Result<V::Value> {
    let frame = Frame::new(value.context, record.depth_of_members(depth)?);
    let mut access = FieldAccess {
        record,
        columns,
        next: 0,
        frame: &frame,
    };
    let visited = with_debug_stack(
        #[inline(always)]
        || visitor.visit_seq(&mut access),
    );
    let value = visited.map_err(|error| check_for_refusal(error, record))?;
    if access.next < columns.len() {
        return Err(check_for_refusal(fields_left_over(), record));
    }
    Ok(value)
}

/// A struct lists its aliases among its fields, so it may take fewer values than it has listed.
#[cold]
fn fields_left_over() -> Error {
    error!(Mismatch, "the type takes fewer fields than it lists")
}

/// An error that names no field is the visitor's own. The record's plan is then withdrawn, and the load
/// will be run again.
#[cold]
#[inline(never)]
fn check_for_refusal(error: Error, record: &RecordNode) -> Error {
    if error.path() != "/" {
        return error;
    }
    if let Some(plan) = record.plan.get() {
        plan.visitor.set(TypeId::of::<()>());
    }
    if GUESSING.get() == Guessing::On {
        GUESSING.set(Guessing::Failed);
    }
    error
}

impl<'de> de::SeqAccess<'de> for &mut FieldAccess<'_> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let position = self.next;
        let Some(column) = self.columns.get(position) else {
            return Ok(None);
        };
        self.next += 1;
        match self.frame.deserializer(column).load(seed) {
            Ok(value) => Ok(Some(value)),
            Err(error) => {
                let member = &self.record.members[position];
                Err(within_member(error, self.record, member))
            }
        }
    }

    /// The default is not always inlined, and a table's speed depends on that.
    #[inline(always)]
    fn next_element<T: de::Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(PhantomData)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde::de::value::{Error as Message, MapAccessDeserializer, MapDeserializer};
    use serde::de::{Error as _, IntoDeserializer};

    use super::*;

    /// Fails with the name of the visitor that it is given.
    struct VisitorName;

    impl<'de> de::Deserializer<'de> for VisitorName {
        type Error = Message;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Message> {
            Err(Message::custom(type_name::<V>()))
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
        }
    }

    impl IntoDeserializer<'_, Message> for VisitorName {
        type Deserializer = Self;

        fn into_deserializer(self) -> Self {
            self
        }
    }

    #[derive(Debug, Deserialize)]
    struct Row<T> {
        _x: T,
    }

    #[derive(Debug, Deserialize)]
    enum Tree<T> {
        Leaf { _x: T },
    }

    /// If this fails, tables still load, but more slowly.
    #[test]
    fn the_compiler_still_names_derived_visitors_as_they_are_guessed() {
        let of_struct = Row::<Vec<u8>>::deserialize(VisitorName).unwrap_err();
        assert!(looks_derived(&of_struct.to_string()), "{of_struct}");

        let leaf = MapDeserializer::new([("Leaf", VisitorName)].into_iter());
        let of_variant = Tree::<u8>::deserialize(MapAccessDeserializer::new(leaf)).unwrap_err();
        assert!(looks_derived(&of_variant.to_string()), "{of_variant}");

        let by_hand = std::time::Duration::deserialize(VisitorName).unwrap_err();
        assert!(!looks_derived(&by_hand.to_string()), "{by_hand}");
    }
}
