//! From nodes to a table. Whatever is stored as a column is read as one.

use std::ops::Range;
use std::sync::Arc;

use super::collect::{cannot_hold, formed, joined};
use super::leaves::{self, Rows};
use super::{Buffers, Field, Table, Variant, count_true};
use crate::array::Tensor;
use crate::array::crates::SPARSE;
use crate::base::depth::{Depth, with_stack};
use crate::base::error::{Result, bail};
use crate::base::limits::{Budget, ROW_COST};
use crate::format::{Form, Nothing, names};
use crate::node::{
    ArrayNode, Bare, Body, ChoiceNode, Cursor, DealtRows, IndexOrder, ListNode, Mark, MaskedNode,
    Member, Node, RecordNode, Redirect, SequenceView, SparseParts, Wrapper, present,
};

/// What is known on the way down to a column.
#[derive(Clone, Copy)]
struct Reader<'a> {
    depth: Depth,
    /// Values that are in memory already have none.
    budget: Option<&'a Arc<Budget>>,
}

impl Table {
    /// The items of a sequence that `choose` picks by their number.
    pub(crate) fn read(
        sequence: &Bare,
        depth: Depth,
        choose: impl FnOnce(usize) -> Result<Range<usize>>,
    ) -> Result<Self> {
        let Some(items) = sequence.sequence()? else {
            return Err(sequence.not_a_sequence("a sequence"));
        };
        let budget = sequence.budget();
        Reader { depth, budget }.items(&items, choose(items.len())?)
    }
}

/// A table of buffers that came from a file, where a broken rule is damage.
pub(super) fn checked(buffers: Buffers) -> Result<Table> {
    Table::new(buffers).map_err(|error| error.malformed("a column"))
}

impl<'a> Reader<'a> {
    fn in_container(self) -> Result<Self> {
        let depth = self.depth.container()?;
        Ok(Self { depth, ..self })
    }

    fn in_wrapper(self) -> Result<Self> {
        let depth = self.depth.wrapper()?;
        Ok(Self { depth, ..self })
    }

    fn in_sequence(self, budget: Option<&'a Arc<Budget>>) -> Result<Self> {
        Ok(Self {
            depth: self.depth.sequence()?,
            budget: budget.or(self.budget),
        })
    }

    /// Counts rows that take memory in a table, and need not take any in the file.
    fn charge(self, count: usize, cost: usize) -> Result<()> {
        match self.budget {
            Some(budget) => budget.spend(count, cost),
            None => Ok(()),
        }
    }

    fn items(self, items: &SequenceView, range: Range<usize>) -> Result<Table> {
        if let Some(column) = items.column() {
            let first = items.first_row();
            return self.item_rows(column, first + range.start..first + range.end);
        }
        joined(range.map(|index| {
            self.value(items.get(index))
                .map_err(|error| error.within(index))
        }))
    }

    /// Rows that are the items of sequences. Numbers are paid for as they are read.
    fn item_rows(self, column: &Node, rows: Range<usize>) -> Result<Table> {
        if column.opened()?.as_numbers().is_none() {
            self.charge(rows.len(), ROW_COST)?;
        }
        self.column(column, rows)
    }

    /// A table of one row.
    fn value(self, cursor: Cursor) -> Result<Table> {
        let place = cursor.into_row();
        self.column(&place.node, place.row..place.row + 1)
    }

    fn column(self, node: &Node, range: Range<usize>) -> Result<Table> {
        self.rows(node, Rows::all(range))
    }

    fn rows(self, node: &Node, rows: Rows<'_>) -> Result<Table> {
        with_stack(|| match node {
            Node::Body(body) => self.body(node, body, rows),
            Node::Wrapper(wrapper) => self.wrapper(node, wrapper, rows),
            Node::Redirect(redirect) => self.redirect(node, redirect, rows),
        })
    }

    fn row_by_row(self, node: &Node, rows: Rows<'_>) -> Result<Table> {
        joined(rows.iter().map(|row| self.column(node, row..row + 1)))
    }

    fn redirect(self, node: &Node, redirect: &Redirect, rows: Rows<'_>) -> Result<Table> {
        match redirect {
            Redirect::Cached(cached) => self.rows(cached.get()?, rows),
            Redirect::Reopened(open) => self.in_wrapper()?.rows(&open()?, rows),
            Redirect::Masked(masked) => self.masked(node, masked, rows),
            Redirect::Paged(paged) => {
                let first = paged.rows(rows.range.clone())?;
                self.rows(&first.node, rows.moved_to(first.row))
            }
            Redirect::Formed(formed) => self.formed(formed.form, &formed.stored, rows),
            Redirect::Choice(choice) if rows.is_range() => self.choice(choice, rows.range),
            Redirect::Choice(_) => self.row_by_row(node, rows),
            Redirect::Repeated(only) => joined(
                rows.iter()
                    .map(|_| self.column(&only.node, only.row..only.row + 1)),
            ),
            Redirect::Indirect(find) => joined(rows.iter().map(|row| {
                let found = find(row)?;
                self.column(&found.node, found.row..found.row + 1)
            })),
            Redirect::Tree(_) | Redirect::RowNumbers(_) => Err(cannot_hold("a tree")),
        }
    }

