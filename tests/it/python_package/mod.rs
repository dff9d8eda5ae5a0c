//! The Python package in `python/` against this library. Its tests that need no Rust are beside it.
//!
//! `scripts/python` runs these, and all others whose names say `python_package`.

mod layouts;
mod live;
mod round_trip;
mod torch;
mod types;
