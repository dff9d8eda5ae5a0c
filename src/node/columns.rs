//! Our columns as nodes. Every length, offset, tag and row number is checked before it is used.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::open::Opened;
use super::{At, Field, Mark, Masked, Node, RecordKind, Source};
use crate::element::{Element, count};
use crate::error::{Result, bail, error};
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind};
use crate::h5::{Dataset, MAX_RANK, Object};

/// A group of columns.
struct Table {
    source: Source,
    group: Rc<Object>,
    links: HashSet<String>,
}

impl Table {
    fn open(&self, name: &str) -> Result<Opened> {
        let object = if self.links.contains(name) { self.group.follow(name)? } else { None };
        Opened::new(object.ok_or_else(|| error!(Malformed, "the member `{name}` is missing"))?)
    }

    /// A column that the layout itself needs, such as offsets or a mask.
    fn own(&self, name: &str, rows: usize) -> Result<Rc<Node>> {
        self.open(name)
            .and_then(|opened| self.source.object(&opened, Some(rows)))
            .map_err(|error| error.during(format_args!("in `{name}`")))
    }

    /// A member with the masks beside it.
    fn member(self: &Rc<Self>, stored: &str, rows: usize) -> Field {
        let mask = |beside: Beside| Some(beside.of(stored)).filter(|mask| self.links.contains(mask));
        let (has, table, name) = (mask(Beside::Has), self.clone(), stored.to_owned());
        let filled = mask(Beside::Some).or(has.clone());
        let node = Node::lazy_column(move || {
            if !table.links.contains(&name) {
                let constant = table
                    .group
                    .has_attribute(&name)?
                    .then(|| table.source.attribute(&table.group, &name))
                    .transpose()?;
                return constant
                    .filter(|node| matches!(**node, Node::Nothing(_)))
                    .ok_or_else(|| error!(Malformed, "the column `{name}` is missing, or is an attribute"));
            }
            let opened = table.open(&name)?;
            let Some(mask) = &filled else { return table.source.object(&opened, Some(rows)) };
            let mask = table.own(mask, rows)?;
            if opened.dataset.as_ref().is_some_and(|dataset| dataset.extent.shape.first() == Some(&rows)) {
                return Ok(Masked::node(mask, None, table.source.object(&opened, Some(rows))?));
            }
            let (positions, counts) = positions(&all::<bool>(&mask, rows)?, 2, &table.group)?;
            Ok(Masked::node(mask, Some(positions), table.source.object(&opened, Some(counts[1]))?))
        });
        let table = self.clone();
        Field { has: has.map(|has| Node::lazy_column(move || table.own(&has, rows))), ..Field::new(stored, node) }
    }

    /// The offsets of ragged rows, and the number of items.
    fn offsets(&self, rows: usize) -> Result<(Rc<Node>, usize)> {
        let offsets = self.own(names::OFFSETS, rows.saturating_add(1))?;
        match (offsets.get::<i64>(0)?, offsets.get::<i64>(rows)?) {
            (0, len @ 0..) => Ok((offsets, len as usize)),
            (first, last) => {
                bail!(Malformed, "the offsets run from {first} to {last}, and must start at 0 and not decrease")
            }
        }
    }

    /// A column whose rows are spread over parts, which `part` makes from their number and length.
    fn choice(&self, codes: Vec<u32>, parts: usize, part: impl Fn(usize, usize) -> Rc<Node>) -> Result<Rc<Node>> {
        let (positions, counts) = positions(&codes, parts, &self.group)?;
        let parts: Vec<_> = counts.into_iter().enumerate().map(|(number, rows)| part(number, rows)).collect();
        Ok(Node::indirect(move |row| Ok((parts[codes[row] as usize].clone(), positions[row]))))
    }
}

/// A whole column of numbers.
fn all<T: Element>(column: &Rc<Node>, rows: usize) -> Result<Vec<T>> {
    match &**column {
        Node::Numbers(numbers) => numbers.vec(0..rows).map_err(|error| error.malformed("a mask, tag or row number")),
        _ => bail!(Malformed, "a mask or tag is not a column of numbers"),
    }
}

