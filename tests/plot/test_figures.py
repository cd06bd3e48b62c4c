import io

import numpy as np
import pytest
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from synthetic import ar1, recoveries, runs, spin_chains

import glmsim as gs
from glmsim import plot

MODEL = gs.Model(gs.priors.Binary(), gs.channels.Sign())
GRID = ("n", "alpha", "instance", "chain")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    algorithms = {
        "gamp": gs.GAMP(iterations=30, test_examples=300),
        "metropolis": gs.Metropolis(
            sweeps=200, temperature=gs.Scan([0.05, 0.3]), chains=2, waiting_times=[10, 50]
        ),
        "annealing": gs.Annealing(sweeps=100),
    }
    path = tmp_path_factory.mktemp("figures") / "results.h5"
    campaign = gs.Campaign(
        MODEL, algorithms, n=[41, 81], alpha=[1.0, 1.4, 2.0], instances=5, seed=0
    )
    campaign.run(path, workers=1)
    return gs.load(path)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def line(ax, label):
    """The first line whose label starts with `label`."""
    return next(line for line in ax.lines if line.get_label().startswith(label))


def entries(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_overlap_vs_time_draws_each_run_under_the_median(results, ax):
    assert plot.overlap_vs_time(results, n=81, alpha=1.4, temperature=0.3, ax=ax) is ax
    overlap = results["metropolis"]["overlap"].sel(n=81, alpha=1.4, temperature=0.3)[..., 1:]
    np.testing.assert_allclose(line(ax, "metropolis").get_ydata(), np.median(overlap, axis=(0, 1)))
    faint = [len(c.get_segments()) for c in ax.collections if isinstance(c, LineCollection)]
    assert faint == [5, 10, 5]
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "time (sweeps or iterations)")
    assert ax.get_title("left").startswith("N = 81, α = 1.4, hinge loss, 5 instances")
    assert "metropolis, T = 0.3 (0/10)" in entries(ax)


def test_the_theory_over_time_is_that_of_the_drawn_parameters(results, ax, reference):
    plot.overlap_vs_time(results, n=81, alpha=1.4, ax=ax)
    evolution = reference["state_evolution"]["Binary, Sign"][0]["overlap_from_time_0"]
    drawn = line(ax, "state evolution").get_ydata()
    np.testing.assert_allclose(drawn[:10], evolution[1:], atol=1e-6)
    levels = [one.get_ydata()[0] for one in ax.lines if one.get_label() == "predicted plateau"]
    assert levels == pytest.approx([0.75420728, 0.58242681], abs=1e-4)


def test_lone_trajectories_get_the_theory_when_told_their_model_and_alpha(ax):
    trajectories = {"mine": gs.GAMP(iterations=10).run(MODEL.sample(51, 1.6, seed=0))}
    with pytest.raises(ValueError, match="alpha="):
        plot.overlap_vs_time(trajectories, model=MODEL, ax=ax)
    plot.overlap_vs_time(trajectories, model=MODEL, alpha=1.6, ax=ax)
    assert line(ax, "state evolution").get_ydata()[0] == pytest.approx(0.55623948)
    assert "N = 51, α = 1.6" in ax.get_title("left")


def test_a_sample_has_twice_the_error_at_which_state_evolution_ends(ax):
    model = gs.Model(gs.priors.Gaussian(), gs.channels.Linear(1.0))
    instance = model.sample(100, 1.0, seed=0)
    both = {"gamp": gs.GAMP(30).run(instance), "chain": gs.Gibbs(20).run(instance, seed=0)}
    plot.mse_vs_time(both, model=model, alpha=1, ax=ax)
    # Here the error follows E → (1 + E)/(2 + E) from 1, to the golden ratio.
    assert line(ax, "state evolution").get_ydata()[:2] == pytest.approx([2 / 3, 5 / 8])
    assert line(ax, "predicted plateau").get_ydata()[0] == pytest.approx(5**0.5 - 1)
    np.testing.assert_allclose(line(ax, "gamp").get_ydata(), both["gamp"].mse[0, 1:])
    assert ax.get_yscale() == "log"
    assert "mse_vs_time" in dict(plot.standard_figures(both["gamp"]))


