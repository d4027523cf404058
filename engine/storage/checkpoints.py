"""Safetensors files: best-epoch checkpoints, and the trainer state needed to resume."""

from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import safetensors
import safetensors.numpy
from pydantic import BaseModel

from engine.array_types import ArrayDict
from engine.schemas.checkpoint import CheckpointMetadata
from engine.storage.atomic_write import write_atomically
from engine.storage.json_files import Document
from engine.storage.run_directory import build_damaged_file_error

# The checksum and the JSON document share one key, because safetensors writes multiple
# metadata keys in a nondeterministic order.
METADATA_KEY = "foxhunt"


@dataclass(frozen=True)
class Checkpoint:
    weights: list[ArrayDict]  # one entry per ensemble member
    fills: ArrayDict
    metadata: CheckpointMetadata


def _compute_checksum(arrays: ArrayDict) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = crc32(arrays[name].tobytes(), checksum)
    return f"{checksum:08x}"


def save_array_groups(path: Path, groups: dict[str, ArrayDict], document: BaseModel) -> None:
    """Write each array under the key `group/name`, with a checksum and `document` as metadata."""
    arrays: ArrayDict = {}
    for group_name, group in groups.items():
        for array_name, array in group.items():
            arrays[f"{group_name}/{array_name}"] = array.copy()
    metadata = {METADATA_KEY: f"{_compute_checksum(arrays)} {document.model_dump_json()}"}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def load_array_groups(
    path: Path, document_type: type[Document]
) -> tuple[dict[str, ArrayDict], Document]:
    """Read a file written by `save_array_groups`. Raise DamagedFileError if it is corrupt."""
    if not path.exists():
        raise build_damaged_file_error(path, f"The checkpoint {path} is missing")
    groups: dict[str, ArrayDict] = {}
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            expected_checksum, _, document_json = metadata[METADATA_KEY].partition(" ")
            arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
        actual_checksum = _compute_checksum(arrays)
        if actual_checksum != expected_checksum:
            raise ValueError(
                f"checksum does not match (expected {expected_checksum}, found {actual_checksum})"
            )
        for key, array in arrays.items():
            group_name, array_name = key.split("/")
            groups.setdefault(group_name, {})[array_name] = array
        return groups, document_type.model_validate_json(document_json)
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise build_damaged_file_error(path, f"The checkpoint {path} is damaged: {error}") from None


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    groups = {f"agent{index}": weights for index, weights in enumerate(checkpoint.weights)}
    groups["fills"] = checkpoint.fills
    save_array_groups(path, groups, checkpoint.metadata)


def load_checkpoint(path: Path) -> Checkpoint:
    groups, metadata = load_array_groups(path, CheckpointMetadata)
    fills = groups.pop("fills")
    weights = [groups[f"agent{index}"] for index in range(len(groups))]
    return Checkpoint(weights, fills, metadata)
