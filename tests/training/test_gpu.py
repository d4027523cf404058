"""Device selection and GPU training."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from engine.agent.config import NetworkDimensions
from engine.agent.learner import Learner
from engine.setting_enums import DistributionType
from engine.settings import Settings
from engine.storage.run_directory import RunDirectory
from engine.training import device_selection
from tests.helpers import SMALL_RUN_FLAGS, create_agent_config, run_cli
from tests.search.helpers import start_cli, wait_until

GPU_COUNT = torch.cuda.device_count()
requires_gpu = pytest.mark.skipif(GPU_COUNT == 0, reason="requires an NVIDIA GPU")


def build_flags(data_path, output_directory, device, *overrides):
    setting_flags = [f"--set={override}" for override in (f"device={device}", *overrides)]
    return ["--data", data_path, "--out", output_directory, *SMALL_RUN_FLAGS, *setting_flags]


def run_cli_json(*arguments):
    process = run_cli(*arguments, "--json")
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def read_device(run_path):
    manifest = json.loads(RunDirectory(run_path).manifest.read_text())
    return manifest["settings"]["device"]


@pytest.mark.skipif(GPU_COUNT > 0, reason="requires a machine without a GPU")
def test_train_rejects_cuda_without_gpu(bars_csv_path, tmp_path):
    process = run_cli("train", *build_flags(bars_csv_path, tmp_path, "cuda"))
    assert process.returncode == 2
    assert "device=cuda needs an NVIDIA GPU" in process.stderr


@pytest.mark.parametrize(
    ("overrides", "agent_count", "expected_device"),
    [
        ({}, 64, "cuda"),
        ({"hidden_dim": 1024}, 1, "cuda"),
        ({"hidden_dim": 16, "epochs": 1, "updates_per_epoch": 100}, 4, "cpu"),
    ],
)
def test_choose_device_takes_gpu_only_for_enough_work(
    monkeypatch, overrides, agent_count, expected_device
):
    monkeypatch.setattr(device_selection, "has_gpu", lambda: True)
    monkeypatch.setattr(device_selection, "count_usable_cores", lambda: 8)
    assert device_selection.choose_device(Settings(**overrides), agent_count) == expected_device


def test_choose_device_takes_cpu_without_gpu(monkeypatch):
    monkeypatch.setattr(device_selection, "has_gpu", lambda: False)
    assert device_selection.choose_device(Settings(), agent_count=64) == "cpu"


@pytest.mark.parametrize("distribution_type", DistributionType)
def test_update_neither_reads_values_nor_leaves_device(distribution_type):
    """Tensors on the meta device have no values, so a synchronisation or a copy back raises."""
    config = create_agent_config(distribution_type=distribution_type, batch_size=8)
    learner = Learner(
        NetworkDimensions(state_dim=3, exposure_count=2, order_style_count=2),
        [replace(config, device="meta")] * 2,
        [np.zeros((10, 2), np.float32)] * 2,
        np.zeros((2, 3), np.float32),
        [np.random.default_rng(seed) for seed in range(2)],
    )
    result = learner.run_updates(2)
    assert all(tensor.is_meta for tensor in result)


@requires_gpu
@pytest.mark.parametrize("override", ["use_cvar_action_selection=true", "distribution_type=huber"])
def test_gpu_training_matches_cpu_losses(bars_csv_path, tmp_path, override):
    def train_and_read_losses(device):
        run_path = tmp_path / device
        run_cli_json("train", *build_flags(bars_csv_path, run_path, device, "epochs=1", override))
        assert read_device(run_path) == device
        events = map(json.loads, RunDirectory(run_path).events.read_text().splitlines())
        progress_events = [event for event in events if event["type"] == "progress"]
        return [progress_events[-1][name] for name in ("td_loss", "cql_penalty", "q_mean")]

    gpu_losses = train_and_read_losses("cuda")
    cpu_losses = train_and_read_losses("cpu")
    assert gpu_losses == pytest.approx(cpu_losses, abs=1e-3)


@requires_gpu
def test_resume_on_gpu_matches_uninterrupted_run(bars_csv_path, tmp_path):
    overrides = ("folds=2", "seeds=2", "epochs=8")
    reference_flags = build_flags(bars_csv_path, tmp_path / "reference", "cuda", *overrides)
    reference_result = run_cli_json("train", *reference_flags)

    run_directory = RunDirectory(tmp_path / "stopped")
    with start_cli("train", *build_flags(bars_csv_path, run_directory.path, "cuda", *overrides)):
        wait_until(lambda: any(run_directory.path.rglob("*trainer*.safetensors")))
        run_cli("stop", run_directory.path)
    resumed_result = run_cli_json("resume", run_directory.path)

    assert resumed_result["folds"] == reference_result["folds"]
    assert all(fold["parity"]["identical"] for fold in reference_result["folds"])


@requires_gpu
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_hyperopt_completes_trials_with_gpu_present(bars_csv_path, tmp_path, device):
    flags = build_flags(bars_csv_path, tmp_path, device)
    trials = run_cli_json("hyperopt", *flags, "--trials=3", "--workers=2")["trials"]
    assert [trial["state"] for trial in trials] == ["COMPLETE"] * 3, trials


@requires_gpu
@pytest.mark.parametrize(("hidden_dim", "expected_device"), [(16, "cpu"), (1024, "cuda")])
def test_auto_device_selects_gpu_only_for_large_network(
    bars_csv_path, tmp_path, hidden_dim, expected_device
):
    overrides = (f"hidden_dim={hidden_dim}", "batch_size=512", "updates_per_epoch=200")
    run_cli_json("train", *build_flags(bars_csv_path, tmp_path, "auto", *overrides))
    assert read_device(tmp_path) == expected_device
