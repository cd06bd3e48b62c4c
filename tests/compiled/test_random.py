import numpy as np
import pytest
from scipy import stats

from glmsim.compiled import random
from glmsim.compiled.jit import kernel
from glmsim.samplers.pieces import truncated_normal


def draw(function, size, *arguments):
    @kernel
    def fill(state, out):
        for k in range(out.size):
            out[k] = function(*arguments, state)

    out = np.empty(size)
    fill(random.stream(np.random.SFC64(3)), out)
    return out


def test_uniform_is_numpys_to_the_bit():
    expected = np.random.Generator(np.random.SFC64(3)).random(1000)
    np.testing.assert_array_equal(draw(random.uniform, 1000), expected)
    np.testing.assert_allclose(draw(random.exponential, 1000), stats.expon.ppf(expected))


@pytest.mark.parametrize(
    ("function", "arguments", "law"),
    [
        (random.normal, (), stats.norm()),
        (truncated_normal, (-0.5, 1.5), stats.truncnorm(-0.5, 1.5)),
        (truncated_normal, (-3.0, 0.5), stats.truncnorm(-3, 0.5)),
        (truncated_normal, (-1.5, -0.3), stats.truncnorm(-1.5, -0.3)),
        (truncated_normal, (30.0, np.inf), stats.truncnorm(30, np.inf)),
    ],
)
def test_variates_follow_their_law(function, arguments, law):
    assert stats.kstest(draw(function, 50_000, *arguments), law.cdf).pvalue > 0.01
