"""Campaigns: many runs on shared instances, kept safe in one HDF5 file.

Names are imported on first use, so that reading a file does not wait for what writes one.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
