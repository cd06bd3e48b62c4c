"""What compiled kernels are made of. Nothing here knows about models or algorithms."""
