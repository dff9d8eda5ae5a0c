//! Laying a complete value out as groups, attributes and datasets.

mod append;
mod columns;
mod compound;
mod leaves;
mod place;
mod single;
mod sparse;

pub(crate) use append::Appending;

use std::cell::RefCell;
use std::collections::HashMap;

use self::place::Place;
use super::View;
use crate::error::Result;
use crate::h5::{Address, Object};
use crate::options::Options;

/// Where the top of a value goes.
pub(crate) enum Top<'a> {
    /// It is the file, whose root group this is.
    Root(&'a Object),
    Member {
        group: &'a Object,
        name: &'a str,
        /// Its path, which layout rules are matched against.
        path: &'a str,
        /// Whether it must be an object, and say which version of the format it has.
        stands_alone: bool,
    },
}

/// What all parts of one layout share.
struct Job<'a> {
    options: &'a Options,
    /// Where each value with several holders was stored.
    placed: RefCell<HashMap<usize, Address>>,
}

pub(super) fn write(view: View<'_>, top: Top<'_>, options: &Options) -> Result<()> {
    let job = Job { options, placed: RefCell::default() };
    single::value(view, Place::top(&job, top)?).map(drop)
}
