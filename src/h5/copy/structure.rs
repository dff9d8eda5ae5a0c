//! Copying groups, links, named datatypes, attributes and comments.

use hdf5::globals::{H5P_DATATYPE_CREATE, H5P_GROUP_CREATE};
use hdf5_sys::h5g::H5Gcreate_anon;
use hdf5_sys::h5l::{H5Lcreate_external, H5Lcreate_soft};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5t::H5Tcommit_anon;

use super::{Copier, FoundAt, Pair};
use crate::base::codec::Filter;
use crate::base::error::{Result, bail};
use crate::h5::handle::{Id, c_name, h5};
use crate::h5::in_memory::{Carrier, may_be_miswritten};
use crate::h5::properties::{self, GroupOrder};
use crate::h5::write::AttributeCopy;
use crate::h5::{Builder, LibraryType};
use crate::parse::{Address, Dataset, Link, Object, ObjectKind, ReferenceEncoding, Target};

pub(super) fn order_of(group: &Object) -> Result<GroupOrder> {
    Ok(GroupOrder {
        links: group.link_order()?,
        attributes: group.attribute_order(),
    })
}

impl Copier<'_> {
    /// The first pass: gives the copy of a group all its links, and creates what they lead to.
    pub(super) fn create_members(&mut self, position: usize, group: &Pair) -> Result<()> {
        for link in group.original.links()? {
            self.copy_link(position, group, link)
                .map_err(|error| error.within(&link.name))?;
        }
        Ok(())
    }

    fn copy_link(&mut self, position: usize, group: &Pair, link: &Link) -> Result<()> {
        link.check_name()?;
        self.target.file().check_writes()?;
        let location = group.copy.id_for_change();
        let lcpl = properties::for_link_named(link.name.as_bytes())?;
        let name = c_name(link.name.as_bytes())?;
        match &link.target {
            Target::Hard(address) => {
                let found_at = FoundAt {
                    parent: position,
                    name: link.name.to_string(),
                };
                let copy = self.copy_of(*address, found_at)?;
                group.copy.add_link(link.name.as_bytes(), &copy)?;
                copy.close()?;
            }
            Target::Soft(path) => {
                let path = c_name(path.as_bytes())?;
                // SAFETY: the names outlive the call.
                unsafe {
                    h5!(H5Lcreate_soft(
                        path.as_ptr(),
                        location,
                        name.as_ptr(),
                        lcpl,
                        H5P_DEFAULT
                    ))?
                };
            }
            Target::External(target) => {
                let file = c_name(target.file.as_bytes())?;
                let path = c_name(target.path.as_bytes())?;
                // SAFETY: the names outlive the call.
                unsafe {
                    h5!(H5Lcreate_external(
                        file.as_ptr(),
                        path.as_ptr(),
                        location,
                        name.as_ptr(),
                        lcpl,
                        H5P_DEFAULT
                    ))?
                };
            }
            Target::UserDefined(class) => {
                bail!(
                    Unsupported,
                    "a user-defined link of class {class} cannot be copied"
                )
            }
        }
        Ok(())
    }

    /// The copy of an object. If there is none yet, it is created empty and without a name.
    fn copy_of(&mut self, address: Address, found_at: FoundAt) -> Result<Builder> {
        self.source.budget().count_object()?;
        if let Some(pair) = self.kept_open.get(&address) {
            return pair.copy.share();
        }
        if self.copies.addresses.contains_key(&address) {
            return self.open_copy(address);
        }

        let original = self.source.relative(address)?;
        let copy = match original.kind() {
            ObjectKind::Group => self.create_group(order_of(&original)?)?,
            ObjectKind::Datatype => self.create_named_datatype(&original)?,
            ObjectKind::Dataset => {
                let dataset = Dataset::without_sources(original.clone(), None)?;
                let has_our_filters = dataset.filters().iter().all(Filter::is_written_by_us);
                if !has_our_filters || may_be_miswritten(&dataset.datatype) {
                    self.copies.doubtful.insert(address);
                }
                self.create_target_of_fill_value(&dataset, found_at.clone())?;
                let datatype = LibraryType::like(&dataset.datatype)?;
                let named_type = original.named_datatype()?;
                let stored_type = self.type_for_copy(&datatype, named_type, found_at.clone())?;
                self.create_dataset(&dataset, &datatype, stored_type.0)?
            }
        };
        self.copies.record(address, copy.address()?, Some(found_at));
        if original.kind() == ObjectKind::Datatype {
            let copy = copy.share()?.awaiting_name()?;
            self.kept_open.insert(address, Pair { original, copy });
        }
        Ok(copy)
    }

    pub(super) fn create_group(&self, order: GroupOrder) -> Result<Builder> {
        let gcpl = properties::new_list(&H5P_GROUP_CREATE)?;
        order.apply_to(&gcpl)?;
        // SAFETY: the call takes no pointers.
        let id = unsafe {
            h5!(H5Gcreate_anon(
                self.target.id_for_change(),
                gcpl.0,
                H5P_DEFAULT
            ))?
        };
        Ok(self.target.relative(Id(id)))
    }

    fn create_named_datatype(&self, original: &Object) -> Result<Builder> {
        let datatype = LibraryType::like(&original.datatype(None)?)?;
        let tcpl = properties::new_list(&H5P_DATATYPE_CREATE)?;
        properties::set_object_options(&tcpl, original.attribute_order())?;
        let location = self.target.id_for_change();
        // SAFETY: the call takes no pointers.
        unsafe { h5!(H5Tcommit_anon(location, datatype.id(), tcpl.0, H5P_DEFAULT))? };
        Ok(self.target.relative(Id::share(datatype.id())?))
    }

    /// MATLAB gives its arrays of references a fill value, whose target must exist before them.
    fn create_target_of_fill_value(&mut self, dataset: &Dataset, user: FoundAt) -> Result<()> {
        let Some(address) = target_of_fill_value(dataset)? else {
            return Ok(());
        };
        if self.copies.addresses.contains_key(&address) {
            return Ok(());
        }
        let original = self.source.dereference(address)?;
        if original.kind() == ObjectKind::Dataset
            && target_of_fill_value(&Dataset::without_sources(original.clone(), None)?)?.is_some()
        {
            bail!(
                Unsupported,
                "the fill value points to a dataset whose own fill value is a reference"
            );
        }
        let copy = self.copy_of(address, user)?.awaiting_name()?;
        self.kept_open.insert(address, Pair { original, copy });
        Ok(())
    }

    /// The type to create a copy with. Objects that shared a named datatype still do afterwards.
    fn type_for_copy(
        &mut self,
        datatype: &LibraryType,
        named_type: Option<Address>,
        user: FoundAt,
    ) -> Result<Id> {
        match named_type {
            // Very old files can have a dataset's header in this role.
            Some(address) if self.source.relative(address)?.kind() == ObjectKind::Datatype => {
                Id::share(self.copy_of(address, user)?.id())
            }
            _ => Id::share(datatype.id()),
        }
    }

    /// The second pass: gives a copy its attributes, its comment and its data.
    pub(super) fn fill(&mut self, position: usize, pair: &Pair) -> Result<()> {
        for name in pair.original.attributes()? {
            let found_at = FoundAt {
                parent: position,
                name: format!("@{name}"),
            };
            self.copy_attribute(pair, &name, found_at.clone())
                .map_err(|error| error.within(found_at.name))?;
        }
        if let Some(comment) = pair.original.comment() {
            pair.copy.set_comment(comment.as_bytes())?;
        }
        if pair.original.kind() == ObjectKind::Dataset {
            let dataset = Dataset::without_sources(pair.original.clone(), None)?;
            self.fill_dataset(&dataset, &pair.copy)?;
        }
        Ok(())
    }

    fn copy_attribute(&mut self, pair: &Pair, name: &str, found_at: FoundAt) -> Result<()> {
        let original = pair.original.attribute(name)?;
        if may_be_miswritten(&original.datatype) {
            self.copies.doubtful.insert(pair.original.address());
        }
        let new_address = |address| self.copy_address(address);
        let carrier = Carrier {
            source: self.source,
            target: self.target,
            new_address: &new_address,
        };
        let budget = self.source.budget();
        let copy = budget.separately(|| AttributeCopy::new(&original, &carrier))?;
        let stored_type = self.type_for_copy(&copy.datatype, original.named_datatype, found_at)?;
        copy.create(&pair.copy, original.name.as_bytes(), stored_type.0)
    }
}

/// What a dataset of references points to where it was never written, if some link leads there.
fn target_of_fill_value(dataset: &Dataset) -> Result<Option<Address>> {
    let object = &dataset.object;
    if dataset.datatype.is_object_reference()
        && let Some(value) = dataset.fill_value()?.chosen()
        && let Some(reference) = object.reference(ReferenceEncoding::Object, value)?
        && object.path_of(reference.object)?.is_some()
    {
        return Ok(Some(reference.object));
    }
    Ok(None)
}
