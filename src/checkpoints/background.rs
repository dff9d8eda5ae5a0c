//! Finishing saves on another thread, one after the other.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use crate::base::error::{Error, Result, error};

/// Each unfinished save takes disk space beyond what is to be kept, so there are at most so many.
const MAX_UNFINISHED: usize = 2;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Background {
    /// The way to the thread, which ends when this is dropped. It starts with the first job.
    jobs: Option<Sender<Job>>,
    /// Where the result of each job arrives that has not been reported, oldest first.
    results: VecDeque<Receiver<Result<()>>>,
}

impl Background {
    pub(super) fn start(
        &mut self,
        job: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let jobs = match self.jobs.take() {
            Some(jobs) => jobs,
            None => spawn_worker()?,
        };
        let (report, result) = mpsc::channel();
        let job = Box::new(move || {
            // Whoever could be told waits for this before going away.
            let _ = report.send(job());
        });
        jobs.send(job).map_err(|_| worker_has_stopped())?;
        self.jobs = Some(jobs);
        self.results.push_back(result);
        Ok(())
    }

    /// Reports the first error of the jobs that have ended, and waits until one more may start.
    pub(super) fn make_room(&mut self) -> Result<()> {
        while let Some(oldest) = self.results.front() {
            let result = match oldest.try_recv() {
                Ok(result) => result,
                Err(TryRecvError::Empty) if self.results.len() < MAX_UNFINISHED => break,
                Err(_) => wait_for(oldest),
            };
            self.results.pop_front();
            result?;
        }
        Ok(())
    }

    /// Waits for all jobs, and reports the first error.
    pub(super) fn wait(&mut self) -> Result<()> {
        let mut first_error = Ok(());
        for result in self.results.drain(..) {
            first_error = first_error.and(wait_for(&result));
        }
        first_error
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Err(error) = self.wait() {
            error.report_from_drop("saving a checkpoint");
        }
    }
}

fn spawn_worker() -> Result<Sender<Job>> {
    let (jobs, queue) = mpsc::channel::<Job>();
    let worker = thread::Builder::new().name("serde-hdf5 checkpoints".into());
    worker.spawn(move || {
        for job in queue {
            job();
        }
    })?;
    Ok(jobs)
}

fn wait_for(result: &Receiver<Result<()>>) -> Result<()> {
    result.recv().map_err(|_| worker_has_stopped())?
}

fn worker_has_stopped() -> Error {
    error!(Io, "the thread that finishes the saves has stopped")
}
