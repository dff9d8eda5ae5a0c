//! The integration tests, as modules of one program so that linking stays quick.

mod arbitrary;
mod archive;
mod foreign;
mod reflect;
mod shogun;
mod columns;
mod faults;
mod model;
mod property;
mod python;
