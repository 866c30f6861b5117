"""`function=`: the calls made in a function or under it."""

import json

import pytest
from handmade import MS

import pcntr
from pcntr.callsites.functions import plain_name
from pcntr.format import symbols

CHAINS = {
    0x10: [("exchange", 5)],
    0x20: [("app::solve(int)", 10)],
    0x30: [("verify", 20), ("main", 31)],
    0x40: [("main", 30)],
    0x50: [("verify", 21), ("main", 31)],
}


@pytest.fixture
def run(handmade):
    """`solve` makes three quarters of the puts in `exchange`. `verify` is inlined, and makes the rest."""
    made = handmade(2)
    for pe in made:
        stacks = [
            {"calls": 300, "bytes": 2400, "frames": [[0, 0x10], [0, 0x20], [0, 0x40]]},
            {"calls": 100, "bytes": 5600, "frames": [[0, 0x10], [0, 0x30]]},
        ]
        pe.site(offset=0x10, calls=400, bytes=8000, ns=40 * MS, stacks=stacks)
        pe.site("shmem_getmem", "read", 0x50, calls=50, bytes=400, ns=20 * MS)
        pe.sites["phases"] = [{"phase": 0, "entries": 1, "ns": 100 * MS, "library_ns": 60 * MS}]
        pe.metadata["collector"]["wakeups"] = 1000
    addresses = {
        str(at): [{"function": function, "file": "/app.c", "line": line} for function, line in chain]
        for at, chain in CHAINS.items()
    }
    module = made[0].metadata["modules"][0] | {"addresses": addresses}
    (made.unhindered().write() / symbols.FILE_NAME).write_text(json.dumps({"format": 1, "modules": [module]}))
    return pcntr.load(made.directory)


@pytest.mark.parametrize(
    ("name", "calls", "size", "ms"),
    [
        ("solve", {"app.c:5": 600}, 4800, 30),
        ("app::solve", {"app.c:5": 600}, 4800, 30),
        ("verify", {"app.c:5": 200, "app.c:21": 100}, 12_000, 30),
        ("exchange", {"app.c:5": 800}, 16_000, 40),
        ("main", {"app.c:5": 800, "app.c:21": 100}, 16_800, 60),
    ],
)
def test_sites_totals_and_the_account_follow_the_function(run, name, calls, size, ms):
    part = run.select(function=name)
    assert dict(part.sites()[["site", "calls"]].to_numpy().tolist()) == calls
    assert part.totals()[["bytes_written", "bytes_read"]].sum().sum() == size == part.phase_totals()["bytes"].sum()
    assert part.times()["library_seconds"].tolist() == pytest.approx([ms / 1000] * 2)
    assert part.account().sites["seconds"].sum() == pytest.approx(ms / 1000)
    assert str(part.selection) == f"function {name}"


def test_narrowing_twice_keeps_what_both_have(run):
    assert run.select(function="verify").sites(function="exchange")["calls"].tolist() == [200]
    assert run.sites(function="verify", site="shmem_putmem")["calls"].tolist() == [200]
    with pytest.raises(pcntr.SelectionError, match="nothing is left of function verify"):
        run.select(function="solve").select(function="verify")


@pytest.mark.parametrize(
    ("name", "hint"), [("verfy", "did you mean verify?"), ("", "under app::solve, exchange, main")]
)
def test_an_unknown_function_is_named(run, name, hint):
    with pytest.raises(pcntr.SelectionError) as error:
        run.select(function=name)
    assert f"function {name!r}" in str(error.value) and hint in str(error.value)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("solve.constprop.0", "solve"),
        ("solve._omp_fn.1", "solve"),
        ("__halo_MOD_swap", "halo::swap"),
        ("void Grid<std::pair<int, int> >::swap<3>(int (*)(int)) const [clone .isra.0]", "Grid::swap"),
        ("(anonymous namespace)::swap(int)", "swap"),
    ],
)
def test_a_function_goes_by_its_name_in_the_source(symbol, name):
    assert plain_name(symbol) == name


def test_findings_keep_the_functions_part_of_their_stake(run):
    def stakes(**where):
        return {finding.site: finding.seconds for finding in run.findings(**where)}

    whole = stakes()
    assert whole.keys() == {"app.c:5", "app.c:21"}
    assert stakes(function="solve") == pytest.approx({"app.c:5": 0.75 * whole["app.c:5"]})
    assert stakes(function="verify") == pytest.approx(whole | {"app.c:5": 0.25 * whole["app.c:5"]})
    assert stakes(function="main") == whole
