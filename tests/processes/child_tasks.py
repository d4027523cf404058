"""Tasks that tests run in child processes. A child imports this module, so it imports little."""

import os
import signal
import sys
from pathlib import Path

import torch
from numba.core.dispatcher import Dispatcher

from engine.errors import InputError
from engine.schemas.events import WarningEvent


def describe_origin(_emit):
    loaded_kernel_count = 0
    for name, module in list(sys.modules.items()):
        if name.startswith("engine."):
            kernels = [value for value in vars(module).values() if isinstance(value, Dispatcher)]
            loaded_kernel_count += sum(len(kernel.signatures) for kernel in kernels)
    yield {
        "parent_pid": os.getppid(),
        "has_trainer": "engine.training.epoch_loop" in sys.modules,
        "loaded_kernel_count": loaded_kernel_count,
        "has_cuda_context": torch.cuda.is_initialized(),
    }


def find_array_mappings(shared_panel, _emit):
    """Yield the paths of the memory mappings that hold the panel's arrays."""
    (dataset,) = shared_panel.load().datasets
    bars = dataset.bars
    arrays = [dataset.features, dataset.decisions, bars.times, bars.close, bars.trading_days]
    paths = set()
    for line in Path("/proc/self/maps").read_text().splitlines():
        fields = line.split()
        start, stop = (int(address, 16) for address in fields[0].split("-"))
        if any(start <= array.ctypes.data < stop for array in arrays):
            paths.add(" ".join(fields[5:]))
    yield paths


def yield_and_warn(start, emit):
    yield start
    emit(WarningEvent(text=str(start)))
    yield start + 1


def raise_input_error(_emit):
    raise InputError("invalid input")


def raise_signal(signal_number, _emit):
    signal.raise_signal(signal_number)
    yield "alive"
