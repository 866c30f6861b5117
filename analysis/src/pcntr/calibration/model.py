"""What a calibration holds, and the prices that follow from it."""

from dataclasses import dataclass

from pcntr.calibration.fit import Fit
from pcntr.errors import PcntrError

APIS = ("mpi", "shmem")
WINDOWS = ("allocate", "create")
STEPS = ("window", "fence", "pscw", "lock_shared", "lock_exclusive", "flush", "quiet", "barrier", "allocate")
TRANSFER_KINDS = ("put", "get", "atomic", "fetching_atomic")


class CalibrationError(PcntrError):
    """A calibration cannot be measured, read or saved. The message says why."""


def transfer_kind(*, reads: bool, atomic: bool) -> str:
    """The kind under which a call site's operations are priced."""
    return TRANSFER_KINDS[2 * atomic + reads]


@dataclass(frozen=True)
class Transfer:
    """The cost of one kind of operation, in seconds."""

    fit: Fit  # of one operation and its completion, against its bytes
    gap: float  # between small operations that are completed together
    overlap: float | None  # the share of a 1 MiB transfer that other work can hide; None for atomics

    @property
    def latency(self) -> float:
        return self.fit.intercept

    @property
    def per_byte(self) -> float | None:
        return self.fit.slope

    @property
    def message_rate(self) -> float:
        return 1 / self.gap

    def seconds(self, operations: float, bytes: float, *, one_at_a_time: bool = False) -> float:
        """Returns the time of `operations` with `bytes` in all. If `one_at_a_time`, each pays the whole latency."""
        if operations <= 0:
            return 0.0
        spacing = self.latency if one_at_a_time else self.gap
        return self.latency + max(operations - 1, 0) * spacing + bytes * (self.per_byte or 0.0)


@dataclass(frozen=True)
class Model:
    """One API, measured either within a host or between hosts."""

    api: str
    same_host: bool
    runtime: str
    window: str | None
    pes: int
    hosts: int
    launcher: tuple[str, ...]
    measured_at: str
    transfers: dict[str, Transfer]
    synchronization: dict[str, Fit]


@dataclass(frozen=True)
class Calibration:
    """The measured models of a machine: at most one for each API, within a host and between hosts."""

    models: tuple[Model, ...] = ()

    def model(self, api: str, *, same_host: bool) -> Model | None:
        """Returns the model of `api` (`mpi` or `shmem`) for PEs on the `same_host` or not; None if not measured."""
        if api not in APIS:
            raise ValueError(f"api must be one of {', '.join(APIS)}, not {api!r}")
        return next((model for model in self.models if (model.api, model.same_host) == (api, same_host)), None)

    def price(
        self, api: str, kind: str, operations: float, bytes: float, *, same_host: bool, one_at_a_time: bool = False
    ) -> float | None:
        """Returns the seconds that `operations` transfers with `bytes` in all should take; None if not measured.

        `api` and `same_host` choose the model, and `kind` is `put`, `get`, `atomic` or `fetching_atomic`.
        `one_at_a_time` says that each transfer is completed before the next is issued.
        """
        if kind not in TRANSFER_KINDS:
            raise ValueError(f"kind must be one of {', '.join(TRANSFER_KINDS)}, not {kind!r}")
        model = self.model(api, same_host=same_host)
        if model is None or kind not in model.transfers:
            return None
        return model.transfers[kind].seconds(operations, bytes, one_at_a_time=one_at_a_time)

    def updated(self, newer: "Calibration") -> "Calibration":
        """Returns these models, with those of the same API and locality replaced by the ones in `newer`."""
        kept = tuple(model for model in self.models if newer.model(model.api, same_host=model.same_host) is None)
        return Calibration(kept + newer.models)
