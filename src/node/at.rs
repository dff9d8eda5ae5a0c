//! One value among the nodes, and the ways to look at it.

use std::borrow::Cow;
use std::rc::Rc;

use super::{Field, Mark, Node, Numbers, Origin, Record, RecordKind};
use crate::element::{Element, ElementType, Number};
use crate::error::{Error, Result, bail, error};
use crate::format::{Form, names};
use crate::h5::{Padding, memory};

/// How many nodes may stand for one another in a row. Only a circle of references needs more.
const MAX_STEPS: usize = 1024;
/// What a row counts toward the limit on bytes, since a declared one need not be stored at all.
const ROW_COST: usize = 16;

#[derive(Clone)]
pub(crate) struct At {
    pub node: Rc<Node>,
    pub row: usize,
    /// The table of the enclosing tree. The nodes cannot hold it, as it holds them.
    table: Option<Rc<Node>>,
}

/// The elements of a sequence.
#[derive(Clone)]
pub(crate) struct Items {
    /// The first element; for members, the tuple.
    first: At,
    pub len: usize,
    members: bool,
}

/// A row-major array of the rows of `leaf` from `start` on.
pub(crate) struct Dense {
    pub form: Form,
    pub shape: Vec<usize>,
    pub leaf: Rc<Node>,
    pub start: usize,
    pub access: Option<std::sync::Arc<crate::h5::Access>>,
}

impl Dense {
    pub(crate) fn range(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.shape.iter().product::<usize>()
    }

    pub(crate) fn numbers(&self) -> Option<&Numbers> {
        if let Node::Numbers(numbers) = &*self.leaf { Some(numbers) } else { None }
    }
}

impl Items {
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> At {
        match &*self.first.node {
            Node::Tuple(members) if self.members => self.first.beside(&members[index]),
            _ => self.first.moved(&self.first.node, self.first.row + index),
        }
    }

    /// The column and the range, if the elements are consecutive numbers.
    #[inline]
    pub(crate) fn numbers(&self) -> Option<(&Numbers, std::ops::Range<usize>)> {
        let Node::Numbers(numbers) = &*self.first.node else { return None };
        Some((numbers, self.first.row..self.first.row + self.len))
    }
}

impl At {
    pub(crate) fn new(node: Rc<Node>, row: usize) -> Self {
        Self { node, row, table: None }
    }

    #[inline(always)]
    fn moved(&self, node: &Rc<Node>, row: usize) -> Self {
        Self { node: node.known().clone(), row, table: self.table.clone() }
    }

    /// The same row of another column.
    #[inline(always)]
    pub(crate) fn beside(&self, node: &Rc<Node>) -> Self {
        self.moved(node, self.row)
    }

    /// Passes through the nodes that only stand for others.
    #[inline(always)]
    pub(crate) fn resolve(self) -> Result<Self> {
        match &*self.node {
            Node::Masked(masked) => match masked.mask.get::<bool>(self.row)? {
                false => Ok(Self { node: masked.none.clone(), ..self }),
                true => {
                    let inner = self.moved(
                        &masked.inner,
                        masked.positions.as_ref().map_or(self.row, |positions| positions[self.row]),
                    );
                    if let Node::Numbers(_) = *inner.node { Ok(inner) } else { inner.resolve_far() }
                }
            },
            Node::Lazy(_) | Node::Tree(_) | Node::Row(_) | Node::Indirect(_) => self.resolve_far(),
            _ => Ok(self),
        }
    }

