from . import diagnostics as diagnostics
from . import plot as plot
from .description import Scan as Scan
from .model import Instance as Instance
from .model import Model as Model
from .model import channels as channels
from .model import priors as priors
