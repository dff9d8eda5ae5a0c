//! The integration tests, as modules of one program so that linking stays quick.

mod arbitrary;
mod property;
mod python;
