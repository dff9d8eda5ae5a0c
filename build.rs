//! Turns the version of libhdf5 that `hdf5-metno-sys` found into `cfg`s, since some calls differ.
//! The `cfg` called `saving` says that there is a libhdf5 at all. WebAssembly has none, even with the
//! feature `save`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(saving)");
    let families = std::env::var("CARGO_CFG_TARGET_FAMILY").unwrap_or_default();
    let has_feature = std::env::var_os("CARGO_FEATURE_SAVE").is_some();
    if has_feature && !families.contains("wasm") {
        println!("cargo::rustc-cfg=saving");
    }

    let versions = [
        ("1_12_0", "hdf5_1_12"),
        ("1_14_0", "hdf5_1_14"),
        ("2_0_0", "hdf5_2"),
    ];
    for (version, cfg) in versions {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if std::env::var_os(format!("DEP_HDF5_VERSION_{version}")).is_some() {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
