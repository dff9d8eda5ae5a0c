//! The integration tests, as modules of one program so that linking stays quick.

mod arbitrary;
mod archive;
mod cli;
mod columns;
mod dgl;
mod faults;
mod fixtures;
mod foreign;
mod golden;
mod hostile;
mod model;
mod property;
mod python;
mod recordio;
mod reflect;
mod repack;
mod safetensors;
mod safety;
mod shogun;
mod systemds;
