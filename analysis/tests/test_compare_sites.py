"""Sites, noise and scaling in a comparison. Runs are given as `describe` returns them, so that times are exact."""

import random

import pytest

from pcntr.present.comparison import METRICS, RuleError, compare, parse_rule
from pcntr.present.text.comparison import comparison_lines


def site(line, seconds, call="MPI_Put", function="solve", **keys):
    place = {"site": f"app.c:{line}", "call": call, "function": function, "file": "/src/app.c", "line": line}
    place["kind"] = "write" if call == "MPI_Put" else "barrier"
    return (
        place
        | {
            "seconds": seconds,
            "waiting_seconds": 0,
            "unknown_seconds": 0,
            "code_seconds": 0,
            "calls": 100,
            "bytes": 800,
        }
        | keys
    )


def finding(seconds, id="small-messages", line=10):
    return {"id": id, "severity": "major" if seconds >= 0.5 else "note", "site": f"app.c:{line}", "seconds": seconds}


def run(*sites, seconds=10.0, pes=2, findings=(), interval=0.003, efficiency=(1, 1)):
    """Unless it says otherwise, a run of 10 s that was sampled every 3 ms."""
    balance, communication = efficiency
    return {
        **{"path": "/runs/one", "pes": pes, "complete": True, "lower_bounds": False, "warnings": [], "phases": {}},
        "metrics": dict.fromkeys(METRICS) | {"seconds": seconds, "library_seconds": sum(of["seconds"] for of in sites)},
        "efficiency": {"parallel": balance * communication, "load_balance": balance, "communication": communication},
        **{"interval_seconds": interval, "sites": list(sites), "findings": list(findings)},
    }


def failures(rule, *sides):
    return [failure["message"] for failure in compare(sides, [parse_rule(rule)])["failures"]]


def matched(before, after):
    rows = compare([run(*before), run(*after)])["sites"]
    return sorted((*([int(name[6:]) for name in side] for side in row["sites"]), row["matched_by"]) for row in rows)


def test_a_description_saved_by_an_earlier_release_can_be_compared():
    older = {key: run()[key] for key in ("path", "pes", "complete", "warnings", "metrics", "phases", "findings")}
    assert not failures("major", older, run(site(10, 1)))


def test_sites_are_followed_across_a_rebuild():
    assert matched([site(10, 1), site(11, 2)], [site(11, 1), site(12, 2)]) == [
        ([10], [11], "order"),
        ([11], [12], "order"),
    ]
    assert matched([site(10, 1)], [site(10, 1), site(20, 1)]) == [([], [20], "line"), ([10], [10], "line")]
    assert matched([site(10, 1)], [site(10, 1, function="other")]) == [([], [10], "line"), ([10], [], "line")]


def test_sites_that_cannot_be_told_apart_are_compared_together():
    assert matched([site(10, 1), site(20, 1)], [site(12, 1), site(15, 1), site(24, 1)]) == [
        ([10, 20], [12, 15, 24], "function")
    ]
    before, swapped = [site(10, 1), site(20, 3, calls=7)], [site(12, 3, calls=7), site(22, 1)]
    assert matched(before, swapped) == [([10, 20], [12, 22], "function")]
    assert failures("sites", run(*before), run(*swapped)) == []


def test_a_slower_site_is_named_by_its_new_line():
    before = run(site(10, 4), site(20, 1, "MPI_Barrier", code_seconds=3))
    after = run(site(13, 4.8), site(23, 1.05, "MPI_Barrier", code_seconds=5), seconds=12.85)
    assert [message.partition(" (")[0] for message in failures("sites", before, after)] == [
        "code after app.c:23 MPI_Barrier went from 3 s to 5 s",
        "app.c:13 MPI_Put went from 4 s to 4.8 s",
    ]
    assert (len(failures("sites:30%", before, after)), failures("sites", after, before)) == (1, [])
    text = " ".join(" ".join(comparison_lines(compare([before, after]), checked=False)).split())
    assert "app.c:13 MPI_Put 4 s at app.c:10 4.8 s (+20.0%) SLOWER" in text
    assert "app.c:23 MPI_Barrier 1 s at app.c:20 1.05 s (within noise)" in text


