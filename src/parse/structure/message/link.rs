//! The link message: one name in a group, and what it leads to (section IV.A.2.g).

use crate::base::error::{Result, bail};
use crate::parse::fields::{Fields, damaged, until_nul};
use crate::parse::listing::Named;
use crate::parse::metadata::Metadata;
use crate::parse::{Address, Name};

const STRUCTURE: &str = "a link";

/// The flags. The lowest two bits give the width of the name's length.
const HAS_CREATION_INDEX: u8 = 0x04;
const HAS_TYPE: u8 = 0x08;
const HAS_CHARACTER_SET: u8 = 0x10;

const HARD: u8 = 0;
const SOFT: u8 = 1;
const EXTERNAL: u8 = 64;
const FIRST_USER_DEFINED: u8 = 65;

#[derive(Clone)]
pub(crate) struct Link {
    pub name: Name,
    pub target: Target,
    /// Its place in the order of creation, if its group tracks that.
    pub(in crate::parse) creation_index: u64,
}

#[derive(Clone)]
pub(crate) enum Target {
    Hard(Address),
    /// A path in the same file.
    Soft(Name),
    External(Box<ExternalTarget>),
    /// A link of this class, which only the program that made it can follow.
    UserDefined(u8),
}

#[derive(Clone)]
pub(crate) struct ExternalTarget {
    pub file: Name,
    pub path: Name,
}

impl Named for Link {
    fn name(&self) -> &Name {
        &self.name
    }
}

impl Link {
    pub(in crate::parse) fn new(name: &[u8], target: Target, creation_index: u64) -> Result<Self> {
        if name.is_empty() || name.contains(&0) {
            return Err(damaged(STRUCTURE, "its name is empty or holds NUL"));
        }
        Ok(Self {
            name: Name::new(name),
            target,
            creation_index,
        })
    }

    pub(in crate::parse) fn parse(metadata: Metadata<'_>, message: &[u8]) -> Result<Self> {
        let mut fields = metadata.fields(message, STRUCTURE);
        fields.version(1..=1)?;
        let flags = fields.u8()?;
        let mut class = HARD;
        if flags & HAS_TYPE != 0 {
            class = fields.u8()?;
        }
        let mut creation_index = 0;
        if flags & HAS_CREATION_INDEX != 0 {
            creation_index = fields.number(8)?;
        }
        if flags & HAS_CHARACTER_SET != 0 {
            fields.skip(1)?;
        }
        let name_len = fields.size(1 << (flags & 0b11))?;
        let name = fields.bytes(name_len)?;
        let target = match class {
            HARD => Target::Hard(fields.address()?),
            _ => Target::parse_value(metadata, class, fields)?,
        };
        Self::new(name, target, creation_index)
    }

    pub(crate) fn check_name(&self) -> Result<()> {
        check_name(self.name.as_str())
    }

    /// The bytes of its name and of any path that it holds.
    pub(crate) fn text_bytes(&self) -> usize {
        let target_bytes = match &self.target {
            Target::Hard(_) | Target::UserDefined(_) => 0,
            Target::Soft(path) => path.as_bytes().len(),
            Target::External(target) => target.file.as_bytes().len() + target.path.as_bytes().len(),
        };
        self.name.as_bytes().len() + target_bytes
    }
}

/// Fails on a name that would be taken for a path. That spoils only its own link.
pub(in crate::parse) fn check_name(name: &str) -> Result<()> {
    if name.contains('/') {
        bail!(Malformed, "the name of the link `{name}` holds a slash");
    }
    Ok(())
}

impl Target {
    fn parse_value(metadata: Metadata<'_>, class: u8, mut fields: Fields<'_>) -> Result<Self> {
        let len = fields.size(2)?;
        let value = fields.bytes(len)?;
        match class {
            SOFT => Ok(Self::Soft(Name::new(until_nul(value)))),
            EXTERNAL => {
                let mut fields = metadata.fields(value, STRUCTURE);
                let _flags = fields.u8()?;
                let file = Name::new(fields.c_string()?);
                let path = Name::new(fields.c_string()?);
                Ok(Self::External(Box::new(ExternalTarget { file, path })))
            }
            FIRST_USER_DEFINED.. => Ok(Self::UserDefined(class)),
            _ => Err(fields.damaged("it is of no known class")),
        }
    }
}
