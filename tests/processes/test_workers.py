"""Child processes: where they are forked from, what they share, and how they end."""

import signal
import sys
import time
from functools import partial

import numpy as np
import psutil
import pytest

from engine.errors import FoxhuntError, InputError
from engine.features.market_features import compute_lookback_horizons
from engine.market.market_arrays import build_bar_arrays
from engine.processes import child_process
from engine.processes.child_process import ChildProcess, Descriptor
from engine.processes.process_pool import run_tasks
from engine.schemas.events import WarningEvent
from engine.settings import Settings
from engine.storage.file_lock import acquire_lock, is_locked
from engine.training.task_dispatch import share_panel
from tests.helpers import convert_frame_to_bars, create_instrument_panel
from tests.processes import child_tasks

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run_single_task(task):
    return list(run_tasks([task], 1, lambda event: None))


@pytest.fixture(scope="module")
def panel(bars_frame):
    bars = convert_frame_to_bars(bars_frame[:5000])
    return create_instrument_panel(bars, 15, compute_lookback_horizons(200))


def test_worker_is_forked_from_server_that_has_only_imported():
    (report,) = run_single_task(child_tasks.describe_origin)
    assert "forkserver" in " ".join(psutil.Process(report["parent_pid"]).cmdline())
    assert report["has_trainer"]
    assert report["loaded_kernel_count"] == 0
    assert not report["has_cuda_context"]


@linux_only
def test_worker_maps_panel_from_unnamed_file(panel):
    with share_panel(panel) as shared_panel:
        (paths,) = run_single_task(partial(child_tasks.find_array_mappings, shared_panel))
    assert paths == {"/memfd:foxhunt (deleted)"}


def test_shared_panel_is_equal_and_copy_on_write(panel):
    with share_panel(panel) as shared_panel:
        shared_panel.load().listings[0].bars.close[:] = 0
        loaded_panel = shared_panel.load()
    (dataset,) = panel.datasets
    (loaded_dataset,) = loaded_panel.datasets
    assert loaded_dataset.bars.compute_fingerprint() == dataset.bars.compute_fingerprint()
    assert np.array_equal(loaded_dataset.features, dataset.features)


def test_shared_panel_holds_derived_columns_of_simulator(panel):
    with share_panel(panel) as shared_panel:
        bars = shared_panel.load().listings[0].bars
    shared_names = set(vars(bars))
    build_bar_arrays(bars, Settings(instrument="ES"))
    assert set(vars(bars)) == shared_names


def test_pool_streams_values_and_events_of_more_tasks_than_workers():
    events = []
    tasks = [partial(child_tasks.yield_and_warn, start) for start in (0, 10, 20)]
    assert sorted(run_tasks(tasks, 2, events.append)) == [0, 1, 10, 11, 20, 21]
    assert all(isinstance(event, WarningEvent) for event in events)
    assert sorted(event.text for event in events) == ["0", "10", "20"]


def test_pool_raises_error_of_task():
    with pytest.raises(InputError, match="invalid input"):
        run_single_task(child_tasks.raise_input_error)


def test_pool_reports_signal_that_ended_worker():
    with pytest.raises(FoxhuntError, match="Training was ended by SIGKILL"):
        run_single_task(partial(child_tasks.raise_signal, signal.SIGKILL))


def test_worker_ignores_sigint():
    assert run_single_task(partial(child_tasks.raise_signal, signal.SIGINT)) == ["alive"]


def test_child_holds_job_lock_until_it_exits(tmp_path, monkeypatch):
    lock_path = tmp_path / "job.lock"
    with acquire_lock(lock_path) as descriptor:
        monkeypatch.setattr(child_process, "_job_locks", [Descriptor(descriptor)])
        process = ChildProcess(partial(time.sleep, 60))
    assert is_locked(lock_path)
    process.kill()
    assert not is_locked(lock_path)
