"""Compile numerical kernels with Numba, behind a cache that cannot be stale.

Numba invalidates a cached function only when its own file changes, although the machine code
inlines constants and functions from other files. Here the cache directory is named after a hash of
every source file that a kernel can depend on.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

KERNEL_PACKAGES = ("agent", "evaluation", "features/forecast", "market", "training")


def compute_source_hash(engine_directory: Path) -> str:
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for package in KERNEL_PACKAGES:
        for path in sorted((engine_directory / package).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def find_cache_directory() -> Path | None:
    """Return a writable cache directory for the current sources, or None if there is none."""
    cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    cache_root = Path(os.environ.get("NUMBA_CACHE_DIR") or cache_home, "foxhunt")
    directory = cache_root / compute_source_hash(Path(__file__).parent)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return None
    return directory


def compile_kernel(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator like `numba.njit(**options)`, which caches if it can."""

    def decorate(function: Function) -> Function:
        directory = find_cache_directory()
        # Numba reads CACHE_DIR when a function is decorated. The user's own value is restored.
        config: Any = numba.config
        original_directory = config.CACHE_DIR
        config.CACHE_DIR = str(directory or "")
        try:
            return cast(Function, numba.njit(cache=directory is not None, **options)(function))
        finally:
            config.CACHE_DIR = original_directory

    return decorate


def compile_inline_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, for inlining into the hot loop of another kernel.

    It counts no references to its arrays. That counting would take half of the simulator's time.
    """
    return compile_kernel(forceinline=True, _nrt=False)(function)
