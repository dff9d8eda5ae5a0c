//! Turns the version of libhdf5 that `hdf5-metno-sys` found into `cfg`s, since some calls differ.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for (version, cfg) in [("1_12_0", "hdf5_1_12"), ("2_0_0", "hdf5_2")] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if std::env::var_os(format!("DEP_HDF5_VERSION_{version}")).is_some() {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
