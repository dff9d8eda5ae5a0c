//! Which checkpoints stay when a new one has been saved.

use super::folder::Folder;
use crate::base::error::Result;

/// Which way a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    /// As a loss does.
    Lower,
    /// As an accuracy does.
    Higher,
}

impl Better {
    /// Those of some ascending steps that have a metric, from the best to the worst.
    pub(super) fn rank(self, folder: &Folder, steps: &[u64]) -> Result<Vec<u64>> {
        let mut ranked = Vec::new();
        for &step in steps {
            if let Some(metric) = folder.metric(step)?
                && !metric.is_nan()
            {
                ranked.push((metric, step));
            }
        }
        ranked.sort_by(|(first, _), (second, _)| match self {
            Self::Lower => first.total_cmp(second),
            Self::Higher => second.total_cmp(first),
        });
        Ok(ranked.into_iter().map(|(_, step)| step).collect())
    }
}

/// How many checkpoints are kept. With neither number, all are.
#[derive(Clone, Copy, Default)]
pub(super) struct Rotation {
    pub last: Option<usize>,
    pub best: Option<(usize, Better)>,
}

impl Rotation {
    /// Removes the checkpoints that are not needed once that of `new_step` is on the disk.
    pub(super) fn remove_old(self, folder: &Folder, new_step: u64) -> Result<()> {
        let last = match (self.last, self.best) {
            (None, None) => return Ok(()),
            (last, _) => last.unwrap_or(1),
        };
        // A later one is damaged, or is not known to be on the disk yet.
        let mut steps = folder.steps()?;
        steps.retain(|&step| step <= new_step);
        let mut whole = steps.clone();
        whole.retain(|step| !folder.is_known_to_be_damaged(*step));
        let Some(&oldest_kept) = whole.iter().rev().nth(last - 1) else {
            return Ok(());
        };

        let mut best = Vec::new();
        if let Some((count, better)) = self.best {
            // A damaged checkpoint still shows its metric, and must not push out a whole one.
            for step in better.rank(folder, &whole)? {
                if best.len() < count && folder.is_whole(step)? {
                    best.push(step);
                }
            }
        }
        for step in steps {
            if step < oldest_kept && !best.contains(&step) {
                folder.remove(step)?;
            }
        }
        Ok(())
    }
}
