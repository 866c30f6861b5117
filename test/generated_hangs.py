"""Writes random programs with one planted mismatch, and runs them until pcntr says why they hang.

A program repeats a few healthy phases on all PEs, or on half of them. In one step, one PE does one phase wrong.
"""

import contextlib
import os
import random
import signal
import subprocess
import time
from dataclasses import dataclass

import pcntr
from harness import environment
from pcntr.errors import RunError
from pcntr.live import Job

COLLECTIVES, UNMATCHED, LOCK_HELD, FLAG_PASSED, CIRCLE = (
    "different-collectives",
    "unmatched-message",
    "lock-held",
    "flag-passed",
    "circle",
)

# In a phase, `rank`, `size`, `left` and `right` are of its group, and `wrong` holds on the odd PE in the bad step.
MPI_COLLECTIVES = [
    "MPI_Barrier({comm});",
    "MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, {comm});",
    "MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, {comm});",
    "MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, {comm});",
    "{{ MPI_Iallreduce(out, in, 1, MPI_INT, MPI_MAX, {comm}, requests); MPI_Wait(requests, statuses); }}",
]
SHMEM_COLLECTIVES = [
    "shmem_barrier({set}, {sync});",
    "shmem_int_sum_to_all(in, out, 1, {set}, work, {sync});",
    "shmem_fcollect32(in, out, 1, {set}, {sync});",
]
SEND = "out, {count}, MPI_INT, {to}, {send_tag}, {send_comm}"
RECEIVE = "in, {count}, MPI_INT, {source}, {receive_tag}, {receive_comm}"
POSTED = f"MPI_Irecv({RECEIVE}, requests); MPI_Isend({SEND}, requests + 1); "
EXCHANGES = [
    POSTED + "MPI_Waitall(2, requests, statuses);",
    POSTED + "MPI_Wait(requests, statuses); MPI_Wait(requests + 1, statuses);",
    POSTED + "for (int done = 0; !done;) MPI_Testall(2, requests, &done, statuses);",
    POSTED + "for (int left = 2, which; left; left--) MPI_Waitany(2, requests, &which, statuses);",
    f"MPI_Isend({SEND}, requests); MPI_Recv({RECEIVE}, statuses); MPI_Wait(requests, statuses);",
    f"MPI_Irecv({RECEIVE}, requests); MPI_Send({SEND}); MPI_Wait(requests, statuses);",
    f"MPI_Isend({SEND}, requests); MPI_Probe({{source}}, {{receive_tag}}, {{receive_comm}}, statuses); "
    f"MPI_Recv({RECEIVE}, statuses); MPI_Wait(requests, statuses);",
]
SENDRECV = "MPI_Sendrecv(out, {count}, MPI_INT, {to}, {send_tag}, " + RECEIVE + ", statuses);"
LOCKED_PUT = (
    "MPI_Win_lock(MPI_LOCK_EXCLUSIVE, {target}, 0, window); "
    "MPI_Get(in, 1, MPI_INT, {target}, 0, 1, MPI_INT, window); MPI_Win_flush({target}, window);"
)
OPENINGS = {
    "mpi": """#include <mpi.h>
static int out[1 << 16], in[1 << 16], me, pes;
static MPI_Comm comms[2], twins[2];
static MPI_Request requests[2];
static MPI_Status statuses[2];
static MPI_Win window;
static void start(void) {
    MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &me); MPI_Comm_size(MPI_COMM_WORLD, &pes);
    comms[0] = MPI_COMM_WORLD;
    MPI_Comm_split(MPI_COMM_WORLD, me % 2, me, comms + 1);
    for (int at = 0; at < 2; at++) MPI_Comm_dup(comms[at], twins + at);
    int *base; MPI_Win_allocate(64, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
}
#define stop MPI_Finalize
#define meet() MPI_Barrier(MPI_COMM_WORLD)
""",
    "shmem": """#include <shmem.h>
static int *out, *in, *work, *flags, me, pes;
static long *syncs, *locks;
static void start(void) {
    shmem_init(); me = shmem_my_pe(); pes = shmem_n_pes();
    out = shmem_calloc(4096, sizeof *out); in = out + 64; work = out + 128; flags = out + 2048;
    locks = shmem_calloc(8, sizeof *locks); syncs = shmem_malloc(64 * 256 * sizeof *syncs);
    for (int at = 0; at < 64 * 256; at++) syncs[at] = SHMEM_SYNC_VALUE;
    shmem_barrier_all();
}
#define stop shmem_finalize
#define meet shmem_barrier_all
""",
}
PLANTS = {
    "mpi": {
        COLLECTIVES: ["other call", "other root", "other group", "early exit", "skip"],
        UNMATCHED: ["send_tag", "receive_tag", "to", "source", "send_comm", "receive_comm"],
        LOCK_HELD: ["no unlock"],
        CIRCLE: ["receive first", "send first", "lock order"],
    },
    "shmem": {
        COLLECTIVES: ["other call", "other group", "early exit"],
        LOCK_HELD: ["no unlock"],
        FLAG_PASSED: ["raised twice"],
        CIRCLE: ["lock order", "wait first"],
    },
}


