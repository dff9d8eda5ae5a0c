//! Tests with real modules and optimizers, on burn's CPU backend.

mod modules;
mod optimizers;
