"""JAX's arrays and random keys."""

from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from .._elements import NARROW_FLOATS, TYPE_NAMES, address_of, as_ml_dtype, element_of
from .._error import Error
from .._parts import Array, Dense, Labelled


def describe(value: Any) -> tuple[Any, Hashable] | None:
    if not isinstance(value, jax.Array):
        return None
    if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return Labelled(f"jax.key {jax.random.key_impl(value)}", _dense(jax.random.key_data(value))), None
    return _dense(value), id(value)


def _dense(array: Any) -> Dense:
    element = element_of(array.dtype)
    if element is None:
        raise Error(f"an array of {array.dtype} cannot be saved")
    if isinstance(array, jax.core.Tracer) or array.is_deleted() or not array.is_fully_addressable:
        raise Error("this process does not have the array's data")

    def on_host() -> tuple[int, Array]:
        is_there = [device.platform for device in array.devices()] == ["cpu"]
        # An array keeps the copy that it has made for NumPy, so a short-lived twin makes that.
        plain = np.asarray(array if is_there else array.copy(), order="C")
        return address_of(plain), plain

    return Dense(element, array.shape, "tensor", None, on_host)


def tensor(bits: Array, element: str, device: Any) -> Any:
    if dtype(element) is None:
        return None
    if isinstance(device, str):
        device = jax.devices(device)[0]
    return jax.device_put(as_ml_dtype(bits, element) if element in NARROW_FLOATS else bits, device)


def dtype(element: str) -> Any:
    if element not in TYPE_NAMES:
        return None
    stored = np.dtype(TYPE_NAMES[element])
    # Unless it is told otherwise, JAX cuts numbers of 64 bits down to 32.
    return stored if jax.dtypes.canonicalize_dtype(stored) == stored else None


def restore(label: str, value: Any) -> Any:
    name, _, implementation = label.partition(" ")
    if name != "jax.key":
        return value
    try:
        return jax.random.wrap_key_data(value, impl=implementation)
    except (TypeError, ValueError) as cause:
        raise Error(f"this is no random key that JAX knows: {cause}") from None


def is_cpu(device: Any) -> bool:
    if device is None:
        return bool(jax.default_backend() == "cpu")
    return bool(getattr(device, "platform", device) == "cpu")