    fn resolve_far(mut self) -> Result<Self> {
        for _ in 0..MAX_STEPS {
            self = match &*self.node {
                Node::Lazy(lazy) => match &lazy.kept {
                    Some(_) => self.node.open_column().map(|()| self.beside(&self.node))?,
                    None => self.beside(&(lazy.load)()?),
                },
                Node::Tree(table) => Self { table: Some(table.clone()), ..self.beside(table) },
                Node::Row(rows) => {
                    let row = usize::try_from(rows.get::<i64>(self.row)?)
                        .map_err(|_| error!(Malformed, "a child that is present has no row number"))?;
                    self.moved(
                        self.table.as_ref().ok_or_else(|| error!(Malformed, "a row number stands outside any tree"))?,
                        row,
                    )
                }
                Node::Indirect(indirect) => indirect.at(self.row).map(|(node, row)| self.moved(&node, row))?,
                _ => return self.resolve(),
            };
        }
        Err(circle())
    }

    /// Resolves, and passes through references and the marks that `keep` does not want.
    #[inline(always)]
    pub(crate) fn until(self, keep: impl Fn(&Mark) -> bool) -> Result<Self> {
        let at = self.resolve()?;
        if let Node::Marked(..) | Node::Link(_) | Node::Ambiguous(..) = *at.node { at.until_far(&keep) } else { Ok(at) }
    }

    fn until_far(mut self, keep: &dyn Fn(&Mark) -> bool) -> Result<Self> {
        for _ in 0..MAX_STEPS {
            self = match &*self.node {
                Node::Marked(mark, inner) if !keep(mark) => self.beside(inner).resolve()?,
                Node::Link(link) => self.moved(&link.target, 0).resolve()?,
                Node::Ambiguous(..) => bail!(
                    Mismatch,
                    "the group has both an attribute and a member of this name; rename the field to `@name` for the one or `/name` for the other"
                ),
                _ => return Ok(self),
            };
        }
        Err(circle())
    }

    /// The value itself, without what is said about it.
    #[inline(always)]
    pub(crate) fn bare(self) -> Result<Self> {
        self.until(|_| false)
    }

    /// For a resolved value: the marks around it, outermost first.
    pub(crate) fn marks(&self) -> impl Iterator<Item = &Mark> {
        fn marked(node: &Node) -> Option<(&Mark, &Node)> {
            if let Node::Marked(mark, inner) = node { Some((mark, inner)) } else { None }
        }
        std::iter::successors(marked(&self.node), |(_, inner)| marked(inner)).map(|(mark, _)| mark)
    }

    pub(crate) fn origin(&self) -> Option<&Rc<Origin>> {
        self.marks().find_map(|mark| if let Mark::Origin(origin) = mark { Some(origin) } else { None })
    }

    pub(crate) fn attributes(&self) -> Option<Self> {
        self.marks().find_map(|mark| if let Mark::Attributes(record) = mark { Some(self.beside(record)) } else { None })
    }

    /// The bare value, or the only element of an array.
    pub(crate) fn scalar(self) -> Result<Self> {
        let at = self.bare()?;
        match &*at.node {
            Node::Array(array) if array.shape.iter().all(|&n| n == 1) => {
                at.moved(&array.leaf, array.base + at.row).bare()
            }
            _ => Ok(at),
        }
    }

    pub(crate) fn number<T: Element>(self) -> Result<T> {
        let at = self.scalar()?;
        match &*at.node {
            Node::Numbers(numbers) | Node::Labels(numbers, _) => numbers.get(at.row),
            _ => Err(at.mismatch(T::TYPE)),
        }
    }

    pub(crate) fn mismatch(&self, wanted: impl std::fmt::Display) -> Error {
        Error::mismatch(wanted, super::describe::describe(self))
    }

