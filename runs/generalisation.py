"""How well do GAMP and two everyday classifiers generalise, on four perceptrons?

`Classifier` shows how an algorithm of your own joins a campaign. Needs glmsim[study].
"""

import warnings

import numpy as np
import xarray as xr
from arguments import parse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import glmsim as gs


class Classifier:
    """A scikit-learn classifier, tested on fresh examples that the teacher labels."""

    def __init__(self, estimator, test_examples):
        self.estimator, self.test_examples = estimator, test_examples

    def run(self, instance, seed):
        rng, scale = np.random.default_rng(seed), instance.n**0.5
        features = rng.standard_normal((self.test_examples, instance.n), np.float32)
        labels = instance.model.channel.draw(rng, features @ instance.teacher / scale)
        fit = clone(self.estimator).set_params(random_state=seed)
        # The network is stopped early on purpose, and both expect features of unit variance.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit.fit(scale * instance.F, instance.y)
        return xr.Dataset({"test_error": 1 - fit.score(features, labels)})


args = parse(
    __doc__,
    n=1001,
    alpha=[0.2, 0.5, 0.8, 1.1, 1.3, 1.4, 1.5, 1.6, 1.8, 2.1, 2.5, 3.0],
    instances=6,
    examples=5000,
    quick={"n": 31, "alpha": [1.0, 3.0], "instances": 2, "examples": 200},
)
models = {
    "binary": gs.Model(gs.priors.Binary(), gs.channels.Sign()),
    "sparse": gs.Model(gs.priors.GaussBernoulli(0.2), gs.channels.Sign()),
    "spherical": gs.Model(gs.priors.Gaussian(), gs.channels.Sign()),
    "symmetric": gs.Model(gs.priors.Binary(), gs.channels.Door()),
}
network = MLPClassifier([16], alpha=10.0, solver="lbfgs", max_iter=60)
algorithms = {
    "GAMP": gs.GAMP(iterations=200, test_examples=args.examples),
    "logistic regression": Classifier(LogisticRegression(C=0.1), args.examples),
    "neural network": Classifier(network, args.examples),
}
for name, model in models.items():
    campaign = gs.Campaign(model, algorithms, args.n, args.alpha, args.instances, seed=8)
    campaign.run(args.results / f"generalisation_{name}.h5", workers=args.workers)
