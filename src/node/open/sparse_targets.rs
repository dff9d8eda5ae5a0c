//! The sparse vectors behind a dataset of references. Each is a dataset of (index, value) pairs.
//!
//! The nodes for one vector cost more than its few entries. So a walk through the vectors reads
//! several small ones in a batch, and makes one column of them. A vector still counts toward the
//! limits only when it is asked for.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use super::object::OpenObject;
use super::opener::Opener;
use super::references::{referenced, with_advice_on_copying};
use crate::base::element::ElementType;
use crate::base::error::{ErrorKind, Result, bail};
use crate::base::size;
use crate::format::Form;
use crate::format::names::{self, Beside};
use crate::node::array::NumberArray;
use crate::node::cursor::Cursor;
use crate::node::graph::{IndexOrder, Node, NodeRow, SparseParts};
use crate::parse::{Address, Cells, Dataset, Datatype, Object, ObjectKind};

/// A batch has no more entries than fit into this, unless it is a single vector.
const MAX_BATCH_BYTES: u64 = 64 << 10;

/// Opens the sparse vectors that one dataset of references points to.
struct SparseTargets {
    opener: Opener,
    form: Form,
    /// One dimension for all vectors, or one for each.
    dims: NumberArray,
    references: Rc<Object>,
    /// The group beside the references that links to their targets, if it is known.
    linking_group: Option<Object>,
    last_batch: RefCell<Option<Batch>>,
}

/// Some consecutive vectors, as a column.
struct Batch {
    rows: Range<usize>,
    column: Node,
    /// The type of their entries, which the next vector most likely has too.
    datatype: Datatype,
    /// Where the entries of each vector start, and then where those of the last one end.
    offsets: Vec<usize>,
}

/// A vector whose entries have not been read yet.
struct Target {
    dim: usize,
    entries: Dataset,
}

/// The vectors of a batch while they are being read.
struct Gathered {
    datatype: Datatype,
    dims: Vec<usize>,
    offsets: Vec<usize>,
    /// The entries of all of them, as they are stored.
    entries: Vec<u8>,
}

impl Opener {
    /// A column of the sparse vectors that a dataset of references points to.
    pub(super) fn sparse_references(
        &self,
        object: &OpenObject,
        dataset: &Rc<Dataset>,
        form: Form,
    ) -> Result<Node> {
        let mut linking_group = None;
        if let Some(link) = &self.link {
            let name = Beside::Referenced.of(&link.name);
            linking_group = link.group.follow(&name)?;
        }
        let targets = SparseTargets {
            opener: self.clone(),
            form,
            dims: self.dimensions(object)?,
            references: object.object.clone(),
            linking_group,
            last_batch: RefCell::new(None),
        };
        referenced(dataset, move |row, addresses| {
            targets.vector(row, addresses)
        })
    }

    fn dimensions(&self, references: &OpenObject) -> Result<NumberArray> {
        if references.has(names::DIM) {
            let attribute = self.attribute(&references.object, names::DIM)?;
            if let Some(dims) = Cursor::lone(attribute).bare()?.number_array()? {
                return Ok(dims);
            }
        }
        bail!(
            Malformed,
            "the attribute `{}` is missing or not valid",
            names::DIM
        )
    }
}

impl SparseTargets {
    /// The vector in `row`. `addresses` are those of this row and of some that follow it.
    fn vector(&self, row: usize, addresses: &[Address]) -> Result<NodeRow> {
        let budget = self.references.budget();
        budget.count_object()?;

        let mut last_batch = self.last_batch.borrow_mut();
        let batch = match last_batch.take() {
            Some(last) if last.rows.contains(&row) => last,
            Some(last) if last.rows.end == row => {
                // Batches start small, so that a short read takes little that it does not need.
                let len = addresses.len().min(2 * last.rows.len());
                self.read_batch(row, &addresses[..len], Some(&last.datatype))?
            }
            _ => self.read_batch(row, &addresses[..1], None)?,
        };
        let batch = last_batch.insert(batch);

        let position = row - batch.rows.start;
        let entry_count = batch.offsets[position + 1] - batch.offsets[position];
        budget.spend(entry_count, batch.datatype.size())?;
        Ok(batch.column.clone().row(position))
    }

