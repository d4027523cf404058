"""Time whole commands on the simulated sample, beside a checkout of an earlier commit."""

import argparse
import compileall
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.cli_runner import format_setting_flags, run_cli
from benchmarks.tables import format_median_and_range, print_table
from engine.settings import Settings

COMMANDS_BY_CASE = {
    "seeds": "train --seeds 8",
    "train": "train",
    "study": "hyperopt --trials 40",
    "signal": "signal",
}
WARM_UP_SETTINGS = {"epochs": 1, "updates_per_epoch": 32}
SIGNAL_CALLS_PER_ROUND = 5
HEADER = "Command | Earlier seconds | Seconds | Speed-up"


@dataclass(frozen=True)
class Checkout:
    """A source tree. Its runs and state are its own, because their formats may differ."""

    source_directory: Path
    work_directory: Path

    @property
    def warm_up_run(self) -> Path:
        return self.work_directory / "warm_up"

    def time_command(self, *arguments: object) -> float:
        environment = {
            "PYTHONPATH": str(self.source_directory),
            "XDG_STATE_HOME": str(self.work_directory / "state"),
        }
        return float(run_cli(*arguments, environment=environment)["seconds"])

    def warm_up(self) -> None:
        """Fill the bytecode and kernel caches, and train the run that `signal` reads."""
        for package in ("engine", "foxhunt_tui"):
            compileall.compile_dir(self.source_directory / package, quiet=1)
        flags = format_setting_flags(WARM_UP_SETTINGS)
        self.time_command("train", "--out", self.warm_up_run, *flags)
        self.time_command("signal", self.warm_up_run, "--data=sample")

    def time_case(self, case: str, options: argparse.Namespace) -> float:
        if case == "signal":
            arguments = ["signal", self.warm_up_run, "--data=sample"]
            return median(self.time_command(*arguments) for _ in range(SIGNAL_CALLS_PER_ROUND))
        settings = {
            "early_stopping_enabled": False,
            "device": "cpu",
            "epochs": options.study_epochs if case == "study" else options.epochs,
            "updates_per_epoch": options.study_updates if case == "study" else options.updates,
        }
        command = COMMANDS_BY_CASE[case].split()
        with tempfile.TemporaryDirectory() as run_directory:
            flags = format_setting_flags(settings)
            return self.time_command(*command, "--out", run_directory, *flags)


def build_row(earlier: Checkout, current: Checkout, options: argparse.Namespace, case: str) -> str:
    earlier_seconds = []
    current_seconds = []
    ratios = []
    for _ in range(options.rounds):
        earlier_seconds.append(earlier.time_case(case, options))
        current_seconds.append(current.time_case(case, options))
        ratios.append(earlier_seconds[-1] / current_seconds[-1])
    return (
        f"`{COMMANDS_BY_CASE[case]}` | {median(earlier_seconds):.2f} | "
        f"{median(current_seconds):.2f} | {format_median_and_range(ratios)}"
    )


def main() -> None:
    defaults = Settings()
    cases = list(COMMANDS_BY_CASE)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the directory of the earlier commit")
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--rounds", type=int, default=1, help="timings of each side, alternating")
    for prefix, command in (("", "train"), ("study-", "hyperopt")):
        parser.add_argument(
            f"--{prefix}epochs", type=int, default=defaults.epochs, help=f"epochs of {command}"
        )
        parser.add_argument(
            f"--{prefix}updates",
            type=int,
            default=defaults.updates_per_epoch,
            help=f"updates_per_epoch of {command}",
        )
    options = parser.parse_args()
    # Without this check, Python would import the installed package on both sides.
    if not (options.checkout / "foxhunt_tui").is_dir():
        parser.error(f"{options.checkout} has no foxhunt_tui directory.")

    with tempfile.TemporaryDirectory() as directory:
        earlier = Checkout(options.checkout.resolve(), Path(directory, "earlier"))
        current = Checkout(Path(__file__).resolve().parents[1], Path(directory, "current"))
        earlier.warm_up()
        current.warm_up()
        print_table(HEADER, partial(build_row, earlier, current, options), options.cases)


if __name__ == "__main__":
    main()
