"""Starts a job's worker process, follows its event log and stops it. Does not import torch."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from engine.data_source import SAMPLES, find_source
from engine.errors import InputError
from engine.jobs.requests import REQUEST_ADAPTER, EvalRequest, Request, RunRequest
from engine.processes.outcome import describe_exit_status
from engine.schemas.events import Event, Failed, Finished, Resumed, Stopped, TerminalEvent
from engine.schemas.manifest import StudyPlan
from engine.storage.atomic_write import (
    remove_temporary_files,
    truncate_partial_line,
    write_atomically,
)
from engine.storage.event_log import EventReader, append_event
from engine.storage.file_lock import acquire_lock, is_job_running
from engine.storage.json_files import read_manifest, require_known_format, write_document
from engine.storage.relocation import relocate_result
from engine.storage.run_directory import RunDirectory, create_run_directory, resolve_run_directory
from engine.storage.run_index import read_run_summary, register_external_run, update_run_summary

POLL_INTERVAL_SECONDS = 0.1
STOP_TIMEOUT_SECONDS = 10.0
STOP_POLL_INTERVAL_SECONDS = 0.02
JOB_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # glibc then reuses the memory of large temporary tensors, which saves their page faults.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
}


class Job:
    """A handle to a run directory's events and worker, whichever process started the worker."""

    def __init__(self, run_directory: RunDirectory) -> None:
        self.directory = run_directory
        self.request: Request | None = None  # set only if this process started the job
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def open(cls, path: Path) -> "Job":
        """Attach to the existing run at `path`."""
        run_directory = resolve_run_directory(path)
        run_directory.require_file(run_directory.events)
        require_known_format(run_directory)
        return cls(run_directory)

    @classmethod
    def start(cls, request: Request, parquet_bytes: bytes | None = None) -> "Job":
        """Spawn a worker for `request`.

        `parquet_bytes`, if given, is saved in the run directory and used as the run's data.
        """
        if isinstance(request, EvalRequest):
            if request.data is not None:
                find_source(request.data)
            read_manifest(RunDirectory(request.run))
            # Evaluation must not modify the run, so its events go to a temporary directory.
            run_directory = create_run_directory(Path(tempfile.mkdtemp(prefix="foxhunt-")))
        elif request.resume and request.out:
            run_directory = RunDirectory(request.out.absolute())
        else:
            run_directory = create_run_directory(request.out)
            if parquet_bytes is not None:
                write_atomically(run_directory.bars, parquet_bytes)
                plan = request.plan.model_copy(update={"data": str(run_directory.bars)})
                request = request.model_copy(update={"plan": plan})
        job = cls(run_directory)
        try:
            job._spawn_worker(request)
        except OSError as error:
            raise InputError(
                f"Cannot start a job in {run_directory.path}: {error.strerror}."
            ) from None
        return job

    def _spawn_worker(self, request: Request) -> None:
        self.request = request
        with (
            acquire_lock(self.directory.lock) as lock_descriptor,
            self.directory.engine_log.open("ab") as log_file,
        ):
            if isinstance(request, RunRequest):
                _prepare_run_directory(self.directory, request)
            # -P keeps an engine.py in the user's working directory from shadowing this package.
            command = [sys.executable, "-P", "-m", "engine.jobs.worker"]
            self._process = subprocess.Popen(
                [*command, str(lock_descriptor), str(self.directory.path)],
                stdin=subprocess.PIPE,
                stdout=log_file,
                stderr=log_file,
                env=os.environ | JOB_ENVIRONMENT,
                pass_fds=[lock_descriptor],
                start_new_session=True,
            )
            assert self._process.stdin
            with self._process.stdin as stdin_pipe:
                stdin_pipe.write(REQUEST_ADAPTER.dump_json(request))
            write_atomically(self.directory.pid, str(self._process.pid))

    @property
    def is_temporary(self) -> bool:
        """True for an evaluation, whose directory `close` deletes."""
        return isinstance(self.request, EvalRequest)

    @property
    def is_running(self) -> bool:
        return is_job_running(self.directory)

    @property
    def is_owned(self) -> bool:
        return self._process is not None

    def _get_worker_pid(self) -> int | None:
        """Return the worker's PID, or None if the worker has exited."""
        if self._process:
            return self._process.pid if self._process.poll() is None else None
        import psutil

        with suppress(OSError, ValueError, IndexError, psutil.Error):
            process = psutil.Process(int(self.directory.pid.read_text()))
            # The PID may have been reused. A worker's last argument is its run directory.
            if self.directory.path.samefile(process.cmdline()[-1]):
                return process.pid
        return None

    @property
    def is_worker_alive(self) -> bool:
        """True if the run is locked and the worker process is alive.

        Orphaned trial processes can hold the lock after a study's worker has been killed.
        """
        return self.is_running and self._get_worker_pid() is not None

    def stop(self) -> None:
        """Send SIGTERM to the worker, if it is alive."""
        worker_pid = self._get_worker_pid()
        if worker_pid:
            with suppress(ProcessLookupError):
                os.kill(worker_pid, signal.SIGTERM)

    def stop_and_wait(self) -> None:
        """Stop the worker, and kill its process group if it outlasts STOP_TIMEOUT_SECONDS."""
        self.stop()
        deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
        while self.is_running and time.monotonic() < deadline:
            time.sleep(STOP_POLL_INTERVAL_SECONDS)
        if not self.is_running:
            return
        worker_pid = self._get_worker_pid()
        if worker_pid:
            os.killpg(worker_pid, signal.SIGKILL)
            time.sleep(POLL_INTERVAL_SECONDS)

    def close(self, failed_on_invalid_input: bool = False) -> None:
        """Stop the job if this process started it, and delete a directory that has no results."""
        if self._process is None:
            return
        self.stop_and_wait()
        self._process.wait()
        self._process = None
        is_new_run = isinstance(self.request, RunRequest) and not self.request.resume
        if self.is_temporary:
            shutil.rmtree(self.directory.path, ignore_errors=True)
        elif failed_on_invalid_input and is_new_run:
            self.directory.discard_if_unused()

    def iter_event_batches(self) -> Iterator[list[Event]]:
        """Yield batches of events from the start of the log, ending with a TerminalEvent.

        An empty batch means that there is no new event, and the caller should sleep.
        """
        reader = EventReader(self.directory.events, downsample=True)
        last_event = None
        while True:
            was_running = self.is_running
            try:
                events = reader.read()
            except InputError as error:
                yield [Failed(message=str(error), bad_input=True)]
                return
            if events:
                last_event = events[-1]
            elif not was_running:
                break
            yield [self._relocate_event(event) for event in events]
        if self._process:
            self._process.wait()
        if not isinstance(last_event, TerminalEvent):
            yield [self._infer_terminal_event()]

    def _relocate_event(self, event: Event) -> Event:
        """Return `event` with the run's current paths. An eval's result names the evaluated run."""
        if self.is_temporary or not isinstance(event, Finished):
            return event
        return event.model_copy(update={"result": relocate_result(event.result, self.directory)})

    async def follow(self) -> AsyncIterator[list[Event]]:
        """Yield the non-empty batches of `iter_event_batches`, sleeping between polls."""
        for events in self.iter_event_batches():
            if events:
                yield events
            await asyncio.sleep(0 if events else POLL_INTERVAL_SECONDS)

    def _infer_terminal_event(self) -> TerminalEvent:
        """Return the terminal event for a worker that exited without logging one."""
        if self._process is None:
            return Stopped(abruptly=True)
        exit_status = self._process.wait()
        if exit_status == -signal.SIGTERM:  # stopped before it installed its signal handlers
            return Stopped()
        log_text = self.directory.engine_log.read_text(errors="replace")
        last_log_line = log_text.strip().rpartition("\n")[2]
        message = f"The engine {describe_exit_status(exit_status)}. {last_log_line}"
        return Failed(message=message.strip())


def _prepare_run_directory(run_directory: RunDirectory, request: RunRequest) -> None:
    """Save the plan, repair a resumed run's files or register a new run, and mark it running."""
    plan = request.plan
    is_study = isinstance(plan, StudyPlan)
    plan_path = run_directory.study if is_study else run_directory.training
    write_document(plan_path, plan)
    if request.resume:
        remove_temporary_files(run_directory.path)
        truncate_partial_line(run_directory.events)
        append_event(run_directory.events, Resumed())
    else:
        register_external_run(run_directory)
    if request.resume and read_run_summary(run_directory).kind:
        update_run_summary(run_directory, status="running")
    else:
        update_run_summary(
            run_directory,
            kind="study" if is_study else "training",
            created=datetime.now().astimezone().isoformat(timespec="seconds"),
            data=SAMPLES.get(plan.data, Path(plan.data).name),
            status="running",
        )
