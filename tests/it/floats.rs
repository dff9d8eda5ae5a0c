//! Floats that are narrower or wider than Rust's.

use std::collections::BTreeMap;

use serde_hdf5::{Archive, ElementType, Tensor};
use test_support::python::Scratch;

/// Python that defines `write`, which stores raw bytes as floats of any layout.
const WRITE: &str = r#"
def write(name, data, size, exponent, mantissa, bias):
    ty = h5py.h5t.IEEE_F64LE.copy()
    bits = 1 + exponent + mantissa
    if size > 8:
        ty.set_size(size)
        ty.set_precision(bits)
    ty.set_fields(exponent + mantissa, mantissa, exponent, 0, mantissa)
    ty.set_precision(bits)
    ty.set_size(size)
    ty.set_ebias(bias)
    space = h5py.h5s.create_simple((len(data) // size,))
    dataset = h5py.h5d.create(f.id, name.encode(), ty, space)
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.frombuffer(data, f"V{size}").copy(), ty)
"#;

#[test]
fn small_floats_without_an_infinity_keep_their_largest_values() {
    let file = Scratch::written(&format!(
        r#"{WRITE}
write("e4m3", bytes([0x77, 0x78, 0x7A, 0x7E, 0xFE, 0x01, 0x7F]), 1, 4, 3, 7)
write("e5m2", bytes([0x7B, 0x7C]), 1, 5, 2, 15)
write("e2m3", bytes([0x1F, 0x38]), 1, 2, 3, 1)
write("e3m2", bytes([0x1F]), 1, 3, 2, 3)
write("e2m1", bytes([0x07, 0x06, 0x09]), 1, 2, 1, 1)
"#
    ));
    let loaded: BTreeMap<String, Vec<f32>> = file.load();
    assert_eq!(
        loaded["e4m3"][..6],
        [240.0, 256.0, 320.0, 448.0, -448.0, 0.001953125]
    );
    assert!(loaded["e4m3"][6].is_nan());
    assert_eq!(loaded["e5m2"], [57344.0, f32::INFINITY]);
    assert_eq!(loaded["e2m3"], [7.5, -4.0]);
    assert_eq!(loaded["e3m2"], [28.0]);
    assert_eq!(loaded["e2m1"], [6.0, 4.0, -0.5]);
}

#[test]
fn binary128_is_a_type_of_its_own() {
    let file = Scratch::written(&format!(
        r#"{WRITE}
one = 0x3FFF << 112
values = [one, one + 1, (0xC000 << 112) + (1 << 111)]
write("quad", b"".join(value.to_bytes(16, "little") for value in values), 16, 15, 112, 16383)
"#
    ));
    let archive = Archive::open(&file).unwrap();
    assert_eq!(archive.get::<Vec<f64>>("quad").unwrap(), [1.0, 1.0, -3.0]);

    let tensor: Tensor = archive.get("quad").unwrap();
    assert_eq!(tensor.element_type(), ElementType::F128);
    let just_above_one = (0x3FFFu128 << 112) + 1;
    assert_eq!(tensor.as_bytes()[16..32], just_above_one.to_le_bytes());
}
