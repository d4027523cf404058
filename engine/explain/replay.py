"""A fold's backtest, repeated with a record of each decision's inputs and each bar's position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.data.bars import SymbolBars
from engine.evaluation.backtest import BacktestRunner, TracedBacktest
from engine.evaluation.backtest_loop import POLICY_ACTION
from engine.market.actions import EXPOSURES, ORDER_STYLE_COUNT
from engine.market.environment import TradingEnvironment
from engine.runs.fold_model import FoldModel
from engine.runs.fold_scoring import check_test_window
from engine.runs.saved_run import SavedRun

SAMPLE_SEED = 0  # of each random sample of decisions, so that an explanation is reproducible


@dataclass(frozen=True)
class Replay:
    model: FoldModel
    backtest: TracedBacktest
    is_test: bool = True  # otherwise the window is the fold's validation

    @property
    def environment(self) -> TradingEnvironment:
        return self.backtest.environment

    @property
    def net_profit(self) -> float:
        return float(self.backtest.equity[-1] - self.environment.rules.capital)

    @property
    def chosen_exposures(self) -> FloatArray:
        """By acting row. The order for an exposure may not have filled."""
        return np.array(EXPOSURES)[self.backtest.actions // ORDER_STYLE_COUNT]

    @cached_property
    def bar_listings(self) -> IntArray:
        bar_counts = np.diff(self.environment.bar_bounds)
        return np.repeat(np.arange(len(bar_counts)), bar_counts)

    @cached_property
    def bar_times(self) -> IntArray:
        """The timestamp of each bar, as in a fill."""
        segments = self.environment.segments
        return np.concatenate([segment.dataset.bars.times[segment.bars] for segment in segments])

    @cached_property
    def bar_start_times(self) -> IntArray:
        segments = self.environment.segments
        return np.concatenate([each.dataset.bars.start_times[each.bars] for each in segments])

    @cached_property
    def bar_profits(self) -> FloatArray:
        """The net profit of each bar alone."""
        profits = np.diff(self.backtest.profits, prepend=0.0)
        profits[self.environment.bar_bounds[:-1]] = 0  # a listing's first bar precedes any order
        return profits

    @cached_property
    def point_profits(self) -> FloatArray:
        """By bar: what the position at its close earns from a price rise of 1."""
        configs = self.environment.market.configs
        lot_values = configs["lot_size"] * configs["point_value"]
        return np.asarray(self.backtest.lots * lot_values[self.bar_listings])

    def get_symbols(self, listings: IntArray) -> list[str]:
        """Return the symbol of each of `listings`, which is "" for one instrument."""
        if not self.environment.panel.is_portfolio:
            return [""] * len(listings)
        symbols = [segment.listing.symbol for segment in self.environment.segments]
        return [symbols[listing] for listing in listings.tolist()]

    def build_states(self, rows: IntArray) -> Float32Matrix:
        """Return the network's inputs at `rows`, which must be acting rows."""
        return np.hstack([self.environment.features[rows], self.backtest.account_inputs[rows]])


def replay_folds(run: SavedRun) -> list[Replay]:
    """Replay each distinct test window, or the validation windows if `run` has no test."""
    plans = run.list_trained_folds()
    plan_by_test_start = {plan.test.start: plan for plan in plans if plan.test}
    replays = []
    for plan in list(plan_by_test_start.values()) or plans:
        model = run.load_fold_model(plan)
        window = run.panel.find_window(plan.test or plan.validation)
        environment = model.create_environment(run.panel, window)
        if plan.test:
            runner = model.start_test(environment)
        else:
            runner = BacktestRunner(environment, POLICY_ACTION, model.policy)
        replays.append(Replay(model, runner.trace(), is_test=plan.test is not None))
    return replays


def replay_new_bars(run: SavedRun, symbol_bars: SymbolBars) -> Replay:
    """Replay the latest fold on the bars that `eval --data` scores."""
    model, environment = run.prepare_inference(symbol_bars)
    check_test_window(environment)
    return Replay(model, model.start_test(environment).trace())
