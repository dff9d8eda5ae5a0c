//! Bounding how deep values nest, and having the stack for that depth.

use crate::error::{Error, Result, error};

/// How much deeper a value may nest. Saving and loading count alike, so what saves also loads.
#[derive(Clone, Copy)]
pub(crate) struct Depth {
    containers: u32,
    /// Options, newtypes and the like, which can recurse without a container.
    wrappers: u32,
}

impl Depth {
    pub(crate) fn new(max_depth: u32) -> Self {
        Self { containers: max_depth, wrappers: max_depth.saturating_mul(4).max(16) }
    }

    #[inline]
    pub(crate) fn container(self) -> Result<Self> {
        Ok(Self { containers: self.containers.checked_sub(1).ok_or_else(too_deep)?, ..self })
    }

    #[inline]
    pub(crate) fn wrapper(self) -> Result<Self> {
        Ok(Self { wrappers: self.wrappers.checked_sub(1).ok_or_else(too_deep)?, ..self })
    }
}

#[cold]
fn too_deep() -> Error {
    error!(Limit, "the value is nested too deep; `Options::max_depth` raises the limit")
}

/// Runs one level of a recursion, on a new stack if this one is nearly full.
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}

/// The same on a hot path, whose frames are large only in unoptimised builds.
#[inline(always)]
pub(crate) fn with_debug_stack<T>(level: impl FnOnce() -> T) -> T {
    if cfg!(debug_assertions) { with_stack(level) } else { level() }
}
