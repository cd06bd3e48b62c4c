"""Objects whose scalar methods are compiled: the base of priors and channels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..arrays import Array, Floats
from ..compiled.jit import Formula, formula, kernel, specialised
from ..compiled.vectors import private
from ..description import Description


@dataclass(frozen=True)
class Formulas(Description):
    """A frozen dataclass of numbers with scalar methods that Numba can compile.

    In compiled code ``self`` is a record of the fields. Such a method can therefore read
    ``self.field`` and call ``math`` or any `formula`, but no other method or property.
    """

    @cached_property
    def parameters(self) -> Any:
        """The record to pass as ``self`` to a compiled method."""
        self.refuse_scans()
        fields = self._fields() or {"unused": 0.0}
        values = tuple(checks.number(name, value) for name, value in fields.items())
        return np.array([values], np.dtype([(name, np.float64) for name in fields], align=True))[0]

    def compiled(self, method: str) -> Formula:
        """Return `method` as a formula of ``(parameters, *arguments)``, for use in kernels."""
        function = getattr(type(self), method, None)
        if function is None:
            raise TypeError(f"{type(self).__name__} has no {method} method, which this needs")
        return formula(function)  # type: ignore[no-any-return]

    def evaluate(self, method: str, *arguments: ArrayLike) -> Floats:
        """Apply `method` to arrays, broadcast together. `tilted` stacks its three results."""
        outputs = 3 if method == "tilted" else 1
        return evaluate(self.compiled(method), self.parameters, arguments, outputs)


def evaluate(
    function: Formula, parameters: Any, arguments: tuple[ArrayLike, ...], outputs: int = 1
) -> Floats:
    """Apply ``function(parameters, *arguments)``, of one to three arguments, element by element."""
    shape = np.broadcast(*arguments).shape
    table = np.empty((len(arguments), *shape))
    for k, argument in enumerate(arguments):
        table[k] = argument
    results = np.empty((outputs, *shape))
    loop = _elementwise(function, len(arguments), outputs)
    loop(parameters, table.reshape(len(arguments), -1), results.reshape(outputs, -1))
    return results if outputs > 1 else results[0]


@specialised
def _elementwise(function: Formula, inputs: int, outputs: int) -> Callable[..., None]:
    # Numba prunes the branches on `inputs` and `outputs` before it types them.
    @kernel
    def elementwise(record: Any, table: Array, results: Array) -> None:
        parameters = private(record)
        for k in range(table.shape[1]):
            if inputs == 1:
                value = function(parameters, table[0, k])
            elif inputs == 2:
                value = function(parameters, table[0, k], table[1, k])
            else:
                value = function(parameters, table[0, k], table[1, k], table[2, k])
            if outputs == 1:
                results[0, k] = value
            else:
                results[0, k], results[1, k], results[2, k] = value

    return elementwise
