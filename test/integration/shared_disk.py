"""Jobs on the stand-in for a cluster's file system, test/programs/shared_disk.c."""

import shlex


def on_disk(runtime, habit):
    library = runtime.compile("shared_disk.c", "-D_GNU_SOURCE", "-shared", "-fPIC", name="libdisk.so", compiler="gcc")
    return ["env", f"HABIT={habit}", f"LD_PRELOAD={library}", runtime.prefix / "bin" / "pcntr-exec"]


def shell_until(condition, then="true"):
    return ["shell", f"until {condition}; do sleep 0.05; done; {then}", "barrier"]


def once_written(directory, *starts):
    """Steps that wait until the files of both PEs have a row for each of these, after the PE's number."""
    search = [f"grep -rqs '[0-9],{pe},{start}' {shlex.quote(str(directory))}" for pe in range(2) for start in starts]
    return ["barrier", *shell_until(" && ".join(search))]


def watch_with_meddling(runtime, script, out, *, before, command, after, env=None):
    """A job of two PEs whose rank 0 runs a shell command between two writes, once the second window's rows are written.

    Each PE makes one more put, and the write that this brings is held at its start until the command has ended."""
    hold = out.with_name("hold")
    quoted = shlex.quote(str(hold))
    hold_writes = [*once_written(out, "win:2"), "shell", f"touch {quoted}", "barrier", "put", 1]
    meddle = shell_until(f"set -- {quoted}.*; [ $# = 2 ]", then=f"{command} && rm {quoted}")
    program = [*on_disk(runtime, "slow"), script, *before, *hold_writes, *meddle, *after]
    return runtime.watch(out, 2, *program, env={"HOLD": str(hold), **(env or {})})
