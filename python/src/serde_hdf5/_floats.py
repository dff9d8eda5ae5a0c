"""The floats that NumPy lacks: bfloat16 and those of 8 bits. `float32` holds each of them exactly."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from ._values import Array

QUIET_NAN_BITS = 0x7FC0_0000


class Specials(Enum):
    """Which codes of a float type are not finite numbers."""

    # The highest exponent means infinity or NaN.
    IEEE = auto()
    # The code with every bit of the exponent and the mantissa set is NaN.
    ALL_ONES = auto()
    # The code that would be a negative zero is NaN.
    NEGATIVE_ZERO = auto()


@dataclass(frozen=True)
class NarrowFloat:
    name: str
    ml_dtypes_name: str
    safetensors_name: str | None
    size: int
    exponent_bits: int
    mantissa_bits: int
    bias: int
    specials: Specials

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The type of an array that holds the codes, and says which float they are."""
        if self is BF16:
            return np.dtype(np.uint16, metadata={"narrow_float": self.name})
        return np.dtype([(f"${self.name}", "u1")])

    def widen(self, codes: Array) -> Array:
        codes = codes.view(f"u{self.size}")
        if self is BF16:
            bits = np.asarray(codes.astype(np.uint32) << np.uint32(16))
        else:
            bits = np.asarray(self._wide_bits[codes])
        return bits.view(np.float32)

    def narrow(self, floats: Array) -> Array | None:
        """Undoes `widen`. It returns `None` if this type does not hold all the floats exactly."""
        bits = floats.view(np.uint32)
        if self is BF16:
            codes = np.asarray(bits >> 16).astype(np.uint16)
        else:
            order = np.argsort(self._wide_bits)
            ranks = np.searchsorted(self._wide_bits[order], bits)
            codes = np.asarray(order.take(ranks, mode="clip")).astype(np.uint8)
        if not np.array_equal(self.widen(codes).view(np.uint32), bits):
            return None
        return codes.view(self.dtype)

    @cached_property
    def _wide_bits(self) -> Array:
        """The bits of the `float32` for each code of an 8-bit type."""
        bits = np.empty(256, np.uint32)
        for code in range(256):
            number = self._decode(code)
            if math.isnan(number):
                # The payload keeps the NaNs apart, so that each is saved as the code that it was.
                bits[code] = QUIET_NAN_BITS | code
            else:
                bits[code] = np.float32(number).view(np.uint32)
        return bits

    def _decode(self, code: int) -> float:
        sign, magnitude = divmod(code, 1 << (self.exponent_bits + self.mantissa_bits))
        exponent, mantissa = divmod(magnitude, 1 << self.mantissa_bits)
        has_top_exponent = exponent == (1 << self.exponent_bits) - 1
        has_top_mantissa = mantissa == (1 << self.mantissa_bits) - 1
        fraction = mantissa / (1 << self.mantissa_bits)

        if self.specials is Specials.NEGATIVE_ZERO and sign and magnitude == 0:
            return math.nan
        if self.specials is Specials.ALL_ONES and has_top_exponent and has_top_mantissa:
            return math.nan
        if self.specials is Specials.IEEE and has_top_exponent:
            number = math.inf if mantissa == 0 else math.nan
        elif exponent == 0 and self.mantissa_bits > 0:
            number = math.ldexp(fraction, 1 - self.bias)
        else:
            number = math.ldexp(1 + fraction, exponent - self.bias)
        return -number if sign else number


BF16 = NarrowFloat("bf16", "bfloat16", None, 2, 8, 7, 127, Specials.IEEE)
NARROW_FLOATS = (
    BF16,
    NarrowFloat("f8e5m2", "float8_e5m2", "F8_E5M2", 1, 5, 2, 15, Specials.IEEE),
    NarrowFloat("f8e4m3", "float8_e4m3fn", "F8_E4M3", 1, 4, 3, 7, Specials.ALL_ONES),
    NarrowFloat("f8e4m3fnuz", "float8_e4m3fnuz", "F8_E4M3FNUZ", 1, 4, 3, 8, Specials.NEGATIVE_ZERO),
    NarrowFloat("f8e5m2fnuz", "float8_e5m2fnuz", "F8_E5M2FNUZ", 1, 5, 2, 16, Specials.NEGATIVE_ZERO),
    NarrowFloat("f8e8m0", "float8_e8m0fnu", "F8_E8M0", 1, 8, 0, 127, Specials.ALL_ONES),
)
BY_NAME = {narrow.name: narrow for narrow in NARROW_FLOATS}
BY_ML_DTYPES_NAME = {narrow.ml_dtypes_name: narrow for narrow in NARROW_FLOATS}
BY_SAFETENSORS_NAME = {narrow.safetensors_name: narrow for narrow in NARROW_FLOATS if narrow.safetensors_name}


def narrow_float_of(dtype: np.dtype[Any]) -> NarrowFloat | None:
    """Returns the float whose codes an array of this type holds, if any."""
    if dtype.metadata and "narrow_float" in dtype.metadata:
        return BY_NAME[dtype.metadata["narrow_float"]]
    if dtype.names is not None:
        for narrow in NARROW_FLOATS:
            if narrow.dtype == dtype:
                return narrow
    return None
