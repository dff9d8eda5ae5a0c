//! Merging into a type whose parts cannot be reached, such as another crate's.
//!
//! All that is known of such a value is what it gives to serde. That copy and the file are gone
//! through side by side, and the result is a node from which the value is loaded anew. The file's
//! parts are not read for that: the node only points at them.

use std::rc::Rc;
use std::sync::Arc;

use super::compare::{OwnPart, Relation, long_list};
use super::members::{Items, Members};
use super::part::{Content, Part};
use super::path::{Name, Path};
use super::{Merge, MergeSettings};
use crate::base::depth::with_stack;
use crate::base::error::{Result, error};
use crate::column::{Annotation, ColumnContent, Shown, View};
use crate::node::{Mark, Member, Node, RecordKind, TypeNames};
use crate::ser::Serializer;
use crate::value::Value;

/// Where a part of the new value comes from.
pub(super) enum Source {
    Own,
    File(Part),
    Both(Node),
}

/// One value that is being built anew.
#[derive(Clone)]
struct Rebuild {
    /// Only the node of a long list keeps this. Otherwise it is freed before the load.
    copy: Rc<Serializer>,
    /// The paths in the value at which the file's part is taken as a whole.
    replaced_whole: Rc<[String]>,
    settings: Rc<MergeSettings>,
}

/// Merges the value that `copy` has taken in, which is at `path`, with what the file has there.
pub(super) fn merge(
    copy: Serializer,
    stored: &Part,
    path: &Path,
    replaced_whole: &[String],
    merge: &mut Merge,
) -> Result<Source> {
    let rebuild = Rebuild {
        copy: Rc::new(copy),
        replaced_whole: replaced_whole.into(),
        settings: merge.settings.clone(),
    };
    let own = rebuild.copy.view()?;
    let source = rebuild.part(own, Some(stored.clone()), path, merge)?;
    if !matches!(source, Source::Own) && has_shared_handle(own) {
        let error = error!(
            Unsupported,
            "this holds a `Shared` inside a type that does not derive `Reflect`, so the other \
             holders would keep the old content; derive `Reflect` for each type on the way to it, \
             and require it of their type parameters"
        );
        return Err(error.within(path));
    }
    Ok(source)
}

/// The shared parts of a [`Value`] do not count, since nobody can change them through a handle.
fn has_shared_handle(own: View<'_>) -> bool {
    let mut shared_values = own.store.shared.iter();
    shared_values.any(|shared| !shared._handle.is::<Arc<Value>>())
}

/// The sources of a collection's members, as far as they decide its own.
struct Tally {
    is_all_own: bool,
    /// Whether the stored collection has just these members, and so can be loaded as it is.
    is_as_stored: bool,
}

impl Tally {
    fn new(stored: &Part) -> Self {
        Self {
            is_all_own: true,
            is_as_stored: matches!(stored.content, Content::Stored(_)),
        }
    }

    fn add(&mut self, source: &Source) {
        self.is_all_own &= matches!(source, Source::Own);
        self.is_as_stored &= matches!(source, Source::File(part) if part.assembly().is_none());
    }

    /// The collection's source, unless it has to be put together.
    fn single_source(&self, stored: &Part) -> Option<Source> {
        if self.is_all_own {
            return Some(Source::Own);
        }
        self.is_as_stored.then(|| Source::File(stored.clone()))
    }
}

