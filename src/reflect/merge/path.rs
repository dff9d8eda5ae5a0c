//! The path of a part. Most are never shown, so one is only a link to the path above it.

use std::fmt;
use std::rc::Rc;

use crate::format::names;

/// The default is the root.
#[derive(Clone, Default)]
pub(super) struct Path(Option<Rc<(Path, Name)>>);

#[derive(Clone)]
pub(super) enum Name {
    Field(&'static str),
    Text(Rc<str>),
    Position(usize),
}

impl Path {
    pub(super) fn join(&self, name: Name) -> Self {
        Self(Some(Rc::new((self.clone(), name))))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut upward = Vec::new();
        let mut path = self;
        while let Some((parent, name)) = path.0.as_deref() {
            upward.push(name);
            path = parent;
        }
        if upward.is_empty() {
            return f.write_str("/");
        }
        for name in upward.into_iter().rev() {
            match name {
                Name::Field(name) => write!(f, "/{}", names::escape(name))?,
                Name::Text(name) => write!(f, "/{}", names::escape(name))?,
                Name::Position(position) => write!(f, "/{position}")?,
            }
        }
        Ok(())
    }
}
