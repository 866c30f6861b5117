"""What carried a run's traffic, as plain data and as the phrases that the summary, the report and `compare` share."""

from dataclasses import dataclass
from typing import Any

from pcntr.analyses.transports import network
from pcntr.engine.frames import records
from pcntr.run import Run
from pcntr.units import format_bytes, plural


@dataclass(frozen=True)
class NetworkResults:
    """Of the whole run, whatever is selected."""

    transports: list[dict[str, Any]]
    """The rows of `Run.transports`."""
    libraries: list[str]
    components: list[str]
    sends: list[dict[str, Any]]
    """The rows of `Run.sends`."""
    emulated_operations: int | None
    emulated_bytes: int | None
    pairs_cut: bool

    def lanes(self, *, within_host: bool) -> str:
        """`tcp on lo (6 pairs)`, or an empty string."""
        return ", ".join(
            row["transport"]
            + (f" on {row['device']}" if row["device"] not in (None, "memory", "memory0", row["transport"]) else "")
            + f" ({'at least ' if self.pairs_cut else ''}{plural(row['pairs'], 'pair')})"
            for row in self.transports
            if row["within_host"] == within_host
        )

    @property
    def choices(self) -> dict[str, str]:
        """What the runtime chose, by label. A text is empty where nothing is known."""
        return {
            "Libraries": ", ".join(self.libraries),
            "Components": ", ".join(self.components),
            "Within a host": self.lanes(within_host=True),
            "Between hosts": self.lanes(within_host=False),
        }

    @property
    def facts(self) -> dict[str, str]:
        """The choices that are known, and what the library did besides reads and writes."""
        facts = self.choices | {"Sends": self._sent()}
        if self.emulated_operations:
            size = format_bytes(self.emulated_bytes or 0)
            facts["Emulated"] = f"{plural(self.emulated_operations, 'request')} with {size}, served by their targets"
        return {label: text for label, text in facts.items() if text}

    def _sent(self) -> str:
        if not self.sends:
            return ""
        issued, size, unsized = (
            sum(row[name] for row in self.sends) for name in ("issued_send", "bytes_sent", "unsized_sends")
        )
        text = f"{issued:,} with {'at least ' if unsized else ''}{format_bytes(size)}, the runtime's own included"
        peak = max(row["peak_pending_send"] or 0 for row in self.sends)
        return text + (f"; up to {peak:,} seen in flight on one PE" if peak else "")


def network_of(run: Run) -> NetworkResults:
    used = run.derived(network)
    return NetworkResults(
        records(used.transports),
        used.libraries,
        used.components,
        records(used.sends),
        used.emulated_operations,
        used.emulated_bytes,
        used.pairs_cut,
    )
