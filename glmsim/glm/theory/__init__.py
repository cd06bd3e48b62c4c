"""The large-N theory of a GLM with independent entries. `glmsim.theory` has the public names."""
