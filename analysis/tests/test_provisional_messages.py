"""Rows of messages add up, so a provisional one must never be counted beside the row that takes its place."""

import random

import pytest
from handmade import MS, status_of
from layouts import output_of

import pcntr
from host_layout import write_host
from pcntr import schema
from pcntr.live import Follower


def row(ms, sends):
    return f"{ms * MS},0,comm:1,0,{sends},{sends},{8 * sends},0,0,0\n".encode()


@pytest.fixture(params=["pe", "host"])
def write(request, handmade, tmp_path):
    made = handmade(1)
    made[0].metadata |= {"finished": False, "ended_by": None, "end_ns": None}
    made.write()

    def in_layout(appended, provisional):
        if request.param == "pe":
            path = made.directory / schema.file_name(0, schema.MESSAGES.suffix)
            path.write_bytes(schema.MESSAGES.header + b"\n" + appended + provisional)
            return made.directory
        output = output_of(made.directory, 0, 0)
        output.bodies[schema.MESSAGES], output.provisional[schema.MESSAGES] = appended, provisional
        (tmp_path / "host").mkdir(exist_ok=True)
        write_host(tmp_path / "host", "node", [output])
        return tmp_path / "host"

    return in_layout


def sends_in(directory):
    return int(pcntr.load(directory, cache=False).messages().totals["issued_send"].sum())


def test_following_gives_what_one_look_does(write):
    chance, follower = random.Random(1), Follower(0)
    appended, kept, sent = b"", 0, 0
    for second in range(20):
        for step in range(chance.choice([0, 0, 1, 3])):
            sent += chance.randrange(1, 9)
            appended, kept = appended + row(1000 * second + 100 * step + 1, sent - kept), sent
        sent += chance.choice([0, 5])
        directory = write(appended, row(1000 * second + 900, sent - kept) * (sent > kept))
        assert status_of(follower, directory).messages == sends_in(directory) == sent


@pytest.mark.parametrize("write", ["host"], indirect=True)
def test_a_pe_killed_before_it_replaced_its_provisional_rows(write):
    directory = write(row(100, 1) + row(1000, 20), row(900, 15))
    assert status_of(Follower(0), directory).messages == sends_in(directory) == 21
