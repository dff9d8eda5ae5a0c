//! The one saver that a folder of checkpoints has at a time.

use serde::Serialize;

use super::background::Background;
use super::folder::Folder;
use super::rotation::Rotation;
use crate::base::error::{Result, error};
use crate::base::flag;
use crate::file::claim::{Claim, Claims, Purpose};
use crate::file::lock::explain_conflict;

pub(super) struct Saver {
    background: Background,
    /// It comes last, so that the next saver finds all saves finished.
    claim: Claim,
}

impl Saver {
    /// Fails if the folder has another saver.
    pub(super) fn start(folder: &Folder) -> Result<Self> {
        Ok(Self {
            background: Background::default(),
            claim: claim(folder)?,
        })
    }

    /// Fails if the folder has been made anew, and another saver has it now.
    pub(super) fn keep_claim(&mut self, folder: &Folder) -> Result<()> {
        if !self.claim.is_in(folder.path()) {
            self.claim = claim(folder)?;
        }
        Ok(())
    }

    /// Puts a checkpoint in its place. Syncing it and removing old ones follow in the background.
    pub(super) fn save<T: ?Sized + Serialize>(
        &mut self,
        folder: Folder,
        rotation: Rotation,
        step: u64,
        value: &T,
        mut metric: Option<f64>,
    ) -> Result<()> {
        self.background.make_room()?;
        let steps = folder.steps()?;
        check_no_later_one_is_whole(&folder, &steps, step)?;

        let mut unsynced = None;
        if steps.contains(&step) {
            self.wait()?;
            if metric.is_none()
                && let Some(earlier) = folder.metric(step)?
                && folder.is_whole(step)?
            {
                metric = Some(earlier);
            }
            // The old file goes with the rename, so the new one must be on the disk before that.
            folder.replace(step, value, metric)?;
        } else {
            unsynced = Some(folder.add(step, value, metric)?);
        }

        self.background.start(move || {
            if let Some(file) = unsynced {
                folder.sync(step, &file)?;
            }
            rotation.remove_old(&folder, step)?;
            folder.remove_abandoned_files()
        })
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        self.background.wait()
    }
}

fn claim(folder: &Folder) -> Result<Claim> {
    let claim = Claims::probing(folder.path())
        .and_then(|claims| flag::patiently(|| claims.make_alone(Purpose::SavingCheckpoints)));
    claim.map_err(|cause| {
        let conflict = "another `Checkpoints` has saved here and is still open, in its process or a fork of it";
        let error = explain_conflict(cause, conflict, "a folder has one saver at a time");
        error.in_file(folder.path())
    })
}

/// A later checkpoint would be resumed from, in place of the one that is about to be saved.
fn check_no_later_one_is_whole(folder: &Folder, steps: &[u64], step: u64) -> Result<()> {
    for &later in steps.iter().rev().take_while(|&&other| other > step) {
        if !folder.is_known_to_be_damaged(later) && folder.check_is_whole(later)? {
            let error = error!(
                Invalid,
                "step {step} cannot be saved below the checkpoint of step {later}; \
                 use a new folder, or set the later ones aside with `Checkpoints::rewind`"
            );
            let error = error.with_remedy("Checkpoints::rewind");
            return Err(error.in_file(folder.path()));
        }
    }
    Ok(())
}
