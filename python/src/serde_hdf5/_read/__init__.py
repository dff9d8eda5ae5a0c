"""From HDF5 objects to Python values."""
