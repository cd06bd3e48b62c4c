"""The finite-temperature replica theory of the binary perceptron."""
