//! The collective save.

use std::ffi::OsString;
use std::path::Path;

use mpi::traits::Communicator;
use serde::{Deserialize, Serialize};
use serde_hdf5::Options;
use serde_hdf5::piecewise::{self, Checksums, StagedFile};

use crate::context::{self, Pass};
use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::mpi_io::MpiFile;
use crate::part::AnyPart;
use crate::team::{LEADER, Team};
use crate::tiling;

/// Saves a value whose [`Sharded`](crate::Sharded) arrays are spread over all ranks, as one file.
///
/// Every rank of the communicator must call it, with the same path. All other fields are rank 0's.
/// The file appears whole or not at all. The [crate's page](crate) has an example.
///
/// # Errors
/// It fails on every rank if it fails on any. That includes boxes which overlap or leave a gap, and
/// ranks that disagree on which arrays there are, or on their types and shapes.
pub fn save<T: ?Sized + Serialize>(
    communicator: &impl Communicator,
    path: impl AsRef<Path>,
    value: &T,
) -> Result<()> {
    save_with(&Options::new(), communicator, path, value)
}

/// [`save`] with settings. Only those of rank 0 count.
///
/// # Errors
/// It fails as `save` does.
pub fn save_with<T: ?Sized + Serialize>(
    options: &Options,
    communicator: &impl Communicator,
    path: impl AsRef<Path>,
    value: &T,
) -> Result<()> {
    let path = path.as_ref();
    let team = Team::new(communicator);
    let in_file = |error: Error| error.in_file(path);

    let inventory = team.step(|| Inventory::of(value).map_err(in_file))?;
    check_ranks_fit_together(&team, path, &inventory)?;

    let staged = team.leader_step(|| stage(options, path, value, &inventory))?;
    let (file, plan) = staged.unzip();
    let plan = team.broadcast(LEADER, plan.as_ref());
    let mut checksums = team.step(|| write_boxes(&plan, &inventory).map_err(in_file))?;
    if let Some(checksums) = &mut checksums {
        team.xor_into_leader(checksums.words_mut());
    }

    team.step(|| match (file, checksums) {
        (Some(file), Some(checksums)) => Ok(file.commit_with(checksums)?),
        (Some(file), None) => Ok(file.commit()?),
        (None, _) => Ok(()),
    })
}

fn check_ranks_fit_together(
    team: &Team<'_, impl Communicator>,
    path: &Path,
    inventory: &Inventory,
) -> Result<()> {
    let in_file = |error: Error| error.in_file(path);
    let leaders_path = team.broadcast(LEADER, Some(&OsString::from(path)));
    let declarations = team.broadcast(LEADER, Some(&inventory.declarations));
    team.step(|| {
        if path != leaders_path {
            let message = format!("rank {LEADER} saves to {leaders_path:?}");
            return Err(in_file(Error::invalid(message)));
        }
        inventory.check_agrees_with(declarations).map_err(in_file)
    })?;

    let corners = team.gather(&tiling::corners_of(&inventory.arrays));
    team.step(|| tiling::check(&inventory.arrays, &corners, team.seat).map_err(in_file))
}

/// What the leader tells the others once it has laid the file out.
#[derive(Serialize, Deserialize)]
struct Plan {
    staged_path: OsString,
    needs_sync: bool,
    sealed_len: Option<u64>,
    datasets: Vec<PlannedDataset>,
}

#[derive(Serialize, Deserialize)]
struct PlannedDataset {
    /// The array's position in each rank's inventory.
    array: usize,
    offset: u64,
}

fn stage<T: ?Sized + Serialize>(
    options: &Options,
    path: &Path,
    value: &T,
    inventory: &Inventory,
) -> Result<(StagedFile, Plan)> {
    let (file, parts) = context::saving(Pass::Reserving, || Ok(options.stage(path, value)?))?;
    let mut datasets = Vec::new();
    for (part, &offset) in parts.iter().zip(file.offsets()) {
        if let Some(array) = inventory.number_of(&**part) {
            datasets.push(PlannedDataset { array, offset });
        }
    }
    if datasets.len() != parts.len() || parts.len() != file.offsets().len() {
        let message = "a sharded array must be a part of the value, \
            and cannot be made or cloned while the value is serialized";
        return Err(Error::invalid(message).in_file(path));
    }
    let plan = Plan {
        staged_path: file.path().into(),
        needs_sync: file.needs_sync(),
        sealed_len: file.sealed_len(),
        datasets,
    };
    Ok((file, plan))
}

/// Returns what this rank adds to the seal, if the file gets one.
fn write_boxes(plan: &Plan, inventory: &Inventory) -> Result<Option<Checksums>> {
    let mut checksums = plan.sealed_len.map(Checksums::new).transpose()?;
    let mut file = MpiFile::open(plan.staged_path.as_ref())?;
    for dataset in &plan.datasets {
        let array = &inventory.arrays[dataset.array];
        write_box(&mut file, &mut checksums, dataset.offset, &*array.part)
            .map_err(|error| error.at(&array.path))?;
    }
    if plan.needs_sync {
        file.sync()?;
    }
    file.close()?;
    Ok(checksums)
}

/// Writes each stretch of the box that is in one piece in the file, straight from the user's memory.
fn write_box(
    file: &mut MpiFile,
    checksums: &mut Option<Checksums>,
    dataset_offset: u64,
    part: &dyn AnyPart,
) -> Result<()> {
    let size = part.element_type().size();
    let bounds = part.bounds();
    let mut unwritten = part.bytes();
    for run in piecewise::runs(&bounds.region(), &bounds.shape)? {
        let (bytes, rest) = unwritten.split_at(run.len() * size);
        let offset = dataset_offset + (run.start * size) as u64;
        file.write_at(offset, bytes)?;
        if let Some(checksums) = checksums {
            checksums.add(offset, bytes)?;
        }
        unwritten = rest;
    }
    Ok(())
}
