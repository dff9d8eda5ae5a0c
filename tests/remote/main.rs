//! Tests of object storage against a real S3 server, which `scripts/remote` starts.
//!
//! All requests pass through a proxy in this process, which counts, delays, cuts and fails them.

mod failures;
mod program;
mod proxy;
mod reading;
mod store;
mod writing;
