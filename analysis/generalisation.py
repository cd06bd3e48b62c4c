"""How well do GAMP and two everyday classifiers generalise, on four perceptrons?"""

from folders import parse

import glmsim as gs

data, figures = parse(__doc__)
names = {
    "binary": "binary",
    "sparse": "Gauss-Bernoulli, density 0.2",
    "spherical": "spherical",
    "symmetric": "symmetric (door)",
}

figure, axes = gs.plot.panels(2, 2, sharey=True)
for ax, (name, words) in zip(axes, names.items(), strict=True):
    gs.plot.generalisation_error(gs.load(data / f"generalisation_{name}.h5"), ax=ax)
    ax.set_title(f"{words}: {ax.get_title('left')}", loc="left", fontsize="small")
    ax.set_ylim(-0.01, 0.62)
gs.plot.share_legend(figure, columns=5)
figure.savefig(figures / "generalisation.png", dpi=150)
