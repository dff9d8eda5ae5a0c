//! Waiting for object_store's futures, whether or not the caller is inside a tokio runtime.

use std::io;
use std::panic::resume_unwind;
use std::thread;

use tokio::runtime::{Builder, Runtime};

use crate::base::error::{Result, bail};
use crate::base::process::PerProcess;

/// They only move bytes between sockets and buffers, and decrypt them.
const WORKER_THREADS: usize = 4;

static RUNTIME: PerProcess<io::Result<Runtime>> = PerProcess::new();

fn start() -> io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(WORKER_THREADS)
        .thread_name("serde-hdf5-remote")
        .enable_all()
        .build()
}

/// Runs a future to its end on our own runtime.
pub(super) fn wait_for<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let runtime = match RUNTIME.get_or_init(start) {
        Ok(runtime) => runtime,
        Err(cause) => bail!(Io, "the threads for requests cannot be started: {cause}"),
    };
    // tokio panics if a thread of one runtime blocks on another, so a fresh thread does that.
    thread::scope(|scope| {
        let waiting = thread::Builder::new().spawn_scoped(scope, || runtime.block_on(future))?;
        waiting.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
