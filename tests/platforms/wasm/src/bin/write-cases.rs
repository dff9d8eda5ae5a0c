//! `write-cases FOLDER FILE...` fills a folder with HDF5 files for `compare.mjs`, each beside its
//! description. They are the given files, some of our own, and damaged copies of all those.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_hdf5::{Compression, Layout, Matrix, Options, Shared, SparseVector};
use serde_hdf5_wasm_check::{Gaussian, Kernel, Model, describe};

const DAMAGED_COPIES: usize = 40;
const MAX_DAMAGED_BYTES: usize = 64 << 10;

fn model(last_size: usize) -> Model {
    let kernel = |len| -> Box<dyn Kernel> {
        let centre = vec![0.5; len];
        Box::new(Gaussian { centre })
    };
    let vector = |first| SparseVector::new(900, vec![first, 800], vec![1.0, 2.0]).unwrap();
    let weights = (0..6000).map(f64::from).collect();
    Model {
        kernels: (0..3).map(kernel).collect(),
        weights: Shared::new(Matrix::new(60, 100, weights).unwrap()),
        support: (0..5).map(vector).collect(),
        ragged: (0..100).map(|len| vec![last_size; len % 4]).collect(),
        offsets: vec![-1, 0, 1],
    }
}

fn write_case(folder: &Path, name: &str, file: &[u8]) {
    fs::write(folder.join(format!("{name}.h5")), file).unwrap();
    fs::write(folder.join(format!("{name}.txt")), describe(file)).unwrap();
}

/// Sets a few bytes to values that make a size or an address large.
fn damage(file: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut copy = file.to_vec();
    for _ in 0..random.usize(1..8) {
        let position = random.usize(..copy.len());
        copy[position] = [1, 0x10, 0x7f, 0x80, 0xff][random.usize(..5)];
    }
    copy
}

fn main() {
    let mut arguments = env::args_os().skip(1).map(PathBuf::from);
    let folder = arguments.next().expect("a folder is given");
    fs::create_dir_all(&folder).unwrap();
    let beyond_32_bits = serde_hdf5::to_vec(&model(1 << 32)).unwrap();
    write_case(&folder, "beyond-32-bits", &beyond_32_bits);

    // Damage reaches the parser only where there is no seal.
    let plain = Options::new().seal(false);
    let own_options = [
        Options::new().compression(Compression::Gzip(4)),
        plain.clone().layout("support", Layout::Packed),
        plain,
    ];
    let mut files = Vec::new();
    for (number, options) in own_options.iter().enumerate() {
        files.push((
            format!("model-{number}"),
            options.to_vec(&model(7)).unwrap(),
        ));
    }
    for (number, path) in arguments.enumerate() {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        files.push((format!("sound-{number}-{stem}"), fs::read(&path).unwrap()));
    }

    let mut random = fastrand::Rng::with_seed(19);
    for (name, file) in files {
        write_case(&folder, &name, &file);
        if file.len() > MAX_DAMAGED_BYTES {
            continue;
        }
        for copy in 0..DAMAGED_COPIES {
            let name = format!("damaged-{copy}-{name}");
            write_case(&folder, &name, &damage(&file, &mut random));
        }
    }
}
