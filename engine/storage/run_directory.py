"""The file layout of a run directory, and creation of new run directories."""

import itertools
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from engine.errors import DamagedFileError, InputError
from engine.text import suggest_name


class AgentFiles(NamedTuple):
    agent_index: int
    best: Path
    trainer: Path  # exists while the agent is training
    epochs: Path  # exists after the agent has finished


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @property
    def manifest(self) -> Path:
        return self.path / "run.json"

    @property
    def events(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def result(self) -> Path:
        return self.path / "result.json"

    @property
    def engine_log(self) -> Path:
        return self.path / "engine.log"

    @property
    def pid(self) -> Path:
        return self.path / "job.pid"

    @property
    def lock(self) -> Path:
        return self.path / "job.lock"

    @property
    def summary_file(self) -> Path:
        return self.path / "card.json"

    @property
    def bars(self) -> Path:
        return self.path / "bars.parquet"

    @property
    def training(self) -> Path:
        return self.path / "training.json"

    @property
    def study(self) -> Path:
        return self.path / "study.json"

    @property
    def journal(self) -> Path:
        return self.path / "study.journal"

    @property
    def best_settings(self) -> Path:
        return self.path / "best.toml"

    @property
    def command_queue(self) -> Path:
        return self.path / "inbox"

    @property
    def has_plan(self) -> bool:
        """True for a training run or a study, and False for a trial or an eval."""
        return self.training.is_file() or self.study.is_file()

    @property
    def root(self) -> "RunDirectory":
        """The study's directory if this is one of its trials, and otherwise this directory."""
        study_directory = RunDirectory(self.path.parent.parent)
        if self.path.parent.name == "trials" and study_directory.study.is_file():
            return study_directory
        return self

    def format_resume_command(self) -> str:
        return f"foxhunt-tui resume {shlex.quote(str(self.root.path))}"

    def format_repair_advice(self) -> str:
        return f"To finish or repair the run: {self.format_resume_command()}"

    def get_trial_directory(self, number: int) -> "RunDirectory":
        return RunDirectory(self.path / "trials" / str(number))

    def get_model_directory(self, best_trial: int | None) -> "RunDirectory":
        """Return the tested model's directory: that of `best_trial`, or this one if it is None."""
        return self if best_trial is None else self.get_trial_directory(best_trial)

    def get_norm_stats_path(self, fold: int) -> Path:
        return self.path / f"norm_stats_fold{fold}.json"

    def get_checkpoint_path(self, fold: int) -> Path:
        return self.get_agent_files(fold, 1)[0].best

    def get_agent_files(self, fold: int, agent_count: int) -> list[AgentFiles]:
        """Return each agent's paths. With one agent, `best` is the fold's checkpoint path."""
        agent_files = []
        for agent_index in range(agent_count):
            prefix = f"fold{fold}"
            if agent_count > 1:
                prefix += f"_agent{agent_index}"
            agent_files.append(
                AgentFiles(
                    agent_index,
                    self.path / f"{prefix}_best.safetensors",
                    self.path / f"{prefix}_trainer.safetensors",
                    self.path / f"{prefix}_epochs.json",
                )
            )
        return agent_files

    def require_file(self, file_path: Path) -> None:
        """Raise InputError unless `file_path`, a file of this run, exists."""
        if file_path.is_file():
            return
        if self.has_plan:
            raise DamagedFileError(f"{file_path} is missing", self.format_repair_advice())
        if self.path.exists():
            raise InputError(f"{self.path} is not a run: it has no {file_path.name}.")
        event_logs = self.path.parent.glob(f"*/{self.events.name}")
        run_names = (event_log.parent.name for event_log in event_logs)
        suggestion = suggest_name(self.path.name, run_names)
        raise InputError(f"There is no run {self.path}.{suggestion}")

    def discard_if_unused(self) -> None:
        """Remove a run that never wrote its manifest, so that its name can be reused."""
        if self.manifest.exists():
            return
        startup_files = (
            self.events,
            self.engine_log,
            self.pid,
            self.lock,
            self.summary_file,
            self.bars,
            self.training,
            self.study,
        )
        for file_path in startup_files:
            file_path.unlink(missing_ok=True)
        if self.path.is_dir() and not any(self.path.iterdir()):
            self.path.rmdir()


def build_damaged_file_error(path: Path, problem: str) -> DamagedFileError:
    """Return the error for `path`, a file that resume can rebuild."""
    advice = RunDirectory(path.parent).format_repair_advice()
    return DamagedFileError(problem.removesuffix("."), advice)


def resolve_run_directory(path: str | os.PathLike[str]) -> RunDirectory:
    return RunDirectory(Path(path).expanduser().absolute())


def get_runs_root() -> Path:
    return Path(os.environ.get("FOXHUNT_RUNS") or "runs").expanduser().absolute()


def _generate_default_paths() -> Iterator[Path]:
    """Yield a timestamped path in the runs root, then the same with suffixes -2, -3, ..."""
    timestamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    runs_root = get_runs_root()
    yield runs_root / timestamp
    for suffix in itertools.count(2):
        yield runs_root / f"{timestamp}-{suffix}"


def create_run_directory(output_directory: Path | None = None) -> RunDirectory:
    """Reserve `output_directory`, which must be new or empty, or else a timestamped directory.

    The event log is created exclusively, so only one job can reserve a directory.
    """
    candidate_paths = [output_directory] if output_directory else _generate_default_paths()
    for path in candidate_paths:
        run_directory = resolve_run_directory(path)
        try:
            run_directory.path.mkdir(parents=True, exist_ok=True)
            if not any(run_directory.path.iterdir()):
                run_directory.events.touch(exist_ok=False)
                return run_directory
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot create {path}: {error.strerror}.") from None
    raise InputError(
        f"{output_directory} already exists, and a run is never overwritten. "
        "Specify a new or empty directory."
    )
