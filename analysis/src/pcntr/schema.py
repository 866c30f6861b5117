"""The names and limits of the run format. They are defined in `pcntr.format.schema`."""

from pcntr.format.schema import *  # noqa: F403
