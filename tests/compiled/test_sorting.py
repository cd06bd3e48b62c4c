import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glmsim.compiled.jit import kernel
from glmsim.compiled.sorting import argsort, sorting_space


@kernel
def sort(values, order, space):
    argsort(values, order, space)


@given(st.lists(st.floats(allow_nan=False), max_size=40), st.integers(1, 20))
def test_any_floats_are_sorted_with_their_neighbours_and_repeats(numbers, repeats):
    with np.errstate(over="ignore"):
        values = np.tile(np.r_[numbers, np.nextafter(numbers, np.inf)], repeats)
    order = np.empty(values.size, np.int64)
    sort(values, order, sorting_space(values.size))
    np.testing.assert_array_equal(values[order], np.sort(values))
    np.testing.assert_array_equal(np.sort(order), np.arange(values.size))
