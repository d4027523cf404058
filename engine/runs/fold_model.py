"""One fold's trained policy, with all that it needs to trade a window."""

from dataclasses import dataclass

from engine.agent.policy import Policy
from engine.evaluation.backtest import BacktestRunner
from engine.evaluation.backtest_loop import POLICY_ACTION
from engine.evaluation.fill_limit import NO_FILL_LIMIT, build_fill_limit
from engine.features.panel import Panel
from engine.features.walk_forward_split import Window
from engine.market.environment import TradingEnvironment, create_environment
from engine.schemas.manifest import FoldPlan, NormStats
from engine.settings import Settings
from engine.storage.checkpoints import Checkpoint


@dataclass(frozen=True)
class FoldModel:
    plan: FoldPlan
    checkpoint: Checkpoint
    norm_stats: NormStats
    settings: Settings
    policy: Policy

    def create_environment(self, panel: Panel, window: Window) -> TradingEnvironment:
        return create_environment(panel, window, self.plan, self.norm_stats, self.settings)

    def start_test(self, environment: TradingEnvironment) -> BacktestRunner:
        """Start a backtest on bars after validation, where `trade_limit` is enforced."""
        fill_limit = NO_FILL_LIMIT
        if self.plan.enforces_trade_limit:
            fill_limit = build_fill_limit(environment, self.settings.trade_limit)
        return BacktestRunner(environment, POLICY_ACTION, self.policy, fill_limit)
