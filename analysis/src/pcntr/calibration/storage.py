"""The calibration file. docs/reference/calibration.md describes its keys."""

import json
import math
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pcntr.calibration.fit import Fit
from pcntr.calibration.model import APIS, STEPS, TRANSFER_KINDS, WINDOWS, Calibration, CalibrationError, Model, Transfer
from pcntr.output import replacing

FILE_NAME = "pcntr-calibration.json"
FORMAT = 1


def find(run_directory: str | os.PathLike[str]) -> Path | None:
    """Returns the path of the calibration file in `run_directory`, or else beside it; None if there is none."""
    directory = Path(run_directory).resolve()
    return next((path for path in (directory / FILE_NAME, directory.parent / FILE_NAME) if path.is_file()), None)


def load(path: str | os.PathLike[str]) -> Calibration:
    """Returns the calibration in the file at `path`. Raises `CalibrationError` if it is missing or not one."""
    try:
        document = json.loads(Path(path).read_bytes())
        if int(document["format"]) > FORMAT:
            raise CalibrationError(f"{path} has calibration format {document['format']}, which needs a newer pcntr")
        models = tuple(_read_model(model) for model in document["models"])
        if len({(model.api, model.same_host) for model in models}) < len(models):
            raise ValueError("it has two models with the same api and same_host; remove one")
        return Calibration(models)
    except OSError as error:
        raise CalibrationError(f"cannot read {path}: {error.strerror}") from error
    except KeyError as error:
        raise CalibrationError(f"{path} is not a calibration: it has no {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise CalibrationError(f"{path} is not a calibration: {error}") from error


def save(calibration: Calibration, path: str | os.PathLike[str]) -> None:
    """Writes `calibration` to the file at `path`, which is replaced only once the new one is whole."""
    with replacing(path) as file:
        file.write(to_json(calibration).encode() + b"\n")


def to_json(calibration: Calibration) -> str:
    return json.dumps({"format": FORMAT, "models": [_write_model(model) for model in calibration.models]}, indent=1)


def _write_fit(fit: Fit) -> dict[str, Any]:
    return vars(fit) | {"quality": fit.quality, "median_error": fit.median_error, "worst_error": fit.worst_error}


def _write_model(model: Model) -> dict[str, Any]:
    return vars(model) | {
        "transfers": {kind: vars(cost) | {"fit": _write_fit(cost.fit)} for kind, cost in model.transfers.items()},
        "synchronization": {name: _write_fit(fit) for name, fit in model.synchronization.items()},
    }


def _amount(value: Any, *, may_be_zero: bool = True) -> float:
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not may_be_zero):
        raise ValueError(f"{value!r} cannot be a cost")
    return number


def _one_of(choices: Collection[str], what: str, value: Any) -> str:
    if (choice := str(value).strip().lower()) not in choices:
        raise ValueError(f"{what} is {value!r}, and must be one of {', '.join(choices)}")
    return choice


def _read_fit(fit: dict[str, Any]) -> Fit:
    result = Fit(
        _amount(fit["intercept"]),
        None if fit["slope"] is None else _amount(fit["slope"]),
        tuple((int(_amount(x, may_be_zero=False)), _amount(time, may_be_zero=False)) for x, time in fit["points"]),
    )
    _amount(result.seconds(1), may_be_zero=False)
    return result


def _read_transfer(transfer: dict[str, Any]) -> Transfer:
    overlap = None if transfer["overlap"] is None else _amount(transfer["overlap"])
    return Transfer(_read_fit(transfer["fit"]), _amount(transfer["gap"], may_be_zero=False), overlap)


def _read_model(model: dict[str, Any]) -> Model:
    return Model(
        api=_one_of(APIS, "api", model["api"]),
        same_host=_one_of(("true", "false", "1", "0"), "same_host", model["same_host"]) in ("true", "1"),
        runtime=str(model["runtime"]),
        window=model["window"] and _one_of(WINDOWS, "window", model["window"]),
        pes=int(model["pes"]),
        hosts=int(model["hosts"]),
        launcher=tuple(map(str, model["launcher"])),
        measured_at=str(model["measured_at"]),
        transfers={
            _one_of(TRANSFER_KINDS, "a transfer", kind): _read_transfer(transfer)
            for kind, transfer in model["transfers"].items()
        },
        synchronization={
            _one_of(STEPS, "a synchronization", name): _read_fit(fit) for name, fit in model["synchronization"].items()
        },
    )
