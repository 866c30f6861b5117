"""The report's section on what carried the traffic."""

from pcntr.present.page.blocks import Fact, FactList, Section, Text
from pcntr.present.results import Results

_HINT = "The transports are those that the network library could choose from. These figures are of the whole run."


def network(of: Results) -> Section:
    facts = [Fact(label, text) for label, text in of.network.facts.items()]
    return Section("transports", "Transports", [FactList(facts, "list"), Text(_HINT, "hint")] if facts else [])
