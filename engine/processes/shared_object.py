"""An object whose arrays child processes map into memory instead of copying."""

import mmap
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, Generic, TypeVar, cast

from engine.processes.child_process import Descriptor

Value = TypeVar("Value")

BUFFER_ALIGNMENT_BYTES = 64


@dataclass(frozen=True)
class SharedObject(Generic[Value]):
    """A handle to a pickle in a file that has no name, so that no exit can leave it behind."""

    descriptor: Descriptor
    buffer_ranges: list[slice]  # the out-of-band buffers
    pickle_range: slice

    def load(self) -> Value:
        # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
        memory = memoryview(mmap.mmap(self.descriptor.number, 0, access=mmap.ACCESS_COPY))
        buffers = [memory[buffer_range] for buffer_range in self.buffer_ranges]
        return cast(Value, pickle.loads(memory[self.pickle_range], buffers=buffers))


@contextmanager
def share_object(value: Value) -> Iterator[SharedObject[Value]]:
    """Yield a handle to `value` for the children that start within the block."""
    buffers: list[pickle.PickleBuffer] = []
    pickle_bytes = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    with _create_anonymous_file() as file:
        buffer_ranges = [_append_aligned(file, buffer.raw()) for buffer in buffers]
        pickle_range = _append_aligned(file, memoryview(pickle_bytes))
        file.flush()
        yield SharedObject(Descriptor(file.fileno()), buffer_ranges, pickle_range)


def _create_anonymous_file() -> BinaryIO:
    # A memfd is limited neither by the size of /dev/shm nor by that of the temporary directory.
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("foxhunt"), "w+b")
    return tempfile.TemporaryFile()


def _append_aligned(file: BinaryIO, data: memoryview) -> slice:
    file.write(bytes(-file.tell() % BUFFER_ALIGNMENT_BYTES))
    start_offset = file.tell()
    file.write(data)
    return slice(start_offset, file.tell())
