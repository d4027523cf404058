"""Replays of given actions and of hand-made policies."""

import numpy as np

from engine.agent.policy import Policy
from engine.evaluation.backtest import BacktestRunner
from engine.explain.replay import Replay
from engine.market.actions import EXPOSURES, ORDER_STYLE_COUNT, encode_action
from engine.runs.fold_model import FoldModel
from engine.settings import Settings
from tests.helpers import create_test_plan


def encode_exposures(exposures):
    """Return the market orders that target `exposures`."""
    return np.array([encode_action(EXPOSURES.index(exposure)) for exposure in exposures])


def replay_actions(environment, actions, policy=None, norm_stats=None, drift=0.0, **settings):
    plan = create_test_plan(environment.panel, drift=drift)
    model = FoldModel(plan, None, norm_stats, Settings(**settings), policy)
    return Replay(model, BacktestRunner(environment, actions).trace())


def create_linear_policy(input_weights):
    """Return a policy that values each exposure at that exposure times state @ input_weights."""
    head_weights = np.zeros((1, 2, len(EXPOSURES) + ORDER_STYLE_COUNT))
    head_weights[0, :, : len(EXPOSURES)] = np.outer([1, -1], EXPOSURES)
    return Policy(
        input_weights=np.outer(input_weights, [1, -1]).astype(np.float32)[None],
        hidden_weights=np.zeros((1, 0, 2, 2), np.float32),
        biases=np.zeros((1, 1, 2)),
        head_weights=head_weights,
        head_bias=np.zeros(head_weights.shape[2]),
        exposure_count=len(EXPOSURES),
        temperature=0.0,
        seed=0,
    )
