"""A study's command queue: one JSON file per command, kept until the study's job processes it."""

import time
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, RootModel

from engine.schemas.base import FrozenModel
from engine.storage.json_files import read_document, write_document
from engine.storage.run_directory import RunDirectory


class AddTrials(FrozenModel):
    kind: Literal["add"] = "add"
    count: int = Field(ge=1)


class QueueTrial(FrozenModel):
    kind: Literal["queue"] = "queue"
    params: dict[str, int | float]


class StopTrial(FrozenModel):
    kind: Literal["stop"] = "stop"
    number: int


Command = AddTrials | QueueTrial | StopTrial


class _CommandModel(RootModel[Annotated[Command, Field(discriminator="kind")]]):
    pass


def enqueue_command(run_directory: RunDirectory, command: Command) -> None:
    run_directory.command_queue.mkdir(exist_ok=True)
    write_document(run_directory.command_queue / f"{time.time_ns()}.json", command)


def has_commands(run_directory: RunDirectory) -> bool:
    return any(run_directory.command_queue.glob("*.json"))


def dequeue_commands(run_directory: RunDirectory) -> Iterator[Command]:
    """Yield commands in FIFO order, deleting each one after the caller has processed it."""
    for path in sorted(run_directory.command_queue.glob("*.json")):
        yield read_document(path, _CommandModel).root
        path.unlink()
