"""The cache of compiled kernels."""

import shutil
from pathlib import Path

import pytest

from engine import compiled

ENGINE_DIRECTORY = Path(compiled.__file__).parent


@pytest.fixture(autouse=True)
def isolated_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(compiled, "find_cache_directory", compiled.find_cache_directory.__wrapped__)


def add_one(value):
    return value + 1


def list_kernel_sources():
    """Return the modules that define a kernel, and actions.py, whose constants kernels inline."""
    paths = [
        path for path in ENGINE_DIRECTORY.rglob("*.py") if "@compile_kernel" in path.read_text()
    ]
    paths.append(ENGINE_DIRECTORY / "market/actions.py")
    return sorted(str(path.relative_to(ENGINE_DIRECTORY)) for path in paths)


def test_compile_kernel_runs_without_writable_cache_directory(tmp_path):
    (tmp_path / "cache").touch()  # unlike a read-only directory, a file also stops root
    kernel = compiled.compile_kernel()(add_one)
    assert kernel(2) == 3
    assert kernel.stats.cache_path is None


def test_compile_kernel_caches_in_directory_of_source_hash():
    compiled.compile_kernel()(add_one)(2)
    assert list(compiled.find_cache_directory().rglob("*add_one*.nbc"))


@pytest.mark.parametrize("relative_path", list_kernel_sources())
def test_find_cache_directory_changes_with_kernel_source(relative_path, tmp_path, monkeypatch):
    engine_copy = tmp_path / "engine"
    shutil.copytree(ENGINE_DIRECTORY, engine_copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(compiled, "__file__", str(engine_copy / "compiled.py"))
    original_directory = compiled.find_cache_directory()
    with (engine_copy / relative_path).open("a") as file:
        file.write("CONSTANT = 1\n")
    assert compiled.find_cache_directory() != original_directory


def test_engine_compiles_only_through_compile_kernel():
    paths = [path for path in ENGINE_DIRECTORY.rglob("*.py") if "njit(" in path.read_text()]
    assert paths == [ENGINE_DIRECTORY / "compiled.py"]
