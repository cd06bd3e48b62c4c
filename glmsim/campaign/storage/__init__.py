"""How results are kept: the HDF5 file, and the work folder while a campaign runs."""
