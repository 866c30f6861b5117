"""The matrix and imbalance of two-sided messages, which stay apart from the one-sided ones."""

import re

import pytest
from handmade import MS

import pcntr
from pcntr import plot, schema
from pcntr.report import report
from pcntr.summary import summarize


def message(pe, peer, ms=10, communicator="comm:1", **counts):
    pe.tables.setdefault(schema.MESSAGES, [])
    counts = dict.fromkeys(schema.MESSAGE_COUNTERS, 0) | counts
    pe.row(schema.MESSAGES, time_ns=ms * MS, communicator=communicator, peer=peer, **counts)


@pytest.fixture
def gather(handmade):
    """PEs 1 and 2 send to PE 0, which receives from any source and sends once to itself. PE 3 only puts."""
    made = handmade(4)
    for pe in made:
        pe.sample(5, issued_write=7 * (pe.pe == 3), bytes_written=56 * (pe.pe == 3))
    made[3].peer(1, writes=7, bytes_written=56)
    for sender, ms, communicator, sends in ((1, 10, "comm:1", 2), (1, 60, "comm:2", 8), (2, 10, "comm:1", 1)):
        message(made[sender], 0, ms, communicator, issued_send=sends, bytes_sent=100 * sends)
        message(made[0], sender, ms, communicator, completed_receive=sends, bytes_received=100 * sends)
    message(made[0], None, issued_receive=11)
    message(made[0], 0, issued_send=1, bytes_sent=4, completed_receive=1)
    message(made[2], None, issued_send=5, bytes_sent=5)
    return made.load()


def test_the_matrix_counts_each_message_once_at_its_sender(gather):
    result = gather.matrix(two_sided=True)
    assert result.pairs.to_numpy().tolist() == [[0, 0, 1, 4], [1, 0, 10, 1000], [2, 0, 1, 100]]
    assert result.by_host["bytes"].sum() == 1104
    assert gather.matrix(two_sided=True, start="50ms").dense("bytes")[0].tolist() == [0, 800, 0, 0]
    assert gather.matrix().dense().to_numpy().sum() == 7


def test_imbalance_counts_the_pes_that_sent_nothing(gather):
    result = gather.imbalance(two_sided=True)
    columns = ["operations", "bytes", "target", "self_operations"]
    assert result.table[columns].to_numpy().tolist() == [[1, 4, 12, 1], [10, 1000, 0, 0], [6, 105, 0, 0], [0, 0, 0, 0]]
    assert result.metrics.loc["target", ["max_over_mean", "max_pe"]].tolist() == [4, 0]
    assert gather.imbalance().table["operations"].tolist() == [0, 0, 0, 7]


def test_a_window_or_the_fabric_has_no_messages(gather):
    assert "not per window" in gather.matrix(two_sided=True, context="default").unavailable
    assert gather.imbalance(two_sided=True, context="default").table["bytes"].isna().all()
    with pytest.raises(pcntr.SelectionError, match="only the call layer"):
        gather.imbalance("fabric", two_sided=True)


def test_a_stencil_of_messages_shows_its_grid(handmade):
    made = handmade(6)
    for pe in made:
        for peer in range(6):
            if abs(peer // 3 - pe.pe // 3) + abs(peer % 3 - pe.pe % 3) == 1:
                message(pe, peer, issued_send=10, bytes_sent=80)
    run = made.load()
    assert run.imbalance(two_sided=True).on_grid().to_numpy().tolist() == [[20, 30, 20]] * 2
    assert run.imbalance().grid is None


def test_the_figures_say_that_they_show_messages(gather):
    assert plot.matrix(gather, two_sided=True).axes[0].images[0].get_array().sum() == 1104
    assert plot.imbalance(gather, two_sided=True).axes[2].get_title() == "Messages received: max/mean 4.00"


def test_the_summary_and_the_report_show_them(gather, cli):
    text = cli("summary", gather.path, "--verbose").stdout
    assert re.search(r"Max/mean +sends 2.35 \(\w+ 1\), .* receives 4.00 \(\w+ 0\)", text)
    assert summarize(gather)["messages"]["imbalance"]["bytes"]["max"] == 1000
    assert "Messages from each sender to each receiver" in report(gather)
