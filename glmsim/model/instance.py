"""One inference problem: a matrix, its labels, and perhaps the teacher behind them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from .. import checks
from .channels import Channel
from .matrix import Matrix
from .priors import Prior

if TYPE_CHECKING:
    from .model import Model


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Instance:
    """Examples and their labels. The arrays are copied, and the copies are read-only.

    Parameters
    ----------
    F
        One example in each of M rows. It is used as given, z = F x, and never rescaled.
    y
        M labels. Two classes may be written as ±1, as 0 and 1, or as booleans.
    model
        The prior and the channel that the student assumes.
    teacher
        The N true weights, if known. They serve only to score a run.
    """

    matrix: Matrix
    y: NDArray[np.float64]
    model: "Model"
    teacher: NDArray[np.float64] | None

    def __init__(
        self,
        F: ArrayLike | Matrix,
        y: ArrayLike,
        model: "Model",
        teacher: ArrayLike | None = None,
    ) -> None:
        if not isinstance(getattr(model, "channel", None), Channel):
            raise TypeError(f"model must be a Model, not {type(model).__name__}")
        model.refuse_scans()
        _check_same_rows(F, y)
        given = F if isinstance(F, Matrix) else checks.array("F", F, 2)
        m, n = (given.m, given.n) if isinstance(given, Matrix) else given.shape
        vars(self).update(
            y=clean_labels("y", y, model.channel, m),
            teacher=None if teacher is None else clean_weights("teacher", teacher, model.prior, n),
            matrix=given if isinstance(given, Matrix) else Matrix.from_array(given),
            model=model,
        )

    def __repr__(self) -> str:
        return f"<Instance of {self.model!r}: n={self.n}, m={self.m}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Instance, (self.matrix, self.y, self.model, self.teacher)

    @cached_property
    def F(self) -> NDArray[Any]:
        """The M × N matrix."""
        return self.matrix.dense()

    @property
    def n(self) -> int:
        """The number of weights."""
        return self.matrix.n

    @property
    def m(self) -> int:
        """The number of examples."""
        return self.matrix.m

    @property
    def alpha(self) -> float:
        """Examples per weight."""
        return self.m / self.n

    @cached_property
    def checksum(self) -> str:
        """Sixteen hexadecimal digits that change with the matrix, the labels or the teacher."""
        digest = xxhash.xxh3_64(repr((self.m, self.n, self.matrix.scale)).encode())
        for values in (self.matrix.columns, self.y, self.teacher):
            if values is not None:
                digest.update(values.data)
        return digest.hexdigest()


def clean_labels(name: str, labels: object, channel: Channel, m: int) -> NDArray[np.float64]:
    """Return a read-only copy of `m` labels that `channel` can give, with two classes as ±1."""
    y = checks.array(name, labels, 1).astype(np.float64)
    if y.size != m:
        raise ValueError(f"{name} has {y.size} labels, but F has {m} rows; each row is an example")
    if channel.binary:
        positive = y == 1
        if (rest := y[~positive]).size and (rest[0] not in (-1, 0) or (rest != rest[0]).any()):
            values = np.unique(y)
            shown = ", ".join(f"{v:g}" for v in values[:5]) + ", …" * (values.size > 5)
            raise ValueError(f"{name} must be ±1, 0/1 or boolean for {channel!r}, but has {shown}")
        y = np.where(positive, 1.0, -1.0)
    elif y.min() < channel.lowest_label:
        raise ValueError(f"{name}[{y.argmin()}] is {y.min():g}, which {channel!r} cannot give")
    y.flags.writeable = False
    return y


def clean_weights(name: str, weights: object, prior: Prior, n: int) -> NDArray[np.float64]:
    """Return a read-only copy of `n` weights that `prior` can give."""
    x = checks.array(name, weights, 1).astype(np.float64)
    if x.size != n:
        raise ValueError(f"{name} has {x.size} weights, but F has {n} columns")
    if prior.discrete and not (possible := np.equal.outer(list(prior.atoms), x).any(0)).all():
        site = possible.argmin()
        raise ValueError(f"{name}[{site}] is {x[site]:g}, which {prior!r} cannot give")
    x.flags.writeable = False
    return x


def _check_same_rows(F: Any, y: Any) -> None:
    """Refuse pandas objects whose rows would pair differently by label and by position."""
    if not (hasattr(F, "iloc") and hasattr(y, "iloc") and len(F) == len(y)):
        return
    if not F.index.equals(y.index) and F.index.isin(y.index).all():
        raise ValueError(
            "F and y have the same index in different orders; "
            "pass y.loc[F.index] to pair them by index, or y.to_numpy() to pair by position"
        )