    /// For a bare value: its bytes as text, without padding, if it is a string or an enum's name.
    #[inline]
    pub(crate) fn text_bytes(&self) -> Result<Option<&[u8]>> {
        Ok(match &*self.node {
            Node::Text(strings, None) => Some(strings.get(self.row)),
            Node::Text(strings, Some(padding)) => {
                let stored = strings.get(self.row);
                let len = match padding {
                    Padding::Terminated => stored.iter().position(|&byte| byte == 0).unwrap_or(stored.len()),
                    Padding::Nul => stored.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1),
                    Padding::Space => {
                        stored.iter().rposition(|&byte| byte != b' ' && byte != 0).map_or(0, |last| last + 1)
                    }
                };
                Some(&stored[..len])
            }
            Node::Labels(numbers, labels) => {
                let number: Number = numbers.number(self.row)?;
                labels.iter().find(|label| label.1 == number).map(|label| label.0.as_bytes())
            }
            _ => None,
        })
    }

    /// For a bare value: its bytes, if it is a string or a sequence of 8-bit numbers.
    pub(crate) fn bytes(&self) -> Result<Option<Cow<'_, [u8]>>> {
        let sequence = match &*self.node {
            // Such a field may be raw bits, in which a NUL ends nothing.
            Node::Text(strings, Some(Padding::Terminated)) => return Ok(Some(strings.get(self.row).into())),
            Node::Text(..) | Node::Labels(..) => return Ok(self.text_bytes()?.map(Cow::from)),
            Node::Bytes(_, inner) => self.beside(inner).bare()?,
            Node::Raw(leaf, range) => {
                let Node::Numbers(numbers) = &**leaf else { unreachable!("only numbers have raw bytes") };
                numbers.afford(range.len())?;
                let mut bytes = memory::zeroed(range.len() * numbers.ty.size())?;
                return numbers.read(range.clone(), numbers.ty, &mut bytes).map(|()| Some(bytes.into()));
            }
            _ => self.clone(),
        };
        let Some(items) = sequence.vector()? else { return Ok(None) };
        match items.numbers() {
            _ if items.len == 0 => Ok(Some(Cow::default())),
            Some((numbers, range)) if numbers.ty == ElementType::I8 => {
                Ok(Some(bytemuck::cast_vec(numbers.vec::<i8>(range)?).into()))
            }
            Some((numbers, range)) if numbers.ty.is_integer() => {
                numbers.vec(range).map(|bytes| Some(Cow::Owned(bytes)))
            }
            _ => Ok(None),
        }
    }

    /// For a bare value: its text, if it is a string, an enum's name or bytes.
    #[inline]
    pub(crate) fn text(&self) -> Result<Option<Cow<'_, str>>> {
        let invalid = |cause: std::str::Utf8Error| {
            error!(Mismatch, "expected a string, found bytes that are not UTF-8 ({cause}); load them as bytes")
        };
        if let Some(bytes) = self.text_bytes()? {
            return std::str::from_utf8(bytes).map(|text| Some(text.into())).map_err(invalid);
        }
        // Shogun's strings are variable-length sequences of `char`.
        let is_chars = matches!(&*self.node, Node::List(list) if matches!(&*list.items, Node::Numbers(numbers) if numbers.ty.size() == 1 && !numbers.as_saved));
        let bytes = if is_chars || matches!(*self.node, Node::Bytes(..)) { self.bytes()? } else { None };
        bytes
            .map(|bytes| String::from_utf8(bytes.into()).map(Cow::from).map_err(|cause| invalid(cause.utf8_error())))
            .transpose()
    }

    /// For a bare value: its elements, if it is any kind of sequence.
    #[inline]
    pub(crate) fn items(&self) -> Result<Option<Items>> {
        let rows = |node: &Rc<Node>, start, len| Some(Items { first: self.moved(node, start), len, members: false });
        Ok(match &*self.node {
            Node::List(list) => {
                let offset = |row| list.offsets.get::<i64>(row).map_err(|error| error.malformed("an offset"));
                let (start, end) = (offset(self.row)?, offset(self.row + 1)?);
                if start < 0 || start > end || end as usize > list.len {
                    bail!(Malformed, "the offsets {start} and {end} do not bound a range of the {} items", list.len);
                }
                let (start, end) = (start as usize, end as usize);
                // Even an empty row shows the type of its items.
                list.items.open_column()?;
                rows(&list.items, start, end - start)
            }
            Node::Array(array) => match (array.shape.first(), &array.inner) {
                (None, _) => return self.moved(&array.leaf, array.base + self.row).bare()?.items(),
                (Some(&len), Some(inner)) => rows(inner, self.row * len, len),
                (Some(&len), None) => rows(&array.leaf, array.base + self.row * len, len),
            },
            Node::Tuple(members) => Some(Items { first: self.clone(), len: members.len(), members: true }),
            _ => self.unusual_items()?,
        })
    }

    fn unusual_items(&self) -> Result<Option<Items>> {
        let members = |members: Vec<Rc<Node>>| Self::beside(self, &Rc::new(Node::Tuple(members))).items();
        match &*self.node {
            Node::Null => members(Vec::new()),
            Node::Shape(shape) => members(shape.iter().copied().map(Node::number).collect()),
            Node::Bytes(Form::Bytes, inner) => self.beside(inner).bare()?.items(),
            Node::Numbers(numbers) => {
                let Some(part) = numbers.ty.part() else { return Ok(None) };
                let mut parts = vec![0; numbers.ty.size()];
                numbers.read(self.row..self.row + 1, numbers.ty, &mut parts)?;
                Ok(Some(Items { first: Self::new(Node::numbers(part, parts), 0), len: 2, members: false }))
            }
            Node::Compressed(matrix) if matrix.by_rows => {
                Ok(Some(Items { first: Self::new(matrix.lines.clone(), 0), len: matrix.shape[0], members: false }))
            }
            Node::Record(Record { fields, kind: RecordKind::Compound }) => {
                members(fields.iter().map(|field| field.node.clone()).collect())
            }
            Node::Record(Record { fields, kind: RecordKind::Group }) => {
                // Attributes that are not numbered describe the sequence, and are not part of it.
                let numbered = fields.iter().filter(|field| !field.is_attribute || names::index(&field.name).is_some());
                in_order(numbered.map(|field| (&*field.name, field.node.clone()))).map_or(Ok(None), members)
            }
            _ => Ok(None),
        }
    }

    /// The same for a sequence of scalars, which a 1×n or n×1 array is too.
    #[inline]
    pub(crate) fn vector(&self) -> Result<Option<Items>> {
        match &*self.node {
            Node::Array(array) if array.shape.len() > 1 => {
                let len: usize = array.shape.iter().product();
                let is_line = array.shape.iter().filter(|&&n| n != 1).count() <= 1 || array.shape[0] == 0;
                Ok(is_line.then(|| Items {
                    first: self.moved(&array.leaf, array.base + self.row * len),
                    len,
                    members: false,
                }))
            }
            _ => self.items(),
        }
    }

    /// Counts the elements of a sequence toward the limit, before they are visited one by one.
    #[inline]
    pub(crate) fn spend(&self, items: &Items) -> Result<()> {
        let (access, elements, leaf) = match &*self.node {
            Node::Array(array) => (&array.access, array.shape.iter().product(), &array.leaf),
            Node::List(list) => (&list.access, items.len, &items.first.node),
            _ => return Ok(()),
        };
        let Some(access) = access else { return Ok(()) };
        if let Node::Numbers(numbers) = &**leaf {
            numbers.afford(elements)?;
        }
        if items.numbers().is_some() { Ok(()) } else { access.spend(items.len, ROW_COST) }
    }

    /// For a bare value: it as an array, if it is a scalar or nested sequences of one shape.
    pub(crate) fn dense(&self) -> Result<Option<Dense>> {
        let plain = |shape, leaf: &Rc<Node>, start| {
            Some(Dense { form: Form::Plain, shape, leaf: leaf.clone(), start, access: None })
        };
        Ok(match &*self.node {
            Node::Numbers(_) => plain(Vec::new(), &self.node, self.row),
            Node::Array(array) => {
                let start = array.base + self.row * array.shape.iter().product::<usize>();
                Some(Dense {
                    form: array.form,
                    shape: array.shape.clone(),
                    leaf: array.leaf.clone(),
                    start,
                    access: array.access.clone(),
                })
            }
            Node::Bytes(Form::Bytes, inner) => self.beside(inner).bare()?.dense()?,
            Node::List(_) | Node::Tuple(_) | Node::Null => {
                let items = self.items()?.expect("it is a sequence");
                match items.numbers() {
                    Some((_, range)) => plain(vec![items.len], &items.first.node, range.start),
                    None => self.spend(&items).and_then(|()| gather(&items))?,
                }
            }
            _ => None,
        })
    }

    /// For a bare record: the fields that this row has.
    pub(crate) fn fields<'a>(&self, record: &'a Record) -> Result<Vec<&'a Field>> {
        let mut fields = Vec::new();
        for field in &record.fields {
            fields.extend(self.has(field)?.then_some(field));
        }
        Ok(fields)
    }

    #[inline(always)]
    pub(crate) fn has(&self, field: &Field) -> Result<bool> {
        #[inline(never)]
        fn masked(has: &Rc<Node>, row: usize, name: &str) -> Result<bool> {
            has.get(row).map_err(|error| error.within(names::escape(name)))
        }
        match &field.has {
            None => Ok(true),
            Some(has) => masked(has, self.row, &field.name),
        }
    }

    /// For a bare map: its keys and its values.
    pub(crate) fn entries(&self) -> Result<Option<(Items, Items)>> {
        let Node::Map(keys, values) = &*self.node else { return Ok(None) };
        let items = |node: &Rc<Node>, name| {
            let sequence = self.beside(node).bare()?;
            let items = sequence.items()?.ok_or_else(|| sequence.mismatch("a sequence").within(name))?;
            sequence.spend(&items).map(|()| items)
        };
        let (keys, values) = (items(keys, names::KEYS)?, items(values, names::VALUES)?);
        if keys.len != values.len {
            bail!(Malformed, "a map has {} keys and {} values", keys.len, values.len);
        }
        Ok(Some((keys, values)))
    }
}

