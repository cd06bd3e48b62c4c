"""The ways in which a campaign ends early, or its file does not open."""


class CampaignError(RuntimeError):
    """A campaign could not be started, saved or finished. What it had saved is intact."""


class UnreadableFile(ValueError):
    """A file is damaged, is not glmsim's, or has changed while it was being read."""


class Interrupted(SystemExit, KeyboardInterrupt):
    """A signal stopped a campaign, after its work was saved.

    It is a ``KeyboardInterrupt`` to code that catches one, and a ``SystemExit`` so that a script
    ends with the shell's status for that signal and without a traceback.
    """
