"""Named rows, columns and classes give what the plain arrays do, or a message."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import glmsim as gs

MODEL = gs.Model(gs.priors.Gaussian(), gs.channels.Logistic())
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(40, 3)), range(100, 140), ["dose", "âge", "mass"])
TEACHER = pd.Series([3.0, -2.0, 0.5], X.columns)
Y = X @ TEACHER + RNG.normal(size=40) > 0
WORDS = Y.map({True: "well", False: "ill"})
PLAIN = gs.Instance(X.to_numpy(), Y.to_numpy(), MODEL, TEACHER.to_numpy())
SHUFFLED = X[["mass", "dose", "âge"]]


@pytest.fixture(scope="module")
def plain():
    return gs.GAMP().run(PLAIN)


@pytest.fixture(scope="module")
def fit():
    return gs.GAMP().run(gs.Instance(X, WORDS, MODEL))


class ColumnStore:
    """A table with named columns and no index, as polars has."""

    def __init__(self, frame):
        self.columns, self._values = list(frame.columns), frame.to_numpy()

    def __array__(self, dtype=None, copy=None):
        return self._values


@pytest.mark.parametrize(
    ("F", "y", "teacher"),
    [
        (X, Y[::-1], TEACHER[::-1]),
        (X, Y[::-1].to_frame(), TEACHER[::-1].to_frame().T),
        (xr.DataArray(X), xr.DataArray(Y[::-1]), xr.DataArray(TEACHER[::-1])),
        (ColumnStore(X), Y, TEACHER[::-1]),
        (X.set_axis([7] * 40), Y.set_axis([7] * 40), TEACHER.reset_index(drop=True)),
        (X.rename(index="id{}".format), Y.reset_index(drop=True), TEACHER),
        (X.to_numpy(), Y, TEACHER),
    ],
)
def test_labels_and_teacher_are_matched_by_name(F, y, teacher):
    assert gs.Instance(F, y, MODEL, teacher).checksum == PLAIN.checksum


@pytest.mark.parametrize(
    ("F", "y", "message"),
    [
        (X[1:], Y[:-1], "y lacks '139' and also has '100'"),
        (X[:20], Y[20:], "y lacks '100'"),
        (X, Y.reset_index(drop=True), "to_numpy"),
        (X.set_axis([7, 8] * 20), Y.set_axis([8, 7] * 20), "repeated"),
        (X.reset_index(drop=True)[::-1], Y.reset_index(drop=True), "different orders"),
    ],
)
def test_rows_that_do_not_match_are_refused_everywhere(plain, F, y, message):
    with pytest.raises(ValueError, match=message):
        gs.Instance(F, y, MODEL)
    with pytest.raises(ValueError, match=message):
        gs.prediction_error(MODEL, plain, F, y)


@pytest.mark.parametrize("wrap", [pd.DataFrame, xr.DataArray, ColumnStore])
def test_new_columns_are_matched_by_name(plain, fit, wrap):
    expected = gs.predict(MODEL, plain, X.to_numpy()).probability
    np.testing.assert_allclose(gs.predict(MODEL, fit, wrap(SHUFFLED)).probability, expected)
    np.testing.assert_allclose(gs.predict(MODEL, fit, SHUFFLED.iloc[3]).probability, expected[3])
    error = gs.prediction_error(MODEL, fit, SHUFFLED, WORDS[::-1])
    assert error == np.mean((expected.values > 0.5) != Y)


def test_columns_that_do_not_match_are_refused(plain, fit):
    for F, message in [
        (X.drop(columns="mass"), "F lacks 'mass'"),
        (X.assign(town=1), "F also has 'town'"),
        (X[["dose", "âge", "mass", "dose"]], "repeated"),
    ]:
        with pytest.raises(ValueError, match=message):
            gs.predict(MODEL, fit, F)
    with pytest.raises(ValueError, match="different orders"):
        gs.predict(MODEL, plain, pd.DataFrame(X.to_numpy())[[2, 0, 1]])
    with pytest.raises(ValueError, match="teacher lacks 'mass' and also has 'size'"):
        gs.Instance(X, Y, MODEL, TEACHER.rename({"mass": "size"}))


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize(
    "classes", [("no", "Yes"), ("-1", "+1"), ("9", "10"), (1, 2), (-0.5, 0.5), ("NA", "null")]
)
def test_the_class_that_sorts_last_is_plus_one(plain, classes, dtype):
    y = Y.map(dict(zip([False, True], classes, strict=True))).astype(dtype)
    instance = gs.Instance(X, y, MODEL, TEACHER)
    assert (instance.classes, instance.checksum) == (classes, PLAIN.checksum)
    run, signs = gs.GAMP().run(instance), gs.predict(MODEL, plain, X).label.values
    assert gs.predict(MODEL, run, X).label.values.tolist() == [classes[int(s > 0)] for s in signs]
    for one_class, sign in ((Y, 1), (~Y, -1)):
        error = gs.prediction_error(MODEL, run, X[one_class], y[one_class])
        assert error == np.mean(signs[one_class] != sign)


def test_held_out_classes_must_be_those_of_the_fit(plain, fit):
    backwards = pd.Categorical(WORDS, ["well", "unused", "ill"])
    assert gs.prediction_error(MODEL, fit, X, backwards) == gs.prediction_error(MODEL, plain, X, Y)
    for y in (Y, WORDS.str.upper()):
        with pytest.raises(ValueError, match="the classes of the fit are 'ill', 'well'"):
            gs.prediction_error(MODEL, fit, X, y)
    with pytest.raises(ValueError, match=r"does not say which is \+1"):
        gs.prediction_error(MODEL, plain, X, WORDS)


def test_names_survive_files_and_campaigns(tmp_path, fit):
    expected = gs.predict(MODEL, fit, X)
    gs.save(fit, tmp_path / "fit.h5")
    instances = [gs.Instance(F, WORDS, MODEL) for F in (X, SHUFFLED)]
    gs.Campaign(MODEL, {"gamp": gs.GAMP()}, instances=instances).run(tmp_path / "a.h5", workers=1)
    results = gs.load(tmp_path / "a.h5")
    runs = [gs.campaign.stored_trajectory(results, "gamp", instance=k) for k in (0, 1)]
    for run in (gs.load(tmp_path / "fit.h5"), *runs):
        found = gs.predict(MODEL, run, SHUFFLED)
        np.testing.assert_allclose(found.probability, expected.probability, atol=1e-5)
        np.testing.assert_array_equal(found.label, expected.label)
    weights = results["gamp"]["n=3"].isel(instance=1, alpha=0)
    found = gs.predict(MODEL, weights, X)
    np.testing.assert_allclose(found.probability, expected.probability, atol=1e-5)
