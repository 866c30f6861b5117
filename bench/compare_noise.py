"""Shows how often `pcntr compare` raises an alarm for identical runs, and for slowdowns planted in a rebuilt program.

Run it with build/venv/bin/python after scripts/build openmpi. Each job takes about a second on two cores.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pcntr
from pcntr.present.comparison import compare, describe, parse_rule

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "test"))

from harness import Runtime, execute  # noqa: E402

SOURCE = ROOT / "bench" / "compare_noise.c"
PUTS, WORK = 150, 100_000
SLOWDOWN = 0.2
MOVED_LINES = 7
REPEATS = 3
RULES = ("major", "finding", "sites", "seconds:10%")
BOUND = {"OMPI_MCA_hwloc_base_binding_policy": "core", "OMPI_MCA_mpi_yield_when_idle": "0", "OMPI_MCA_osc": "sm"}


class Jobs:
    def __init__(self, directory: Path, options: argparse.Namespace) -> None:
        self.directory, self.options, self.runtime = directory, options, Runtime("openmpi")
        self.original, self.rebuilt = self._build("original", 0), self._build("rebuilt", MOVED_LINES)

    def _build(self, name: str, blank_lines: int) -> Path:
        source = self.directory / name / SOURCE.name
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("\n" * blank_lines + SOURCE.read_text())
        subprocess.run([self.runtime.compiler, "-g", "-O1", source, "-o", source.with_suffix("")], check=True)
        return source.with_suffix("")

    def record(self, name: str, program: Path, puts: float = PUTS, work: float = WORK) -> dict:
        out = self.directory / name
        if not out.exists():
            job = [self.runtime.prefix / "bin" / "pcntr-exec", program, self.options.steps, round(puts), round(work)]
            settings = {"PCNTR_OUTPUT": str(out), "PCNTR_INTERVAL": self.options.interval}
            done = execute([*self.options.prefix, *self.runtime.launcher(2), *job], BOUND | settings)
            assert done.returncode == 0, done.stderr
        return describe(pcntr.load(out))


def site_of(comment: str, moved: int = 0) -> str:
    line = next(at for at, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(comment))
    return f"{SOURCE.name}:{line + moved}"


def share_of(run: dict, comment: str, key: str) -> float:
    return next(site[key] for site in run["sites"] if site["site"] == site_of(comment)) / run["metrics"]["seconds"]


def report(label: str, pairs: list[tuple], comment: str | None = None, part: str = "call") -> None:
    results = [compare(pair, [*map(parse_rule, RULES)]) for pair in pairs]
    alarms = [sum(any(of["rule"] == rule for of in result["failures"]) for result in results) for rule in RULES]
    planted = comment and ([site_of(comment, MOVED_LINES)], part)
    slower = [
        [(of["sites"][1], of["part"]) for of in result["sites"] if of["change"][1] == "slower"] for result in results
    ]
    at_line, elsewhere = sum(planted in of for of in slower), sum(any(one != planted for one in of) for of in slower)
    changes = [result["runs"][1]["change"]["seconds"] for result in results]
    counts = "".join(f"{count:>13}" for count in (*alarms, at_line if comment else "-", elsewhere))
    print(f"{label:<32}{len(pairs):>5}{min(changes):>+7.0%} to {max(changes):<+5.0%}{counts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=20, help="of identical runs")
    parser.add_argument("--planted", type=int, default=6, help="runs of each slowdown, at most as many as pairs")
    parser.add_argument("--steps", type=int, default=1000, help="of a job; each takes under a millisecond")
    parser.add_argument("--interval", default="1ms", help="of sampling; auto needs longer jobs for as many samples")
    parser.add_argument("--keep", type=Path, help="a directory for the runs; those already in it are used again")
    parser.add_argument("--prefix", type=shlex.split, default=[], help="a command to start jobs with, as 'nice -n -20'")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        jobs = Jobs((arguments.keep or Path(temporary)).resolve(), arguments)
        first = jobs.record("first", jobs.original)
        put, code = share_of(first, "the large put", "seconds"), share_of(first, "before the work", "code_seconds")
        plants = {
            "a put adds 20% to the run": ("the large put", "call", {"puts": PUTS * (1 + SLOWDOWN / put)}),
            "code adds 20% to the run": ("before the work", "code", {"work": WORK * (1 + SLOWDOWN / code)}),
            "a put takes 20% longer": ("the large put", "call", {"puts": PUTS * (1 + SLOWDOWN)}),
        }
        before, again, slowed = [], [], {label: [] for label in plants}
        for pair in range(arguments.pairs):
            before.append(jobs.record(f"before-{pair}", jobs.original))
            again.append(jobs.record(f"again-{pair}", jobs.original))
            for number, (label, (_, _, more)) in enumerate(plants.items() if pair < arguments.planted else ()):
                slowed[label].append(jobs.record(f"planted-{number}-{pair}", jobs.rebuilt, **more))
    print(f"The run takes {first['metrics']['seconds']:.2f} s: {put:.0%} in the put and {code:.0%} in the code.")
    print(f"{'':<32}pairs{'run time':^16}" + "".join(f"{name:>13}" for name in (*RULES, "at its line", "elsewhere")))
    for size in (1, REPEATS):
        print(f"{size} a side")
        for label, runs in {"identical": again, **slowed}.items():
            starts = range(0, len(runs) - size + 1, size)
            if pairs := [(before[at : at + size], runs[at : at + size]) for at in starts]:
                report(f"  {label}", pairs, *plants.get(label, ())[:2])


if __name__ == "__main__":
    main()
