"""Which models, losses and parameters the finite-temperature theory takes."""

from ... import checks
from ...model import Model, channels, losses, priors
from .examples import LOSSES

LARGEST = 1e12
"""The bound on α and T."""

_PERCEPTRON = Model(priors.Binary(), channels.Sign())


def covers(model: Model, loss: str | None = None) -> bool:
    """Return whether there is a finite-temperature theory for this model and loss."""
    return model == _PERCEPTRON and (loss is None or loss in LOSSES)


def checked_loss(model: Model, loss: str | None) -> str:
    """Return the name of the loss, after checking that the theory covers it and the model."""
    if not isinstance(model, Model):
        raise TypeError(f"model must be a Model, not {model!r}")
    if not covers(model):
        raise ValueError(
            "the finite-temperature theory covers only the binary perceptron, "
            f"Model(Binary(p=0.5), Sign(flip=0)), not {model!r}; "
            "fixed_point gives the Bayes-optimal state of other models"
        )
    return losses.resolve(loss, model.channel)


def checked_alpha(alpha: float) -> float:
    """Return α, if it is in the range over which the theory keeps its accuracy."""
    return checks.number("alpha", alpha, at_least=1e-9, at_most=LARGEST)
