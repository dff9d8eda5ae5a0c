//! Tests with candle's real tensors and layers, on the CPU.

#[path = "../../../counting_allocator.rs"]
mod counting_allocator;
mod fields;
mod pretrained;
#[path = "../../../../tests/it/python.rs"]
#[allow(dead_code, reason = "the library's own tests use the rest")]
mod python;
mod variables;
