//! Measuring what a file holds from its metadata, without reading its arrays.

use std::collections::HashSet;

use crate::base::element::{ElementType, convert};
use crate::base::error::{Result, bail, error};
use crate::base::limits::{self, READS_OF_A_COLUMN, READS_OF_AN_ARRAY};
use crate::format::names;
use crate::parse::{Address, Cells, Dataset, Object, ObjectKind, Target};

/// What all the objects that a group leads to add up to. Other files are not followed.
#[derive(Default)]
pub(crate) struct Survey {
    /// The bytes of all datasets once they are decompressed.
    pub data_bytes: u64,
    /// The most that loading all of it is charged, at the prices of [`limits`].
    pub load_cost: u64,
}

/// An object that has been found and not yet measured.
struct Unvisited {
    address: Address,
    /// Whether it is inside a sequence that is stored as columns.
    is_column: bool,
}

impl Survey {
    /// An object that cannot be read counts as empty. A load will say what is wrong with it.
    pub(crate) fn of(root: &Object) -> Self {
        let root = root.uncounted();
        let mut survey = Self::default();
        let mut seen = HashSet::new();
        let mut unvisited = vec![Unvisited {
            address: root.address(),
            is_column: false,
        }];
        while let Some(next) = unvisited.pop() {
            if seen.insert(next.address)
                && let Ok(members) = survey.visit(&root, &next)
            {
                unvisited.extend(members);
            }
        }
        survey
    }

    /// Measures one object, and returns its members.
    fn visit(&mut self, root: &Object, found: &Unvisited) -> Result<Vec<Unvisited>> {
        let object = root.dereference(found.address)?;
        let rows = count_attribute(&object, names::ROWS).unwrap_or(None);
        self.charge(limits::rows_cost(rows.unwrap_or(0)));
        let is_column = found.is_column || rows.is_some();

        match object.kind() {
            ObjectKind::Datatype => Ok(Vec::new()),
            ObjectKind::Dataset => {
                self.add_dataset(&Dataset::new(object, None)?, is_column);
                Ok(Vec::new())
            }
            ObjectKind::Group => {
                if is_column {
                    self.charge(limits::rows_cost(item_count(&object).unwrap_or(0)));
                }
                let mut members = Vec::new();
                for link in object.links()? {
                    if let Target::Hard(address) = link.target {
                        members.push(Unvisited { address, is_column });
                    }
                }
                Ok(members)
            }
        }
    }

    fn add_dataset(&mut self, dataset: &Dataset, is_column: bool) {
        let shape = &dataset.extent.shape;
        let len = dataset.extent.len();
        let element_size = dataset.datatype.size();
        self.data_bytes = self.data_bytes.saturating_add(dataset.data_bytes());

        let reads = if is_column {
            READS_OF_A_COLUMN
        } else {
            READS_OF_AN_ARRAY
        };
        self.charge(
            limits::dataset_cost(shape, element_size, dataset.chunk()).saturating_mul(reads),
        );
        self.charge(limits::nesting_cost(shape));
        if dataset.datatype.element().is_none() {
            self.charge(limits::rows_cost(len));
        }
    }

    fn charge(&mut self, cost: u64) {
        self.load_cost = self.load_cost.saturating_add(cost);
    }
}

/// The number of items in a column of lists or maps, unless they are numbers, which cost only
/// their data. For any other group it is zero.
fn item_count(group: &Object) -> Result<usize> {
    if !group.has_attribute(names::KIND)? {
        return Ok(0);
    }
    let Some(offsets) = group.follow(names::OFFSETS)? else {
        return Ok(0);
    };
    if let Some(items) = group.follow(names::ITEMS)?
        && items.kind() == ObjectKind::Dataset
        && !group.has_link(&names::Beside::Some.of(names::ITEMS))?
    {
        let items = Dataset::new(items, None)?;
        if items.extent.shape.len() == 1 && items.datatype.element().is_some() {
            return Ok(0);
        }
    }
    let offsets = Dataset::new(offsets, None)?;
    match offsets.extent.len() {
        0 => Ok(0),
        len => count_at(&offsets, len - 1),
    }
}

/// The value of an attribute that counts something, if the object has it.
pub(crate) fn count_attribute(object: &Object, name: &str) -> Result<Option<usize>> {
    if !object.has_attribute(name)? {
        return Ok(None);
    }
    let (_, cells) = object.read_attribute(name)?;
    Ok(Some(as_count(cells)?))
}

/// One element of a dataset of offsets.
pub(crate) fn count_at(dataset: &Dataset, index: usize) -> Result<usize> {
    as_count(dataset.cells(index..index + 1)?)
}

fn as_count(cells: Cells) -> Result<usize> {
    let mut count = [0; size_of::<i64>()];
    match cells {
        Cells::Numbers(ty, bytes) if bytes.len() == ty.size() => {
            convert(ty, &bytes, ElementType::I64, &mut count).map_err(|(_, error)| error)?;
        }
        _ => bail!(Malformed, "a count is not one number"),
    }
    usize::try_from(i64::from_le_bytes(count)).map_err(|_| error!(Malformed, "a count is negative"))
}
