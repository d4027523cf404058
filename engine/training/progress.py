"""Progress events for the dashboard. Building one draws no random number and changes no weight."""

import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

from engine.agent.learner import BlockResult, Learner
from engine.agent.network import Returns
from engine.array_types import FloatArray
from engine.market.actions import EXPOSURES, FLAT, encode_action
from engine.schemas.events import Progress, ReturnDistribution
from engine.training.population import Population

REPORT_INTERVAL_SECONDS = 0.25
MAX_EVENTS_PER_SECOND = 32  # of a whole population, apart from the end of an epoch
REPORTED_QUANTILE_COUNT = 20
REPORTED_ACTIONS = [encode_action(index) for index in range(len(EXPOSURES))]


class ValueStatistics(NamedTuple):
    """Statistics over a batch of states. Each array has a leading agent axis."""

    q_values: FloatArray  # the mean, minimum and maximum over states and actions
    means: FloatArray  # of each exposure, like the next two
    cvars: FloatArray
    quantiles: FloatArray  # (agents, exposures, REPORTED_QUANTILE_COUNT)


def _compute_value_statistics(learner: Learner, states: torch.Tensor) -> ValueStatistics:
    network = learner.averaged_network

    def evaluate_states(taus: object) -> Returns:
        tau_tensor = torch.from_numpy(np.array(taus, np.float32)).to(states.device)
        return network.forward(states, tau_tensor[:, None])

    configs = learner.configs
    q_values = evaluate_states(
        [each.compute_tau_midpoints(1) for each in configs]
    ).compute_q_values()
    cvar_returns = evaluate_states(
        [each.compute_tau_midpoints(each.cvar_alpha) for each in configs]
    )
    reported_taus = (np.arange(REPORTED_QUANTILE_COUNT) + 0.5) / REPORTED_QUANTILE_COUNT
    returns = evaluate_states([reported_taus] * len(configs))
    quantiles = []
    for action in REPORTED_ACTIONS:
        actions = torch.full(states.shape[:2], action, device=states.device)
        quantiles.append(returns.compute_quantiles(actions).mean(dim=2))

    q_range = [q_values.mean(dim=(1, 2)), q_values.amin(dim=(1, 2)), q_values.amax(dim=(1, 2))]
    tensors = (
        torch.stack(q_range, dim=1),
        q_values.mean(dim=2)[:, REPORTED_ACTIONS],
        cvar_returns.compute_q_values().mean(dim=2)[:, REPORTED_ACTIONS],
        torch.stack(quantiles, dim=1),
    )
    return ValueStatistics(*(tensor.cpu().double().numpy() for tensor in tensors))


def _build_return_distributions(
    statistics: ValueStatistics, agent: int
) -> list[ReturnDistribution]:
    """Return each exposure's batch-mean distribution, relative to the flat exposure's mean."""
    flat_value = statistics.means[agent, FLAT]
    return [
        ReturnDistribution(
            exposure=exposure,
            quantiles=(statistics.quantiles[agent, index] - flat_value).round(2).tolist(),
            mean=round(statistics.means[agent, index] - flat_value, 4),
            cvar=round(statistics.cvars[agent, index] - flat_value, 4),
        )
        for index, exposure in enumerate(EXPOSURES)
    ]


class ProgressMeter:
    """Rate-limits and builds the Progress events of a population."""

    def __init__(self, population: Population) -> None:
        self._learner = population.learner
        self._agents = population.agents
        self._interval_seconds = max(
            REPORT_INTERVAL_SECONDS, len(self._agents) / MAX_EVENTS_PER_SECOND
        )
        self._restart_interval()

    def _restart_interval(self) -> None:
        self._interval_start_time = time.perf_counter()
        self._interval_start_update_count = self._learner.update_count

    def is_report_due(self) -> bool:
        """Return True at the end of an epoch, or once the report interval has elapsed."""
        if self._learner.update_count % self._learner.configs[0].updates_per_epoch == 0:
            return True
        return time.perf_counter() - self._interval_start_time >= self._interval_seconds

    def build_events(self, result: BlockResult, indices: Iterable[int]) -> dict[int, Progress]:
        """Return the event of each agent in `indices`, and restart the interval."""
        learner = self._learner
        update_count = learner.update_count - self._interval_start_update_count
        updates_per_second = update_count / (time.perf_counter() - self._interval_start_time)
        self._restart_interval()

        statistics = _compute_value_statistics(learner, result.states)
        td_losses = result.td_loss.tolist()
        cql_penalties = result.cql_penalty.tolist()
        events = {}
        for index in indices:
            agent = self._agents[index]
            q_mean, q_min, q_max = statistics.q_values[index].round(5).tolist()
            mean_return, mean_drawdown = agent.rollout_collector.get_mean_return_and_drawdown()
            events[index] = Progress(
                fold=agent.task.fold_plan.fold,
                agent=agent.task.files.agent_index,
                epoch=agent.epoch_count + 1,
                updates=learner.update_count,
                updates_per_second=round(updates_per_second, 1),
                q_mean=q_mean,
                q_min=q_min,
                q_max=q_max,
                td_loss=round(td_losses[index], 5),
                cql_penalty=round(cql_penalties[index], 5) if agent.settings.use_cql else 0.0,
                rollout_return=mean_return,
                rollout_drawdown=mean_drawdown,
                outlooks=_build_return_distributions(statistics, index),
            )
        return events
