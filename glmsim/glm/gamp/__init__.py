"""Generalized approximate message passing. `algorithm` has its equations."""
