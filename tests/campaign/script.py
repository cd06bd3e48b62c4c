"""A user's script, with no main guard and a class of its own, for tests to start and kill.

Arguments: the file, the number of workers, and the seconds that each sweep takes.
"""

import os
import sys

from campaign.fakes import Hebb, Walk, campaign


class Mine(Hebb):
    """Defined in ``__main__``, where no worker can import it."""


class SlowWalk(Walk):
    """A walk whose speed is no part of its settings."""

    def advance(self, instance, state, seconds):
        pause, log = float(os.environ["WALK_PAUSE"]), os.environ["WALK_LOG"]
        return Walk(self.sweeps, pause=pause, log=log).advance(instance, state, seconds)


path, workers = sys.argv[1], int(sys.argv[2])
os.environ.update(WALK_PAUSE=sys.argv[3], WALK_LOG=f"{path}.log")
campaign({"walk": SlowWalk(60), "mine": Mine()}, instances=4).run(path, workers=workers)
