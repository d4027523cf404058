"""The number of worker processes, and of agents in each one's population."""

import os
import sys

import psutil

from engine.features.panel import Panel
from engine.setting_enums import Device

WORKER_BASE_BYTES = 250 * 2**20  # excludes the memory that a worker shares with other processes
WORKER_BYTES_PER_BAR = 100
AGENT_BASE_BYTES = 50 * 2**20
MAX_CPU_POPULATION_BYTES = 1200 * 2**20  # more would buy too little speed
# On a CPU, a larger population is no faster per agent.
MAX_POPULATION_SIZES = {Device.CPU: 8, Device.CUDA: 256}


def count_usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _count_feature_bytes(panel: Panel) -> int:
    """Return about the size of the normalised features, and of a population's copy of them."""
    return sum(8 * dataset.features.size for dataset in panel.datasets)


def _estimate_worker_bytes(panel: Panel) -> int:
    bar_count = sum(len(listing.bars) for listing in panel.listings)
    return WORKER_BASE_BYTES + WORKER_BYTES_PER_BAR * bar_count + _count_feature_bytes(panel)


def _estimate_agent_bytes(panel: Panel) -> int:
    return AGENT_BASE_BYTES + _count_feature_bytes(panel)


def choose_worker_count(requested_count: int | None, panel: Panel, device: Device) -> int:
    """Return 1 on a GPU. The CPU's default is one worker per core, limited by available memory."""
    if device == Device.CUDA:
        return 1
    if requested_count:
        return requested_count
    bytes_per_worker = _estimate_worker_bytes(panel) + _estimate_agent_bytes(panel)
    max_workers_in_memory = psutil.virtual_memory().available // bytes_per_worker
    return max(1, min(count_usable_cores(), max_workers_in_memory))


def get_max_population_size(panel: Panel, device: Device, worker_count: int) -> int:
    """Return the number of agents that each of `worker_count` workers can train together."""
    bytes_per_worker = psutil.virtual_memory().available // worker_count
    population_bytes = bytes_per_worker - _estimate_worker_bytes(panel)
    if device == Device.CPU:
        population_bytes = min(population_bytes, MAX_CPU_POPULATION_BYTES)
    max_agents_in_memory = population_bytes // _estimate_agent_bytes(panel)
    return max(1, min(MAX_POPULATION_SIZES[device], max_agents_in_memory))
