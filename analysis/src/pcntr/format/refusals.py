"""Why a run can lack samples of the program's code."""

_BY_SIGNAL = "Or set PCNTR_CODE=signal, which samples them with a timer's signal."
REFUSALS = {
    "paranoid": (
        "the kernel refused perf_event_open",
        f"Ask the administrator for sysctl kernel.perf_event_paranoid=2. {_BY_SIGNAL}",
    ),
    "seccomp": (
        "the job runs under a seccomp filter, which could kill it for calling perf_event_open",
        f"Run it without one (--security-opt seccomp=unconfined with Docker). {_BY_SIGNAL}",
    ),
    "mlock": (
        "perf's buffers would have taken locked memory from the job",
        f"Ask the administrator to raise kernel.perf_event_mlock_kb. {_BY_SIGNAL}",
    ),
    "unsupported": ("this system cannot sample threads in that way", "Try the other of PCNTR_CODE=auto and signal."),
    "off": ("PCNTR_CODE or PCNTR_STACKS was 0", ""),
    "older": ("the run is from a release that did not sample them", ""),
}
"""For each word of `Metadata.code_refusal`: why the program's functions are unknown, and what would help."""
