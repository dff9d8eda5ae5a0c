//! The Python package in `python/` against this library. Its tests that need no Rust are beside it.

mod layouts;
mod live;
mod round_trip;
mod types;
