"""What models are made of, in any family: priors, channels and losses, as compiled formulas."""

from . import channels, losses, priors

__all__ = ["channels", "losses", "priors"]
