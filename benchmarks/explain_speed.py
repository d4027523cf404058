"""Time the whole `explain` command against the default training that it explains."""

import argparse
import resource
import tempfile
from functools import partial
from statistics import median

from benchmarks.cli_runner import format_setting_flags, run_cli
from benchmarks.release import WARM_UP_SETTINGS
from benchmarks.tables import print_table

EXPLAIN_CALL_COUNT = 5
HEADER = "Data | Train seconds | Explain seconds | Ratio | Train CPU | Explain CPU | CPU ratio"


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(*arguments: object) -> tuple[float, float]:
    """Return the elapsed seconds and the CPU seconds."""
    earlier_cpu_seconds = get_child_cpu_seconds()
    seconds = run_cli(*arguments)["seconds"]
    return seconds, get_child_cpu_seconds() - earlier_cpu_seconds


def build_row(flags: list[str], data: str) -> str:
    with tempfile.TemporaryDirectory() as run_directory:
        # One worker trains in the job's own process, whose CPU time is counted.
        train_times = time_command(
            "train", f"--data={data}", f"--out={run_directory}", "--workers=1", *flags
        )
        timings = [time_command("explain", run_directory) for _ in range(EXPLAIN_CALL_COUNT)]
    explain_times = map(median, zip(*timings, strict=True))
    cells = [f"`{data}`"]
    for train_seconds, explain_seconds in zip(train_times, explain_times, strict=True):
        ratio = explain_seconds / train_seconds
        cells += [f"{train_seconds:.1f}", f"{explain_seconds:.2f}", f"{ratio:.3f}"]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["sample", "sample-portfolio"])
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    flags = [f"--set={assignment}" for assignment in options.set]
    with tempfile.TemporaryDirectory() as run_directory:  # fills the kernel cache
        run_cli("train", f"--out={run_directory}", *format_setting_flags(WARM_UP_SETTINGS))
    print_table(HEADER, partial(build_row, flags), options.data)


if __name__ == "__main__":
    main()
