"""Which models, losses and parameters the finite-temperature theory takes."""

from .... import checks
from ....model import channels, losses, priors
from ...model import Model
from .examples import LOSSES

LARGEST = 1e12
"""The bound on α and T."""

_PERCEPTRON = Model(priors.Binary(), channels.Sign())


def covers(model: Model, loss: str | losses.Loss | None = None) -> bool:
    """Return whether there is a finite-temperature theory for this model and loss."""
    name = loss if isinstance(loss, str) else losses.checked(loss)
    return model == _PERCEPTRON and (loss is None or name in LOSSES)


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
    if not covers(model, name := losses.resolve(loss, model.channel).name):
        raise ValueError(f"the finite-temperature theory covers {', '.join(LOSSES)}, not {name}")
    return name


def checked_alpha(alpha: float) -> float:
    """Return α, if it is in the range over which the theory keeps its accuracy."""
    return checks.number("alpha", alpha, at_least=1e-9, at_most=LARGEST)
