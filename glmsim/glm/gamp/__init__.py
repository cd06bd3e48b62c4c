"""Generalized approximate message passing. `iteration` has its equations."""
