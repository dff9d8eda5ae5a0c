//! Groups, datasets and named datatypes as objects, and the ways from one to another.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::attributes::Attributes;
use super::fields::{damaged, until_nul};
use super::links::Links;
use super::metadata::Metadata;
use super::structure::message::{MessageType, link};
use super::structure::object_header::{ObjectHeader, is_shared};
use super::structure::shared_message::Home;
use super::{Address, Datatype, File, Name, Target};
use crate::base::error::{ErrorKind, Result, bail, error};
use crate::base::limits::Budget;
use crate::base::operation::Operation;

/// The most soft and external links that one path may pass through.
const MAX_HOPS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ObjectKind {
    Group,
    Dataset,
    Datatype,
}

/// A group, a dataset or a named datatype, as one load reads it. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct Object {
    pub(super) stored: Arc<StoredObject>,
    pub(super) operation: Arc<Operation>,
}

/// An object's header, and what has been read of the structures behind it.
pub(super) struct StoredObject {
    file: Arc<File>,
    address: Address,
    kind: ObjectKind,
    pub header: ObjectHeader,
    pub links: OnceLock<Box<Links>>,
    pub attributes: OnceLock<Box<Attributes>>,
}

impl ObjectKind {
    /// A header does not say what its object is. Its messages show that.
    fn of(header: &ObjectHeader) -> Result<Self> {
        if header.has(MessageType::SymbolTable) || header.has(MessageType::LinkInfo) {
            return Ok(Self::Group);
        }
        if !header.has(MessageType::Datatype) {
            return Err(damaged("an object header", "it is of no known kind"));
        }
        // A dataset that has lost one of these must not pass for a datatype, which has no data.
        if header.has(MessageType::Dataspace) || header.has(MessageType::Layout) {
            return Ok(Self::Dataset);
        }
        Ok(Self::Datatype)
    }
}

impl Object {
    pub(super) fn open(
        file: &Arc<File>,
        address: Address,
        operation: &Arc<Operation>,
    ) -> Result<Self> {
        let header = ObjectHeader::read(Metadata { file, operation }, address)?;
        let stored = StoredObject {
            file: file.clone(),
            address,
            kind: ObjectKind::of(&header)?,
            header,
            links: OnceLock::new(),
            attributes: OnceLock::new(),
        };
        Ok(Self {
            stored: Arc::new(stored),
            operation: operation.clone(),
        })
    }

