"""GAMP's two Onsager reaction terms, which set it apart from naive mean field.

Each label has already influenced the weights, and each weight the labels' response g. The reaction
terms take that echo out, to first order, so that ω and B are cavity fields.

Damping acts on the fields, (ω, V) and (B, A). A weight has then received a running average of past
g, and an example one of past a, so those averages are what the reaction terms use. Damping a and g
alone would leave part of the reaction in, which stalls phase retrieval.
"""

from typing import Any

from ...arrays import Array
from ...compiled.jit import formula, kernel
from ...iterative.damping import blend


@formula
def cavity_mean(Fa: float, V: float, g: float) -> float:
    """Return ω = F a − V g, the mean of a pre-activation without its own label."""
    onsager_reaction = V * g
    return Fa - onsager_reaction


@formula
def cavity_field(Ftg: Any, A: Any, a: Any) -> Any:
    """Return B = Fᵀ g + A a, the field on a weight without its own effect on g."""
    onsager_reaction = -A * a
    return Ftg - onsager_reaction


@kernel
def update_cavity(
    omega: Array, V: Array, sums: Array, g: Array, damped_g: Array, rate: float
) -> None:
    """Move ω and V towards those of the rows F a and F² v of `sums`, and `damped_g` towards g."""
    Fa, new_V = sums[0], sums[1]
    for mu in range(g.size):
        damped_g[mu] = blend(damped_g[mu], g[mu], rate)
        omega[mu] = blend(omega[mu], cavity_mean(Fa[mu], new_V[mu], damped_g[mu]), rate)
        V[mu] = blend(V[mu], new_V[mu], rate)
