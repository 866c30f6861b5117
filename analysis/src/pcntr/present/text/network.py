"""The summary's section on what carried the traffic."""

from collections.abc import Iterator

from pcntr.present.results import Results


def network_lines(of: Results) -> Iterator[str]:
    if facts := of.network.facts:
        yield "Transports"
        yield from (f"  {label:<14} {text}" for label, text in facts.items())
