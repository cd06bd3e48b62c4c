"""A state goes on only as the run that began it, whichever version of glmsim that was."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from truth import PERCEPTRON, tables_made

import glmsim as gs

INSTANCE = PERCEPTRON.sample(41, 1.2, seed=0)
SAMPLER = gs.Metropolis(3000, 0.04, chains=2, waiting_times=[10])
OTHER_INSTANCES = [
    PERCEPTRON.sample(41, 1.2, seed=1),
    PERCEPTRON.sample(41, 50, seed=0),
    PERCEPTRON.sample(400, 1.2, seed=0),
]


def state_of_version_1():
    """`SAMPLER` with sweeps=1000 and seed 5, as 0.2.0 ended it. Never write this file again."""
    with np.load(Path(__file__).with_name("state_version_1.npz")) as stored:
        return dict(stored)


@pytest.mark.parametrize("other", OTHER_INSTANCES)
def test_another_instance_is_refused(other):
    for state in (SAMPLER.begin(INSTANCE, seed=0), state_of_version_1()):
        for step in (SAMPLER.finish, lambda *arguments: SAMPLER.advance(*arguments, seconds=1)):
            with pytest.raises(ValueError, match="another instance"):
                step(other, state)


@pytest.mark.parametrize(
    ("other", "name"),
    [
        (dataclasses.replace(SAMPLER, temperature=0.05), "temperature"),
        (dataclasses.replace(SAMPLER, loss="step"), "loss"),
        (dataclasses.replace(SAMPLER, loss=gs.losses.Hinge(0.1)), "loss"),
        (dataclasses.replace(SAMPLER, chains=3), "chains"),
        (dataclasses.replace(SAMPLER, order="sequential"), "order"),
        (dataclasses.replace(SAMPLER, record=5), "record"),
        (gs.Gibbs(3000, 0.04, chains=2, waiting_times=[10]), "rule"),
        (gs.Annealing(3000, chains=2, waiting_times=[10]), "sweeps"),
    ],
)
def test_other_settings_are_refused(other, name):
    with pytest.raises(ValueError, match=f"another {name}"):
        other.advance(INSTANCE, SAMPLER.begin(INSTANCE, seed=0), 1)


def test_another_model_fewer_sweeps_and_a_broken_state_are_refused():
    state = SAMPLER.advance(INSTANCE, SAMPLER.begin(INSTANCE, seed=0), np.inf)
    biased = gs.Model(gs.priors.Binary(0.6), gs.channels.Sign())
    with pytest.raises(ValueError, match="another model"):
        SAMPLER.finish(gs.Instance(INSTANCE.matrix, INSTANCE.y, biased, INSTANCE.teacher), state)
    with pytest.raises(ValueError, match="has made 3000 sweeps"):
        dataclasses.replace(SAMPLER, sweeps=20).finish(INSTANCE, state)
    with pytest.raises(ValueError, match="another shape"):
        SAMPLER.finish(INSTANCE, state | {"cache": state["cache"][..., :8]})
    with pytest.raises(ValueError, match="upgrade glmsim"):
        SAMPLER.finished(state | {"version": np.array([99])})
    with pytest.raises(ValueError, match="state must be all that"):
        SAMPLER.finished({name: state[name] for name in state if name != "weights"})


def test_a_state_can_be_advanced_twice():
    shorter = dataclasses.replace(SAMPLER, sweeps=1000)
    state = shorter.advance(INSTANCE, shorter.begin(INSTANCE, seed=5), np.inf)
    for _ in range(2):
        run = SAMPLER.finish(INSTANCE, SAMPLER.advance(INSTANCE, state, seconds=10))
        xr.testing.assert_identical(run, SAMPLER.run(INSTANCE, seed=5))


def test_a_frozen_chain_of_version_1_goes_on_with_its_tables():
    state = SAMPLER.advance(INSTANCE, state_of_version_1(), np.inf)
    assert (tables_made(state) > 0).all()
    xr.testing.assert_allclose(SAMPLER.finish(INSTANCE, state), SAMPLER.run(INSTANCE, seed=5))
