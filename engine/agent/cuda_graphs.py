"""Run a tensor function on the device, as a CUDA graph if that is a GPU."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Outputs = TypeVar("Outputs")


class GraphExecutor(Generic[Outputs]):
    """Calls one function repeatedly, with NumPy arrays converted to tensors on `device`.

    On a GPU, the first call with given shapes runs eagerly, the second is captured, and later ones
    replay the capture and overwrite its outputs. So the function must not synchronise, must update
    its state in place, and must read nothing from Python that changes between calls.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._inputs: dict[object, Sequence[Tensor]] = {}
        self._captures: dict[object, tuple[torch.cuda.CUDAGraph, Outputs]] = {}

    def run(self, function: Callable[..., Outputs], *arrays: NDArray[Any]) -> Outputs:
        tensors = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
        if self._device.type == "cpu":
            return function(*tensors)

        shapes = tuple(array.shape for array in arrays)
        if shapes not in self._inputs:
            self._inputs[shapes] = [tensor.to(self._device) for tensor in tensors]
            return function(*self._inputs[shapes])
        for static_input, tensor in zip(self._inputs[shapes], tensors, strict=True):
            static_input.copy_(tensor)
        if shapes not in self._captures:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                self._captures[shapes] = graph, function(*self._inputs[shapes])
        graph, outputs = self._captures[shapes]
        graph.replay()
        return outputs
