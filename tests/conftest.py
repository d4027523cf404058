"""Fixtures shared by all tests: isolated state directories, simulated bars and a trained run."""

import compileall

import pytest
import torch
from hypothesis import settings as hypothesis_settings

import engine
import foxhunt_tui
from engine.runs.saved_run import SavedRun
from sample_data.generator import simulate_market
from tests.helpers import train_small_run

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
hypothesis_settings.load_profile("seeded")
torch.set_num_threads(1)

# Where PYTHONDONTWRITEBYTECODE is set, every subprocess would otherwise compile the sources again.
for package in (engine, foxhunt_tui):
    compileall.compile_dir(package.__path__[0], quiet=1)


@pytest.fixture(autouse=True, scope="session")
def session_state_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def runs_root(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("FOXHUNT_RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


@pytest.fixture(scope="session")
def bars_frame():
    """Return three months of simulated bars with a strong trend signal."""
    return simulate_market("trend", seed=1, months=3, strength=0.08).bars


@pytest.fixture(scope="session")
def bars_csv_path(bars_frame, tmp_path_factory):
    """Return the path of a CSV file with the first two months of `bars_frame`."""
    path = tmp_path_factory.mktemp("bars") / "history.csv"
    row_count = len(bars_frame) * 2 // 3
    bars_frame[:row_count].to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def trained_run(bars_csv_path, tmp_path_factory):
    return train_small_run(bars_csv_path, tmp_path_factory.mktemp("run"), folds=2)


@pytest.fixture(scope="session")
def trained_panel(trained_run):
    return SavedRun(trained_run.directory, lambda event: None).panel
