"""Generalized linear models: labels y drawn from a channel applied to z = F x."""
