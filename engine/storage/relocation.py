"""Update the absolute paths in a run's documents, in memory, after the run was moved or copied."""

import shlex
from pathlib import Path

from engine.schemas.results import Result
from engine.storage.run_directory import RunDirectory


def relocate_result(result: Result, run_directory: RunDirectory) -> Result:
    current_paths: dict[str, object] = {"run": str(run_directory.path)}
    if result.run != current_paths["run"]:
        steps = [
            step.model_copy(
                update={"command": _relocate_command(step.command, result, run_directory)}
            )
            for step in result.evidence.next_steps
        ]
        current_paths["evidence"] = result.evidence.model_copy(update={"next_steps": steps})
    if result.best_settings:
        current_paths["best_settings"] = str(run_directory.best_settings)
    return result.model_copy(update=current_paths)


def _relocate_command(command: str, result: Result, run_directory: RunDirectory) -> str:
    old_directory = RunDirectory(Path(result.run))
    new_paths = {
        str(old_directory.path): str(run_directory.path),
        str(old_directory.bars): str(run_directory.bars),
    }
    return shlex.join(new_paths.get(word, word) for word in shlex.split(command))


def relocate_source(source_name: str, run_directory: RunDirectory) -> str:
    """Return the path of the run's own copy of the file `source_name`, or else `source_name`.

    The copy applies if the stored path is gone, or is in the run that this one was copied from.
    """
    stored_path = Path(source_name)
    local_path = run_directory.root.path / stored_path.name
    if not (stored_path.is_absolute() and local_path.is_file()):
        return source_name
    try:
        is_external_file = stored_path.exists() and not RunDirectory(stored_path.parent).has_plan
    except PermissionError:
        is_external_file = False
    return source_name if is_external_file else str(local_path)
