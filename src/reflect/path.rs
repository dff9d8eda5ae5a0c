//! The paths of parameters: building them, following them, and saying why one leads nowhere.

use std::borrow::Cow;
use std::fmt::Display;

use crate::base::error::{Error, ErrorKind, Result, error};
use crate::format::names;

/// Whether a path has no names, and so stands for the whole value.
pub fn is_whole(path: &str) -> bool {
    names::segments(path).next().is_none()
}

/// The path of a member, inside the value whose path is `prefix`.
pub fn join(prefix: &str, name: &str) -> String {
    let segment = names::escape(name);
    if prefix.is_empty() {
        segment.into_owned()
    } else {
        format!("{prefix}/{segment}")
    }
}

/// The path of an element, inside the sequence whose path is `prefix`.
pub fn join_index(prefix: &str, index: usize) -> String {
    join(prefix, &index.to_string())
}

/// The first name of a path, and what follows it.
pub struct Step<'a> {
    segment: &'a str,
    name: Cow<'a, str>,
    rest: &'a str,
}

impl<'a> Step<'a> {
    /// The name is empty if the path has none.
    pub fn first(path: &'a str) -> Self {
        let path = path.trim_start_matches('/');
        let (segment, rest) = path.split_once('/').unwrap_or((path, ""));
        let name = names::segments(segment).next().unwrap_or_default();
        Self {
            segment,
            name,
            rest,
        }
    }

    /// The name as the path spells it, which may be escaped.
    pub fn segment(&self) -> &'a str {
        self.segment
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// Puts the name in front of the path of an error that happened further in.
    pub fn locate<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.blame(error))
    }

    /// The error for a name that is none of the `known` ones, in a struct or in an enum's variant.
    pub fn unknown(&self, known: &[&str], variant: Option<&str>) -> Error {
        let mut cause = NO_SUCH_PARAMETER.to_owned();
        if let Some(variant) = variant {
            cause += &format!(" while the enum holds the variant `{variant}`");
        }
        if !known.is_empty() {
            cause += &format!("; there are {known:?}");
        }
        self.blame(error!(NotFound, "{cause}"))
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.within(names::escape(&self.name))
    }
}

/// Follows the first name of a path to an element, and gives `visit` the rest of the path.
pub fn in_element<Element, T>(
    mut elements: impl ExactSizeIterator<Item = Element>,
    path: &str,
    visit: impl FnOnce(Element, &str) -> Result<T>,
) -> Result<T> {
    let step = Step::first(path);
    let len = elements.len();
    let element = names::index(step.name()).and_then(|index| elements.nth(index));
    match element {
        Some(element) => step.locate(visit(element, step.rest())),
        None => Err(step.blame(not_in_sequence(len))),
    }
}

pub fn is_not_found<T>(outcome: &Result<T>) -> bool {
    matches!(outcome, Err(error) if error.kind() == ErrorKind::NotFound)
}

const NO_SUCH_PARAMETER: &str = "there is no such parameter";

pub(super) fn no_such_parameter() -> Error {
    error!(NotFound, "{NO_SUCH_PARAMETER}")
}

pub(super) fn no_such_parameter_because(reason: impl Display) -> Error {
    error!(NotFound, "{NO_SUCH_PARAMETER}: {reason}")
}

pub(super) fn inside_none() -> Error {
    no_such_parameter_because("the option that would hold it is `None`; set the whole option first")
}

pub(super) fn not_in_sequence(len: usize) -> Error {
    match len {
        0 => no_such_parameter_because("the sequence is empty; set the whole sequence first"),
        _ => no_such_parameter_because(format_args!("the last element is {}", len - 1)),
    }
}

pub(super) fn not_in_map(len: usize) -> Error {
    match len {
        0 => no_such_parameter_because("the map is empty; set the whole map first"),
        _ => no_such_parameter_because("the map has no such key"),
    }
}
