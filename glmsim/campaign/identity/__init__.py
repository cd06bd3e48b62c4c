"""Whether the user's own code is still the code that computed a campaign's results.

Settings name a function or a class, but do not say what it does. So each such setting carries a
``fingerprint``: a dictionary from the names of its parts to marks, which a later run compares.

`behaviour` marks schedules, priors and channels by the values that they give. `contents` marks
everything else by its attributes and its code, with the help of `code`, `usage` and `ownership`.
`fingerprints` attaches the marks to settings, and `comparison` tells what has changed between two.
"""
