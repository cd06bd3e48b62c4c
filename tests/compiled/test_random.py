import numpy as np
import pytest
from scipy import stats

from glmsim.compiled import random
from glmsim.compiled.jit import kernel
from glmsim.glm.moves.piecewise_gaussian import Pieces, draw_from_pieces, normal_above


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
        (normal_above, (-0.5,), stats.truncnorm(-0.5, np.inf)),
        (normal_above, (30.0,), stats.truncnorm(30, np.inf)),
    ],
)
def test_variates_follow_their_law(function, arguments, law):
    assert stats.kstest(draw(function, 50_000, *arguments), law.cdf).pvalue > 0.01


@kernel
def fill_from_pieces(pieces, state, out):
    for k in range(out.size):
        out[k] = draw_from_pieces(pieces, pieces.a.size, -np.inf, state)


@pytest.mark.parametrize(
    ("low", "high", "slope", "law"),
    [
        (-0.5, 1.5, 0, stats.truncnorm(-0.5, 1.5)),
        (-3.0, 0.5, 0, stats.truncnorm(-3, 0.5)),
        (-1.5, -0.3, 0, stats.truncnorm(-1.5, -0.3)),
        (0.0, 1.0, -1e12, stats.expon(scale=1e-12)),
    ],
)
def test_a_piece_gives_a_truncated_normal(low, high, slope, law):
    edges, heights = np.array([-np.inf, low, high, np.inf]), np.array([-1e3, 0, -1e3])
    pieces = Pieces(edges, np.ones(3), np.array([0.0, slope, 0]), heights, np.empty(3))
    out = np.empty(50_000)
    fill_from_pieces(pieces, random.stream(np.random.SFC64(3)), out)
    assert stats.kstest(out, law.cdf).pvalue > 0.01