/// Stacks elements that are stored apart, if they are arrays of numbers of one type and shape.
fn gather(items: &Items) -> Result<Option<Dense>> {
    let (mut kind, mut bytes) = (None::<(ElementType, Vec<usize>)>, Vec::new());
    for index in 0..items.len {
        let item = items.get(index).bare().map_err(|error| error.within(index))?;
        // One level only, so that nesting cannot exhaust the stack.
        let is_leaf = matches!(&*item.node, Node::Numbers(_) | Node::Array(_))
            || item.items()?.is_some_and(|items| items.numbers().is_some());
        let Some(dense) = is_leaf.then(|| item.dense()).transpose()?.flatten() else { return Ok(None) };
        let Some(numbers) = dense.numbers().filter(|numbers| {
            *kind.get_or_insert((numbers.ty, dense.shape.clone())) == (numbers.ty, dense.shape.clone())
        }) else {
            return Ok(None);
        };
        memory::extend(&mut bytes, numbers.words(dense.range())?.bytes());
    }
    let (ty, inner) = kind.unwrap_or((ElementType::F64, Vec::new()));
    Ok(Some(Dense {
        form: Form::Plain,
        shape: [&[items.len], &inner[..]].concat(),
        leaf: Node::numbers(ty, bytes),
        start: 0,
        access: None,
    }))
}

/// Members named `0`, `1`, … in that order, if those are exactly their names.
pub(super) fn in_order<'a>(members: impl Iterator<Item = (&'a str, Rc<Node>)>) -> Option<Vec<Rc<Node>>> {
    let mut numbered: Vec<_> = members.map(|(name, node)| Some((names::index(name)?, node))).collect::<Option<_>>()?;
    numbered.sort_by_key(|member| member.0);
    numbered.into_iter().enumerate().map(|(position, (index, node))| (position == index).then_some(node)).collect()
}

fn circle() -> Error {
    error!(Cycle, "the references lead in a circle")
}
