//! Giving a derived struct the fields of a table's row by position, where that means the same as
//! by name.
//!
//! A visitor that is given names compares strings for each field of each row. One that serde has
//! derived also takes its fields as a sequence, in the order that it lists them. So the names are
//! compared once for the table, and the outcome is kept as its [`RowPlan`]. A hand-written visitor
//! may know only maps, and always gets names.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Visitor};

use super::Frame;
use super::records::within_member;
use crate::base::depth::{Depth, with_debug_stack};
use crate::base::error::{Error, Result, error};
use crate::node::{BareRef, Node, RecordNode, RowPlan};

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
        None => make_plan(record, typeid::of::<V>(), type_name::<V>(), fields),
    };
    if plan.visitor != typeid::of::<V>() {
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
) -> &'a RowPlan {
    let members = &record.members;
    let stored_names = members.iter().map(|member| &*member.name);
    let is_same_by_position = is_derived(visitor_name)
        && stored_names.eq(fields.iter().copied())
        && !members.iter().any(|member| member.is_masked());
    let columns = members.iter().map(|member| member.node.known().clone());
    record.plan.get_or_init(|| RowPlan {
        visitor,
        columns: is_same_by_position.then(|| columns.collect()),
    })
}

/// serde's derive calls a visitor `__Visitor`, and declares it inside an anonymous constant. That of
/// a struct variant is declared in the method `visit_enum` of such a visitor.
fn is_derived(type_name: &str) -> bool {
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
    let value = with_debug_stack(
        #[inline(always)]
        || visitor.visit_seq(&mut access),
    )?;
    if access.next < columns.len() {
        return Err(field_stored_twice());
    }
    Ok(value)
}

/// A struct lists its aliases among its fields, so it may take fewer values than it has listed.
#[cold]
fn field_stored_twice() -> Error {
    error!(
        Mismatch,
        "a field is stored both under its name and under an alias"
    )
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
