"""The epoch loop of many agents: train, backtest, checkpoint, and drop those that have finished."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from engine.features.panel import Panel
from engine.schemas.events import Event
from engine.setting_enums import Device
from engine.training.agent_task import AgentTask, get_shape_key
from engine.training.agent_trainer import AgentTrainer
from engine.training.fold_environments import FoldEnvironments, create_fold_environments
from engine.training.population import MapFunction, Population
from engine.training.progress import ProgressMeter
from engine.training.worker_count import count_usable_cores

# The maximum fraction of wall-clock time spent saving the trainer state. If epochs are short, the
# state is not saved after every one.
MAX_CHECKPOINT_TIME_FRACTION = 0.03


def train_agents(
    panel: Panel, tasks: Sequence[AgentTask], emit: Callable[[int, Event], None]
) -> Iterator[int]:
    """Train `tasks`, and yield the index of each once its EpochRecord is written.

    `emit` receives a task's index with each of its events. An agent resumes from its trainer file
    if that exists. On a CPU, its result does not depend on the other tasks.
    """
    # One thread is faster for networks this small, and makes sums independent of the core count.
    torch.set_num_threads(1)
    agents = _create_agent_trainers(panel, tasks, emit)
    groups: dict[object, list[AgentTrainer]] = {}
    for agent in agents:
        agent.restore_state()
        groups.setdefault((get_shape_key(agent.settings), agent.epoch_count), []).append(agent)

    with ThreadPoolExecutor(count_usable_cores()) as thread_pool:
        for group in groups.values():
            # A GPU would wait for the simulator if it ran on one core.
            map_agents = thread_pool.map if group[0].settings.device == Device.CUDA else map
            for agent in _train_group(group, map_agents):
                yield agents.index(agent)


def _create_agent_trainers(
    panel: Panel, tasks: Sequence[AgentTask], emit: Callable[[int, Event], None]
) -> list[AgentTrainer]:
    """The agents of one ensemble share their environments."""
    environments: dict[tuple[int, str], FoldEnvironments] = {}
    agents = []
    for index, task in enumerate(tasks):
        key = (task.fold_plan.fold, task.settings.model_dump_json(exclude={"seed"}))
        if key not in environments:
            environments[key] = create_fold_environments(panel, task)
        agents.append(AgentTrainer(task, environments[key], partial(emit, index)))
    return agents


def _train_group(agents: list[AgentTrainer], map_agents: MapFunction) -> Iterator[AgentTrainer]:
    """Train `agents` in lockstep, and yield each when it has finished or diverged."""
    population = Population(agents, map_agents)
    next_save_time = 0.0
    while True:
        active_agents = dict(enumerate(population.agents))
        yield from _run_epoch(population, active_agents)

        all_weights = population.learner.averaged_network.export_weights()
        weights = [all_weights[index] for index in active_agents]
        events = list(map_agents(AgentTrainer.end_epoch, active_agents.values(), weights))
        for (index, agent), event in zip(list(active_agents.items()), events, strict=True):
            agent.emit(event)
            if agent.is_finished:
                agent.finish()
                yield active_agents.pop(index)
        if not active_agents:
            return

        save_start_time = time.monotonic()
        if save_start_time >= next_save_time:
            _save_states(population, active_agents, map_agents)
            save_seconds = time.monotonic() - save_start_time
            next_save_time = save_start_time + save_seconds / MAX_CHECKPOINT_TIME_FRACTION

        if len(active_agents) < len(population.agents):
            for index, agent in active_agents.items():
                agent.learner_state = population.export_agent(index)
            population = Population(list(active_agents.values()), map_agents)


def _run_epoch(
    population: Population, active_agents: dict[int, AgentTrainer]
) -> Iterator[AgentTrainer]:
    """Run one epoch. Yield each agent that diverges, and remove it from `active_agents`."""
    progress_meter = ProgressMeter(population)
    for result in population.run_epoch():
        for index, is_finite in enumerate(result.is_finite.tolist()):
            if not is_finite and index in active_agents:
                agent = active_agents.pop(index)
                agent.finish(agent.describe_divergence(population.learner.update_count))
                yield agent
        if not active_agents:
            return
        if progress_meter.is_report_due():
            for index, event in progress_meter.build_events(result, active_agents).items():
                active_agents[index].emit(event)


def _save_states(
    population: Population, agents: dict[int, AgentTrainer], map_agents: MapFunction
) -> None:
    resumable_agents = {index: agent for index, agent in agents.items() if agent.task.is_resumable}
    learner_states = map(population.export_agent, resumable_agents)
    list(map_agents(AgentTrainer.save_state, resumable_agents.values(), learner_states))