    #[inline]
    pub(super) fn metadata(&self) -> Metadata<'_> {
        Metadata {
            file: &self.stored.file,
            operation: &self.operation,
        }
    }

    pub(super) fn header(&self) -> &ObjectHeader {
        &self.stored.header
    }

    pub(crate) fn file(&self) -> &Arc<File> {
        &self.stored.file
    }

    pub(crate) fn file_path(&self) -> Option<&Path> {
        self.file().path.as_deref()
    }

    pub(crate) fn operation(&self) -> &Arc<Operation> {
        &self.operation
    }

    #[inline]
    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.operation.budget
    }

    /// The same object, read without limits and without reports of progress.
    pub(crate) fn uncounted(&self) -> Self {
        Self {
            stored: self.stored.clone(),
            operation: self.operation.uncounted(),
        }
    }

    pub(crate) fn kind(&self) -> ObjectKind {
        self.stored.kind
    }

    pub(crate) fn address(&self) -> Address {
        self.stored.address
    }

    /// Equal for two handles of one object, also across files.
    pub(crate) fn identity(&self) -> (u64, Address) {
        (self.file().serial, self.address())
    }

    pub(crate) fn is_root(&self) -> bool {
        self.address() == self.file().superblock.root
    }

    /// How many links, and datasets that have it as their type, libhdf5 has counted for it.
    pub(crate) fn link_count(&self) -> Result<u32> {
        self.header().link_count(self.metadata())
    }

    /// A text in the object's header that is no attribute (section IV.A.2.n). `h5dump` shows it.
    pub(crate) fn comment(&self) -> Option<Name> {
        let message = self.header().all(MessageType::Comment).next()?;
        let comment = until_nul(self.header().stored_body(message));
        (!comment.is_empty()).then(|| Name::new(comment))
    }

    pub(crate) fn has_comment(&self, text: &str) -> bool {
        self.comment()
            .is_some_and(|comment| comment.as_str() == text)
    }

    /// What a named datatype stands for, or the type of a dataset.
    ///
    /// `likely` saves parsing the type again when many datasets have the same one.
    pub(crate) fn datatype(&self, likely: Option<&Datatype>) -> Result<Datatype> {
        let metadata = self.metadata();
        let message = self
            .header()
            .required_body(metadata, MessageType::Datatype)?;
        match likely {
            Some(likely) if likely.is_described_by(&message) => Ok(likely.clone()),
            _ => Datatype::parse(metadata, &message),
        }
    }

    /// The version of a dataset's layout message.
    pub(crate) fn layout_version(&self) -> Option<u8> {
        let message = self.header().all(MessageType::Layout).next()?;
        self.header().stored_body(message).first().copied()
    }

    /// The named datatype that a dataset has, if it has one.
    pub(crate) fn named_datatype(&self) -> Result<Option<Address>> {
        match self.header().all(MessageType::Datatype).next() {
            Some(message) if is_shared(message.flags) => {
                let home = Home::parse(self.metadata(), self.header().stored_body(message))?;
                Ok(home.object())
            }
            _ => Ok(None),
        }
    }

    /// Another object of the same file.
    pub(crate) fn relative(&self, address: Address) -> Result<Self> {
        Self::open(self.file(), address, &self.operation)
    }

    pub(crate) fn file_root(&self) -> Result<Self> {
        self.relative(self.file().superblock.root)
    }

    /// Follows a path. `None` means that it, or a soft link on the way, leads nowhere.
    pub(crate) fn find(&self, path: &str) -> Result<Option<Self>> {
        self.walk(path, &mut 0)
    }

    /// Follows one link of a group. `None` means that there is none, or that it leads nowhere.
    pub(crate) fn follow(&self, name: &str) -> Result<Option<Self>> {
        self.step(name, &mut 0)
    }

    fn walk(&self, path: &str, hops: &mut usize) -> Result<Option<Self>> {
        let mut here = if path.starts_with('/') {
            self.file_root()?
        } else {
            self.clone()
        };
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let Some(next) = here.step(name, hops)? else {
                return Ok(None);
            };
            here = next;
        }
        Ok(Some(here))
    }

    fn step(&self, name: &str, hops: &mut usize) -> Result<Option<Self>> {
        let Some(target) = self.link(name)? else {
            return Ok(None);
        };
        link::check_name(name)?;
        if !matches!(target, Target::Hard(_)) {
            *hops += 1;
        }
        if *hops > MAX_HOPS {
            bail!(Cycle, "the soft or external links lead in a circle");
        }
        match target {
            Target::Hard(address) => {
                self.budget().count_object()?;
                self.relative(address).map(Some)
            }
            Target::Soft(path) => self.walk(path.as_str(), hops),
            Target::External(target) => {
                let root = self.other_file("an external link", &target.file)?;
                match root.walk(target.path.as_str(), hops)? {
                    Some(found) => Ok(Some(found)),
                    None => Err(error!(
                        External,
                        "an external link leads to `{}` in `{}`, which is not there",
                        target.path,
                        target.file
                    )),
                }
            }
            Target::UserDefined(class) => bail!(
                Unsupported,
                "a user-defined link of class {class} cannot be followed"
            ),
        }
    }

    /// The object of this file that a reference points to.
    pub(crate) fn dereference(&self, address: Address) -> Result<Self> {
        match self.relative(address) {
            Err(error) if error.kind() == ErrorKind::Hdf5 => bail!(
                Malformed,
                "a reference points to address {address}, where there is no object"
            ),
            result => result,
        }
    }

    /// The same for a reference that is being loaded, which counts toward the limit.
    pub(crate) fn referenced(&self, address: Address) -> Result<Self> {
        self.budget().count_object()?;
        self.dereference(address)
    }

    /// Fails unless some link leads to the target of a reference. The header of a deleted object
    /// stays in the file, and would open.
    pub(crate) fn check_is_linked(&self, address: Address) -> Result<()> {
        if !self.object_paths()?.contains_key(&address) {
            bail!(
                Malformed,
                "a reference points to address {address}, where there is no object any more"
            );
        }
        Ok(())
    }

    /// A shortest path to an object of this file.
    pub(crate) fn path_of(&self, address: Address) -> Result<Option<String>> {
        Ok(self.object_paths()?.get(&address).cloned())
    }

    fn object_paths(&self) -> Result<&HashMap<Address, String>> {
        if let Some(paths) = self.file().object_paths.get() {
            return Ok(paths);
        }
        let root = self.file().superblock.root;
        let mut paths = HashMap::from([(root, "/".to_owned())]);
        let mut unvisited = VecDeque::from([root]);
        while let Some(address) = unvisited.pop_front() {
            let object = self.relative(address)?;
            let parent = paths[&address].trim_end_matches('/').to_owned();
            for link in object.links()? {
                if let Target::Hard(member) = link.target
                    && !paths.contains_key(&member)
                {
                    let path = format!("{parent}/{}", link.name);
                    self.budget().spend(path.len(), 1)?;
                    paths.insert(member, path);
                    unvisited.push_back(member);
                }
            }
        }
        Ok(self.file().object_paths.get_or_init(|| paths))
    }
}