    fn masked(self, node: &Node, masked: &MaskedNode, rows: Rows<'_>) -> Result<Table> {
        let range = rows.range.clone();
        let Some(distribution) = &masked.distribution else {
            let mask = leaves::flags(&masked.mask, range.clone())?;
            let values = self.rows(&masked.inner, Rows::masked(range, &rows.and(&mask)))?;
            return with_nones(rows.select(mask), values);
        };
        let DealtRows { tags, part_rows } = distribution.rows(range)?;
        let mask = rows.select(tags.iter().map(|&tag| tag == 1).collect());
        let somes = part_rows[1].clone();
        if count_true(&mask) != somes.len() {
            // Some rows that are not wanted have a value.
            return self.row_by_row(node, rows);
        }
        with_nones(mask, self.column(&masked.inner, somes)?)
    }

    fn formed(self, form: Form, stored: &Node, rows: Rows<'_>) -> Result<Table> {
        let values = self.rows(stored, rows)?;
        if form != Form::Tuple {
            return checked(formed(form, values));
        }
        match values.into_buffers() {
            Buffers::Records { fields, .. } => checked(Buffers::Tuples(
                fields.into_iter().map(|field| field.values).collect(),
            )),
            _ => bail!(Malformed, "the form `{}` needs compounds", form.name()),
        }
    }

    fn choice(self, choice: &ChoiceNode, rows: Range<usize>) -> Result<Table> {
        let DealtRows { tags, part_rows } = choice.distribution.rows(rows)?;
        let parts = choice.parts.iter().zip(part_rows);
        let Some(labels) = choice.distribution.variants() else {
            let parts = parts.map(|(part, rows)| self.column(part, rows));
            let parts = parts.collect::<Result<_>>()?;
            return checked(Buffers::Mixed { tags, parts });
        };

        let mut variants = leaves::unit_variants(&labels);
        for (variant, (part, rows)) in variants.iter_mut().zip(parts) {
            if let Some(Body::Record(record)) = part.as_body() {
                variant.data = self.fields(record, rows)?.pop().map(|field| field.values);
            }
        }
        checked(Buffers::Enums { tags, variants })
    }

    fn wrapper(self, node: &Node, wrapper: &Wrapper, rows: Rows<'_>) -> Result<Table> {
        let (mark, inner) = match wrapper {
            Wrapper::Marked { mark, inner } => (mark, inner),
            Wrapper::Ambiguous(member) => return self.rows(member, rows),
            Wrapper::Link(_) if rows.len() != 1 => return self.row_by_row(node, rows),
            Wrapper::Link(link) => {
                return match (link.path)()? {
                    Some(path) => leaves::link(path),
                    None => self.in_wrapper()?.column(&link.target, 0..1),
                };
            }
        };
        match mark {
            Mark::Shared(_) => Err(cannot_hold("shared values")),
            Mark::Type(names) => checked(Buffers::Objects {
                name: names.stored().into(),
                values: Box::new(self.in_wrapper()?.rows(inner, rows)?),
            }),
            Mark::Version(version) => checked(Buffers::Versioned {
                version: *version,
                values: Box::new(self.in_wrapper()?.rows(inner, rows)?),
            }),
            Mark::Attributes(attributes) => {
                let value = self.in_sequence(None)?.rows(inner, rows.clone())?;
                let attributes = self.rows(attributes, rows)?;
                let pair = records([(names::VALUE, value), (names::ATTRIBUTES, attributes)])?;
                checked(formed(Form::Attributed, pair))
            }
            Mark::Origin(origin) if origin.object.has_comment(names::VARIANT_COMMENT) => {
                as_variant(self.rows(inner, rows)?)
            }
            _ => self.rows(inner, rows),
        }
    }

    fn body(self, node: &Node, body: &'a Body, rows: Rows<'_>) -> Result<Table> {
        // These are the columns that have filler beside a mask.
        let scalars = match body {
            Body::Nothing(Nothing::Unit) | Body::NamedType => Some(Table::units(rows.len())),
            Body::Nothing(Nothing::None) | Body::Null(_) => {
                self.charge(rows.len(), size_of::<bool>())?;
                Some(with_nones(vec![false; rows.len()], Table::units(0))?)
            }
            Body::Numbers(numbers) => Some(leaves::numbers(numbers, 0, &[], &rows)?),
            Body::Text(column) => leaves::text(column, &rows)?,
            Body::Labels(labels) => leaves::labels(labels, &rows)?,
            _ if rows.is_range() => return self.collections(node, body, rows.range),
            _ => None,
        };
        match scalars {
            Some(scalars) => Ok(scalars),
            None => self.row_by_row(node, rows),
        }
    }

