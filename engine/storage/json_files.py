"""Read and write the JSON documents of a run directory."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from engine.errors import InputError
from engine.schemas.manifest import FORMAT_VERSION, Manifest
from engine.schemas.migrations import migrate_manifest
from engine.schemas.results import Result
from engine.storage.atomic_write import write_atomically
from engine.storage.relocation import relocate_result, relocate_source
from engine.storage.run_directory import RunDirectory, build_damaged_file_error

Document = TypeVar("Document", bound=BaseModel)


class _VersionHeader(BaseModel):
    format_version: int


def write_document(path: Path, document: BaseModel) -> None:
    write_atomically(path, document.model_dump_json(indent=1) + "\n")


def read_document(path: Path, document_type: type[Document]) -> Document:
    """Parse `path` as `document_type`. Raise InputError if it is unreadable or invalid."""
    try:
        return document_type.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"]))
        message = f"{path} is damaged: {field_path} {first_error['msg']}"
        raise InputError(message.rstrip()) from None


def read_repairable_document(path: Path, document_type: type[Document]) -> Document:
    """Read a document that resume can rebuild. Raise DamagedFileError if that is needed."""
    try:
        return read_document(path, document_type)
    except InputError as error:
        raise build_damaged_file_error(path, str(error)) from None


def require_known_format(run_directory: RunDirectory) -> None:
    """Raise InputError if the run has a manifest with a version above FORMAT_VERSION."""
    if not run_directory.manifest.is_file():
        return
    version = read_document(run_directory.manifest, _VersionHeader).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{run_directory.path} has format_version {version}; expected at most "
            f"{FORMAT_VERSION}. Upgrade Foxhunt to open it."
        )


def read_manifest(run_directory: RunDirectory) -> Manifest:
    run_directory.require_file(run_directory.manifest)
    require_known_format(run_directory)
    manifest = migrate_manifest(read_document(run_directory.manifest, Manifest))
    source_name = relocate_source(manifest.data.source, run_directory)
    data_record = manifest.data.model_copy(update={"source": source_name})
    return manifest.model_copy(update={"data": data_record})


def read_result(run_directory: RunDirectory) -> Result:
    """Validate the manifest and return the result, with the run's current paths."""
    read_manifest(run_directory)
    if not run_directory.result.exists():
        problem = f"{run_directory.path} has not finished, or its result.json is missing"
        raise build_damaged_file_error(run_directory.result, problem)
    return relocate_result(read_repairable_document(run_directory.result, Result), run_directory)
