//! Keeping the ranks in step.
//!
//! A rank that left a collective call early would make the others wait for ever. So all work that can
//! fail runs inside [`Team::step`], and never communicates.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mpi::Rank;
use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_hdf5::ErrorKind;

use crate::error::{Error, Result};

/// The rank that lays the file out and renames it.
pub(crate) const LEADER: usize = 0;

/// Which of how many ranks this process is.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub rank: usize,
    pub ranks: usize,
}

impl Seat {
    pub(crate) const ALONE: Self = Self { rank: 0, ranks: 1 };

    pub(crate) fn in_group(communicator: &impl Communicator) -> Self {
        Self {
            rank: communicator.rank() as usize,
            ranks: communicator.size() as usize,
        }
    }
}

pub(crate) struct Team<'a, C> {
    communicator: &'a C,
    pub seat: Seat,
}

impl<'a, C: Communicator> Team<'a, C> {
    pub(crate) fn new(communicator: &'a C) -> Self {
        let seat = Seat::in_group(communicator);
        Self { communicator, seat }
    }

    pub(crate) fn is_leader(&self) -> bool {
        self.seat.rank == LEADER
    }

    /// Runs `work` and waits for all ranks. If it fails on any, all get the lowest one's error.
    ///
    /// A panic is an error for the other ranks, and goes on unwinding on its own.
    pub(crate) fn step<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let own_failure = match &outcome {
            Ok(Ok(_)) => None,
            Ok(Err(error)) => Some((error.kind, error.message.clone())),
            Err(_) => Some((ErrorKind::Custom, "it has panicked".to_owned())),
        };
        let first_error = self.first_error(own_failure);
        let result = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        match first_error {
            Some(error) => Err(error),
            None => result,
        }
    }

    /// A step in which only the leader works. The others get `None`.
    pub(crate) fn leader_step<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.step(|| {
            if self.is_leader() {
                work().map(Some)
            } else {
                Ok(None)
            }
        })
    }

    fn first_error(&self, own_failure: Option<(ErrorKind, String)>) -> Option<Error> {
        // The numbers are signed, because MPICH 4.0 compares unsigned ones as if they were.
        const NOBODY: Rank = Rank::MAX;
        let own = match own_failure {
            Some(_) => self.seat.rank as Rank,
            None => NOBODY,
        };
        let mut lowest = NOBODY;
        let communicator = self.communicator;
        communicator.all_reduce_into(&own, &mut lowest, SystemOperation::min());
        if lowest == NOBODY {
            return None;
        }
        let rank = lowest as usize;
        let (kind, message) = self.broadcast(rank, own_failure.as_ref());
        Some(Error {
            kind,
            message,
            rank: Some(rank),
        })
    }

    /// Gives all ranks the value of `sender`, who must have one.
    pub(crate) fn broadcast<T>(&self, sender: usize, value: Option<&T>) -> T
    where
        T: Serialize + DeserializeOwned,
    {
        let mut bytes = Vec::new();
        if self.seat.rank == sender {
            bytes = serde_json::to_vec(&value).expect("our messages are plain data");
        }
        let sender = self.communicator.process_at_rank(sender as Rank);
        let mut len = bytes.len();
        sender.broadcast_into(&mut len);
        bytes.resize(len, 0);
        sender.broadcast_into(&mut bytes[..]);
        serde_json::from_slice(&bytes).expect("all ranks run the same program")
    }

    /// Gives the leader the XOR of all ranks' words, in place of its own. Each must give equally many.
    pub(crate) fn xor_into_leader(&self, words: &mut [u32]) {
        let leader = self.communicator.process_at_rank(LEADER as Rank);
        let xor = SystemOperation::bitwise_xor();
        if self.is_leader() {
            leader.reduce_into_root(&words.to_vec()[..], words, xor);
        } else {
            leader.reduce_into(&*words, xor);
        }
    }

    /// The numbers of all ranks, one rank after another. Each must give equally many.
    pub(crate) fn gather(&self, own: &[usize]) -> Vec<usize> {
        let mut all = vec![0; own.len() * self.seat.ranks];
        self.communicator.all_gather_into(own, &mut all[..]);
        all
    }
}