impl Rebuild {
    fn part(
        &self,
        own: View<'_>,
        stored: Option<Part>,
        path: &Path,
        merge: &mut Merge,
    ) -> Result<Source> {
        let Some(stored) = stored else {
            merge.report.missing.push(path.to_string());
            return Ok(Source::Own);
        };
        let stored = stored.opened()?;
        if !self.replaced_whole.is_empty() && self.replaced_whole.contains(&path.to_string()) {
            return Ok(Source::File(stored));
        }
        let own = OwnPart::of(own);
        match own.relation_to(&stored)? {
            Relation::SameCollection => {
                match with_stack(|| self.collection(own.content, &stored, path, merge))? {
                    Source::Both(node) => Ok(Source::Both(marked(node, &own))),
                    source => Ok(source),
                }
            }
            Relation::Replacement => Ok(Source::File(stored)),
            Relation::OtherType => {
                stored.check_is_unchanged()?;
                Ok(Source::File(stored))
            }
            Relation::OtherShape(shapes) => {
                merge.skip(&shapes, &stored, path)?;
                Ok(Source::Own)
            }
            Relation::Unrelated => {
                merge.report.missing.push(path.to_string());
                stored.list_paths(&mut merge.report.unused);
                Ok(Source::Own)
            }
        }
    }

    fn collection(
        &self,
        own: View<'_>,
        stored: &Part,
        path: &Path,
        merge: &mut Merge,
    ) -> Result<Source> {
        if long_list(own).is_some() {
            return self.long_list(own, stored, path, merge);
        }
        let shown = own.show();
        let mut unused = Vec::new();
        let dealt = deal(&shown, stored, &mut unused)?;

        let mut tally = Tally::new(stored);
        // A map keeps its own keys, in their own order.
        tally.is_as_stored &= unused.is_empty() && !matches!(shown, Shown::Map(_));
        let mut sources = Vec::new();
        for (member, (name, part)) in members_of(&shown).into_iter().zip(dealt) {
            let source = self.part(member, part, &path.join(name), merge)?;
            tally.add(&source);
            sources.push(source);
        }
        merge.report.unused.extend(unused);
        match tally.single_source(stored) {
            Some(source) => Ok(source),
            None => self.assemble(&shown, sources).map(Source::Both),
        }
    }

    /// The rows of a table are merged once for the report, and again one by one as they are loaded.
    fn long_list(
        &self,
        own: View<'_>,
        stored: &Part,
        path: &Path,
        merge: &mut Merge,
    ) -> Result<Source> {
        let rows = own.inner();
        let items = Items::of(stored, rows.len())?;
        let mut tally = Tally::new(stored);
        for (index, row) in rows.rows().enumerate() {
            let path = path.join(Name::Position(index));
            tally.add(&self.part(row, items.get(index), &path, merge)?);
        }
        let reported = merge.report.unused.len();
        items.list_unused(rows.len(), &mut merge.report.unused);
        tally.is_as_stored &= merge.report.unused.len() == reported;
        if let Some(source) = tally.single_source(stored) {
            return Ok(source);
        }

        let path = path.clone();
        let node = self.rows_on_demand(own, move |rebuild, index, row| {
            let path = path.join(Name::Position(index));
            let mut unreported = Merge::new(rebuild.settings.clone());
            rebuild.part(row, items.get(index), &path, &mut unreported)
        });
        Ok(Source::Both(node))
    }