def test_an_error_of_zero_is_in_view_and_runs_without_one_are_counted(ax):
    data = runs(("chain", "time"), mse=[[1, 0.5, 0.02, 0], [np.nan] * 4])
    plot.mse_vs_time({"a": data}, ax=ax)
    assert line(ax, "a").get_ydata() == pytest.approx([0.5, 0.02, 1e-3])
    assert ax.get_ylim()[0] < 1e-3 == line(ax, "0, or below").get_ydata()[0]
    assert "1 without this record" in ax.get_title("left")
    with pytest.raises(ValueError, match=r"0\.2\.0 lack it"):
        plot.mse_vs_time(data.isel(chain=1), ax=ax)


def test_a_quantity_of_the_user_is_drawn_under_its_own_name(ax):
    name = "$x·x* with the teacher"
    chain = gs.Metropolis(5, 0.1, observe={name: lambda x, instance: 0.25})
    run = chain.run(MODEL.sample(31, 1.5, seed=0), seed=0).assign_attrs(symmetric=1)
    assert gs.diagnostics.final(run, name).value == 0.25
    assert plot.traces(run, name, ax=ax).get_ylabel() == "\\" + name
    ax.figure.draw_without_rendering()


def test_costs_and_the_absolute_overlap_of_a_symmetric_model(ax):
    mirrored = runs(("chain", "time"), {"symmetric": 1}, overlap=[[0, 0.5, 1], [0, -0.5, -1]])
    plot.overlap_vs_time({"a": mirrored.assign(cost=8 * mirrored.time)}, cost=True, ax=ax)
    assert line(ax, "a").get_xydata().tolist() == [[8, 0.5], [16, 1]]
    assert "|x·x*|" in ax.get_ylabel()


def test_an_algorithm_keeps_its_colour_and_no_two_look_alike(results):
    left, right = Figure().subplots(1, 2)
    plot.overlap_vs_time(results, n=41, alpha=2, temperature=0.3, ax=left)
    plot.final(results, n=81, algorithms=["annealing", "gamp"], ax=right)
    for name in ("gamp", "annealing"):
        assert line(left, name).get_color() == line(right, name).get_color()
    twins = dict.fromkeys("abc", results["gamp"].to_dataset())
    lines = [line(plot.final(twins, n=41, ax=Figure().add_subplot()), name) for name in "abc"]
    assert len({one.get_color() for one in lines}) == len({one.get_marker() for one in lines}) == 3


