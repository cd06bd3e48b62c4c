import numpy as np
import pytest
from rich.console import Console
from synthetic import recoveries

from glmsim import diagnostics


@pytest.fixture
def campaign():
    times = [[[10], [np.inf], [np.inf], [np.inf]], [[10], [20], [30], [5]]]
    data = recoveries(times, 100, ("alpha", "instance", "chain"), alpha=[1.4, 2.0], n=500)
    data["status"].values[1, 3] = "pending"
    return data


def test_rows_count_recoveries_and_missing_runs(campaign):
    hard, easy = diagnostics.summary({"mine": campaign}).rows
    assert (hard.algorithm, hard.settings) == ("mine", {"n": 500, "alpha": 1.4})
    assert (hard.found, hard.runs, hard.missing, hard.time) == (1, 4, 0, np.inf)
    assert (easy.found, easy.runs, easy.missing, easy.time) == (3, 3, 1, 20)
    assert hard.overlap == pytest.approx((0.85, 0.05))


def test_the_table_shows_censoring_and_keeps_names_as_typed(campaign):
    text = str(diagnostics.summary({"[bold]x[/] :smile:": campaign}))
    for words in ("[bold]x[/] :smile:", "N = 500", "1/4", "> 100 sweeps", "0.850 ± 0.050"):
        assert words in text


def test_a_table_too_wide_for_the_terminal_is_split_by_algorithm_and_not_wrapped():
    dims = ("n", "alpha", "temperature", "sweeps", "instance", "chain")
    grid = {"n": [500, 2000], "alpha": [1.45, 1.55], "temperature": [0.08, 0.12]}
    runs = recoveries(np.full((2, 2, 2, 2, 20, 1), np.inf), 10_000, dims, **grid, sweeps=[1, 9])
    console = Console(width=80, color_system=None)
    with console.capture() as printed:
        console.print(diagnostics.summary({"metropolis": runs, "gibbs": runs}))
    lines = [line.strip() for line in printed.get().splitlines()]
    assert {"metropolis", "gibbs"} <= set(lines)
    assert sum("> 10000 sweeps" in line and "0.800 ± 0.000" in line for line in lines) == 32


def test_without_a_teacher_the_table_has_the_energy(campaign):
    text = str(diagnostics.summary(campaign.drop_vars("recovery_time").rename(overlap="energy")))
    assert "final energy" in text
    assert "found" not in text


def test_a_campaign_that_has_not_started_lists_what_is_missing(campaign):
    campaign["status"].values[:] = "pending"
    summary = diagnostics.summary(campaign)
    assert [(row.runs, row.missing) for row in summary.rows] == [(0, 4), (0, 4)]
    assert "nan" not in str(summary)


def test_replicas_pay_for_their_number(campaign):
    _, easy = diagnostics.summary(campaign.assign(cost=8 * campaign.time)).rows
    assert (easy.time, easy.budget) == (160, 800)
