"""Can anything match GAMP at equal cost? Success curves, and the α at which half succeed."""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
races = {int(path.stem.removeprefix("race_")): gs.load(path) for path in data.glob("race_*.h5")}
if not races:
    raise SystemExit(f"{data} has no race_*.h5: run runs/race.py first")
longest = races[max(races)]

figure, (left, right) = gs.plot.panels(1, 2)
gs.plot.recovery_probability(longest, n=longest["GAMP"].n.values[-1], ax=left)
gs.plot.threshold(longest, ax=right)
gs.plot.share_legend(figure)
figure.savefig(figures / "race.png", dpi=150)

for budget in sorted(races):
    for name, found in gs.diagnostics.threshold(races[budget]).children.items():
        ends = zip(found.value.values, found.low.values, found.high.values, strict=True)
        cells = [f"{value:.3f} ({low:.3f}–{high:.3f})" for value, low, high in ends]
        print("|", " | ".join([name, str(budget), *cells]), "|")
