"""From Python values to HDF5 objects."""
