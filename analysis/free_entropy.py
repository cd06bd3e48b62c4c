"""What traps GAMP? The free entropy against the overlap, on each side of the two transitions."""

from folders import parse

import glmsim as gs

_, figures = parse(__doc__)
model = gs.Model(gs.priors.Binary(), gs.channels.Sign())

figure, axes = gs.plot.panels(1, 2)
gs.plot.free_entropy(model, [1.15, 1.245, 1.35], ax=axes[0])
gs.plot.free_entropy(model, [1.4, 1.493, 1.6], ax=axes[1])
figure.savefig(figures / "free_entropy.png", dpi=150)