/// Each row's position among the rows with its code, and how many have each code.
fn positions<T: Copy + Into<u32>>(codes: &[T], parts: usize, group: &Object) -> Result<(Vec<usize>, Vec<usize>)> {
    group.access().afford(codes.len(), size_of::<usize>())?;
    let (mut positions, mut counts) = (crate::h5::memory::zeroed(codes.len())?, vec![0; parts]);
    for (position, &code) in positions.iter_mut().zip(codes) {
        let count = counts
            .get_mut(code.into() as usize)
            .ok_or_else(|| error!(Malformed, "the tag {} names none of the {parts} parts", code.into()))?;
        *position = *count;
        *count += 1;
    }
    Ok((positions, counts))
}

impl Source {
    fn table(&self, opened: &Opened) -> Result<(Rc<Table>, Vec<String>)> {
        let links = opened.object.links()?;
        Ok((
            Rc::new(Table {
                source: self.clone(),
                group: opened.object.clone(),
                links: links.iter().cloned().collect(),
            }),
            links,
        ))
    }

    pub(super) fn column_group(&self, opened: &Opened, kind: Option<GroupKind>, rows: usize) -> Result<Rc<Node>> {
        let (table, links) = self.table(opened)?;
        let mut members = Vec::new();
        // Only a null attribute is a column. Any other is a note that someone added.
        for name in opened.attributes.iter().filter(|name| self.name_of(name).is_some() && !table.links.contains(*name))
        {
            members.extend(matches!(*self.attribute(&opened.object, name)?, Node::Nothing(_)).then_some(name));
        }
        members.extend(links.iter().filter(|name| self.name_of(name).is_some()));
        let access = Some(opened.object.access());
        match kind {
            Some(GroupKind::List) => table
                .offsets(rows)
                .map(|(offsets, len)| Node::list(offsets, table.member(names::ITEMS, len).node, len, access)),
            Some(GroupKind::Map) => {
                let (offsets, len) = table.offsets(rows)?;
                let [keys, values] = [names::KEYS, names::VALUES]
                    .map(|name| Node::list(offsets.clone(), table.member(name, len).node, len, access));
                Ok(Rc::new(Node::Map(keys, values)))
            }
            Some(GroupKind::Mixed) => {
                table.choice(all(&table.own(names::TAG, rows)?, rows)?, members.len(), |number, rows| {
                    table.member(&number.to_string(), rows).node
                })
            }
            Some(GroupKind::Enum) => {
                opened.object.access().spend(rows, size_of::<u32>())?;
                let (codes, variants) = variants(&table.own(names::TAG, rows)?, rows)?;
                let stored: HashMap<_, _> =
                    members.into_iter().filter_map(|stored| Some((self.name_of(stored)?, stored))).collect();
                table.choice(codes, variants.len(), |number, rows| {
                    let name = &*variants[number];
                    match stored.get(name) {
                        Some(stored) => {
                            Node::record(RecordKind::Ours, [Field::new(name, table.member(stored, rows).node)])
                        }
                        None => Node::text(name),
                    }
                })
            }
            kind => {
                let fields = members
                    .into_iter()
                    .filter_map(|stored| Some(Field { name: self.name_of(stored)?, ..table.member(stored, rows) }));
                self.shaped(kind, self.ordered(opened, fields.collect())?)
            }
        }
    }

    pub(super) fn tree(&self, opened: &Opened, roots: usize) -> Result<Rc<Node>> {
        let nodes = self.table(opened)?.0.open(names::NODES)?;
        let rows = nodes.number::<usize>(names::ROWS)?.filter(|&rows| rows >= roots);
        let rows = rows.ok_or_else(|| {
            error!(Malformed, "the table of a tree does not have a row for each of its {roots} roots")
        })?;
        opened.object.access().spend(rows, 1)?;
        let mut claimed = vec![false; rows];
        claimed[..roots].fill(true);
        // The table is opened when a row is, so that trees inside trees do not recurse here.
        let source = Self { claimed: Some(Rc::new(RefCell::new(claimed))), ..self.clone() };
        Ok(Rc::new(Node::Tree(Node::lazy_column(move || source.object(&nodes, Some(rows))))))
    }

