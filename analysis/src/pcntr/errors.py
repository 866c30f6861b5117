"""Faults in the user's input. The command line prints each as one line, without a traceback."""


class PcntrError(Exception):
    """Something the user can put right; the message names the cause."""


class RunError(PcntrError):
    """A run directory, or a file in it, cannot be read."""


class SelectionError(PcntrError, ValueError):
    """A layer, context, phase, site, PE or time range that the run does not have."""
