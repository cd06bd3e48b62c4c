"""The figures that show the theory of a GLM alone. `glmsim.plot` offers them."""