    fn collections(self, node: &Node, body: &'a Body, rows: Range<usize>) -> Result<Table> {
        match body {
            Body::Array(array) => self.arrays(array, rows),
            Body::List(list) => {
                let (offsets, items) = self.lists(list, rows)?;
                checked(Buffers::Lists { offsets, items })
            }
            Body::Tuple(members) => self.tuples(members, rows),
            Body::Record(record) => {
                let len = rows.len();
                let fields = self.fields(record, rows)?;
                checked(Buffers::Records { len, fields })
            }
            Body::Map(map) => match (map.keys.as_body(), map.values.as_body()) {
                (Some(Body::List(keys)), Some(Body::List(values))) => self.maps(keys, values, rows),
                _ => joined(rows.map(|row| self.lone_map(Cursor::new(node.clone(), row)))),
            },
            Body::Some(content) => checked(Buffers::Optional {
                values: Box::new(self.in_wrapper()?.column(content, rows.clone())?),
                mask: vec![true; rows.len()],
            }),
            Body::Bytes(sequences) => leaves::bytes(self.column(sequences, rows)?),
            Body::Utf8(sequences) => match leaves::utf8(self.column(sequences, rows.clone())?)? {
                Some(text) => Ok(text),
                None => self.row_by_row(node, Rows::all(rows)),
            },
            Body::Sparse(sparse) if sparse.order == IndexOrder::AsStored => {
                self.sparse_vectors(sparse.form, &sparse.parts, rows)
            }
            Body::Sparse(sparse) => joined(rows.map(|row| {
                let vector = Cursor::new(node.clone(), row).bare()?;
                let parts = present::ordered_parts(&vector, sparse)?;
                self.sparse_vectors(sparse.form, &parts, 0..1)
            })),
            _ => Err(cannot_hold(
                &Cursor::new(node.clone(), rows.start).bare()?.describe(),
            )),
        }
    }

    fn arrays(self, array: &'a ArrayNode, rows: Range<usize>) -> Result<Table> {
        let budget = array.budget.as_ref().or(self.budget);
        let mut reader = Self { budget, ..self };
        let numbers = array.elements.as_numbers();

        // The number of sequences along each axis, and their length.
        let mut axes = Vec::new();
        let mut count = rows.len();
        for &len in &array.shape {
            axes.push((count, len));
            if numbers.is_none() {
                reader = reader.in_sequence(None)?;
            }
            if numbers.is_none() || array.element_count() == 0 {
                reader.charge(count, ROW_COST)?;
            }
            count *= len;
        }

        if let Some(numbers) = numbers {
            let stack = leaves::numbers(numbers, array.start, &array.shape, &Rows::all(rows))?;
            return match array.form {
                Form::Plain => Ok(stack),
                form => checked(formed(form, stack)),
            };
        }
        let first = array.start + rows.start * array.element_count();
        let mut table = reader.item_rows(&array.elements, first..first + count)?;
        for (count, len) in axes.into_iter().rev() {
            table = checked(Buffers::Lists {
                offsets: (0..=count).map(|row| row * len).collect(),
                items: Box::new(table),
            })?;
        }
        Ok(table)
    }

    /// The offsets of some lists, from 0, and their items.
    fn lists(self, list: &'a ListNode, rows: Range<usize>) -> Result<(Vec<usize>, Box<Table>)> {
        let mut offsets = list.offsets(rows)?;
        let items = offsets[0]..offsets[offsets.len() - 1];
        for offset in &mut offsets {
            *offset -= items.start;
        }
        let reader = self.in_sequence(list.budget.as_ref())?;
        Ok((offsets, Box::new(reader.item_rows(&list.items, items)?)))
    }

    fn maps(self, keys: &'a ListNode, values: &'a ListNode, rows: Range<usize>) -> Result<Table> {
        let (offsets, keys) = self.lists(keys, rows.clone())?;
        let (_, values) = self.lists(values, rows)?;
        checked(Buffers::Maps {
            offsets,
            keys,
            values,
        })
    }

    fn lone_map(self, map: Cursor) -> Result<Table> {
        let map = map.bare()?.map()?.expect("its body is a map");
        let reader = self.in_container()?;
        let part = |items: &SequenceView, name: &str| {
            let table = reader.items(items, 0..map.len());
            table.map(Box::new).map_err(|error| error.within(name))
        };
        checked(Buffers::Maps {
            offsets: vec![0, map.len()],
            keys: part(&map.keys, names::KEYS)?,
            values: part(&map.values, names::VALUES)?,
        })
    }

