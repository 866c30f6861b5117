"""The cost model that `pcntr calibrate` measures: load one, and price transfers with it."""

from pcntr.calibration.fit import Fit
from pcntr.calibration.model import Calibration, CalibrationError, Model, Transfer, transfer_kind
from pcntr.calibration.storage import FILE_NAME, find, load, save

__all__ = [
    "FILE_NAME",
    "Calibration",
    "CalibrationError",
    "Fit",
    "Model",
    "Transfer",
    "find",
    "load",
    "save",
    "transfer_kind",
]
