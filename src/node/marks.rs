//! What is said about a value: its origin, attributes, type, version and holders.

use std::any::Any;

use super::borrowed::CursorRef;
use super::cursor::{Bare, Cursor, Peeled, Resolved};
use super::graph::{Body, Mark, Node, TypeNames, Wrapper};
use super::origin::Origin;
use super::shared::Sharing;
use crate::base::error::Result;

/// The outermost mark of each kind on one object.
#[derive(Default)]
pub(crate) struct Marks<'a> {
    pub origin: Option<&'a Origin>,
    pub attributes: Option<&'a Node>,
    pub markers: Option<&'a Node>,
    pub as_struct: Option<&'a Node>,
    pub type_name: Option<&'a str>,
    pub version: Option<u32>,
    pub label: Option<&'a str>,
}

/// One holder of a shared value.
pub(crate) struct Holder {
    sharing: Sharing,
    content: Cursor,
}

impl<'a> Marks<'a> {
    fn add(&mut self, mark: &'a Mark) {
        match mark {
            Mark::Origin(origin) => self.origin = self.origin.or(Some(origin)),
            Mark::Attributes(record) => self.attributes = self.attributes.or(Some(record)),
            Mark::Markers(record) => self.markers = self.markers.or(Some(record)),
            Mark::AsStruct(node) => self.as_struct = self.as_struct.or(Some(node)),
            Mark::Type(names) => self.type_name = self.type_name.or(Some(names.stored())),
            Mark::Version(version) => self.version = self.version.or(Some(*version)),
            Mark::Label(label) => self.label = self.label.or(Some(label)),
            Mark::Meaning(_) | Mark::Sole(_) | Mark::Shared(_) => {}
        }
    }
}

impl Resolved {
    /// The marks on the value's own object. It does not follow a link to another object.
    #[inline]
    pub(crate) fn marks(&self) -> Result<Marks<'_>> {
        let mut marks = Marks::default();
        let Self::Wrapped(wrapped) = self else {
            return Ok(marks);
        };
        let mut wrapper = wrapped.wrapper();
        while let Wrapper::Marked { mark, inner } = wrapper {
            marks.add(mark);
            let Node::Wrapper(next) = inner.opened()? else {
                break;
            };
            wrapper = next;
        }
        Ok(marks)
    }

    /// The object that the value was read from, if it is an object of its own.
    pub(crate) fn origin(&self) -> Option<&Origin> {
        match self.outermost_mark()? {
            Mark::Origin(origin) => Some(origin),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn outermost_mark(&self) -> Option<&Mark> {
        match self {
            Self::Wrapped(wrapped) => match wrapped.wrapper() {
                Wrapper::Marked { mark, .. } => Some(mark),
                Wrapper::Link(_) | Wrapper::Ambiguous(_) => None,
            },
            Self::Bare(_) => None,
        }
    }

    /// The same row of another column, such as the record of the value's attributes.
    pub(crate) fn beside(&self, node: &Node) -> Cursor {
        match self {
            Self::Bare(bare) => bare.beside(node),
            Self::Wrapped(wrapped) => wrapped.beside(node),
        }
    }

    /// The names of the value's type if it is a trait object, and the value inside them.
    #[inline]
    pub(crate) fn peel_type(self) -> Result<Peeled<TypeNames>> {
        self.peel(|mark| match mark {
            Mark::Type(names) => Some(names.clone()),
            _ => None,
        })
    }

    /// This place as a holder, if its value is shared.
    ///
    /// Only the outermost mark counts. One further in belongs to a holder inside the value.
    pub(crate) fn holder(&self) -> Option<Holder> {
        let Self::Wrapped(wrapped) = self else {
            return None;
        };
        let mut wrapper = wrapped.wrapper();
        if let Wrapper::Marked {
            mark: Mark::Origin(_),
            inner: Node::Wrapper(inner),
        } = wrapper
        {
            wrapper = inner;
        }
        let Wrapper::Marked {
            mark: Mark::Shared(sharing),
            inner,
        } = wrapper
        else {
            return None;
        };
        Some(Holder {
            sharing: sharing.clone(),
            content: wrapped.beside(inner),
        })
    }

    /// What an `Option` holds if this value is one.
    pub(crate) fn option_content(self) -> Result<Option<Cursor>> {
        let Self::Bare(bare) = self else {
            return self.wrapped_option_content();
        };
        let cursor = Cursor::from(bare);
        let content = cursor.as_ref().bare_option_content();
        Ok(content.map(CursorRef::to_owned))
    }

    fn wrapped_option_content(self) -> Result<Option<Cursor>> {
        // A shared value that was loaded before must not be opened just to see that it is there.
        if let Some(holder) = self.holder()
            && holder.sharing.is_known_present()
        {
            return Ok(Some(self.into()));
        }
        if let Peeled::Bare(bare) = self.clone().peel_type()?
            && (is_nullish(bare.body()) || is_fill_value(&bare))
        {
            return Self::Bare(bare).option_content();
        }
        Ok(Some(self.into()))
    }
}

impl CursorRef<'_> {
    /// What an `Option` holds, for a cursor that stands right at a value.
    #[inline(always)]
    pub(crate) fn bare_option_content(self) -> Option<Self> {
        match self.node.as_body() {
            Some(Body::Nothing(_) | Body::Null(_)) => None,
            Some(Body::Numbers(numbers)) if numbers.is_missing(self.context.row) => None,
            Some(Body::Some(content)) => Some(self.context.beside(content)),
            _ => Some(self),
        }
    }
}

impl Holder {
    /// The handle that all holders share. `load` runs only for the first of them.
    pub(crate) fn load<T: Any + Clone>(self, load: impl FnOnce(Cursor) -> Result<T>) -> Result<T> {
        if let Some(handle) = self.sharing.handle() {
            return Ok(handle);
        }
        let (sharing, content) = self.into_parts()?;
        if !is_nullish_inside_marks(&content.node) {
            sharing.note_present();
        }
        let handle = load(content)?;
        sharing.remember(handle.clone());
        Ok(handle)
    }

    /// What all holders share, and the value without that mark.
    pub(crate) fn into_parts(self) -> Result<(Sharing, Cursor)> {
        let mut content = self.content.resolve()?;
        // A reference to a shared object says that it is shared, and then the object says so again.
        if let Some(again) = content.holder()
            && again.sharing.identity == self.sharing.identity
        {
            content = again.content.resolve()?;
        }
        Ok((self.sharing, content.into()))
    }
}

fn is_fill_value(value: &Bare) -> bool {
    matches!(value.body(), Body::Numbers(numbers) if numbers.is_missing(value.row()))
}

fn is_nullish(body: &Body) -> bool {
    matches!(body, Body::Nothing(_) | Body::Null(_) | Body::Some(_))
}

/// It opens nothing, so a value behind another object does not count.
fn is_nullish_inside_marks(mut node: &Node) -> bool {
    while let Node::Wrapper(wrapper) = node
        && let Wrapper::Marked { inner, .. } = &**wrapper
    {
        node = inner;
    }
    node.as_body().is_some_and(is_nullish)
}
