"""Whether the user's own code is still the code that computed a campaign's results.

Settings name a function or a class, but do not say what it does. So each such setting carries a
``fingerprint``, which maps its parts to `marks`. `fingerprints` takes one from values where it can,
and otherwise from `contents`, which reads `code`. `comparison` tells what has changed between two.
"""
