"""Backtest network weights on a validation window, and package them as a checkpoint."""

from engine.array_types import ArrayDict
from engine.evaluation.agent_setup import create_policy
from engine.evaluation.backtest import run_policy
from engine.evaluation.curves import build_equity_curve
from engine.evaluation.fills import build_fill_arrays
from engine.evaluation.metrics import compute_metrics
from engine.market.environment import TradingEnvironment
from engine.runs.parity import collect_backtest_inputs
from engine.schemas.checkpoint import CheckpointMetadata
from engine.schemas.forecast import Priors
from engine.schemas.manifest import FoldPlan, NormStats
from engine.settings import Settings
from engine.storage.checkpoints import Checkpoint


def build_checkpoint(
    weights: list[ArrayDict],
    epoch: int,
    environment: TradingEnvironment,
    fold_plan: FoldPlan,
    norm_stats: NormStats,
    settings: Settings,
    priors: Priors | None,
) -> Checkpoint:
    """Backtest the ensemble of `weights` in `environment`, and return its checkpoint."""
    policy = create_policy(weights, settings)
    backtest = run_policy(environment, policy)
    metadata = CheckpointMetadata(
        epoch=epoch,
        backtest=compute_metrics(backtest),
        curve=build_equity_curve(backtest),
        conditions=collect_backtest_inputs(settings, fold_plan, norm_stats),
        priors=priors,
    )
    return Checkpoint(weights, build_fill_arrays(backtest), metadata)
