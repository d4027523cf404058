"""Helpers that copy, damage and resume runs in this process."""

import shutil
from functools import partial

from engine import operations
from engine.jobs.job import Job
from engine.jobs.resume import prepare_resume
from engine.schemas.events import Finished
from engine.storage.event_log import record_event
from engine.storage.run_directory import RunDirectory


def copy_run(run_directory, destination):
    return RunDirectory(shutil.copytree(run_directory.path, destination))


def truncate_file(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def read_file_contents(run_directory):
    return {path: path.read_bytes() for path in run_directory.path.rglob("*") if path.is_file()}


def read_attached_result(run_directory):
    batches = list(Job.open(run_directory.path).iter_event_batches())
    return batches[-1][-1].result


def execute_plan(plan, run_directory):
    """Do the work of a job's worker, and return the result."""
    emit = partial(record_event, run_directory)
    if run_directory.study.exists():
        result = operations.search(run_directory, emit)
    else:
        result = operations.train(plan, run_directory, emit)
    emit(Finished(result=result))
    return result


def resume_with_job(run_directory):
    return execute_plan(prepare_resume(run_directory).request.plan, run_directory)
