//! Tests with real ranks. Each starts its own `mpiexec`.

#[path = "../../../counting_allocator.rs"]
mod counting_allocator;
mod failures;
mod job;
mod loads;
#[path = "../../../../tests/it/python.rs"]
#[allow(dead_code, reason = "the library's own tests use the rest")]
mod python;
mod saves;