@dataclass
class Program:
    pes: int
    why: str
    plant: str
    odd: int
    is_on_half: bool
    source: str

    def __str__(self):
        return f"{self.why} by {self.plant!r} on PE {self.odd} of {self.pes}" + ", on half" * self.is_on_half


class Phases:
    """Each method gives the body of a phase, healthy unless it is given a plant."""

    def __init__(self, api, chance):
        self.api, self.chance, self.count = api, chance, 0

    def function(self, on_half, body, *arguments):
        self.count += 1
        self.half = int(on_half)
        group = "rank = me / 2, size = (pes + 1 - me % 2) / 2" if on_half else "rank = me, size = pes"
        return (
            f"void phase_{self.count}(int step, int wrong) {{\n"
            f"    int {group}, left = (rank + size - 1) % size, right = (rank + 1) % size;\n"
            f"    {body(*arguments)}\n}}\n"
        )

    def _pe(self, rank):
        return f"({rank}) * 2 + me % 2" if self.half else rank

    def collective(self, plant=None):
        one, other = self.chance.sample(MPI_COLLECTIVES if self.api == "mpi" else SHMEM_COLLECTIVES, 2)
        if plant == "other root":
            return f"MPI_Bcast(out, 1 << 16, MPI_INT, wrong, comms[{self.half}]);"
        sets = ("0, 0, pes", "me % 2, 1, (pes + 1 - me % 2) / 2")

        def made(call, half, spare=0):
            # OpenSHMEM's work arrays must not be used by two calls in a row.
            return call.format(
                comm=f"comms[{half}]", set=sets[half], sync=f"syncs + ({8 * self.count + spare} + step % 2) * 256"
            )

        instead = {
            "other call": made(other, self.half, 2),
            "other group": made(one, 1 - self.half, 2)
            if self.api == "shmem"
            else one.format(comm=f"twins[{self.half}]"),
            "skip": ";",
        }
        usual = made(one, self.half)
        return f"if (wrong)\n        {instead[plant]}\n    else\n        {usual}" if plant in instead else usual

    def exchange(self, plant=None):
        tag = self.chance.choice([str(10 * self.count), f"{1000 * self.count} + step"])
        comm = f"comms[{self.half}]"
        usual = {"to": "right", "source": "left", "send_tag": tag, "receive_tag": tag}
        usual |= {"send_comm": comm, "receive_comm": comm, "count": self.chance.choice([1, 256, 1 << 16])}
        if plant not in ("source", "to") and self.chance.random() < 0.2:
            usual["source"] = "MPI_ANY_SOURCE"
        if plant:
            wrong = {"to": "left", "source": "right"}.get(
                plant, f"twins[{self.half}]" if "comm" in plant else f"{tag} + 500"
            )
            usual[plant] = f"wrong ? {wrong} : {usual[plant]}"
        return self.chance.choice(EXCHANGES + [SENDRECV] * (2 * ("comm" not in (plant or "")))).format(**usual)

    def token(self, plant, odd):
        """One PE of the ring goes first. When it does as the others do, none does."""
        send = f"MPI_Ssend(out, 1, MPI_INT, right, 3, comms[{self.half}]);"
        receive = f"MPI_Recv(in, 1, MPI_INT, left, 3, comms[{self.half}], statuses);"
        if plant == "wait first":
            send = f"shmem_int_p(flags + {self.count}, step, {self._pe('right')}); shmem_quiet();"
            receive = f"shmem_int_wait_until(flags + {self.count}, SHMEM_CMP_GE, step);"
        first, second = (send, receive) if plant == "send first" else (receive, send)
        leads = f"rank == {odd // (1 + self.half)} && !wrong"
        return f"if ({leads}) {{\n{second}\n{first}\n}} else {{\n{first}\n{second}\n}}"

    def flag(self, plant=None):
        flag = f"flags + {self.count}"
        # The odd PE raises its own flag too, before its neighbour does.
        wrong = f"if (wrong) shmem_int_atomic_add({flag}, 2, me);\n    " if plant else ""
        comparison = "SHMEM_CMP_EQ" if plant else "SHMEM_CMP_GE"
        wait = self.chance.choice(
            ["shmem_int_wait_until({});", "while (!shmem_int_test({})) shmem_quiet();"]
            if plant
            else ["shmem_int_wait_until({});"]
        )
        return (
            f"{wrong}shmem_int_atomic_inc({flag}, {self._pe('right')}); shmem_quiet();\n"
            f"    {wait.format(f'{flag}, {comparison}, step')}\n    " + "meet();" * bool(plant)
        )

    def _lock(self, which):
        if self.api == "shmem":
            return f"shmem_set_lock(locks + {which});", f"shmem_clear_lock(locks + {which});"
        return LOCKED_PUT.format(target=which), f"MPI_Win_unlock({which}, window);"

    def locked(self, plant=None):
        if plant == "lock order":
            (take, release), (take_next, release_next) = self._lock("first"), self._lock("1 - first")
            # The barrier lets each take its first lock before either asks for its second.
            return (
                f"int first = wrong, takes_part = me == ODD || me == (ODD + 1) % pes, is_bad = step == BAD && faulty;\n"
                f"    meet();\n    if (is_bad && wrong) {{ {take} }}\n    meet();\n"
                f"    if (takes_part && !wrong) {{ {take} }}\n    if (is_bad) meet();\n"
                f"    if (takes_part) {{ {take_next}\n        {release_next} {release} }}"
            )
        take, release = self._lock(2)
        if plant:
            # The odd PE goes first, so that another comes to wait.
            return f"if (me != ODD) meet();\n    {take}\n    if (!wrong) {release}\n    if (me == ODD) meet();"
        return f"{take}\n    {release}"


