"""What GAMP and mean field record of their iterates, and where they can start."""

import numpy as np
import pandas as pd
import pytest

import glmsim as gs

PERCEPTRON = gs.Model(gs.priors.Binary(), gs.channels.Sign())
ALGORITHMS = pytest.mark.parametrize("algorithm", [gs.GAMP, gs.MeanField])


@ALGORITHMS
@pytest.mark.parametrize("batch", [1, 250, 2**15])
def test_records_describe_each_iterate_in_batches_of_any_size(algorithm, batch, monkeypatch):
    monkeypatch.setattr("glmsim.iterative.history._BATCH", batch)
    instance, seen = PERCEPTRON.sample(100, 3.0, seed=0), []
    observe = {"first": lambda x, given: seen.append(x) or x[0] * given.n}
    run = algorithm(200, observe=observe).run(instance).isel(chain=0)
    assert len(seen) == run.stop_time + 1 < 200
    means, teacher = np.array(seen + seen[-1:] * (201 - len(seen))), instance.teacher
    np.testing.assert_array_equal(run.estimate, means[-1])
    np.testing.assert_array_equal(run["first"], 100 * means[:, 0])
    np.testing.assert_allclose(run.overlap, means @ teacher / 100)
    np.testing.assert_allclose(run.self_overlap, (means**2).mean(1))
    np.testing.assert_allclose(run.mse, ((means - teacher) ** 2).mean(1))
    cosines = means[1:] @ teacher / np.sqrt(100 * (means[1:] ** 2).sum(1))
    assert run.recovery_time == 1 + np.argmax(cosines >= 0.99) > 1
    blind = algorithm(200).run(gs.Instance(instance.matrix, instance.y, PERCEPTRON))
    assert {"mse", "overlap", "self_overlap"} & set(blind) == {"self_overlap"}


@ALGORITHMS
def test_a_start_is_matched_by_name_and_may_be_a_trajectory(algorithm):
    drawn = PERCEPTRON.sample(60, 3.0, seed=0)
    F = pd.DataFrame(drawn.F).add_prefix("x")
    teacher = pd.Series(drawn.teacher, F.columns)
    instance, mirrored = (
        gs.Instance(G, drawn.y, PERCEPTRON, teacher) for G in (F, F.iloc[:, ::-1])
    )
    for start, planted in ((teacher[::-1], True), (gs.GAMP().run(mirrored), False)):
        run = algorithm(1, start=start).run(instance, 0)
        assert run.overlap[0, 0] == pytest.approx(1)
        assert run.recovery_time == (np.inf if planted else 0)
    assert algorithm(start=np.ones(2)).start == (1, 1)  # as files store it
    with pytest.raises(ValueError, match="select one row"):
        algorithm(start=np.ones((2, 60)))


def test_gamp_says_which_time_indices_it_used_and_keeps_its_own_names():
    run = gs.GAMP(2, time_indices="historical").run(PERCEPTRON.sample(50, 1.0, seed=0))
    assert (run.form, run.time_indices) == ("diagonal", "historical")
    with pytest.raises(ValueError, match="test_error"):
        gs.GAMP(test_examples=10, observe={"test_error": lambda x, instance: 0})