def test_few_samples_prove_little():
    for rule in ("sites", "library_seconds:10%"):
        for interval, fails in ((0.003, True), (0.3, False)):
            assert bool(failures(rule, *(run(site(10, of), interval=interval) for of in (4, 5)))) is fails
    assert "cannot be checked" in failures("sites", run(), run() | {"sites": None})[0]


def test_a_call_that_waits_may_vary_more_than_a_transfer():
    for call, after, fails in (("MPI_Put", 2, True), ("MPI_Barrier", 2, False), ("MPI_Barrier", 3, True)):
        assert bool(failures("sites", run(site(10, 1, call)), run(site(10, after, call)))) is fails


def test_the_spread_between_runs_is_noise():
    def side(*times):
        return [run(site(10, seconds - 5), seconds=seconds) for seconds in times]

    for rule in ("seconds:5%", "sites"):
        assert failures(rule, side(10, 10.1, 9.9), side(11, 11.1, 10.9))
        result = compare([side(10, 12, 8), side(11, 13, 9)], [parse_rule(rule)])
        assert (result["failures"], len(result["within_noise"])) == ([], rule != "sites")
    assert result["runs"][1]["metrics"]["seconds"] == 11
    assert failures("seconds:10%", side(10, 11, 9), side(12, 13, 11))
    with pytest.raises(RuleError, match="differ in their number of PEs"):
        compare([[run(), run(pes=4)], run()])


@pytest.mark.parametrize("rule", ["major", "finding", "small-messages"])
def test_a_finding_that_crosses_a_threshold_by_chance_is_not_new(rule):
    def with_finding(seconds, **keys):
        return run(site(10, seconds, **keys), findings=[finding(seconds)])

    unreported = run(site(10, 0.49))
    assert not failures(rule, with_finding(0.49), with_finding(0.52))
    assert not failures(rule, unreported, with_finding(0.52))
    assert failures(rule, unreported, with_finding(2))
    assert failures(rule, unreported, with_finding(0.52, calls=1000))
    assert bool(failures(rule, with_finding(0.49), with_finding(2))) is (rule == "major")
    assert not failures(rule, [unreported] * 3, [unreported, with_finding(2), unreported])
    assert failures(rule, [unreported] * 3, [with_finding(2), with_finding(2), with_finding(2)])


def test_a_finding_from_counts_is_new_whatever_the_time():
    assert failures("finding", run(site(10, 1)), run(site(10, 1), findings=[finding(0.01, "incast")]))


def test_sampling_alone_seldom_raises_an_alarm():
    chance = random.Random(1)

    def sampled_run():
        hits = chance.choices(range(4), (0.05, 0.2, 0.35, 0.4), k=300)
        sites = [site(10 * (at + 1), hits.count(at) / 30) for at in range(3)]
        return run(*sites, interval=1 / 30, findings=[finding(sites[0]["seconds"])])

    assert (
        sum(
            bool(failures("sites", *pair) + failures("major", *pair))
            for pair in [(sampled_run(), sampled_run()) for _ in range(200)]
        )
        <= 2
    )


def test_a_scaling_series_names_the_lost_efficiency_and_its_sites():
    def sites(put, barrier):
        return site(10, put), site(20, barrier, "MPI_Barrier", waiting_seconds=barrier)

    series = [
        run(*sites(1, 0), efficiency=(1, 0.9)),
        run(*sites(1, 2.7), pes=4, efficiency=(0.7, 0.9)),
        run(*sites(4, 0), pes=8, efficiency=(1, 0.6)),
    ]
    result = compare(series)
    lost = [
        [(of["efficiency"], [one["sites"] for one in of["sites"]]) for of in side["lost"]] for side in result["runs"]
    ]
    assert lost == [[], [("load_balance", [["app.c:20"]])], [("communication", [["app.c:10"]])]]
    text = "\n".join(comparison_lines(result, checked=False))
    assert (
        "On 4 PEs, load balance fell from 100% to 70%, at:\n  app.c:20 MPI_Barrier, from 0% to 27% of the run" in text
    )
