"""Each fault: the finding that it should get first, and how its program is started."""

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Case:
    finding: str
    program: str
    scene: str
    runtime: str = "openmpi-sm"
    pes: int = 2
    environment: Mapping[str, str] = field(default_factory=dict)
    of_the_fault: Mapping[str, str] = field(default_factory=dict)
    """Variables that the twin does without."""

    @property
    def name(self) -> str:
        return f"{self.finding}.{self.program}.{self.scene}"

    @property
    def source(self) -> Path:
        return Path(__file__).resolve().with_name(f"{self.program}.c")

    @property
    def ends_badly(self) -> bool:
        return self.finding in ("stalled", "died")

    @property
    def is_about_waiting(self) -> bool:
        return self.program == "mpi_waiting" or self.scene in ("barriers", "late_flag", "held_lock", "static_memory")

    def compile(self, program: Path, *flags: str) -> None:
        if not program.exists():
            compiler = "oshcc" if self.program == "shmem" else "mpicc.openmpi"
            subprocess.run([compiler, "-g", "-O1", "-fopenmp", *flags, self.source, "-o", program], check=True)

    def is_at_line(self, site: str | None) -> bool:
        """A fault in how the job is started has no line."""
        lines = enumerate(self.source.read_text().splitlines(), 1)
        marked = [at for at, line in lines if re.search(rf"/\* site: .*\b{self.scene}\b", line)]
        return bool(self.of_the_fault) or site in [f"{self.source.name}:{at}" for at in marked]


ROOT = Path(__file__).resolve().parents[2]
EXEC = ROOT / "build" / "openmpi" / "prefix" / "bin" / "pcntr-exec"
ON_OWN_CORES = {"OMPI_MCA_hwloc_base_binding_policy": "core", "OMPI_MCA_mpi_yield_when_idle": "0"}

_WAITS = {"PCNTR_WAITS": "1"}
_PT2PT = "openmpi-pt2pt"
_ANY_UCX = {"OMPI_MCA_opal_common_ucx_tls": "any", "OMPI_MCA_opal_common_ucx_devices": "any"}
_TCP = {"UCX_TLS": "tcp,self"}
_TWO_HOSTS = {"LAUNCH_HOSTS": "2"}
_ONE_CPU = {"OMPI_MCA_hwloc_base_cpu_list": "0", "OMPI_MCA_hwloc_base_binding_policy": "core:overload-allowed"}


def _shmem(finding: str, scene: str, pes: int = 2) -> Case:
    return Case(finding, "shmem", scene, "openmpi-shmem", pes)


def _recorded(finding: str, scene: str, runtime: str = "openmpi-sm") -> Case:
    return Case(finding, "mpi_waiting", scene, runtime, environment=_WAITS)


CASES = (
    Case("stalled", "mpi_waiting", "deadlock"),
    Case("died", "mpi_waiting", "crash"),
    Case(
        "shared-cpu",
        "mpi_waiting",
        "balanced",
        environment={"OMPI_MCA_mpi_yield_when_idle": "1"},
        of_the_fault=_ONE_CPU,
    ),
    Case("self-traffic", "mpi_traffic", "to_self", _PT2PT),
    _shmem("self-traffic", "to_self"),
    Case("wait-for-progress", "mpi_waiting", "busy_target", _PT2PT),
    Case(
        "wait-for-progress",
        "mpi_waiting",
        "busy_sender",
        environment={"OMPI_MCA_btl_vader_single_copy_mechanism": "none"},
    ),
    _shmem("wait-for-progress", "static_memory"),
    Case("lock-contention", "mpi_waiting", "held_lock"),
    _shmem("lock-contention", "held_lock"),
    Case("slow-host", "mpi_waiting", "all_slower", environment=_TWO_HOSTS),
    Case("uneven-work", "mpi_waiting", "reduction"),
    Case("uneven-work", "mpi_waiting", "late_send"),
    _shmem("uneven-work", "barriers"),
    _shmem("wait-for-signal", "late_flag"),
    _recorded("wait-at-barrier", "barriers"),
    _recorded("wait-at-fence", "fences"),
    _recorded("early-fence", "late_put"),
    _recorded("wait-at-create", "creation"),
    _recorded("wait-at-free", "freeing"),
    _recorded("late-sender", "late_send"),
    _recorded("late-post", "late_post"),
    _recorded("early-transfer", "large_put", _PT2PT),
    _recorded("early-wait", "early_wait"),
    _recorded("late-complete", "late_complete"),
    Case("network-latency", "mpi_waiting", "balanced", environment=_TWO_HOSTS, of_the_fault={"HOST_DELAY": "2"}),
    Case("file-io", "mpi_code", "sync_each"),
    Case("file-io", "mpi_code", "print_each"),
    Case("idle-threads", "mpi_code", "serial", pes=1, environment={"OMPI_MCA_hwloc_base_binding_policy": "none"}),
    Case("noncontiguous", "mpi_traffic", "column", "openmpi", environment={"OMPI_MCA_osc": "rdma"}),
    _shmem("noncontiguous", "column"),
    Case("window-churn", "mpi_traffic", "churn"),
    Case("window-setup", "mpi_traffic", "lasting"),
    Case("unexpected-queue", "mpi_traffic", "early_messages"),
    _shmem("hot-target", "one_table", pes=4),
    _shmem("load-imbalance", "one_sender", pes=4),
    Case("blocking-exchange", "mpi_traffic", "flush_each", _PT2PT, pes=4),
    Case("no-read-write-overlap", "mpi_traffic", "two_stages", _PT2PT, pes=4),
    _shmem("incast", "incast", pes=4),
    Case("unneeded-sync", "mpi_traffic", "ring", _PT2PT, pes=4, environment=_WAITS),
    Case("frequent-sync", "mpi_traffic", "lock_each", _PT2PT),
    Case("frequent-sync", "mpi_traffic", "fence_each"),
    _shmem("frequent-sync", "barrier_each"),
    Case("frequent-poll", "mpi_traffic", "probe_each"),
    Case("small-messages", "mpi_traffic", "elements", _PT2PT),
    _shmem("small-messages", "elements"),
    _shmem("small-messages", "tickets"),
    Case("slow-transport", "mpi_traffic", "round_trips", "openmpi-ucx", environment=_ANY_UCX, of_the_fault=_TCP),
    _shmem("emulated-rma", "static_rows"),
    Case("costly-call", "mpi_traffic", "reduce_each"),
)
