//! Limiting how deep values nest, and making sure that the stack is large enough for that depth.

use super::error::{Error, Result, error};

/// Options and newtypes can recurse without any container, so they have a limit of their own. It
/// is this many times `max_depth`.
const WRAPPERS_PER_LEVEL: u32 = 4;
const MIN_WRAPPERS: u32 = 16;

/// The writer takes an array of numbers whole, and counts no level for its axes. The reader may
/// have to hand it out as nested sequences: at most a matrix's struct, its two axes, and the pair
/// of a complex number.
const LEVELS_OF_AN_ARRAY: u32 = 4;
/// The reader passes through groups that only carry a marker, which the writer never counted.
const MARKER_WRAPPERS: u32 = 3;

/// How much deeper a value may nest from here.
#[derive(Clone, Copy)]
pub(crate) struct Depth {
    /// It includes [`LEVELS_OF_AN_ARRAY`], which only [`Depth::sequence`] may use.
    containers: u32,
    wrappers: u32,
}

impl Depth {
    pub(crate) fn for_saving(max_depth: u32) -> Self {
        let wrappers = max_depth.saturating_mul(WRAPPERS_PER_LEVEL);
        Self {
            containers: max_depth.saturating_add(LEVELS_OF_AN_ARRAY),
            wrappers: wrappers.max(MIN_WRAPPERS),
        }
    }

    /// Allows everything that [`Depth::for_saving`] allows, however the layout stored it.
    pub(crate) fn for_loading(max_depth: u32) -> Self {
        let saving = Self::for_saving(max_depth);
        Self {
            wrappers: saving.wrappers.saturating_mul(MARKER_WRAPPERS),
            ..saving
        }
    }

    /// Enters a struct, a map or a variant with data; on a save also a sequence.
    #[inline]
    pub(crate) fn container(self) -> Result<Self> {
        if self.containers <= LEVELS_OF_AN_ARRAY {
            return Err(too_deep());
        }
        self.sequence()
    }

    /// Enters a sequence on a load. It may be an axis of an array, and so may go a little deeper.
    #[inline]
    pub(crate) fn sequence(self) -> Result<Self> {
        match self.containers.checked_sub(1) {
            Some(containers) => Ok(Self { containers, ..self }),
            None => Err(too_deep()),
        }
    }

    /// Enters an option, a newtype, a trait object, a shared value or a versioned one.
    #[inline]
    pub(crate) fn wrapper(self) -> Result<Self> {
        match self.wrappers.checked_sub(1) {
            Some(wrappers) => Ok(Self { wrappers, ..self }),
            None => Err(too_deep()),
        }
    }
}

#[cold]
pub(crate) fn too_deep() -> Error {
    let error = error!(
        Limit,
        "the value is nested too deep; `Options::max_depth` raises the limit"
    );
    error.with_remedy("Options::max_depth")
}

/// Runs one level of a recursion, on a new stack if this one is nearly full.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    const NEARLY_FULL: usize = 256 << 10;
    const NEW_STACK: usize = 4 << 20;
    stacker::maybe_grow(NEARLY_FULL, NEW_STACK, level)
}

/// WebAssembly cannot have another stack without code in C.
#[cfg(target_family = "wasm")]
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    level()
}

/// Does the same on a hot path, whose stack frames are large only in unoptimised builds.
#[inline(always)]
pub(crate) fn with_debug_stack<T>(level: impl FnOnce() -> T) -> T {
    if cfg!(debug_assertions) {
        with_stack(level)
    } else {
        level()
    }
}