def generate(api, seed, why=None, most_steps=12):
    chance = random.Random(f"{api} {seed}")
    why = why or chance.choice(list(PLANTS[api]))
    plant, pes = chance.choice(PLANTS[api][why]), chance.randint(3, 6)
    least_half = 3 if plant in ("to", "source") else 2
    may_halve = pes >= 2 * least_half and plant not in ("no unlock", "lock order")
    is_on_half, odd = may_halve and chance.random() < 0.5, chance.randrange(pes)
    if plant == "other group" and api == "shmem":
        pes = max(pes, 4)
    steps = chance.choice([3, 12, most_steps])
    bad = steps if plant == "skip" else chance.randint(1 + (plant in ("to", "source", "wait first")), steps)
    phases = Phases(api, chance)
    healthy = [phases.collective, phases.locked, phases.exchange if api == "mpi" else phases.flag]
    functions = [
        phases.function(pes > 3 and chance.random() < 0.4, chance.choice(healthy)) for _ in range(chance.randint(0, 3))
    ]
    if why == CIRCLE and plant != "lock order":
        planted = phases.function(is_on_half, phases.token, plant, odd)
    else:
        body = {COLLECTIVES: phases.collective, UNMATCHED: phases.exchange, FLAG_PASSED: phases.flag}.get(
            why, phases.locked
        )
        planted = phases.function(is_on_half, body, plant)
    order = list(range(1, phases.count))
    order.insert(len(order) if plant == "skip" else chance.randint(0, len(order)), phases.count)
    calls = [f"phase_{number}(step, wrong);" for number in order]
    if plant == "early exit":
        calls.insert(order.index(phases.count), "if (wrong) break;")
    source = (
        f"#define ODD {odd}\n#define BAD {bad}\nint faulty;\n{OPENINGS[api]}{''.join(functions)}{planted}"
        "int main(int argc, char **argv) {\n    faulty = argc == 1;\n    start();\n"
        f"    for (int step = 1; step <= {steps}; step++) {{\n"
        f"        int wrong = faulty && me == ODD && step == BAD;\n"
        + "".join(f"        {call}\n" for call in calls)
        + "    }\n    stop();\n}\n"
    )
    return Program(pes, why, plant, odd, is_on_half, source)


def until_halted(runtime, out, pes, *program, options=(), env=None, is_ready=lambda look: look["findings"]):
    """Runs a job until `top` has a finding, and kills its PEs. Returns that look, or None if the job ended first."""
    command = runtime.command(out, pes, *program, options=options)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env=environment(env), **quiet) as job:
        follower, look = Job(out), None
        try:
            while job.poll() is None and not (look and is_ready(look)):
                time.sleep(0.3)
                with contextlib.suppress(RunError):
                    look = follower.look()
            if job.poll() is not None:
                return None
            if (env or {}).get("LAUNCH_HOSTS") is None:
                run = pcntr.load(out)
                for pid in [run.metadata(pe)["pid"] for pe in run.present]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.wait(5)
            return look
        finally:
            job.terminate()


def explained(runtime, folder, program, options=()):
    """The program's finding in `top` while it stands, and in the run after SIGKILL. None if it does not hang."""
    (folder / "hang.c").write_text(program.source)
    runtime.compile(folder / "hang.c", "-w", name=folder / "hang")

    def has_settled(look):
        """The PEs come to a stand one after the other, and each describes itself a second later."""
        return look["findings"] and (look["findings"][0]["evidence"].get("why") or look["findings"][0]["seconds"] > 4)

    look = until_halted(runtime, folder / "run", program.pes, folder / "hang", options=options, is_ready=has_settled)
    return look and (look["findings"][0], pcntr.load(folder / "run").findings()[0])
