//! Tests of object storage against a real S3 server, which `scripts/remote` starts.
//!
//! All requests pass through a proxy in this process, which counts, delays, cuts and fails them.

mod failures;
mod program;
mod proxy;
#[path = "../it/python.rs"]
#[allow(dead_code, reason = "the other tests use the rest")]
mod python;
mod reading;
mod store;
mod writing;
