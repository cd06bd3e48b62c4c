import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from truth import PERCEPTRON

import glmsim as gs
from glmsim.compiled.threads import limit_threads


def test_gaussian_entries_are_independent_and_normal():
    F = PERCEPTRON.sample(400, 1.5025, seed=0).F.astype(float) * 20
    assert F.shape == (601, 400)
    assert stats.kstest(F.ravel(), "norm").pvalue > 0.01
    assert np.mean(F**4) == pytest.approx(3, abs=0.06)
    # The two variates of a pair share a radius, and sit half a column apart.
    for power in (1, 2):
        assert abs(np.corrcoef(F[:300].ravel() ** power, F[300:600].ravel() ** power)[0, 1]) < 0.01
    edges = np.linalg.svd(F / 20, compute_uv=False)[[-1, 0]]
    np.testing.assert_allclose(edges, 1.5025**0.5 + np.array([-1, 1]), atol=0.04)


def test_rademacher_labels_are_exact_at_ties():
    instance = PERCEPTRON.sample(200, 5, seed=0, matrix="rademacher")
    np.testing.assert_array_equal(np.abs(instance.F), 200**-0.5)
    assert abs(np.sign(instance.F).mean()) < 0.01
    margins = np.sign(instance.F) @ instance.teacher
    assert (margins == 0).sum() > 20
    np.testing.assert_array_equal(instance.y, np.where(margins >= 0, 1, -1))
    assert instance.matrix.columns.nbytes < instance.F.size / 7


@pytest.mark.parametrize("matrix", ["gaussian", "rademacher"])
def test_a_seed_fixes_the_instance(matrix):
    def checksum(seed, threads):
        with limit_threads(threads):
            return PERCEPTRON.sample(1500, 1, seed, matrix).checksum

    sequence = np.random.SeedSequence(1)
    assert checksum(1, 1) == checksum(sequence, 2) == checksum(sequence, 3) != checksum(2, 1)


RNG = np.random.default_rng(0)
COUNTS, CLASSES = RNG.integers(0, 9, (12, 5)), RNG.random(12) < 0.5


@pytest.mark.parametrize(
    ("F", "y"),
    [
        (COUNTS.astype(np.uint8), CLASSES),
        (np.asfortranarray(COUNTS, np.float16), CLASSES.astype(int)[:, None]),
        (COUNTS.astype(">f8"), CLASSES.tolist()),
        (COUNTS.tolist(), np.where(CLASSES, 1, -1).astype(np.int8)),
        (COUNTS.repeat(2, 1)[:, ::2], pd.DataFrame({"class": CLASSES})),
        (
            pd.DataFrame(COUNTS).astype({0: "Int64", 1: "float32"}),
            pd.Series(CLASSES, dtype="boolean"),
        ),
    ],
)
def test_data_as_users_hold_it(F, y):
    before = np.array(F), np.array(y)
    instance = gs.Instance(F, y, PERCEPTRON)
    assert instance.checksum == gs.Instance(COUNTS * 1.0, 2.0 * CLASSES - 1, PERCEPTRON).checksum
    np.testing.assert_array_equal(instance.F, COUNTS)
    np.testing.assert_equal((np.array(F), np.array(y)), before)


@pytest.mark.parametrize(
    "F",
    [
        RNG.normal(size=(300, 7)),
        1e200 * RNG.normal(size=(300, 7)),
        RNG.integers(0, 256, (300, 7)) / 255,
        RNG.choice([-0.1, 0.1], (300, 7)),
        np.zeros((300, 7)),
    ],
)
def test_storage_keeps_the_values_and_is_a_copy(F):
    given, x = F.copy(), np.arange(7.0)
    instance = pickle.loads(pickle.dumps(gs.Instance(given, np.ones(300), PERCEPTRON)))
    given[:] = 5
    np.testing.assert_allclose(instance.F, F, rtol=1e-15)
    np.testing.assert_allclose(instance.matrix.times(x), F @ x, rtol=1e-12, atol=1e-14)
    assert not instance.F.flags.writeable


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
@pytest.mark.parametrize(
    "F", [COUNTS, COUNTS > 4, COUNTS / 7, np.sqrt(COUNTS), 0 * COUNTS, 2 * (COUNTS > 4) - 1]
)
def test_a_sparse_matrix_is_stored_as_its_dense_form(kind, F):
    dense = gs.Instance(F, CLASSES, PERCEPTRON)
    assert gs.Instance(kind(F), CLASSES, PERCEPTRON).checksum == dense.checksum


def test_a_sparse_matrix_takes_no_more_memory_than_its_stored_form():
    F = sparse.eye_array(3000, 4000, k=7, format="csr")
    gs.Instance(F[:300], np.ones(300), PERCEPTRON)  # compiles
    tracemalloc.start()
    instance = gs.Instance(F, np.ones(3000), PERCEPTRON)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.7 * 4 * 3000 * 4000
    np.testing.assert_array_equal(instance.matrix.times(np.arange(4000.0)), np.arange(7, 3007))
    with pytest.raises(MemoryError, match="dense matrix of 100000 × 1000000000"):
        gs.Instance(sparse.csr_array((10**5, 10**9)), np.ones(10**5), PERCEPTRON)


