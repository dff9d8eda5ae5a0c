//! The integration tests, as modules of one program so that linking stays quick.

mod arbitrary;
mod archive;
mod columns;
mod dgl;
mod faults;
mod foreign;
mod model;
mod property;
mod python;
mod recordio;
mod reflect;
mod shogun;
mod systemds;
