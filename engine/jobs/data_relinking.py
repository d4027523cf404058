"""Point a stored run at the new location of its bars."""

import json
from pathlib import Path

from engine.schemas.manifest import Manifest
from engine.storage.atomic_write import write_atomically
from engine.storage.integrity import is_valid_document
from engine.storage.json_files import read_manifest
from engine.storage.run_directory import RunDirectory


def verify_training_bars(run_directory: RunDirectory, source_name: str | None = None) -> None:
    """Raise InputError unless `source_name`, or else the stored path, holds the run's bars.

    A run without a manifest has no fingerprint yet, and accepts any bars.
    """
    if not run_directory.manifest.exists():
        return
    from engine.runs.training_bars import load_training_bars  # pandas is slow to import

    load_training_bars(run_directory, read_manifest(run_directory), source_name)


def store_source(run_directory: RunDirectory, source_name: str) -> None:
    """Write `source_name` to the run's plan and manifests. The caller holds the lock.

    Only that value changes, so that a document of an earlier format keeps its format.
    """
    for manifest_path in (run_directory.manifest, *run_directory.path.glob("trials/*/run.json")):
        if is_valid_document(manifest_path, Manifest):
            document = json.loads(manifest_path.read_bytes())
            document["data"]["source"] = source_name
            _write_json(manifest_path, document)
    for plan_path in (run_directory.training, run_directory.study):
        if plan_path.exists():
            document = json.loads(plan_path.read_bytes())
            document["data"] = source_name
            _write_json(plan_path, document)


def _write_json(path: Path, document: object) -> None:
    write_atomically(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")