    /// No row may have two parents, and no root one, which also rules out a circle.
    pub(super) fn row_numbers(&self, dataset: &Rc<Dataset>) -> Result<Rc<Node>> {
        let claimed = self.claimed.as_ref().ok_or_else(|| error!(Malformed, "a row number stands outside any tree"))?;
        let rows = all::<i64>(&self.elements(dataset)?, dataset.extent.len())?;
        for &row in rows.iter().filter(|&&row| row != -1) {
            match claimed.borrow_mut().get_mut(row as usize) {
                Some(taken @ false) => *taken = true,
                Some(true) => bail!(Malformed, "the row number {row} is a root or has two parents"),
                None => bail!(Malformed, "the row number {row} is outside the table"),
            }
        }
        Ok(Rc::new(Node::Row(Node::numbers(i64::TYPE, bytemuck::cast_slice(&rows).to_vec()))))
    }

    /// A value that has been loaded already is not opened again.
    pub(super) fn shared_references(&self, dataset: &Rc<Dataset>) -> Result<Rc<Node>> {
        let (source, near, file) = (self.clone(), dataset.clone(), dataset.object.identity()?.0);
        self.references(dataset, move |_, address| {
            let (mark, source, near) =
                (Mark::Shared((file, address), source.shared.clone()), source.clone(), near.clone());
            Ok(Node::marked(mark, Node::lazy(move || source.value(near.object.referenced_and_linked(address, false)?))))
        })
    }
}

/// Each row's variant as a number, and the name of each number.
fn variants(tags: &Rc<Node>, rows: usize) -> Result<(Vec<u32>, Vec<String>)> {
    let (mut codes, mut names, mut numbers) = (Vec::with_capacity(rows), Vec::<String>::new(), HashMap::new());
    for row in 0..rows {
        let tag = At::new(tags.clone(), row).bare()?;
        let name = tag.text()?.ok_or_else(|| error!(Malformed, "the tag of row {row} names no variant"))?;
        // Most enums have few variants, for which a search beats a hash.
        let known = names.iter().take(8).position(|known| *known == name).or_else(|| numbers.get(&*name).copied());
        codes.push(known.unwrap_or_else(|| {
            numbers.insert(name.to_string(), names.len());
            names.push(name.into());
            names.len() - 1
        }) as u32);
    }
    Ok((codes, names))
}

/// Compounds as the tuples of their members.
pub(super) fn tuples(compounds: Rc<Node>) -> Rc<Node> {
    Node::indirect(move |row| {
        let at = At::new(compounds.clone(), row).resolve()?;
        let Node::Record(record) = &*at.node else { return Err(at.mismatch("a compound")) };
        Ok((Rc::new(Node::Tuple(record.fields.iter().map(|field| field.node.clone()).collect())), at.row))
    })
}

/// Arrays of differing shapes, from records of a shape and flat data.
pub(super) fn arrays(form: Form, records: Rc<Node>) -> Rc<Node> {
    Node::indirect(move |row| {
        let record = At::new(records.clone(), row).resolve()?;
        let dense = |name: &str| {
            let at = record.member(name)?.ok_or_else(|| error!(Malformed, "the member `{name}` is missing"))?.bare()?;
            at.dense()?
                .filter(|dense| dense.shape.len() == 1 && dense.numbers().is_some())
                .ok_or_else(|| at.mismatch("a sequence of numbers"))
        };
        let (shape, data) = (dense(names::SHAPE)?, dense(names::DATA)?);
        let shape: Vec<usize> = shape.numbers().expect("just checked").vec(shape.range())?;
        if count(&shape) != Some(data.shape[0]) || shape.len() > 8 * MAX_RANK {
            bail!(Malformed, "an array of shape {shape:?} has {} elements", data.shape[0]);
        }
        Ok((Node::array(form, &shape, data.leaf, data.start, None), 0))
    })
}
