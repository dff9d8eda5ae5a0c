//! Deciding what becomes of one part of a serialized value, given what the file has in its place.

use super::members::Members;
use super::part::{Part, SequenceKind};
use crate::base::error::Result;
use crate::column::{Annotation, ColumnContent, Shown, View};
use crate::format::arrangement::MAX_GROUP_LEN;
use crate::format::version;
use crate::reflect::version::FIRST_VERSION;

/// How a part of the value relates to the file's.
pub(super) enum Relation {
    /// Both are collections of one sort, and are merged member by member.
    SameCollection,
    /// The file's part replaces the value's, which is a leaf or is empty.
    Replacement,
    /// The file has another version, type or variant, which can only be loaded as a whole.
    OtherType,
    OtherShape(Shapes),
    /// The value's part is a leaf, and the file has only names that start with its name.
    Unrelated,
}

pub(super) struct Shapes {
    pub own: Vec<usize>,
    pub stored: Vec<usize>,
}

/// A part of the value, with its annotations set apart.
pub(super) struct OwnPart<'a> {
    /// The outermost comes first.
    pub annotations: Vec<&'a Annotation>,
    pub content: View<'a>,
}

/// What a part of the value is, as far as a merge needs to know.
enum Outline {
    /// A scalar, an array or a sparse vector, and its shape if it shows one.
    Leaf(Option<Vec<usize>>),
    /// A `None`, or an empty array or collection. It does not show what it takes.
    Vacant,
    Keyed,
    Sequence {
        has_arrays: bool,
    },
}

impl<'a> OwnPart<'a> {
    pub(super) fn of(own: View<'a>) -> Self {
        let mut annotations = Vec::new();
        let mut content = own.lone();
        while let ColumnContent::Annotated { annotation, .. } = content.content() {
            annotations.push(annotation);
            content = content.inner().lone();
        }
        Self {
            annotations,
            content,
        }
    }

    /// Bytes, links and the like are leaves, whatever they are stored as.
    pub(super) fn has_form(&self) -> bool {
        let is_form = |annotation: &&Annotation| matches!(annotation, Annotation::Form(_));
        self.annotations.iter().any(is_form)
    }

    pub(super) fn relation_to(&self, stored: &Part) -> Result<Relation> {
        if self.has_other_type_than(stored)? {
            return Ok(Relation::OtherType);
        }
        let outline = if self.has_form() {
            Outline::Leaf(None)
        } else {
            outline(self.content)
        };
        let is_same_collection = match outline {
            Outline::Leaf(_) if stored.is_gathered() => return Ok(Relation::Unrelated),
            Outline::Leaf(Some(own)) => {
                if let Some(stored) = stored.shape()?
                    && !shapes_agree(&own, &stored)
                {
                    return Ok(Relation::OtherShape(Shapes { own, stored }));
                }
                false
            }
            Outline::Leaf(None) | Outline::Vacant => false,
            Outline::Keyed => stored.is_keyed()?,
            Outline::Sequence { has_arrays } => match stored.sequence_kind()? {
                // Rows of differing lengths are each held to their own shape. An empty list of
                // anything is stored as an array too.
                Some(SequenceKind::Array) => has_arrays || stored.first_item()?.is_none(),
                Some(SequenceKind::Other) => true,
                None => stored.is_keyed()?,
            },
        };
        if is_same_collection {
            return Ok(Relation::SameCollection);
        }
        Ok(Relation::Replacement)
    }

    fn has_other_type_than(&self, stored: &Part) -> Result<bool> {
        if stored.is_gathered() {
            return Ok(false);
        }
        let mut own_version = FIRST_VERSION;
        let mut own_type = None;
        for annotation in &self.annotations {
            match annotation {
                Annotation::Version(version) => own_version = *version,
                Annotation::Type(name) => own_type = own_type.or(Some(&**name)),
                Annotation::Hint(_) | Annotation::Label(_) | Annotation::Form(_) => {}
            }
        }
        let is_none = matches!(self.content.content(), ColumnContent::Optional { .. });
        if !is_none && stored.version()?.unwrap_or(FIRST_VERSION) != own_version {
            return Ok(true);
        }
        if let (Some(own), Some(stored)) = (own_type, stored.type_name()?)
            && own != stored
        {
            return Ok(true);
        }
        match self.content.variant() {
            Some((name, _)) => Ok(!stored.is_keyed()? || Members::of(stored)?.take(name).is_none()),
            None => Ok(false),
        }
    }
}

/// The elements of a list that is too long to have something made for each of them at once.
pub(super) fn long_list(own: View<'_>) -> Option<View<'_>> {
    let is_list = matches!(own.content(), ColumnContent::List { .. });
    let is_long = is_list && own.inner().len() > MAX_GROUP_LEN;
    (is_long && own.number_grid().is_none()).then(|| own.inner())
}

fn outline(own: View<'_>) -> Outline {
    if let Some(rows) = long_list(own) {
        return outline_of_sequence(rows.rows());
    }
    let shape = match own.show() {
        Shown::Numbers(grid) => grid.row_shape,
        Shown::Array(array) => array.ty.shape.clone(),
        Shown::SparseVector(vector) => vec![vector.dims[0]],
        Shown::Sequence(items) => return outline_of_sequence(items.into_iter()),
        Shown::Map(entries) if entries.is_empty() => return Outline::Vacant,
        Shown::Map(_) | Shown::Struct(_) => return Outline::Keyed,
        Shown::Text(_) | Shown::Unit => return Outline::Leaf(None),
        Shown::None | Shown::Some(_) | Shown::Annotated(..) | Shown::Shared(..) => {
            return Outline::Vacant;
        }
    };
    if shape.contains(&0) {
        return Outline::Vacant;
    }
    Outline::Leaf(Some(shape))
}

fn outline_of_sequence<'a>(mut items: impl ExactSizeIterator<Item = View<'a>> + Clone) -> Outline {
    if items.len() == 0 {
        return Outline::Vacant;
    }
    if items.clone().all(|item| item.lone().label(0).is_some()) {
        return Outline::Leaf(Some(vec![items.len()]));
    }
    let has_arrays = items.any(|item| is_array(item.lone()));
    Outline::Sequence { has_arrays }
}

fn is_array(own: View<'_>) -> bool {
    own.arrays().is_some() || own.number_grid().is_some()
}

/// Some tools store a single number as an array.
fn shapes_agree(own: &[usize], stored: &[usize]) -> bool {
    own == stored || (own.is_empty() && stored.iter().all(|&len| len == 1))
}

/// Adds the paths of the members of `stored` that a value which was loaded from it does not have.
pub(super) fn list_members_not_in(
    loaded: View<'_>,
    stored: &Part,
    paths: &mut Vec<String>,
) -> Result<()> {
    let mut members = Members::of(stored)?;
    let loaded = OwnPart::of(loaded);
    for annotation in loaded.annotations {
        match annotation {
            Annotation::Type(name) => members.take(name),
            Annotation::Version(number) => members.take(&version::key(*number)),
            Annotation::Hint(_) | Annotation::Label(_) | Annotation::Form(_) => None,
        };
    }
    let names = match loaded.content.show() {
        Shown::Struct(fields) => fields.into_iter().map(|(name, _)| name).collect(),
        Shown::Map(entries) => {
            let keys = entries.into_iter();
            keys.filter_map(|(key, _)| key.lone().label(0)).collect()
        }
        Shown::Text(unit_variant) => vec![unit_variant],
        _ => Vec::new(),
    };
    for name in names {
        members.take(name);
    }
    members.list_paths(paths);
    Ok(())
}
