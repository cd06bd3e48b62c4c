"""What runs any sampler: its state, the compiled loop over sweeps, and the records."""
