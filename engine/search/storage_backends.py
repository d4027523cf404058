"""Storage backends for a study's trials: a journal in the run directory, or a shared database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.artifacts import (
    FileSystemArtifactStore,
    download_artifact,
    get_all_artifact_meta,
    upload_artifact,
)
from optuna.artifacts.exceptions import ArtifactNotFound
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from sqlalchemy import create_engine, make_url, text
from sqlalchemy.exc import SQLAlchemyError

from engine.errors import InputError
from engine.storage.atomic_write import truncate_partial_line
from engine.storage.run_directory import RunDirectory

HEARTBEAT_INTERVAL_SECONDS = 2
HEARTBEAT_TIMEOUT_SECONDS = 20
CONNECT_TIMEOUT_SECONDS = 10
MAX_TRIAL_RETRIES = 2
ADVISORY_LOCK_KEY = 0x666F78


class JournalBackend:
    """An Optuna journal file.

    The run's job is its only writer, so locking, heartbeats and artifact transfers are no-ops.
    """

    storage: BaseStorage

    def __init__(self, run_directory: RunDirectory) -> None:
        journal_path = run_directory.journal
        if journal_path.exists():
            # A killed process can leave a partial line and a stale lock file.
            truncate_partial_line(journal_path)
            Path(f"{journal_path}.lock").unlink(missing_ok=True)
        self.storage = JournalStorage(JournalFileBackend(str(journal_path)))

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        yield

    def attach_artifact_store(self, study: optuna.Study) -> None:
        pass

    def record_heartbeat(self, trial_id: int) -> None:
        pass

    def upload_artifacts(self, trial: optuna.Trial, trial_directory: RunDirectory) -> None:
        pass

    def download_artifacts(
        self, trial: optuna.trial.FrozenTrial, trial_directory: RunDirectory
    ) -> None:
        pass


class PostgresBackend:
    """PostgreSQL storage with heartbeats and retries. Trial files go to a shared directory."""

    def __init__(
        self, url: str, password: str | None, artifact_directory: Path | None, run_path: Path
    ) -> None:
        self._artifact_directory = artifact_directory
        self._run_path = run_path
        connect_args: dict[str, Any] = {"connect_timeout": CONNECT_TIMEOUT_SECONDS}
        if password:
            connect_args["password"] = password
        engine_options = {"connect_args": connect_args, "pool_pre_ping": True}
        try:
            driver_url = make_url(url).set(drivername="postgresql+psycopg")
            self._engine = create_engine(driver_url, **engine_options)
            retry_callback = optuna.storages.RetryHeartbeatStaleTrialCallback(
                max_retry=MAX_TRIAL_RETRIES
            )
            # Without the lock, two workers that start together would both create the tables.
            with self.acquire_lock():
                self.storage = RDBStorage(
                    driver_url.render_as_string(),
                    engine_kwargs=engine_options,
                    heartbeat_interval=HEARTBEAT_INTERVAL_SECONDS,
                    grace_period=HEARTBEAT_TIMEOUT_SECONDS,
                    heartbeat_stale_trial_callback=retry_callback,
                )
        except ImportError:
            raise InputError(
                '--storage requires the postgres extra: pip install ".[postgres]"'
            ) from None
        except SQLAlchemyError as error:
            driver_error = getattr(error, "orig", error)
            reason = str(driver_error).splitlines()[0]
            raise InputError(
                f"Cannot use --storage {url}: {reason}. The password is never saved, so pass it "
                "each time, in --storage or in PGPASSWORD."
            ) from None

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Hold the advisory lock.

        Workers count and start trials under it, so that they never exceed the study's total.
        """
        with self._engine.begin() as connection:
            connection.execute(
                text("SELECT pg_advisory_xact_lock(:key)"), {"key": ADVISORY_LOCK_KEY}
            )
            yield

    def attach_artifact_store(self, study: optuna.Study) -> None:
        """Open the shared artifact directory of `study`.

        The first worker records the path and creates a marker file, which later workers check.
        """
        recorded_path = study.user_attrs.get("artifacts")
        local_directory = self._run_path / "artifacts"
        default_directory = Path(recorded_path or local_directory)
        study_id = self.storage.get_study_id_from_name(study.study_name)
        marker_name = f"study-{study_id}"
        if not default_directory.exists() and (local_directory / marker_name).exists():
            default_directory = local_directory  # it has moved with the run
        artifact_directory = self._artifact_directory or default_directory
        marker_file = artifact_directory / marker_name
        if recorded_path is None:
            artifact_directory.mkdir(parents=True, exist_ok=True)
            marker_file.touch()
            study.set_user_attr("artifacts", str(artifact_directory))
        elif not marker_file.exists():
            raise InputError(
                f"{artifact_directory} is not this study's artifact directory, which its first "
                f"worker recorded as {recorded_path}. Pass its path on this machine in --artifacts."
            )
        self._artifact_store = FileSystemArtifactStore(artifact_directory)

    def record_heartbeat(self, trial_id: int) -> None:
        self.storage.record_heartbeat(trial_id)

    def upload_artifacts(self, trial: optuna.Trial, trial_directory: RunDirectory) -> None:
        for file_path in trial_directory.path.glob("[!.]*"):
            upload_artifact(
                artifact_store=self._artifact_store, file_path=str(file_path), study_or_trial=trial
            )

    def download_artifacts(
        self, trial: optuna.trial.FrozenTrial, trial_directory: RunDirectory
    ) -> None:
        """Download the files of `trial`. Create `trial_directory` only once all have arrived."""
        temporary_directory = trial_directory.path.with_name(f".{trial_directory.path.name}")
        temporary_directory.mkdir(parents=True, exist_ok=True)
        for metadata in get_all_artifact_meta(trial, storage=self.storage):
            file_path = temporary_directory / Path(metadata.filename).name
            file_path.unlink(missing_ok=True)
            try:
                download_artifact(
                    artifact_store=self._artifact_store,
                    file_path=str(file_path),
                    artifact_id=metadata.artifact_id,
                )
            except ArtifactNotFound:
                return  # a network file system can lag; the next poll retries
        temporary_directory.rename(trial_directory.path)


Backend = JournalBackend | PostgresBackend