    fn tuples(self, members: &[Node], rows: Range<usize>) -> Result<Table> {
        let reader = self.in_sequence(None)?;
        let mut elements = Vec::with_capacity(members.len());
        for (position, member) in members.iter().enumerate() {
            let element = reader.column(member, rows.clone());
            elements.push(element.map_err(|error| error.within(position))?);
        }
        if members.is_empty() {
            let offsets = vec![0; rows.len() + 1];
            let items = Box::new(Table::units(0));
            return checked(Buffers::Lists { offsets, items });
        }
        if rows.len() != 1 || members.iter().any(Node::is_column) {
            return checked(Buffers::Tuples(elements));
        }

        // A lone sequence that is stored as groups is a list, and its neighbours may be longer.
        let offsets = vec![0, elements.len()];
        let items = Box::new(joined(elements.into_iter().map(Ok))?);
        checked(Buffers::Lists { offsets, items })
    }

    fn fields(self, record: &RecordNode, rows: Range<usize>) -> Result<Vec<Field>> {
        let reader = self.in_container()?;
        let mut fields = Vec::with_capacity(record.members.len());
        for member in &record.members {
            let field = reader.field(member, rows.clone());
            fields.push(field.map_err(|error| error.within(names::escape(&member.name)))?);
        }
        Ok(fields)
    }

    fn field(self, member: &Member, rows: Range<usize>) -> Result<Field> {
        let name = member.name.to_string();
        let Some(has) = &member.has else {
            let values = self.column(&member.node, rows)?;
            return Ok(Field {
                name,
                mask: None,
                values,
            });
        };
        let mask = leaves::flags(has, rows.clone())?;
        // The member's column has none wherever the field is missing, and so looks optional.
        let values = without_needless_somes(self.rows(&member.node, Rows::masked(rows, &mask))?);
        Ok(Field {
            name,
            mask: Some(mask),
            values,
        })
    }

    fn sparse_vectors(self, form: Form, parts: &SparseParts, rows: Range<usize>) -> Result<Table> {
        let shape = SPARSE
            .iter()
            .find(|shape| shape.form == form)
            .unwrap_or(&SPARSE[0]);
        let [dim, indices, values] = shape.fields;
        let dims = rows.clone().map(|row| parts.dim.get::<u64>(row));
        let dims = Tensor::from(dims.collect::<Result<Vec<_>>>()?);
        let vectors = records([
            (dim, checked(Buffers::Numbers(dims))?),
            (indices, self.column(&parts.indices, rows.clone())?),
            (values, self.column(&parts.values, rows)?),
        ])?;
        checked(formed(shape.form, vectors))
    }
}

fn records<const N: usize>(fields: [(&str, Table); N]) -> Result<Table> {
    let len = fields[0].1.len();
    let fields = fields.map(|(name, values)| Field {
        name: name.into(),
        mask: None,
        values,
    });
    checked(Buffers::Records {
        len,
        fields: fields.into(),
    })
}

/// A lone record whose group says that it is a variant with data.
fn as_variant(record: Table) -> Result<Table> {
    match record.into_buffers() {
        Buffers::Records { len: 1, mut fields } if fields.len() == 1 => {
            let Field { name, values, .. } = fields.remove(0);
            let variant = Variant {
                name,
                number: 0,
                data: Some(values),
            };
            checked(Buffers::Enums {
                tags: vec![0],
                variants: vec![variant],
            })
        }
        other => checked(other),
    }
}

/// The content of options, if all are `Some` and that goes without saying.
fn without_needless_somes(rows: Table) -> Table {
    match rows.buffers {
        Buffers::Optional { values, .. } if values.len() == rows.len && !values.is_nullish() => {
            *values
        }
        buffers => Table {
            len: rows.len,
            buffers,
        },
    }
}

/// The rows that are `values` as they are where `mask` is true, and none elsewhere.
fn with_nones(mut mask: Vec<bool>, values: Table) -> Result<Table> {
    if !values.is_nullish() {
        let values = Box::new(values);
        return checked(Buffers::Optional { mask, values });
    }
    // A `Some` around these would be another value.
    if values.len() == mask.len() {
        return Ok(values);
    }
    if let Buffers::Optional {
        mask: inner_mask,
        values,
    } = values.buffers
    {
        let somes = mask.iter_mut().filter(|is_some| **is_some);
        for (is_some, is_inner_some) in somes.zip(inner_mask) {
            *is_some = is_inner_some;
        }
        return checked(Buffers::Optional { mask, values });
    }
    let nones = with_nones(vec![false; mask.len() - values.len()], Table::units(0))?;
    checked(Buffers::Mixed {
        tags: mask.into_iter().map(u32::from).collect(),
        parts: vec![nones, values],
    })
}
