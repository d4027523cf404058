"""The offline dataset: transitions of a fixed behaviour policy in the training window."""

from typing import NamedTuple

import numpy as np

from engine.agent.transitions import Transitions
from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.compiled import compile_inline_kernel, compile_kernel
from engine.features.feature_table import FORECAST_FEATURES
from engine.market.account import ACCOUNT_FEATURES
from engine.market.actions import EXPOSURES, MARKET_ORDER_STYLE, ORDER_STYLE_COUNT
from engine.market.environment import TradingEnvironment
from engine.schemas.forecast import Priors
from engine.settings import Settings
from engine.training.training_window import TrainingArrays
from engine.training.transition_recording import TRANSITION_DTYPE, record_transition, reset_account


class BehaviourPolicy(NamedTuple):
    """A random policy that samples every action.

    It is biased toward the exposure that the forecast favours (`log_conviction`), toward holding
    its exposure (`log_stickiness`), toward orders that are certain to fill (`log_urgency`), and
    toward small exposures, increasingly so as volatility rises (`log_caution`). CQL makes these
    biases the agent's prior wherever the evidence is weak, and the rewards need no shaping.
    """

    hold_factor: float  # multiplies the weight of the current exposure
    urgent_probability: float
    exposure_weights: FloatArray  # (rows, exposures)


def generate_offline_dataset(
    environment: TradingEnvironment,
    arrays: TrainingArrays,
    transition_count: int,
    settings: Settings,
    priors: Priors,
    rng: np.random.Generator,
) -> Transitions:
    """Return `transition_count` one-step transitions of the behaviour policy, shuffled.

    Bars contain no actions, so this is the dataset toward which CQL regularises.
    """
    row_count = len(arrays.start_rows)
    step_count = min(settings.rollout_length, row_count // 4)
    rollout_count = -(-transition_count // step_count)  # ceiling division
    # Evenly spaced starts weight all bars equally, so no period's noise is oversampled.
    start_fractions = (np.arange(rollout_count) + rng.random()) / rollout_count
    start_offsets = (start_fractions * (row_count - step_count + 1)).astype(np.int64)

    policy = BehaviourPolicy(
        hold_factor=compute_hold_factor(priors.log_stickiness),
        urgent_probability=float(settings.log_urgency),
        exposure_weights=_compute_exposure_weights(environment, priors),
    )
    transitions = np.empty((rollout_count, step_count), TRANSITION_DTYPE)
    _simulate_behaviour_policy(
        arrays,
        policy,
        start_offsets,
        float(priors.gamma),
        rng.random((*transitions.shape, 3), np.float32),
        transitions,
    )
    return transitions.ravel().take(rng.permutation(transitions.size)[:transition_count])


def compute_hold_factor(hold_probability: float) -> float:
    """Return the factor that, among equal weights, acts as holding with `hold_probability` does."""
    return float(1 + len(EXPOSURES) * hold_probability / (1 - hold_probability))


def _compute_exposure_weights(environment: TradingEnvironment, priors: Priors) -> FloatArray:
    log_volatility = np.concatenate(
        [segment.dataset.compute_log_volatility(segment.rows) for segment in environment.segments]
    )
    log_volatility = log_volatility - np.log(environment.market.volatilities)
    volatility = np.exp((log_volatility - np.median(log_volatility)).clip(-1, 1))
    log_weights = -priors.log_caution * np.outer(volatility, np.square(EXPOSURES))
    if priors.log_conviction:
        forecasts = environment.features[
            :, environment.panel.feature_names.index(FORECAST_FEATURES[0])
        ]
        if priors.max_cost_ratio:  # a costlier symbol needs a larger forecast for the same trade
            forecasts = forecasts / (environment.cost_ratios / priors.max_cost_ratio).clip(min=1)
        log_weights += priors.log_conviction * np.outer(forecasts, EXPOSURES)
    return np.asarray(np.exp(log_weights))


@compile_inline_kernel
def _sample_action(
    policy: BehaviourPolicy, row: int, exposure_index: int, samples: Float32Matrix
) -> int:
    extra_weight = (policy.hold_factor - 1) * policy.exposure_weights[row, exposure_index]
    total_weight = extra_weight
    for index in range(len(EXPOSURES)):
        total_weight += policy.exposure_weights[row, index]
    remaining_weight = samples[0] * total_weight
    for index in range(len(EXPOSURES)):  # a sample past them all falls in the extra weight
        remaining_weight -= policy.exposure_weights[row, index]
        if remaining_weight < 0:
            exposure_index = index
            break
    order_style = int(samples[1] * ORDER_STYLE_COUNT)
    if samples[2] < policy.urgent_probability:
        order_style = MARKET_ORDER_STYLE
    return exposure_index * ORDER_STYLE_COUNT + order_style


@compile_kernel(nogil=True)
def _simulate_behaviour_policy(
    arrays: TrainingArrays,
    policy: BehaviourPolicy,
    start_offsets: IntArray,
    gamma: float,
    uniform_samples: Float32Matrix,
    transitions: Transitions,
) -> None:
    """Fill `transitions`, (rollouts, steps). A halt or another listing starts a new account."""
    accounts = arrays.empty_account.copy()
    account = accounts[0]
    features = np.empty(len(ACCOUNT_FEATURES), np.float32)
    for rollout in range(len(start_offsets)):
        for step in range(transitions.shape[1]):
            row = arrays.start_rows[start_offsets[rollout] + step]
            if step == 0 or account.halted or arrays.is_last_row[row - 1]:
                reset_account(arrays, accounts, 0, features, row)
            samples = uniform_samples[rollout, step]
            action = _sample_action(policy, row, account.exposure_index, samples)
            transition = transitions[rollout, step]
            record_transition(arrays, account, features, row, action, gamma, transition)
