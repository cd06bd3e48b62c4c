"""What the algorithms that iterate means share, whatever the family.

A new one derives its settings from `algorithm.IterativeAlgorithm`, and its run from
`algorithm.Solver`, or from `damping.DampedSolver` if it is a damped fixed-point iteration.
"""
