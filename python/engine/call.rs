//! A call into the library: without the GIL, open to Ctrl-C, and with its error as Python's.

use std::cell::RefCell;
use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use serde::ser::Error as _;

/// Taking the GIL from a busy thread costs 5 ms, so signals are looked at only this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// So many objects are converted between two chances for signals and for other threads.
const OBJECTS_PER_TURN: usize = 1 << 16;

thread_local! {
    /// The call that this thread is in. The library's own threads have none.
    static CURRENT: RefCell<Option<Call>> = const { RefCell::new(None) };
}

struct Call {
    next_look: Instant,
    bytes_done: u64,
    /// What Python raised during the call. It is reported in place of the library's error.
    raised: Option<PyErr>,
}

/// Runs `work` without the GIL.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> serde_hdf5::Result<T> + Send,
) -> PyResult<T> {
    let call = Call {
        next_look: Instant::now() + SIGNAL_INTERVAL,
        bytes_done: 0,
        raised: None,
    };
    // A signal's handler can make a call inside another.
    let outer = CURRENT.replace(Some(call));
    let outcome = py.detach(work);
    let raised = CURRENT.replace(outer).and_then(|call| call.raised);
    match raised {
        Some(raised) => Err(raised),
        None => outcome.map_err(|error| to_exception(py, &error)),
    }
}

/// Runs Python's code from inside [`detached`].
pub fn attached<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> serde_hdf5::Result<T> {
    Python::attach(work).map_err(|raised| {
        CURRENT.with_borrow_mut(|call| {
            if let Some(call) = call {
                call.raised.get_or_insert(raised);
            }
        });
        serde_hdf5::Error::custom("Python has raised an exception")
    })
}

/// The library's callback for progress. It stops the call if the handler of a signal raises.
pub fn look_for_signals(bytes_done: u64) -> ControlFlow<()> {
    let is_due =
        CURRENT.with_borrow_mut(|call| call.as_mut().is_some_and(|call| call.is_due(bytes_done)));
    if is_due && attached(|py| py.check_signals()).is_err() {
        return ControlFlow::Break(());
    }
    ControlFlow::Continue(())
}

impl Call {
    fn is_due(&mut self, bytes_done: u64) -> bool {
        // A report of no further bytes is the last before a new file replaces the old one.
        let is_last = bytes_done == self.bytes_done;
        self.bytes_done = bytes_done;
        let now = Instant::now();
        if !is_last && now < self.next_look {
            return false;
        }
        self.next_look = now + SIGNAL_INTERVAL;
        true
    }
}

/// It counts the objects of a conversion, which holds the GIL.
#[derive(Default)]
pub struct Pacer(usize);

impl Pacer {
    /// Now and then it lets other threads run, and the handlers of signals.
    pub fn count_object(&mut self, py: Python<'_>) -> PyResult<()> {
        self.0 += 1;
        if self.0.is_multiple_of(OBJECTS_PER_TURN) {
            py.detach(|| ());
            py.check_signals()?;
        }
        Ok(())
    }
}

pub fn to_exception(py: Python<'_>, error: &serde_hdf5::Error) -> PyErr {
    let cause = error.io_error();
    let details = (
        format!("{:?}", error.kind()),
        error.file().map(|file| file.as_os_str()),
        error.path(),
        error.message(),
        cause.and_then(io::Error::raw_os_error),
        cause.map(|cause| format!("{:?}", cause.kind())),
    );
    raised_by(py, "from_engine", details)
}

/// The error for a value that cannot be saved. It gets its path on the way up.
pub fn refusal(py: Python<'_>, message: &str) -> PyErr {
    raised_by(py, "Error", (message,))
}

/// Puts a name in front of the path of one of the package's errors.
pub fn within(py: Python<'_>, error: PyErr, name: &str) -> PyErr {
    let step = serde_hdf5::escape_name(name);
    raised_by(py, "within", (error.into_value(py), step))
}

/// The exception that a function of `_error.py` returns.
fn raised_by<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl pyo3::call::PyCallArgs<'py>,
) -> PyErr {
    let module = py.import("serde_hdf5._error");
    match module.and_then(|module| module.call_method1(function, arguments)) {
        Ok(exception) => PyErr::from_value(exception),
        Err(failure) => failure,
    }
}

/// For an outcome of the library's that was had with the GIL held.
pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for serde_hdf5::Result<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| to_exception(py, &error))
    }
}
