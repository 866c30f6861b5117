"""What a call is. No other module looks at a call's name or kind, except to choose words."""

import re
from functools import lru_cache
from typing import NamedTuple


class Traits(NamedTuple):
    """The C side's `traits.def` defines them, and each `calls.tbl` says which calls have them."""

    mpi: bool = False
    writes: bool = False
    reads: bool = False
    atomic: bool = False
    peeks: bool = False
    blocking: bool = False
    messages: bool = False
    sends: bool = False
    receives: bool = False
    nonblocking: bool = False
    local: bool = False
    meets: bool = False
    barrier: bool = False
    polls: bool = False
    flag: bool = False
    requests: bool = False
    completes: bool = False
    orders: bool = False
    opens: bool = False
    closes: bool = False
    locks: bool = False
    exposes: bool = False
    allocates: bool = False
    creates: bool = False
    frees: bool = False
    io: bool = False
    ends: bool = False

    @property
    def transfers(self) -> bool:
        return self.writes or self.reads

    @property
    def sets_up(self) -> bool:
        return self.allocates or self.creates or self.frees

    @property
    def collective(self) -> bool:
        """It meets the other members for the sake of data, or of a communicator."""
        return self.meets and not (self.barrier or self.completes or self.sets_up or self.io)

    @property
    def needs_targets(self) -> bool:
        """Some libraries cannot end it until the PEs that its operations are aimed at enter them."""
        return self.transfers or self.locks or ((self.completes or self.orders) and not self.meets and not self.local)


_TOGETHER = "open|close|sync|set_.*|preallocate|seek_shared|(read|write).*_(all|ordered).*"
_BEGINS = "I(?!m?probe|ntercomm).*|Comm_idup.*"
_OLDER_RUNS = {
    "mpi": "MPI.*",
    "writes": ".* write",
    "reads": ".* read",
    "atomic": "(.*([Aa]ccumulate.*|_and_op|swap)|.*_(atomic_.*|f?add|f?inc|set|fetch)) (read|write)",
    "peeks": ".*(swap|_fetch)(_nbi)? read",
    "blocking": "sh(?!.*_nbi ).* (read|write)",
    "messages": ".* message",
    "sends": "MPI_((S|[BSR]s|I[bsr]?s)end|(S|Is)endrecv(_replace)?)(_c)? .*",
    "receives": "MPI_((R|Ir|Mr|Imr)ecv|(S|Is)endrecv(_replace)?)(_c)? .*",
    "nonblocking": f"MPI_({_BEGINS}|R(put|get|acc)|File_i|.*_iflush).*",
    "local": f"(?!MPI_File_({_TOGETHER}) |.*inalize ).* other|MPI.* allocate|sh.* create|shmem_team_destroy .*|"
    f"MPI_({_BEGINS}|Bsend|Start|Pready|Win_(post|sync)|Request_free|((S|[SR]s)end|Recv)_init).*",
    "meets": f".* (barrier|collective)|sh.* allocate|MPI.* (create|free)|MPI_(Win_fence|File_i?({_TOGETHER})) .*",
    "barrier": ".* barrier",
    "polls": ".* test|(MPI_(Test.*|Request_get_status.*|Im?probe|Win_test|Parrived)|shmem_test_lock) .*",
    "flag": ".* (wait|test)",
    "requests": ".* request",
    "completes": ".* complete|sh.* allocate|.*_(Win_(fence|complete|unlock.*)|barrier.*|clear_lock|ctx_destroy) .*",
    "orders": "(sh.*|MPI_Win_sync) sync",
    "opens": "(MPI_Win_(lock.*|start|post)|shmem_(set|test)_lock) .*",
    "closes": "(MPI_Win_(unlock.*|complete|wait|test)|shmem_clear_lock) .*",
    "locks": ".* lock",
    "exposes": "MPI_Win_(post|wait|test) .*",
    "allocates": ".* allocate",
    "creates": ".* create",
    "frees": ".* free",
    "io": "MPI_File_(?!get_group).*",
    "ends": ".*inalize .*",
}
"""A run that states no traits has them where the call's name, a space and its kind match these."""


@lru_cache(maxsize=4096)
def traits_of(call: str, kind: str, stated: tuple[str, ...] | None = None) -> Traits:
    """A later release may state traits that this one does not know."""
    if stated is None:
        stated = tuple(name for name, pattern in _OLDER_RUNS.items() if re.fullmatch(pattern, f"{call[:64]} {kind}"))
    return Traits(*(name in stated for name in Traits._fields))


def plain_form(call: str) -> str:
    """Two PEs' collective calls match if this is equal: one may take large counts, or go by an older name."""
    return re.sub(r"^sh(?=malloc|free|realloc)", "shmem_", call.removesuffix("_c"))
