//! Our datasets of references, and the shared values that some of them point to.

use std::rc::Rc;

use super::opener::Opener;
use crate::base::error::{Error, ErrorKind, Result, bail};
use crate::node::graph::{Mark, Node, NodeRow};
use crate::node::shared::Sharing;
use crate::parse::{Address, Cells, Dataset, Object};

impl Opener {
    /// A column of shared values. One that has been loaded already is not opened again.
    pub(super) fn shared_references(&self, dataset: &Rc<Dataset>) -> Result<Node> {
        let (file, _) = dataset.object.identity();
        let opener = self.through_reference();
        let references = dataset.clone();
        referenced(dataset, move |_, addresses| {
            let address = addresses[0];
            let sharing = Sharing::new((file, address), &opener.shared);
            let opener = opener.clone();
            let references = references.clone();
            let target = Node::reopened(move || {
                let target = linked_target(&references.object, address);
                opener.value(target.map_err(with_advice_on_copying)?)
            });
            Ok(target.marked(Mark::Shared(sharing)).row(0))
        })
    }
}

/// The target of one of our references, which must still have a name somewhere.
fn linked_target(references: &Object, address: Address) -> Result<Object> {
    references.check_is_linked(address)?;
    references.referenced(address)
}

/// The usual reason for a reference without a target is a copy that left the targets behind.
pub(super) fn with_advice_on_copying(error: Error) -> Error {
    if error.kind() != ErrorKind::Malformed {
        return error;
    }
    error.noting("a copy must take the targets along, as h5py does with `expand_refs=True`")
}

/// A column of what a dataset of references points to.
///
/// `find` gets a row, and gives its target. It also gets the addresses from that row to the end of
/// the page.
pub(super) fn referenced(
    dataset: &Rc<Dataset>,
    find: impl Fn(usize, &[Address]) -> Result<NodeRow> + 'static,
) -> Result<Node> {
    if !dataset.datatype.is_object_reference() {
        bail!(
            Malformed,
            "expected object references, found {}",
            dataset.datatype
        );
    }
    let find = Rc::new(find);
    Ok(Node::paged(dataset, move |first_row, cells| {
        let Cells::References(addresses) = cells else {
            unreachable!("the dataset holds references")
        };
        let find = find.clone();
        Node::indirect(move |row| find(first_row + row, &addresses[row..]))
    }))
}
