//! The strategy for arbitrary values, which shrinks a failing one by cutting parts away.
//!
//! proptest's combinators would shrink a type by drawing new values for it, and so would often lose
//! the failure. Any part of an [`Any`] can be removed, and what remains is an [`Any`] again.

use std::ops::Range;
use std::vec;

use proptest::prelude::any;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::generate::generate;
use super::{Any, Leaf, Payload};

#[derive(Debug)]
pub struct AnyValues;

impl Strategy for AnyValues {
    type Tree = Shrinker;
    type Value = Any;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let seed = any::<u64>().new_tree(runner)?.current();
        Ok(Shrinker {
            smallest_failure: generate(seed),
            on_trial: None,
            untried: Vec::new().into_iter(),
        })
    }
}

pub struct Shrinker {
    smallest_failure: Any,
    on_trial: Option<Any>,
    untried: vec::IntoIter<Any>,
}

impl ValueTree for Shrinker {
    type Value = Any;

    fn current(&self) -> Any {
        let current = self.on_trial.as_ref().unwrap_or(&self.smallest_failure);
        current.clone()
    }

    /// proptest calls this when the current value has failed.
    fn simplify(&mut self) -> bool {
        self.smallest_failure = self.current();
        self.untried = simpler_than(&self.smallest_failure).into_iter();
        self.complicate()
    }

    /// proptest calls this when the current value has passed.
    fn complicate(&mut self) -> bool {
        self.on_trial = self.untried.next();
        self.on_trial.is_some()
    }
}

/// Every value that is one step simpler, with the largest steps first.
fn simpler_than(value: &Any) -> Vec<Any> {
    match value {
        Any::Leaf(Leaf::Bool(false)) => return Vec::new(),
        Any::Leaf(_) => return vec![Any::Leaf(Leaf::Bool(false))],
        _ => {}
    }
    let mut copy = value.clone();
    let children = children_of(&mut copy);
    let mut simpler: Vec<Any> = children.iter().map(|child| Any::clone(child)).collect();

    let len = removable_len(value);
    let mut cut_len = len;
    while cut_len > 0 {
        for start in (0..len).step_by(cut_len) {
            simpler.push(without(value, start..len.min(start + cut_len)));
        }
        cut_len /= 2;
    }

    for (position, child) in children.iter().enumerate() {
        for simpler_child in simpler_than(child) {
            let mut parent = value.clone();
            *children_of(&mut parent)[position] = simpler_child;
            simpler.push(parent);
        }
    }
    simpler
}

fn children_of(value: &mut Any) -> Vec<&mut Any> {
    match value {
        Any::Leaf(_) | Any::Option(None) | Any::Variant(_, _, Payload::Unit) => Vec::new(),
        Any::Option(Some(inner))
        | Any::Newtype(inner)
        | Any::Variant(_, _, Payload::Newtype(inner)) => vec![inner],
        Any::Seq(items, _) | Any::Tuple(items, _) | Any::Variant(_, _, Payload::Tuple(items)) => {
            items.iter_mut().collect()
        }
        Any::Struct(_, fields) | Any::Variant(_, _, Payload::Struct(fields)) => {
            fields.iter_mut().map(|(_, field)| field).collect()
        }
        Any::Map(entries) => {
            let entries = entries.iter_mut();
            entries.flat_map(|(key, value)| [key, value]).collect()
        }
    }
}

/// The number of a value's elements, fields or entries.
fn removable_len(value: &Any) -> usize {
    match value {
        Any::Seq(items, _) | Any::Tuple(items, _) | Any::Variant(_, _, Payload::Tuple(items)) => {
            items.len()
        }
        Any::Struct(_, fields) | Any::Variant(_, _, Payload::Struct(fields)) => fields.len(),
        Any::Map(entries) => entries.len(),
        _ => 0,
    }
}

fn without(value: &Any, range: Range<usize>) -> Any {
    let mut shorter = value.clone();
    match &mut shorter {
        Any::Seq(items, _) | Any::Tuple(items, _) | Any::Variant(_, _, Payload::Tuple(items)) => {
            items.drain(range);
        }
        Any::Struct(_, fields) | Any::Variant(_, _, Payload::Struct(fields)) => {
            fields.drain(range);
        }
        Any::Map(entries) => {
            entries.drain(range);
        }
        _ => {}
    }
    shorter
}
