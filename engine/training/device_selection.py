"""Selection of the device, CPU or GPU, on which the networks train."""

import ctypes
import math

from engine.errors import InputError
from engine.market.account import get_state_feature_names
from engine.setting_enums import Device
from engine.settings import Settings
from engine.training.worker_count import count_usable_cores

# The choice depends on no timing and not on --workers, because the two devices round differently,
# and a seed must keep giving the same fills. The GPU's figures are cautious estimates.
CPU_UPDATE_SECONDS = 8e-4
CPU_MULTIPLY_SECONDS = 6e-11
GPU_START_SECONDS = 5.0
GPU_UPDATE_SECONDS = 1.5e-3
GPU_MULTIPLY_SECONDS = 2e-12


def has_gpu() -> bool:
    """Return True if torch can use a GPU. Without an NVIDIA driver, torch is not imported."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def count_multiplications(settings: Settings) -> int:
    """Return the approximate number of multiplications in one update of one agent."""
    state_dim = len(get_state_feature_names(settings))
    row_width = state_dim + (settings.hidden_layers - 1) * settings.hidden_dim
    head_width = 2 * settings.num_quantiles
    pass_count = 5  # three forward passes, and a backward pass that costs two
    return pass_count * settings.batch_size * settings.hidden_dim * (row_width + head_width)


def is_gpu_faster(settings: Settings, agent_count: int, core_count: int) -> bool:
    """Estimate whether one GPU trains `agent_count` agents sooner than `core_count` cores do."""
    update_count = settings.epochs * settings.updates_per_epoch
    multiplication_count = count_multiplications(settings)
    agents_per_core = math.ceil(agent_count / core_count)
    cpu_seconds = CPU_UPDATE_SECONDS + agents_per_core * multiplication_count * CPU_MULTIPLY_SECONDS
    gpu_seconds = GPU_UPDATE_SECONDS + agent_count * multiplication_count * GPU_MULTIPLY_SECONDS
    return GPU_START_SECONDS + update_count * gpu_seconds < update_count * cpu_seconds


def choose_device(settings: Settings, agent_count: int) -> Device:
    """Resolve `settings.device` for `agent_count` agents that can train at the same time."""
    if settings.device == Device.AUTO:
        prefers_gpu = is_gpu_faster(settings, agent_count, count_usable_cores())
        return Device.CUDA if prefers_gpu and has_gpu() else Device.CPU
    if settings.device == Device.CUDA and not has_gpu():
        raise InputError(
            "device=cuda needs an NVIDIA GPU and a CUDA build of torch, but torch found no CUDA "
            "device. Set device=cpu or device=auto."
        )
    return settings.device
