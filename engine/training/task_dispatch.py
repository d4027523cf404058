"""Division of agents into populations, and their training in this process or in workers."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

from engine.features.panel import Panel
from engine.processes.process_pool import run_tasks
from engine.processes.shared_object import SharedObject, share_object
from engine.schemas.events import Emit, Event
from engine.training.agent_task import AgentTask

# The cached properties of Bars that training and validation read.
SHARED_BAR_PROPERTIES = (
    "bar_duration_ns",
    "dividends",
    "has_trades",
    "roll_prices",
    "split_ratios",
    "start_times",
    "trading_days",
)


def share_panel(panel: Panel) -> AbstractContextManager[SharedObject[Panel]]:
    """Share `panel` with the columns that every worker would otherwise derive for itself."""
    for listing in panel.listings:
        for name in SHARED_BAR_PROPERTIES:
            getattr(listing.bars, name)
        # pandas would copy this index into every worker. It is built from `times` when needed.
        vars(listing.bars).pop("timestamps", None)
    return share_object(panel)


def split_into_populations(agent_count: int, worker_count: int, max_size: int) -> list[range]:
    """Return the fewest ranges of agent indices that give every worker an equal share."""
    round_count = math.ceil(agent_count / (worker_count * max_size))
    population_count = min(agent_count, round_count * worker_count)
    bounds = [agent_count * index // population_count for index in range(population_count)]
    return [range(start, stop) for start, stop in itertools.pairwise([*bounds, agent_count])]


def train_in_process(
    panel: Panel, tasks: Sequence[AgentTask], max_size: int, emit: Callable[[int, Event], None]
) -> Iterator[int]:
    """Train one population after another, and yield the index of each task that finishes."""
    for population in split_into_populations(len(tasks), 1, max_size):
        yield from _train_population(panel, {index: tasks[index] for index in population}, emit)


def train_in_workers(
    panel: Panel, tasks: Sequence[AgentTask], max_size: int, worker_count: int, emit: Emit
) -> Iterator[int]:
    """Train each population in a child process, and yield the index of each task that finishes."""
    with share_panel(panel) as shared_panel:
        worker_tasks = []
        for population in split_into_populations(len(tasks), worker_count, max_size):
            tasks_by_index = {index: tasks[index] for index in population}
            worker_tasks.append(partial(_train_shared_population, shared_panel, tasks_by_index))
        yield from run_tasks(worker_tasks, worker_count, emit)


def _train_shared_population(
    shared_panel: SharedObject[Panel], tasks_by_index: dict[int, AgentTask], emit: Emit
) -> Iterator[int]:
    return _train_population(shared_panel.load(), tasks_by_index, lambda _, event: emit(event))


def _train_population(
    panel: Panel, tasks_by_index: dict[int, AgentTask], emit: Callable[[int, Event], None]
) -> Iterator[int]:
    from engine.training.epoch_loop import train_agents  # only a process that trains needs torch

    task_indices = list(tasks_by_index)

    def emit_for_member(member_index: int, event: Event) -> None:
        emit(task_indices[member_index], event)

    for member_index in train_agents(panel, list(tasks_by_index.values()), emit_for_member):
        yield task_indices[member_index]