    /// Reads the vector at the first of the `addresses`, and as many of the others as fit.
    fn read_batch(
        &self,
        first_row: usize,
        addresses: &[Address],
        likely: Option<&Datatype>,
    ) -> Result<Batch> {
        let first = self.open(first_row, addresses[0], likely)?;
        let mut gathered = Gathered::new(first.entries.datatype.clone());
        gathered.push(&first)?;

        for (row, &address) in (first_row..).zip(addresses).skip(1) {
            match self.gather_if_it_fits(row, address, &mut gathered) {
                Ok(true) => {}
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                // Any other error comes again when that row is asked for.
                Ok(false) | Err(_) => break,
            }
        }
        self.batch(first_row, gathered)
    }

    fn gather_if_it_fits(
        &self,
        row: usize,
        address: Address,
        gathered: &mut Gathered,
    ) -> Result<bool> {
        let target = self.open(row, address, Some(&gathered.datatype))?;
        let room = MAX_BATCH_BYTES.saturating_sub(gathered.entries.len() as u64);
        if target.entries.data_bytes() > room || target.entries.datatype != gathered.datatype {
            return Ok(false);
        }
        gathered.push(&target)?;
        Ok(true)
    }

    fn open(&self, row: usize, address: Address, likely: Option<&Datatype>) -> Result<Target> {
        let dim_row = if self.dims.shape.is_empty() { 0 } else { row };
        let dim = self.dims.numbers().get::<usize>(dim_row);
        let dim = dim.map_err(|error| error.malformed("the dimension"))?;

        let is_linked = match &self.linking_group {
            Some(group) => group.links_to(address, row)?,
            None => false,
        };
        if !is_linked {
            let linked_elsewhere = self.references.check_is_linked(address);
            linked_elsewhere.map_err(with_advice_on_copying)?;
        }
        let object = self.references.dereference(address);
        let object = object.map_err(with_advice_on_copying)?;
        if object.kind() != ObjectKind::Dataset {
            bail!(
                Malformed,
                "the reference of a sparse vector does not point to a dataset"
            );
        }
        let entries = Dataset::new(object, likely)?;
        Ok(Target { dim, entries })
    }

    fn batch(&self, first_row: usize, gathered: Gathered) -> Result<Batch> {
        let Gathered {
            datatype,
            dims,
            offsets,
            entries,
        } = gathered;
        let entries = self.references.cells(&datatype, entries)?;
        let Some([indices, values]) = index_and_value(entries) else {
            bail!(
                Malformed,
                "expected (index, value) pairs behind the reference of a sparse vector, found {datatype}"
            );
        };
        let lists = |cells| {
            let items = self.opener.cells(&self.references, cells);
            Node::list_at(&offsets, items, None)
        };
        let parts = SparseParts {
            dim: Node::numbers(ElementType::U64, size::to_bytes(&dims)),
            indices: lists(indices),
            values: lists(values),
        };
        Ok(Batch {
            rows: first_row..first_row + dims.len(),
            column: Node::sparse(self.form, parts, IndexOrder::AsStored),
            datatype,
            offsets,
        })
    }
}

impl Gathered {
    fn new(datatype: Datatype) -> Self {
        Self {
            datatype,
            dims: Vec::new(),
            offsets: vec![0],
            entries: Vec::new(),
        }
    }

    /// Reads one more vector. If that fails, nothing has been added.
    fn push(&mut self, target: &Target) -> Result<()> {
        let dataset = &target.entries;
        let len = dataset.extent.len();
        let entry_bytes = self.datatype.size();
        dataset.object.budget().afford(len, entry_bytes)?;
        let stored = dataset.read_to_vec(0..len)?;

        // The first vector may be large, and is not copied.
        if self.entries.is_empty() {
            self.entries = stored;
        } else {
            self.entries.extend_from_slice(&stored);
        }
        self.offsets.push(self.entries.len() / entry_bytes);
        self.dims.push(target.dim);
        Ok(())
    }
}

fn index_and_value(entries: Cells) -> Option<[Cells; 2]> {
    let Cells::Record(members) = entries else {
        return None;
    };
    let [(first, indices), (second, values)] = <[_; 2]>::try_from(members).ok()?;
    (first == names::INDEX && second == names::VALUE).then_some([indices, values])
}
