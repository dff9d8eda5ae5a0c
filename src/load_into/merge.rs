//! Going through a value and a file side by side, and taking each part from one of the two.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::LoadReport;
use super::compare::{OwnPart, Relation};
use super::keys::{OtherKeys, key_text};
use super::parts::{Members, Part, gather_dotted};
use crate::base::depth::with_stack;
use crate::base::error::{Result, error};
use crate::column::{Shown, View};
use crate::format::names;
use crate::value::Value;

/// What a merge does beyond its usual rules.
pub(super) struct Exceptions {
    pub skips_wrong_shapes: bool,
    /// The paths in the value at which the file's part is taken as a whole.
    pub replaced_whole: HashSet<String>,
}

/// The value `own`, with the parts that `stored` has in the place of its own.
pub(super) fn merge(
    own: View<'_>,
    stored: Part<'_>,
    exceptions: &Exceptions,
) -> Result<(Value, LoadReport)> {
    let mut merge = Merge::new(exceptions, HashMap::new());
    let mut merged = merge.part(own, Some(stored.clone()), "")?;
    // The first holders of these shared values have kept their own content, so all is done again.
    if !merge.found_late.is_empty() {
        drop(merged);
        merge = Merge::new(exceptions, merge.found_late);
        merged = merge.part(own, Some(stored), "")?;
    }
    Ok((merged, merge.report))
}

struct Merge<'a, 'e> {
    exceptions: &'e Exceptions,
    report: LoadReport,
    /// The shared values that have been met, by their numbers.
    shared: HashMap<usize, SharedPart>,
    /// For a shared value whose first holder is missing, what the file has for a later one. Many
    /// files hold tied weights only once.
    found_late: HashMap<usize, Part<'a>>,
}

struct SharedPart {
    merged: Arc<Value>,
    was_in_file: bool,
    /// The object of the file that it was taken from.
    object_id: Option<u128>,
}

impl<'a, 'e> Merge<'a, 'e> {
    fn new(exceptions: &'e Exceptions, found_late: HashMap<usize, Part<'a>>) -> Self {
        Self {
            exceptions,
            report: LoadReport::default(),
            shared: HashMap::new(),
            found_late,
        }
    }

    /// Merges the part of the value that is at `path` with what the file has there.
    fn part(&mut self, own: View<'_>, stored: Option<Part<'a>>, path: &str) -> Result<Value> {
        with_stack(|| match (own.show(), stored) {
            (Shown::Shared(number, inner), stored) => self.shared(number, inner, stored, path),
            (_, Some(stored)) => self.both(own, stored, path),
            (_, None) => {
                self.report.missing.push(shown_path(path));
                self.keep(own, path)
            }
        })
    }

    /// The value's own part. A shared value inside it may still be in the file under another path.
    fn keep(&mut self, own: View<'_>, path: &str) -> Result<Value> {
        let reported = self.report.missing.len();
        let kept = match own.show() {
            Shown::Some(inner) => Value::Some(Box::new(self.part(inner, None, path)?)),
            Shown::Annotated(annotation, inner) => {
                Value::annotated(annotation, self.part(inner, None, path)?)
            }
            Shown::Struct(_) | Shown::Sequence(_) | Shown::Map(_) => {
                self.members(own, Members::new(), path)?
            }
            _ => Value::of_row(own)?,
        };
        self.report.missing.truncate(reported);
        Ok(kept)
    }

    /// Merges a part that both the value and the file have.
    fn both(&mut self, own: View<'_>, stored: Part<'a>, path: &str) -> Result<Value> {
        let part = OwnPart::of(own);
        let mut merged = if let Shown::Shared(..) = part.content.show() {
            self.part(part.content, Some(stored), path)?
        } else {
            match self.relation(&part, &stored, path) {
                Relation::SameCollection => {
                    self.members(part.content, stored.into_members()?, path)?
                }
                Relation::Replacement => return stored.load(),
                Relation::OtherType => return stored.load_unchanged(),
                Relation::OtherShape {
                    own: wanted,
                    stored: found,
                } => {
                    self.skip(&wanted, &found, &stored, path)?;
                    return Value::of_row(own);
                }
            }
        };
        for annotation in part.annotations.into_iter().rev() {
            merged = Value::annotated(annotation, merged);
        }
        Ok(merged)
    }

    fn relation(&self, own: &OwnPart<'_>, stored: &Part<'_>, path: &str) -> Relation {
        if self.exceptions.replaced_whole.contains(&shown_path(path)) {
            return Relation::Replacement;
        }
        let original = stored.original().map(|entry| own.relation_to(entry));
        match (stored, original) {
            (Part::Stored(_), Some(relation)) | (_, Some(relation @ Relation::OtherType)) => {
                relation
            }
            _ if has_members(own.content) => Relation::SameCollection,
            _ => Relation::Replacement,
        }
    }

