//! The floats of one byte, which Rust and serde have no type for.

use super::ElementType;

/// The format of an 8-bit float.
pub(crate) struct ByteFloat {
    pub ty: ElementType,
    /// The only member of the compound that we store it as.
    pub member: &'static str,
    pub safetensors_name: &'static str,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

/// Which bytes are not ordinary numbers.
#[derive(Clone, Copy)]
enum Specials {
    /// The largest exponent marks the infinities and the NaNs.
    Ieee,
    /// Only a byte whose exponent and mantissa are all ones is a NaN.
    AllOnesIsNan,
    /// The only NaN stands where the negative zero would.
    NegativeZeroIsNan,
    /// There is no sign, no mantissa and no zero. 255 is the NaN.
    OnlyPowersOfTwo,
}

const SIGN_BIT: u8 = 0x80;

static BYTE_FLOATS: [ByteFloat; 5] = [
    ByteFloat {
        ty: ElementType::F8E4M3,
        member: "$f8e4m3",
        safetensors_name: "F8_E4M3",
        mantissa_bits: 3,
        bias: 7,
        specials: Specials::AllOnesIsNan,
    },
    ByteFloat {
        ty: ElementType::F8E5M2,
        member: "$f8e5m2",
        safetensors_name: "F8_E5M2",
        mantissa_bits: 2,
        bias: 15,
        specials: Specials::Ieee,
    },
    ByteFloat {
        ty: ElementType::F8E4M3Fnuz,
        member: "$f8e4m3fnuz",
        safetensors_name: "F8_E4M3FNUZ",
        mantissa_bits: 3,
        bias: 8,
        specials: Specials::NegativeZeroIsNan,
    },
    ByteFloat {
        ty: ElementType::F8E5M2Fnuz,
        member: "$f8e5m2fnuz",
        safetensors_name: "F8_E5M2FNUZ",
        mantissa_bits: 2,
        bias: 16,
        specials: Specials::NegativeZeroIsNan,
    },
    ByteFloat {
        ty: ElementType::F8E8M0,
        member: "$f8e8m0",
        safetensors_name: "F8_E8M0",
        mantissa_bits: 0,
        bias: 127,
        specials: Specials::OnlyPowersOfTwo,
    },
];

impl ByteFloat {
    /// The format of a type, if it is an 8-bit float.
    pub(crate) fn of(ty: ElementType) -> Option<&'static Self> {
        BYTE_FLOATS.iter().find(|float| float.ty == ty)
    }

    pub(crate) fn stored_as(member: &str) -> Option<&'static Self> {
        BYTE_FLOATS.iter().find(|float| float.member == member)
    }

    pub(crate) fn named_in_safetensors(name: &str) -> Option<&'static Self> {
        BYTE_FLOATS
            .iter()
            .find(|float| float.safetensors_name == name)
    }

    /// The number that a byte stands for.
    pub(super) fn decode(&self, byte: u8) -> f64 {
        let unsigned = byte & !SIGN_BIT;
        let all_ones = !SIGN_BIT;
        let infinity = all_ones >> self.mantissa_bits << self.mantissa_bits;
        let magnitude = match self.specials {
            Specials::OnlyPowersOfTwo if byte == u8::MAX => return f64::NAN,
            Specials::OnlyPowersOfTwo => return 2f64.powi(i32::from(byte) - self.bias),
            Specials::NegativeZeroIsNan if byte == SIGN_BIT => return f64::NAN,
            Specials::AllOnesIsNan if unsigned == all_ones => return f64::NAN,
            Specials::Ieee if unsigned > infinity => return f64::NAN,
            Specials::Ieee if unsigned == infinity => f64::INFINITY,
            _ => self.finite_magnitude(unsigned),
        };
        if byte == unsigned {
            magnitude
        } else {
            -magnitude
        }
    }

    fn finite_magnitude(&self, unsigned: u8) -> f64 {
        let exponent = i32::from(unsigned >> self.mantissa_bits);
        let hidden_bit = 1 << self.mantissa_bits;
        let mut digits = unsigned % hidden_bit;
        // An exponent of zero marks the subnormal numbers, which have no hidden bit.
        if exponent > 0 {
            digits += hidden_bit;
        }
        let power = exponent.max(1) - self.bias - self.mantissa_bits as i32;
        f64::from(digits) * 2f64.powi(power)
    }

    /// The byte that stands for exactly this number, if there is one.
    pub(super) fn encode(&self, number: f64) -> Option<u8> {
        let find =
            |matches: &dyn Fn(f64) -> bool| (0..=u8::MAX).find(|&byte| matches(self.decode(byte)));
        if number.is_nan() {
            return find(&f64::is_nan);
        }
        // A zero keeps its sign if the format has both zeros.
        find(&|candidate| candidate.to_bits() == number.to_bits())
            .or_else(|| find(&|candidate| candidate == number))
    }
}
