"""The call layer on OpenSHMEM."""

import re

import pytest

from harness import succeed

SIZES = {
    **dict.fromkeys(["char", "schar", "uchar", "int8", "uint8"], 1),
    **dict.fromkeys(["short", "ushort", "int16", "uint16"], 2),
    **dict.fromkeys(["int", "uint", "float", "int32", "uint32"], 4),
    **dict.fromkeys(["long", "ulong", "longlong", "ulonglong", "double", "int64", "uint64", "size", "ptrdiff"], 8),
    "longdouble": 16,
}
TYPES = "|".join(SIZES)
# By operation: kind, arguments between the context and the PE, and elements.
OPERATIONS = {
    "put": ("write", "remote, local, 3", 3),
    "get": ("read", "local, remote, 3", 3),
    "put_signal": ("write", "remote, local, 3, flag, 1, SHMEM_SIGNAL_SET", 3),
    "iput": ("write", "remote, local, 2, 1, 5", 5),
    "iget": ("read", "local, remote, 2, 1, 5", 5),
    "ibput": ("write", "remote, local, 4, 4, 2, 3", 6),
    "ibget": ("read", "local, remote, 4, 4, 2, 3", 6),
    **dict.fromkeys(["p", "add", "and", "or", "xor", "set"], ("write", "remote, 1", 1)),
    "inc": ("write", "remote", 1),
    **dict.fromkeys(["g", "fetch", "fetch_inc", "finc"], ("read", "remote", 1)),
    **dict.fromkeys(["fetch_add", "fetch_and", "fetch_or", "fetch_xor", "fadd", "swap"], ("read", "remote, 1", 1)),
    **dict.fromkeys(["compare_swap", "cswap"], ("read", "remote, 1, 2", 1)),
}
NAME = re.compile(
    rf"shmemx?_(?P<ctx>ctx_)?(?:(?P<type>{TYPES})_(?P<atomic>atomic_)?(?P<typed>{'|'.join(OPERATIONS)})"
    r"|(?P<sized>i?b?(?:put|get))(?P<bits>mem|\d+)(?P<signal>_signal)?)(?P<nbi>_nbi)?"
)


def exported_names(program):
    library = next(word for word in succeed(["ldd", program]).split() if re.match(r"/.*/lib(oshmem|sma)\.so", word))
    return [line.split()[-1] for line in succeed(["nm", "-D", "--defined-only", library]).splitlines()]


def transfers_of(shmem):
    """Every transfer that the library exports, from its symbols and not from pcntr's tables."""
    ring = shmem.compile("shmem_ring.c")
    macros = succeed([shmem.compiler, "-dM", "-E", "-include", "shmem.h", "-x", "c", "/dev/null"])
    is_1_4 = re.search(r"define SHMEM_MINOR_VERSION 4\b", macros)
    for name in exported_names(ring):
        # Open MPI 5 exports calls of OpenSHMEM 1.5 that do nothing.
        if not (match := NAME.fullmatch(name)) or (is_1_4 and match["nbi"] and (match["atomic"] or "signal" in name)):
            continue
        kind, arguments, elements = OPERATIONS[match["typed"] or match["sized"] + (match["signal"] or "")]
        size = SIZES[match["type"]] if match["type"] else 1 if match["bits"] == "mem" else int(match["bits"]) // 8
        # With or without pcntr, Open MPI 4.1 overwrites its own stack in these.
        if "OSHMEM_MAJOR_VERSION 4" in macros and size == 4 and match["typed"] in ("compare_swap", "cswap"):
            continue
        first = ("SHMEM_CTX_DEFAULT, " if match["ctx"] else "") + (
            "local, " if match["atomic"] and match["nbi"] else ""
        )
        yield name, f"({name})({first}{arguments}, 1);", (kind, 1, elements * size, not match["nbi"])


def test_every_exported_transfer_counts_once(shmem, out, tmp_path):
    transfers = list(transfers_of(shmem))
    assert len(transfers) > 600
    source = tmp_path / "every_transfer.c"
    source.write_text(
        "#include <shmem.h>\n#include <shmemx.h>\nint main(void) {\nshmem_init();\n"
        "void *remote = shmem_calloc(1, 512), *local = shmem_calloc(1, 512), *flag = shmem_calloc(1, 8);\n"
        "shmem_barrier_all();\nif (shmem_my_pe() == 0) {\n"
        + "\n".join(call for _, call, _ in transfers)
        + "\n}\nshmem_barrier_all();\nshmem_free(flag);\nshmem_finalize();\nreturn 0;\n}\n"
    )
    job = shmem.watch(out, 2, shmem.compile(source, "-O0", "-Wno-deprecated-declarations"))

    sites = [site.raw for site in job.run.files(0).sites.sites if site.kind in ("read", "write")]
    counted = {site["call"]: (site["kind"], site["calls"], site["bytes"], site["blocking"]) for site in sites}
    assert counted == {name: expected for name, _, expected in transfers}
    origin, target = job.totals()
    for kind, bytes_column in (("write", "bytes_written"), ("read", "bytes_read")):
        sizes = [expected[2] for _, _, expected in transfers if expected[0] == kind]
        assert (origin[f"issued_{kind}"], origin[f"completed_{kind}"]) == (len(sizes), len(sizes))
        assert origin[bytes_column] == sum(sizes)
    assert (target["issued_write"], target["issued_read"], target["target"]) == (0, 0, len(transfers))


