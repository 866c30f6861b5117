"""Transports and their findings, on hand-made runs with the hosts and devices that a test machine lacks."""

import pytest
from handmade import MS, HandmadeRun

from pcntr import schema
from pcntr.present.comparison.description import describe
from pcntr.present.results import results_of
from pcntr.present.text.summary import summary_lines

SHARED = [("posix", "memory"), ("tcp", "eth0")]
TCP = [("tcp", "eth0")]


def worker(pe):
    return f"{2**63 + pe:016x}"


def link(lanes, *peers):
    return {"lanes": [{"transport": name, "device": on} for name, on in lanes], "peers": list(map(worker, peers))}


def on_two_hosts(tmp_path, near, far, writes=1000, fast_device=None, emulated=0, own_writes=0):
    """PEs 0 and 1 share a host, and so do 2 and 3. Each reaches itself, its neighbour, and one PE of the other host."""
    run = HandmadeRun(tmp_path, 4)
    for pe in run:
        links = [link(TCP, pe.pe), link(near, pe.pe ^ 1), link(far, pe.pe ^ 2, 99)]
        ucx = {"version": "1.22", "workers": [worker(pe.pe)], "links": links}
        ucx |= {"emulated_operations": emulated, "emulated_bytes": 8 * emulated}
        pe.metadata |= {"host": f"host{pe.pe // 2}", "fabric": {"ucx": ucx, "fast_device": fast_device}}
        for layer, count in (("call", writes), ("fabric", writes + own_writes)):
            pe.sample(90, layer=layer, issued_write=count, bytes_written=8 * count)
        pe.site(calls=writes, bytes=8 * writes, ns=50 * MS).peer(pe.pe ^ 1, writes=writes, bytes_written=8 * writes)
    return run


def found(run):
    return {one.id: one for one in run.load().findings() if one.id in ("slow-transport", "emulated-rma")}


def test_workers_are_joined_to_pairs_of_pes(tmp_path):
    run = on_two_hosts(tmp_path, SHARED, [("rc_mlx5", "mlx5_0:1"), *TCP]).load()
    assert run.transports().drop(columns="library").to_numpy().tolist() == [
        ["posix", "memory", True, 2],
        ["tcp", "eth0", True, 2],
        ["rc_mlx5", "mlx5_0:1", False, 2],
        ["tcp", "eth0", False, 2],
    ]
    lines = [" ".join(line.split()) for line in summary_lines(results_of(run), verbose=True)]
    assert "Between hosts rc_mlx5 on mlx5_0:1 (2 pairs), tcp on eth0 (2 pairs)" in lines
    assert describe(run)["choices"]["Within a host"] == "posix (2 pairs), tcp on eth0 (2 pairs)"


@pytest.mark.parametrize(
    ("near", "far", "options", "where"),
    [
        (SHARED, TCP, {}, None),
        (SHARED, [("rc_mlx5", "mlx5_0:1"), *TCP], {"fast_device": "/dev/infiniband/uverbs0"}, None),
        (SHARED, TCP, {"fast_device": "/dev/infiniband/uverbs0"}, "between hosts"),
        (TCP, TCP, {}, "within a host"),
        (TCP, TCP, {"writes": 5}, None),
    ],
)
def test_tcp_is_slow_only_where_it_is_the_one_lane_and_something_faster_exists(tmp_path, near, far, options, where):
    finding = found(on_two_hosts(tmp_path, near, far, **options)).get("slow-transport")
    assert (finding is None) if where is None else (where in finding.message and finding.evidence["pairs"] == 2)


@pytest.mark.parametrize(("emulated", "own_writes", "is_found"), [(1000, 0, True), (900, 900, False), (200, 0, False)])
def test_the_runtimes_own_emulated_operations_are_no_finding(tmp_path, emulated, own_writes, is_found):
    run = on_two_hosts(tmp_path, SHARED, TCP, emulated=emulated, own_writes=own_writes)
    assert ("emulated-rma" in found(run)) == is_found


def blamed_for_emulation(tmp_path, emulated, *sites):
    """The call that is named and its time at stake. Each site is a call, its count, its bytes and its ms."""
    run = on_two_hosts(tmp_path, SHARED, TCP, emulated=emulated)
    for pe in run:
        pe.sites["sites"].clear()
        for number, (call, calls, size, ms) in enumerate(sites, 1):
            pe.site(call, offset=0x1000 * number, calls=calls, bytes=size, ns=ms * MS)
    finding = found(run.unhindered())["emulated-rma"]
    return finding.call, finding.seconds


def test_the_emulated_share_is_taken_from_the_slowest_line(tmp_path):
    sites = ("shmem_putmem", 700, 5600, 5), ("shmem_long_atomic_add", 300, 2400, 40)
    assert blamed_for_emulation(tmp_path, 300, *sites) == ("shmem_long_atomic_add", pytest.approx(0.04))


def test_a_put_larger_than_all_that_was_emulated_is_not_blamed(tmp_path):
    sites = ("shmem_putmem", 699, 5592, 5), ("shmem_long_atomic_add", 300, 2400, 20), ("shmem_putmem", 1, 8 << 20, 30)
    assert blamed_for_emulation(tmp_path, 300, *sites) == ("shmem_long_atomic_add", pytest.approx(0.02, rel=0.01))


def test_a_few_atomics_that_queue_behind_many_emulated_puts_are_not_blamed(tmp_path):
    sites = ("shmem_putmem", 995, 7960, 20), ("shmem_long_atomic_add", 5, 40, 60)
    assert blamed_for_emulation(tmp_path, 1000, *sites) == ("shmem_putmem", pytest.approx(0.08))


def test_sends_are_totals_and_a_peak_unless_completions_are_unknown(tmp_path):
    run = on_two_hosts(tmp_path, SHARED, TCP)
    for pe, last in ((run[0], 9), (run[1], None)):
        pe.row(schema.SENDS, time_ns=MS, issued_send=7, completed_send=2, bytes_sent=56, unsized_sends=0)
        pe.row(schema.SENDS, time_ns=2 * MS, issued_send=9, completed_send=last, bytes_sent=64, unsized_sends=1)
    rows = results_of(run.load()).network.sends
    assert [list(row.values()) for row in rows] == [[0, 9, 9, 64, 1, 5], [1, 9, None, 64, 1, None]]


@pytest.mark.parametrize(
    "fabric", [None, 3, {"ucx": []}, {"ucx": {"version": "1", "workers": ["x", 1], "links": [{}]}}]
)
def test_metadata_without_transports_gives_none(tmp_path, fabric):
    run = HandmadeRun(tmp_path, 2)
    for pe in run:
        pe.metadata["fabric"] = fabric
    assert run.load().transports().empty and not found(run)
