//! Tests with candle's real tensors and layers, on the CPU.

mod fields;
mod pretrained;
mod torch;
mod variables;