def test_what_completes_an_operation(shmem, out):
    job = shmem.watch(out, 2, shmem.compile("shmem_completion.c", linked=True))
    for context, writes, reads in (("default", 9, 5), ("ctx:1", 3, 1), ("ctx:2", 2, 1)):
        for row in job.totals(context=context):
            assert (row["issued_write"], row["completed_write"], row["delivered_write"]) == (writes,) * 3
            assert (row["issued_read"], row["completed_read"]) == (reads, reads)
            assert (row["peak_pending_write"], row["peak_pending_read"]) == (2, 1)


def test_a_line_that_leaves_its_only_peer_counts_at_the_next(shmem, out):
    job = shmem.watch(out, 2, shmem.compile("shmem_peers.c"))
    assert [row["target"] for row in job.totals()] == [2 * 15000, 2 * 25000]
    quarters = job.run.samples.query("layer == 'call'").groupby("pe")[["ops_q0", "ops_q2"]].max()
    assert quarters.to_numpy().tolist() == [[15000, 25000]] * 2


def test_a_team_numbers_its_peers_in_the_world(shmem, out):
    job = shmem.watch(out, 4, shmem.compile("shmem_teams.c"))
    if "no teams" in job.stdout:
        pytest.skip("an OpenSHMEM 1.5 runtime is absent")
    assert [(row["issued_write"], row["completed_write"], row["target"]) for row in job.totals()] == [
        (0, 0, 0),
        (1, 1, 2),
        (0, 0, 0),
        (1, 1, 0),
    ]


@pytest.mark.parametrize(("sharing", "peak"), [("shared", "bound"), ("own", "exact")])
def test_threads(shmem, out, sharing, peak):
    program = shmem.compile("shmem_contexts.c", "-pthread")
    job = shmem.watch(out, 2, program, sharing, 300, options=["--interval", "100us"])
    for row in job.totals():
        assert (row["issued_write"], row["completed_write"], row["delivered_write"]) == (1200, 1200, 1200)
        assert (row["issued_read"], row["completed_read"], row["target"]) == (12, 12, 1212)
        assert row["peak_pending_write"] == 10 if peak == "exact" else 10 <= row["peak_pending_write"] <= 40
    samples = job.run.samples.query("layer == 'call'")
    assert (samples.issued_write - samples.completed_write).between(0, 40 if peak == "bound" else 10).all()
    assert job.run.metadata(0)["contexts"][-1]["peak"] == peak


def test_contexts_beyond_the_budget_for_names_keep_their_totals(shmem, out):
    program = shmem.compile("shmem_contexts.c", "-pthread")
    job = shmem.watch(out, 1, program, "churn", 60, env={"PCNTR_MAX_OUTPUT": "64kB", "PCNTR_FABRIC": "off"})
    assert [(row["issued_write"], row["completed_write"], row["target"]) for row in job.totals()] == [(60, 60, 60)]
    assert job.totals(context="ctx:0")[0]["issued_write"] == job.run.metadata(0)["contexts_folded"] == 34


def test_a_hundred_thousand_contexts_lose_nothing_and_take_no_more_memory(shmem, out):
    program = shmem.compile("shmem_contexts.c", "-pthread")
    job = shmem.watch(out, 1, program, "churn", 100_000, env={"PCNTR_MAX_OUTPUT": "1MB"})
    assert [(row["issued_write"], row["completed_write"], row["target"]) for row in job.totals()] == [(100_000,) * 3]
    assert int(job.stdout) < 16  # bytes per context: half of the smallest block
    assert sum(path.stat().st_size for path in out.glob("pe-*")) < 1_000_000


def test_a_linked_program_samples_what_it_registers(shmem, out):
    program = shmem.compile("shmem_collect.c", linked=True)
    job = shmem.launch(out, 2, program)
    assert job.run.complete
    assert set(job.run.samples.query("layer == 'call'").context) == {"default", "ctx:1"}
    assert [(row["issued_write"], row["target"]) for row in job.totals()] == [(22, 22)] * 2

    everything = shmem.watch(out.with_name("watched"), 2, program)
    assert [row["issued_write"] for row in everything.totals()] == [4327] * 2
