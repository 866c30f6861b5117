"""A job whose output outgrows its disk."""

import shlex

from harness import execute


def fill_a_disk(runtime, script, out, tmp_path, size, *options):
    """Checks that the job ends well, with one warning, and copies what it wrote to `out`."""
    disk = tmp_path / "disk"
    disk.mkdir()
    steps = ["put", 1, "flush", "sleep", 1] * 180
    job = shlex.join(
        runtime.command(disk, 2, script, *steps, "print", "done", options=["--interval", "100us", *options])
    )
    small_disk = f"mount -t tmpfs -o size={size} none {shlex.quote(str(disk))}"
    keep = shlex.join(["cp", "-r", str(disk), str(out)])
    result = execute(["unshare", "--map-root-user", "--mount", "sh", "-ec", f"{small_disk}; {job}; {keep}"])
    assert (result.returncode, result.stdout) == (0, "done\ndone\n"), result.stderr
    assert result.stderr.count("pcntr: warning:") == 1 and "No space left" in result.stderr