    /// Notes an array of another shape, or fails if those are not to be skipped.
    fn skip(
        &mut self,
        wanted: &[usize],
        found: &[usize],
        stored: &Part<'_>,
        path: &str,
    ) -> Result<()> {
        if !self.exceptions.skips_wrong_shapes {
            let error = error!(
                Mismatch,
                "expected the shape {wanted:?}, found {found:?}; \
                 `LoadInto::skip_wrong_shapes` keeps the value's own"
            );
            let error = error.with_remedy("LoadInto::skip_wrong_shapes");
            return Err(error.within(stored.path_in_file()));
        }
        self.report.skipped.push(shown_path(path));
        Ok(())
    }

    /// Merges a collection member by member.
    fn members(&mut self, own: View<'_>, mut stored: Members<'a>, path: &str) -> Result<Value> {
        let names_in_order: Vec<String> = stored.keys().cloned().collect();
        let has_dotted_names = names_in_order.iter().any(|name| name.contains(names::DOT));
        let other_keys = OtherKeys::among(&stored)?;
        // `stored_name` is `None` for a member that the file is known to lack.
        let mut member = |name: &str, stored_name: Option<&str>, own: View<'_>| {
            if has_dotted_names && may_have_members(own) {
                gather_dotted(&mut stored, name);
            }
            let part = stored_name.and_then(|name| stored.swap_remove(name));
            self.part(own, part, &format!("{path}/{}", names::escape(name)))
        };
        let merged = match own.show() {
            Shown::Struct(fields) => {
                let mut merged = IndexMap::new();
                for (name, field) in fields {
                    merged.insert(name.to_owned(), member(name, Some(name), field)?);
                }
                Value::Struct(merged)
            }
            Shown::Sequence(items) => {
                let mut merged = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    let name = index.to_string();
                    merged.push(member(&name, Some(&name), item)?);
                }
                Value::Sequence(merged)
            }
            Shown::Map(entries) => {
                let mut merged = Vec::new();
                for (index, (key, value)) in entries.into_iter().enumerate() {
                    let key = Value::of_row(key)?;
                    let value = match key_text(&key) {
                        Some(name) => member(&name, Some(&name), value)?,
                        None => member(&index.to_string(), other_keys.name_of(&key), value)?,
                    };
                    merged.push((key, value));
                }
                Value::map(merged)
            }
            _ => Value::of_row(own)?,
        };
        for unused in names_in_order.iter().filter_map(|name| stored.get(name)) {
            unused.list_paths(&mut self.report.unused);
        }
        Ok(merged)
    }

    /// A value that has several holders is merged once, and stays one.
    fn shared(
        &mut self,
        number: usize,
        own: View<'_>,
        stored: Option<Part<'a>>,
        path: &str,
    ) -> Result<Value> {
        let Some(first) = self.shared.get(&number) else {
            let stored = stored.or_else(|| self.found_late.get(&number).cloned());
            let first = SharedPart {
                was_in_file: stored.is_some(),
                object_id: stored.as_ref().and_then(object_id),
                merged: Arc::new(self.part(own, stored, path)?),
            };
            let merged = first.merged.clone();
            self.shared.insert(number, first);
            return Ok(Value::Shared(merged));
        };
        match stored {
            None if first.was_in_file => {}
            None => self.report.missing.push(shown_path(path)),
            Some(stored) if !first.was_in_file => {
                self.found_late.entry(number).or_insert(stored);
            }
            Some(stored) if object_id(&stored) == first.object_id => {}
            Some(untied) => untied.list_paths(&mut self.report.unused),
        }
        Ok(Value::Shared(first.merged.clone()))
    }
}

fn has_members(own: View<'_>) -> bool {
    match own.show() {
        Shown::Struct(_) => true,
        Shown::Sequence(items) => !items.is_empty(),
        Shown::Map(entries) => !entries.is_empty(),
        _ => false,
    }
}

/// Whether a part can stand for several of the file's tensors. A `None` does not show what it takes.
fn may_have_members(own: View<'_>) -> bool {
    match own.show() {
        Shown::Numbers(grid) => grid.row_shape.contains(&0),
        Shown::Text(_) | Shown::Array(_) | Shown::SparseVector(_) | Shown::Unit => false,
        _ => true,
    }
}

fn object_id(part: &Part<'_>) -> Option<u128> {
    part.original()?.object_id()
}

fn shown_path(path: &str) -> String {
    if path.is_empty() { "/" } else { path }.to_owned()
}