    fn rows_on_demand(
        &self,
        list: View<'_>,
        source_of: impl Fn(&Self, usize, View<'_>) -> Result<Source> + 'static,
    ) -> Node {
        let &ColumnContent::List { items: column, .. } = list.content() else {
            unreachable!("only a list is long");
        };
        let rows = list.inner().range();
        let len = rows.len();
        let rebuild = self.clone();
        let items = Node::generated(move |index| {
            let store = rebuild.copy.view()?.store;
            let row = store.view(column).row(rows.start + index);
            rebuild.node(row, source_of(&rebuild, index, row)?)
        });
        Node::plain_array(&[len], items, None)
    }

    fn node(&self, own: View<'_>, source: Source) -> Result<Node> {
        match source {
            Source::Own => with_stack(|| self.own_node(own)),
            Source::File(part) => Ok(part.node()),
            Source::Both(node) => Ok(node),
        }
    }

    fn own_node(&self, own: View<'_>) -> Result<Node> {
        let part = OwnPart::of(own);
        if part.has_form() {
            return self.leaf_node(own);
        }
        if long_list(part.content).is_some() {
            let node = self.rows_on_demand(part.content, |_, _, _| Ok(Source::Own));
            return Ok(marked(node, &part));
        }
        match part.content.show() {
            shown @ (Shown::Struct(_) | Shown::Sequence(_) | Shown::Map(_)) => {
                let sources = std::iter::repeat_with(|| Source::Own);
                Ok(marked(self.assemble(&shown, sources)?, &part))
            }
            _ => self.leaf_node(own),
        }
    }

    fn leaf_node(&self, own: View<'_>) -> Result<Node> {
        let depth = self.settings.options.depth();
        let deserializer = Value::of_row(own)?.deserializer_within(depth)?;
        Ok(deserializer.cursor().clone().into_lone())
    }

    /// The node of a collection, whose members come from these `sources`.
    fn assemble(&self, own: &Shown<'_>, sources: impl IntoIterator<Item = Source>) -> Result<Node> {
        let mut nodes = Vec::new();
        for (member, source) in members_of(own).into_iter().zip(sources) {
            nodes.push(self.node(member, source)?);
        }
        let names: Option<Vec<&str>> = match own {
            Shown::Struct(fields) => Some(fields.iter().map(|(name, _)| *name).collect()),
            Shown::Map(entries) => entries.iter().map(|(key, _)| key.lone().label(0)).collect(),
            _ => return Ok(Node::tuple(nodes)),
        };
        // A map with names for keys may be a struct that has a flattened field.
        if let Some(names) = names {
            let named = names.into_iter().zip(nodes);
            let members = named.map(|(name, node)| Member::new(name, node));
            return Ok(Node::record(RecordKind::Group, members.collect()));
        }
        let mut keys = Vec::new();
        if let Shown::Map(entries) = own {
            for (key, _) in entries {
                keys.push(self.leaf_node(*key)?);
            }
        }
        Ok(Node::map(Node::tuple(keys), Node::tuple(nodes)))
    }
}

fn members_of<'a>(own: &Shown<'a>) -> Vec<View<'a>> {
    match own {
        Shown::Struct(fields) => fields.iter().map(|(_, field)| *field).collect(),
        Shown::Map(entries) => entries.iter().map(|(_, value)| *value).collect(),
        Shown::Sequence(items) => items.clone(),
        _ => Vec::new(),
    }
}

/// The name of each member of a collection, and what the file has for it.
fn deal(
    own: &Shown<'_>,
    stored: &Part,
    unused: &mut Vec<String>,
) -> Result<Vec<(Name, Option<Part>)>> {
    if let Shown::Sequence(own) = own {
        let items = Items::of(stored, own.len())?;
        items.list_unused(own.len(), unused);
        let dealt = (0..own.len()).map(|index| (Name::Position(index), items.get(index)));
        return Ok(dealt.collect());
    }
    let mut members = Members::of(stored)?;
    let dealt = match own {
        Shown::Map(entries) => {
            members.deal_entries(entries.iter().map(|(key, _)| Value::of_row(*key)))?
        }
        Shown::Struct(fields) => {
            members.deal_entries(fields.iter().map(|(name, _)| Ok(Value::from(*name))))?
        }
        _ => Vec::new(),
    };
    members.list_paths(unused);
    Ok(dealt)
}

/// A node with the type's name and the version that the value's part has.
fn marked(mut node: Node, own: &OwnPart<'_>) -> Node {
    for annotation in own.annotations.iter().rev() {
        node = match annotation {
            Annotation::Type(name) => node.marked(Mark::Type(TypeNames::new(name.to_string(), []))),
            Annotation::Version(version) => node.marked(Mark::Version(*version)),
            Annotation::Hint(_) | Annotation::Label(_) | Annotation::Form(_) => node,
        };
    }
    node
}
