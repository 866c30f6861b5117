"""Runs side by side, as `pcntr compare` sets them. The code is in `pcntr.present.comparison`."""

from pcntr.present.comparison import *  # noqa: F403
