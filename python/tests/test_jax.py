"""JAX's arrays go the way of PyTorch's. They have a process of their own, since JAX cannot be forked."""

from pathlib import Path

from files import run_python


def test_arrays_keys_and_ties_come_back(path: Path) -> None:
    run_python(
        path,
        """
        import h5py, jax, jax.numpy as jnp
        weights = jnp.arange(6, dtype=jnp.bfloat16).reshape(2, 3)
        key = jax.random.key(7)
        scale = jnp.array(0.5, jnp.float8_e4m3fn)
        serde_hdf5.save(path, {"params": {"in": weights, "out": weights}, "rest": (scale, key, [1, 2])})
        with h5py.File(path) as file:
            assert file["params/in"][:].tolist() == [[0, 1, 2], [3, 4, 5]]

        loaded = serde_hdf5.load(path, framework="jax", device="cpu")
        assert isinstance(loaded["params"]["in"], jax.Array)
        assert loaded["params"]["in"] is loaded["params"]["out"]
        assert loaded["params"]["in"].dtype == jnp.bfloat16 and (loaded["params"]["in"] == weights).all()
        loaded_scale, loaded_key, sizes = loaded["rest"]
        assert (loaded_scale.dtype, loaded_scale.shape, float(loaded_scale)) == (scale.dtype, (), 0.5)
        assert jax.random.uniform(loaded_key) == jax.random.uniform(key)
        assert sizes == [1, 2]

        serde_hdf5.save(path, np.array([2**40 + 1]))
        assert serde_hdf5.load(path, framework="jax").tolist() == [2**40 + 1]
        """,
    )
