//! Tests with real modules and optimizers, on burn's CPU backend.

#[path = "../../../counting_allocator.rs"]
mod counting_allocator;
mod modules;
mod optimizers;
#[path = "../../../../tests/it/python.rs"]
#[allow(dead_code, reason = "the library's own tests use the rest")]
mod python;