@pytest.mark.parametrize("name", ["_hidden", r"$\notacommand$", "5$ [a]"])
def test_names_stay_text(results, ax, name):
    named = {name: results["metropolis"].to_dataset(), "other": results["metropolis"].to_dataset()}
    plot.correlation(named, n=41, alpha=1, temperature=0.3, ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    assert entries(ax)[0].replace("\\$", "$").lstrip("\u200b").startswith(name)


def test_a_wrong_selection_says_what_there_is(results, ax):
    for wrong, words in (
        ({"alpha": 1.5}, r"alpha=1\.5; there are \[1\.0, 1\.4, 2\.0\]"),
        ({"N": 41}, "no dimension 'N'"),
        ({"algorithms": "gibbs"}, "'gamp', 'metropolis'"),
    ):
        with pytest.raises(ValueError, match=words):
            plot.overlap_vs_time(results, ax=ax, **wrong)
    plot.overlap_vs_time(results, n=41, alpha=1.4000000000000004, algorithms="gamp", ax=ax)
    assert "α = 1.4," in ax.get_title("left")


def test_points_and_bars_are_the_diagnostic(results, ax):
    plot.final(results, "energy", "temperature", n=81, alpha=1, ax=ax)
    expected = gs.diagnostics.final(results["metropolis"], "energy").sel(n=81, alpha=1)
    np.testing.assert_allclose(line(ax, "metropolis").get_ydata(), expected.value)
    ends = [[bar[1, 1] for bar in bars.get_segments()] for bars in ax.collections]
    np.testing.assert_allclose(ends, [expected.low, expected.high])


def test_the_final_overlap_lies_over_the_branches_and_thresholds(results, ax):
    plot.overlap_vs_alpha(results, n=81, algorithms="gamp", ax=ax)
    alpha, overlap = line(ax, "theory: metastable").get_data()
    assert np.interp(1.4, alpha, overlap) == pytest.approx(0.78969904, abs=1e-4)
    assert line(ax, "GAMP threshold").get_xdata()[0] == pytest.approx(1.4926318)
    assert line(ax, "information").get_xdata()[0] == pytest.approx(1.244684)


def test_the_optimal_error_vanishes_where_state_evolution_still_errs(results, ax):
    plot.generalisation_error(results, n=81, ax=ax)
    assert np.interp(1.4, *line(ax, "optimal").get_data()) == pytest.approx(0, abs=1e-6)
    reached = np.interp(1.4, *line(ax, "state evolution").get_data())
    assert reached == pytest.approx(0.15164384, abs=1e-4)


def test_the_free_entropy_marks_the_maximum_that_traps_gamp(ax):
    plot.free_entropy(MODEL, [1.4, 1.6], ax=ax)
    trapped, free = (one.get_xdata()[one.get_markevery()] for one in ax.lines)
    assert trapped == pytest.approx([0.7897, 1], abs=0.01)
    assert free == pytest.approx([1], abs=0.01)


def test_censored_times_are_arrows_at_the_budget(ax):
    times = np.array([np.inf, 20])[:, None, None] * np.ones((2, 9, 1))
    plot.time_to_recovery({"a": recoveries(times, 100, GRID[1:], alpha=[1.4, 2.0])}, ax=ax)
    np.testing.assert_equal(line(ax, "a").get_ydata(), [np.nan, 20])
    arrows = next(one for one in ax.lines if one.get_marker() == "$↑$" and len(one.get_xdata()))
    assert arrows.get_xydata().tolist() == [[1.4, 100]]
    assert "beyond the budget" in entries(ax)


def test_the_recovery_map_shows_one_algorithm_at_one_size(results, ax):
    with pytest.raises(ValueError, match="N = 41"):
        plot.recovery_map(results, ax=ax)
    (dots,) = plot.recovery_map(results, n=81, ax=ax).collections
    expected = gs.diagnostics.recovery_probability(results["metropolis"]).value.sel(n=81)
    for (alpha, temperature), shade in zip(dots.get_offsets(), dots.get_array(), strict=True):
        assert shade == expected.sel(alpha=alpha, temperature=temperature)


def test_plateaus_are_drawn_with_their_prediction(results, ax):
    plot.plateau(results, "temperature", n=81, alpha=1, ax=ax)
    predicted = line(ax, "predicted plateau").get_ydata()
    assert predicted == pytest.approx([0.53931602, 0.42905553], abs=1e-4)


def test_chain_overlaps_are_drawn_with_the_predicted_q_and_the_glass(results, ax):
    plot.mean_replica_overlap(results, n=81, alpha=1, ax=ax)
    assert line(ax, "predicted q").get_ydata() == pytest.approx([0.519665, 0.343372], abs=1e-4)
    assert line(ax, "glass temperature").get_xdata()[0] == pytest.approx(0.04328, abs=1e-5)
    ax.clear()
    plot.replica_overlaps(results, n=81, alpha=1, temperature=0.3, ax=ax)
    assert ax.lines[1].get_xdata()[0] == pytest.approx(0.343372, abs=1e-4)


def test_each_sampler_brings_the_threshold_that_the_theory_has_for_it(results, ax):
    plot.recovery_probability(results, n=81, ax=ax)
    assert line(ax, "slow-annealing").get_xdata()[0] == pytest.approx(1.5662784, abs=1e-5)
    # The chain at T = 0.3 is above the critical point, and has no spinodal.
    spinodals = [one.get_xdata()[0] for one in ax.lines if "spinodal" in one.get_label()]
    assert spinodals == pytest.approx([1.5385079], abs=1e-5)


def test_tempering_is_labelled_with_its_whole_ladder(ax):
    run = gs.ParallelTempering(20, [0.1, 0.2, 0.4]).run(MODEL.sample(31, 1.5, seed=0), seed=0)
    assert "T = 0.1 to 0.4" in plot.traces(run, ax=ax).get_title("left")


def test_panels_share_one_legend_that_keeps_every_colour(results):
    figure, axes = plot.panels(1, 3)
    for ax, name in zip(axes, ("gamp", "gamp", "annealing"), strict=True):
        plot.final(results[name], ax=ax)
    plot.share_legend(figure)
    assert [ax.texts[0].get_text() for ax in axes] == ["a", "b", "c"]
    assert not any(ax.get_legend() for ax in axes)
    assert [text.get_text() for text in figure.legends[0].texts] == ["N = 41", "N = 81"] * 2
    with pytest.raises(ValueError, match="rows"):
        plot.panels(6, 6)


def test_only_failed_verdicts_are_ringed(ax):
    rng = np.random.default_rng(0)
    chains = [spin_chains(rng, rate, chains=2, n=100) for rate in (0.001, 0.2)]
    scan = xr.concat(chains, xr.DataArray([0.1, 0.2], dims="temperature", name="temperature"))
    plot.equilibration(scan, ax=ax)
    (rings,) = (c for c in ax.collections if c.get_label() == "not equilibrated")
    assert rings.get_offsets()[:, 0].tolist() == [0.1]


def test_an_unresolved_autocorrelation_time_is_marked(ax):
    series = np.stack([np.ones((1, 80_000)), ar1(np.random.default_rng(0), 0.5, (1, 80_000))])
    plot.autocorrelation_time({"a": runs(("temperature", "chain", "time"), energy=series)}, ax=ax)
    assert line(ax, "a").get_ydata()[1] == pytest.approx(3, rel=0.12)
    assert "out of reach" in entries(ax)


def test_the_standard_figures_follow_what_was_varied_and_recorded(results):
    figures = dict(plot.standard_figures(results.sel(alpha=[1.4, 2.0])))
    assert not any("mse" in stem for stem in figures)
    assert set(figures) >= {
        "overlap_vs_time_alpha=1.4",
        "correlation_alpha=2",
        "replica_overlaps_alpha=2",
        "recovery_time_vs_alpha",
        "test_error_vs_alpha",
        "threshold_vs_n",
        "relaxation_time_vs_temperature",
        "equilibration_vs_temperature",
    }
    for figure in figures.values():
        (ax,) = figure.axes
        assert all([ax.get_xlabel(), ax.get_ylabel(), entries(ax)])
        assert "5 instances" in ax.get_title("left")


def test_the_standard_figures_of_an_unfinished_campaign_without_a_teacher():
    campaign = runs((*GRID, "time"), coords={"n": [10, 20]}, energy=np.ones((2, 1, 3, 1, 4)))
    campaign["status"].values[1] = "pending"
    figures = dict(plot.standard_figures(campaign))
    assert list(figures) == ["energy_vs_time"]
    assert "N = 10" in figures["energy_vs_time"].axes[0].get_title("left")
    campaign["status"].values[:] = "failed"
    with pytest.raises(ValueError, match="no run has finished"):
        next(plot.standard_figures(campaign))


def test_an_open_interval_is_drawn_against_text(ax):
    times = [[[10], [20], [30]], [[10], [20], [np.inf]]]
    data = recoveries(times, 100, ("loss", "instance", "chain"), loss=["hinge", "step"])
    plot.time_to_recovery(data, against="loss", ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert (1, 1) in [stroke.xy for stroke in ax.texts]
