"""Counts that a limit cut, and what pcntr left out because a runtime is not on the safe list."""

import json

import pytest

from pcntr.doctor import examine
from pcntr.report import report

BOUND = {"source": "wrappers", "fidelity": "lower bound", "reason": "a limit of a later release"}
CUTS = {
    "contexts": {"warnings": [{"id": "max-contexts", "message": "too many"}]},
    "memory": {"warnings": [{"id": "out-of-memory", "message": "no memory"}]},
    "memory beside direct access": {"warnings": [{"id": "out-of-memory", "message": "none"}], "direct_access": True},
    "disk": {"warnings": [{"id": "write", "message": "the disk is full"}]},
    "provenance": {"counters": {"call": {"issued_write": BOUND}}},
}


def with_metadata(handmade, name, keys):
    made = handmade(2, name)
    for pe in made:
        pe.sample(5, issued_write=200, bytes_written=1600).peer(0, writes=200).site(calls=200)
    made[1].metadata |= keys
    return made


@pytest.mark.long_variants
@pytest.mark.parametrize("cut", CUTS)
def test_cut_counts_are_marked_everywhere_and_pass_no_check(handmade, cli, cut):
    whole, part = with_metadata(handmade, "whole", {}).write(), with_metadata(handmade, "cut", CUTS[cut]).write()
    for path, bounded in ((whole, False), (part, True)):
        assert json.loads(cli("summary", path, "--json").stdout)["lower_bounds"] is bounded
        assert ("counts are lower bounds" in cli("summary", path).stdout) is bounded
        assert ("Counts are lower bounds" in cli("top", path).stdout) is bounded
        assert ("≥ 400" in cli("compare", whole, path).stdout) is bounded
        assert cli("compare", whole, path, "--fail-on", "operations").exit_code == (3 if bounded else 0)
        assert cli("compare", path, whole, "--fail-on", "operations").exit_code == (3 if bounded else 0)


def test_the_report_marks_cut_counts(handmade):
    page = report(with_metadata(handmade, "cut", CUTS["contexts"]).load())
    assert "≥ 400" in page
    assert "All counts are lower bounds, because more contexts were live" in page
    assert "are exact" not in page


def test_direct_access_alone_is_a_lower_bound_that_passes(handmade, cli):
    made = with_metadata(handmade, "direct", CUTS["provenance"] | {"direct_access": True})
    assert made.load().lower_bounds
    assert cli("compare", made.directory, made.directory, "--fail-on", "operations").exit_code == 0


def test_merged_sites_bound_only_the_counts_of_a_site(handmade):
    run = with_metadata(handmade, "sites", {"warnings": [{"id": "max-sites", "message": "many"}]}).load()
    assert (run.lower_bounds, run.select(site="shmem_putmem").lower_bounds) == (False, True)


def test_what_was_left_out_comes_with_its_reason(handmade, cli):
    left_out = [
        {"action": "tool-interface", "subject": "MPICH 4.3", "lacks": "the depths of message queues"},
        {"action": "poll-counters", "subject": "psm3", "lacks": "the target counter"},
    ]
    made = with_metadata(handmade, "run", {"left_out": left_out, "queues": False})
    (made.write() / "pe-000001.messages.csv").write_text(
        "time_ns,pe,communicator,peer,issued_send,completed_send,bytes_sent,issued_receive,completed_receive,"
        "bytes_received\n9,1,comm:1,0,1,1,8,0,0,0\n"
    )
    for text in (cli("summary", made.directory, "--verbose").stdout, report(made.load()).replace("&#39;", "'")):
        assert text.count("because MPICH 4.3 is not on pcntr's safe list") == 1
        assert text.count("because psm3 is not on pcntr's safe list") == 1
        assert "MPI_T variables" not in text


@pytest.mark.parametrize(("minor", "status"), [(0, "absent"), (1, "ok"), (10, "ok"), (11, "absent")])
def test_doctor_agrees_with_the_safe_list(tmp_path, minor, status):
    shim = tmp_path / "pcntr-exec"
    row = "tool-interface\treads MPI_T\tOpen MPI\t4.1\t4.10\ta test"
    shim.write_text(f'#!/bin/sh\n[ "$1" = --safe-list ] && echo "{row}" || echo {tmp_path}/libpcntr-mpi.so\n')
    shim.chmod(0o755)
    (tmp_path / "pkgconfig").mkdir()
    (tmp_path / "pkgconfig/pcntr-mpi.pc").write_text(f"runtime_include={tmp_path}\n")
    macros = {"MPI_VERSION": 3, "OMPI_MAJOR_VERSION": 4, "OMPI_MINOR_VERSION": minor}
    (tmp_path / "mpi.h").write_text("".join(f"#define {name} {value}\n" for name, value in macros.items()))
    assert [check.status for check in examine(str(shim))["MPI"] if check.id == "queue-depths"] == [status]
