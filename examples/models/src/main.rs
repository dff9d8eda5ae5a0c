//! Trains a random forest on the handwritten digits that smartcore ships, saves it, loads it back
//! and compares the predictions. `scripts/demo` runs it.

use std::error::Error;
use std::{env, fs};

use serde_hdf5::{Archive, Entry, EntryKind};
use serde_hdf5_models::{Forest, digits, forest};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).unwrap_or_else(|| "forest.h5".into());
    let (images, labels) = digits();
    println!("Training 100 trees on {} handwritten digits", labels.len());
    let trained = forest(100);

    serde_hdf5::to_file(&path, &trained)?;
    let loaded: Forest = serde_hdf5::from_file(&path)?;
    let kilobytes = fs::metadata(&path)?.len() / 1000;
    println!("Saved {path} ({kilobytes} kB) and loaded it back");

    let before = trained.predict(&images)?;
    let after = loaded.predict(&images)?;
    assert_eq!(before, after);
    println!("All {} predictions are identical\n\n{path}", after.len());

    let archive = Archive::open(&path)?;
    let root = archive.entry("")?.raw()?.expect("the root is a group");
    print_tree(&root, 1)?;
    Ok(())
}

/// Prints the groups and datasets as h5py would list them.
fn print_tree(group: &Entry<'_>, depth: usize) -> serde_hdf5::Result<()> {
    for member in group.members()? {
        let member = member?;
        let name = format!("{}{}", "  ".repeat(depth), member.name());
        if let Some(storage) = member.storage() {
            println!("{name:36} {}{:?}", storage.datatype, storage.shape);
        } else if member.kind() == EntryKind::Struct {
            println!("{name}/");
            print_tree(&member, depth + 1)?;
        }
    }
    Ok(())
}