def test_a_teacher_need_not_come_from_the_students_prior():
    drawn = gs.Model(gs.priors.Gaussian(), gs.channels.Sign()).sample(30, 3, seed=0)
    instance = gs.Instance(drawn.F, drawn.y, PERCEPTRON, drawn.teacher)
    run = gs.Metropolis(10, temperature=0.5).run(instance, seed=0)
    assert run.overlap[0, -1] == pytest.approx(np.mean(run.estimate.values * drawn.teacher))


def ending_in(F, value):
    F = F.copy()
    F[-1, -1] = value
    return F


REAL = np.random.default_rng(1).normal(size=(601, 300))
SIGNS, SINGLE = np.sign(REAL), REAL.astype(np.float32).astype(float)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("F", "dtype", "scale"),
    [
        (0.1 * SIGNS, np.uint64, 0.1),
        (ending_in(0.1 * SIGNS, 0), np.float32, 0.1),
        (ending_in(SIGNS, 0.5), np.float32, 0.5),
        (ending_in(0.5 * SIGNS, 2048), np.float32, 0.5),
        (ending_in(0.5 * SIGNS, 2048.5), np.float32, 1),
        (ending_in(SIGNS, 1.1), np.float64, 1),
        (SINGLE, np.float32, 1),
        (ending_in(SINGLE, 0.1), np.float64, 1),
    ],
)
def test_the_last_entry_can_decide_the_storage(F, dtype, scale, order):
    F = np.hstack([F[:, :-1]] * 7 + [F])  # more than one tile each way
    instance = gs.Instance(np.asarray(F, order=order), np.ones(len(F)), PERCEPTRON)
    assert (instance.matrix.columns.dtype, instance.matrix.scale) == (dtype, scale)
    assert np.array_equal(instance.F, F)


@pytest.mark.parametrize("order", "CF")
def test_a_bad_last_entry_is_found(order):
    with pytest.raises(ValueError, match=r"F\[600, 2099\] is NaN"):
        gs.Instance(
            np.asarray(ending_in(np.tile(REAL, 7), np.nan), order=order), np.ones(601), PERCEPTRON
        )


def with_value(value):
    F = COUNTS * 1.0
    F[3, 2] = value
    return F


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"F": with_value(np.nan)}, r"F\[3, 2\] is NaN"),
        ({"F": with_value(-np.inf)}, r"F\[3, 2\] is infinite"),
        ({"F": np.ma.masked_equal(COUNTS, 0)}, "F has masked entries"),
        ({"F": COUNTS * 1j}, "F must hold real numbers"),
        ({"F": sparse.csc_array(with_value(np.inf))}, r"F\[3, 2\] is inf"),
        ({"F": pd.DataFrame(with_value(np.nan)).astype("Int64")}, r"F\[3, 2\] is (<NA>|NaN)"),
        ({"F": pd.DataFrame(COUNTS).assign(town="Pisa")}, r"F\[0, 5\] is 'Pisa'"),
        ({"F": COUNTS[0]}, "F must be a non-empty array with 2 axes"),
        ({"F": COUNTS.T}, "y has 12 labels, but F has 5 rows"),
        ({"y": np.arange(12) % 3}, "y must be ±1, 0/1 or boolean"),
        ({"y": CLASSES - 1}, "y must be ±1, 0/1 or boolean"),
        ({"y": ["cat"] * 12}, "exactly two classes, but has 'cat'"),
        ({"y": ["cat"] * 11 + [np.nan]}, r"y\[11\] is nan, a missing label"),
        ({"y": ["cat"] * 11 + [""]}, r"y\[11\] is '', a missing label"),
        ({"y": ["cat"] * 11 + [1]}, r"y\[11\] is 1, a number among text"),
        ({"y": pd.Series(["cat"] * 11 + [None], dtype="category")}, "a missing label"),
        ({"y": pd.Series([True] * 11 + [None], dtype="boolean")}, r"y\[11\] is <NA>"),
        ({"teacher": np.ones(4)}, "teacher has 4 weights"),
        ({"teacher": [1, np.nan, 1, 1, 0]}, r"teacher\[1\] is NaN"),
        ({"model": gs.priors.Binary()}, "model must be a Model"),
        ({"F": pd.DataFrame(COUNTS), "y": pd.Series(CLASSES)[::-1]}, "different orders"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gs.Instance(**{"F": COUNTS, "y": CLASSES, "model": PERCEPTRON} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": 0.01}, "alpha=0.01 gives no examples"),
        ({"alpha": np.nan}, "alpha must be finite"),
        ({"n": 0}, "n must be at least 1"),
        ({"matrix": "binary"}, "matrix must be one of"),
        ({"n": 10**7}, r"needs 400,000.0 GB"),
    ],
)
def test_bad_sizes_are_named(arguments, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        PERCEPTRON.sample(**{"n": 10, "alpha": 1} | arguments)
