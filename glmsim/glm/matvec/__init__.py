"""Products of the matrix with vectors, in one reading of it."""
