import math

import numpy as np
import pytest

import glmsim as gs
from glmsim.theory.thermal import glass_temperature, phase_diagram, thermal_state

pytestmark = pytest.mark.filterwarnings("error")

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())
HINGES = ["hinge", "squared_hinge"]
LOSSES = ["step", *HINGES]
# Shares of a line's highest temperature: next to either end, and in between.
SHARES = np.array([0.003, 0.037, 0.31, 0.77, 0.99])


def across(line, loss, branch):
    """Yield the states just left and just right of a line, at points along it."""
    for temperature in SHARES * line.temperature[-1]:
        alpha = line.alpha_at(temperature)
        yield [
            thermal_state(MODEL, alpha * f, temperature, loss, branch) for f in (0.99998, 1.00002)
        ]


@pytest.mark.parametrize("loss", LOSSES)
def test_reference_lines_and_points(reference, loss):
    diagram, table = phase_diagram(MODEL, loss), reference["finite_temperature"][loss]
    for name in ("spinodal", "transition", "zero_entropy", "dynamical"):
        for row in table.get(name, []):
            line, (alpha, temperature) = getattr(diagram, name), row.values()
            if name in ("spinodal", "transition"):
                assert line.alpha_at(temperature) == pytest.approx(alpha, abs=1e-5)
            else:
                assert line.temperature_at(alpha) == pytest.approx(temperature, rel=2e-5)
    for name, point in {
        "zero_entropy_meets_spinodal": diagram.zero_entropy_meets_spinodal,
        "critical_end_point": diagram.critical_point,
        "dynamical_largest_alpha": diagram.dynamical_largest_alpha,
    }.items():
        assert (point._asdict() if point else {}) == pytest.approx(table.get(name, {}), rel=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
def test_lines_start_at_the_bayes_thresholds(reference, loss):
    diagram, bayes = phase_diagram(MODEL, loss), reference["thresholds"]["Binary, Sign"]
    assert diagram.spinodal.alpha_at(0) == pytest.approx(bayes["algorithmic"], abs=1e-6)
    assert diagram.transition.alpha_at(0) == pytest.approx(bayes["information"], abs=1e-6)
    assert diagram.zero_entropy.alpha_at(0) == pytest.approx(bayes["information"], abs=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_states_change_at_the_lines(loss):
    diagram = phase_diagram(MODEL, loss)
    for left, right in across(diagram.spinodal, loss, "poor"):
        assert (left.exists, right.exists) == (True, False)
    for left, right in across(diagram.zero_entropy, loss, "poor"):
        assert (left.physical, right.physical) == (True, False)
    poor, good = (across(diagram.transition, loss, branch) for branch in ("poor", "good"))
    for (poor_left, poor_right), (good_left, good_right) in zip(poor, good, strict=True):
        assert poor_left.free_entropy > good_left.free_entropy
        assert poor_right.free_entropy < good_right.free_entropy


@pytest.mark.parametrize("loss", HINGES)
def test_the_good_state_begins_at_its_spinodal(loss):
    for left, right in across(phase_diagram(MODEL, loss).good_spinodal, loss, "good"):
        assert (left.exists, right.exists) == (False, True)


@pytest.mark.parametrize("loss", HINGES)
def test_the_dynamical_line_is_the_glass_temperature(loss):
    diagram = phase_diagram(MODEL, loss)
    for alpha in (0.01, 0.63, 1.27, diagram.annealing_threshold - 1e-4):
        exact = glass_temperature(MODEL, alpha, loss)
        assert diagram.dynamical.temperature_at(alpha) == pytest.approx(exact, rel=1e-4)
    assert math.isnan(diagram.dynamical.temperature_at(diagram.annealing_threshold + 1e-4))


@pytest.mark.parametrize("loss", HINGES)
def test_points_lie_on_the_lines_that_meet_there(loss):
    diagram = phase_diagram(MODEL, loss)
    for line, (alpha, temperature) in (
        (diagram.spinodal, diagram.dynamical_meets_spinodal),
        (diagram.transition, diagram.dynamical_meets_transition),
        (diagram.zero_entropy, diagram.zero_entropy_meets_spinodal),
        (diagram.spinodal, diagram.critical_point),
        (diagram.transition, diagram.critical_point),
        (diagram.good_spinodal, diagram.critical_point),
    ):
        assert line.alpha_at(temperature) == pytest.approx(alpha, abs=1e-5)
    alpha, temperature = diagram.dynamical_meets_transition
    assert glass_temperature(MODEL, alpha, loss) == pytest.approx(temperature, rel=1e-6)


def test_hot_step_lines_reach_the_known_limit():
    """At fixed α/T the free entropy is that of free weights, less (α/T) arccos(m)/π."""
    m = np.linspace(0.01, 0.99, 9999)
    entropy = -sum(p * np.log(p) for p in ((1 + m) / 2, (1 - m) / 2))
    stationary = np.pi * np.arctanh(m) * np.sqrt(1 - m * m)
    level_with_teacher = np.pi * entropy / np.arccos(m)
    diagram = phase_diagram(MODEL, "step", max_temperature=1e6)
    assert diagram.spinodal.alpha_at(9e5) == pytest.approx(9e5 * stationary.max(), rel=1e-5)
    assert diagram.transition.alpha_at(9e5) == pytest.approx(
        9e5 * level_with_teacher.max(), rel=1e-5
    )
    assert diagram.annealing_threshold is None


def test_a_caller_cannot_spoil_the_next_diagram():
    with pytest.raises(ValueError, match="read-only"):
        phase_diagram(MODEL, "step").spinodal.alpha[0] = 0


@pytest.mark.parametrize("loss", LOSSES)
def test_single_thresholds_match_the_reference(reference, loss):
    known, thermal = reference["finite_temperature"][loss], gs.theory.thermal
    tip = known.get("dynamical_largest_alpha", {}).get("alpha")
    assert thermal.annealing_threshold(MODEL, loss) == pytest.approx(tip, abs=1e-5)
    for row in known["spinodal"]:
        alpha = thermal.spinodal_alpha(MODEL, row["temperature"], loss)
        assert alpha == pytest.approx(row["alpha"], abs=1e-5)
    assert (thermal.spinodal_alpha(MODEL, 0.21, loss) is None) == (loss != "step")
