"""Real jobs that hang or lose a PE. bench/random_hangs.py runs many more generated ones."""

import pytest

import pcntr
from generated_hangs import PLANTS, explained, generate, until_halted
from harness import CUSTOM, MPI_RUNTIMES, PROGRAMS, SHMEM_RUNTIMES, Runtime
from marks import site
from pcntr.live import Job

pytestmark = pytest.mark.long_variants


@pytest.fixture(scope="session", params=[*SHMEM_RUNTIMES, MPI_RUNTIMES[0]])
def runtime(request):
    return Runtime(request.param)


def program(runtime):
    return runtime.compile("hangs.c", *(["-DSHMEM"] if runtime.api == "shmem" else []))


def has_why(look):
    return any(finding["evidence"].get("why") for finding in look["findings"])


@pytest.mark.parametrize(("api", "why"), [(api, why) for api, whys in PLANTS.items() for why in whys])
def test_each_kind_of_mismatch_in_top_and_after_sigkill(tmp_path, api, why):
    runtime = Runtime((SHMEM_RUNTIMES if api == "shmem" else MPI_RUNTIMES)[0])
    planted = generate(api, 2, why, most_steps=300)
    live, after = explained(runtime, tmp_path, planted, ["--layout", "host" if planted.odd % 2 else "pe"])
    assert (live["evidence"]["why"], after.id, after.evidence["why"]) == (why, "stalled", why), (planted, after.message)
    assert planted.odd in after.pes and after.site.startswith("hang.c:")
    fixed = runtime.watch(tmp_path / "fixed", planted.pes, tmp_path / "hang", "fixed").run
    assert fixed.complete and not {"stalled", "died"} & {finding.id for finding in fixed.findings()}


@pytest.mark.long
def test_a_pe_that_spins_comes_first_with_its_stack_and_its_time_gets_no_advice(runtime, out):
    def is_shown(look):
        return [group["pes"] for group in look["groups"]] == [(1,), (0, 2)] and look["seconds"] > 5

    look = until_halted(runtime, out, 3, program(runtime), "spin", is_ready=is_shown)
    assert look["findings"] == []
    run = pcntr.load(out)
    stalled, *others = run.findings()
    assert (stalled.id, stalled.evidence["why"], stalled.site) == ("stalled", None, site("hangs.c", "last"))
    assert [group.pes for group in stalled.groups] == [(1,), (0, 2)]
    if run.metadata(1)["code"]["refusal"] is None:
        for caller, spinner in (stalled.groups[0].stack, look["groups"][0]["stack"]):
            assert (caller, spinner.split()[0]) == (f"main at {site('hangs.c', 'converge')}", "converge")
    assert all(finding.seconds < stalled.evidence["since_seconds"] for finding in others)
    assert not [finding for finding in others if stalled.site in (finding.site, *finding.related_sites)]
    assert [pe["messages" if runtime.api == "mpi" else "writes"] for pe in look["status"]] == [40] * 3


@pytest.mark.long
def test_a_skipped_last_barrier_on_two_hosts(runtime, out):
    if CUSTOM:
        pytest.skip("test/hosts needs a launcher that it knows")
    env = {"LAUNCH_HOSTS": "2", "HOST_OFFSET": "2"}
    (finding,) = until_halted(runtime, out, 4, program(runtime), "skip", env=env, is_ready=has_why)["findings"]
    assert (finding["evidence"]["why"], finding["pes"]) == ("different-collectives", (1,))
    assert "41" in finding["message"] and site("hangs.c", "last") in finding["message"]


def test_a_pe_that_exits_is_named_with_its_last_call(mpi, out):
    died = mpi.watch(out, 2, program(mpi), "exit", check=False).run.findings()[0]
    assert (died.id, died.pes, died.site) == ("died", (1,), site("hangs.c", "step"))


def test_a_pe_that_crashes_is_named_or_unknown_and_never_a_stall(runtime, out):
    died, *others = runtime.watch(out, 2, program(runtime), "crash", check=False).run.findings()
    assert died.id == "died" and died.pes in [(1,), ()]
    assert bool(died.pes) != ("cannot tell which" in died.message)
    assert not [of for of in others if of.id == "stalled" or site("hangs.c", "last") in (of.site, *of.related_sites)]


def test_a_job_that_pauses_and_goes_on_withdraws_its_description(one_mpi, out):
    run = one_mpi.watch(out, 2, program(one_mpi), "pause").run
    assert run.complete and [run.metadata(pe)["standstill"] for pe in (0, 1)] == [None, None]
    assert Job(out).look()["findings"] == []


@pytest.mark.parametrize("source", ["hangs.f90", "hangs.py"])
def test_the_lines_of_fortran_and_python(out, source):
    if source == "hangs.py":
        runtime, words = Runtime("openmpi"), ["/usr/bin/python3", PROGRAMS / source]
    else:
        runtime = Runtime("mpich")
        words = [runtime.compile(source, name="hangs_fortran", compiler="mpif90.mpich")]
    (finding,) = until_halted(runtime, out, 2, *words, is_ready=has_why)["findings"]
    assert (finding["evidence"]["why"], finding["site"]) == ("unmatched-message", site(source, "receive"))
    assert f"has sent tag 8 instead (MPI_Send at {site(source, 'send')})" in finding["message"]
