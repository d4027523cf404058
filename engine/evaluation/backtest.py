"""Run a policy, or a fixed sequence of actions, over an environment's window."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from engine.agent.policy import Policy
from engine.agent.softmax_sampling import generate_keyed_uniforms
from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.evaluation.backtest_loop import CURSOR_DTYPE, POLICY_ACTION, BacktestState, run_steps
from engine.evaluation.fill_limit import NO_FILL_LIMIT, FillLimit
from engine.market.account import ACCOUNT_FEATURES, Accounts, create_accounts
from engine.market.actions import ACTION_COUNT, FLAT
from engine.market.environment import TradingEnvironment
from engine.market.order_sizing import TARGET_DTYPE
from engine.market.simulator_types import FILL_DTYPE, Fills

_EMPTY_POLICY = Policy(
    input_weights=np.zeros((0, 0, 0), np.float32),
    hidden_weights=np.zeros((0, 0, 0, 0), np.float32),
    biases=np.zeros((0, 0, 0)),
    head_weights=np.zeros((0, 0, 0)),
    head_bias=np.zeros(0),
    exposure_count=0,
    temperature=0.0,
    seed=0,
)


@dataclass(frozen=True)
class Backtest:
    environment: TradingEnvironment
    equity: FloatArray  # by step, like the next two; the first is the opening balance
    gross_values: FloatArray  # of the positions
    net_values: FloatArray
    profits: FloatArray  # by bar: that of its listing so far
    fills: Fills  # by listing, and then in time order
    actions: IntArray  # by acting row, like the next
    exposure_indices: IntArray  # the index into EXPOSURES after each decision
    accounts: Accounts  # by listing, at the end
    halted: bool
    limited_count: int  # the decisions at which the fill limit overruled the policy

    @property
    def fill_values(self) -> FloatArray:
        """The signed value that each fill traded."""
        configs = self.environment.market.configs[self.fill_listings]
        units = self.fills["traded_lots"] * configs["lot_size"] * configs["point_value"]
        return np.asarray(units * self.fills["price"])

    @property
    def fill_listings(self) -> IntArray:
        return np.searchsorted(self.environment.bar_bounds, self.fills["bar"], "right") - 1


@dataclass(frozen=True)
class TracedBacktest(Backtest):
    account_inputs: Float32Matrix  # by row: the ACCOUNT_FEATURES at each decision
    lots: IntArray  # by bar: the position at its close


class BacktestRunner:
    """A backtest that can be paused between steps. `actions` has one for each acting row."""

    def __init__(
        self,
        environment: TradingEnvironment,
        actions: IntArray | int,
        policy: Policy = _EMPTY_POLICY,
        fill_limit: FillLimit = NO_FILL_LIMIT,
    ) -> None:
        self.environment = environment
        self._policy = policy
        self._fill_limit = fill_limit
        self._step = 0
        self.state = _create_state(environment)
        self.state.actions[environment.acting_rows] = actions
        if policy is not _EMPTY_POLICY:
            self.state.uniform_samples[:] = _generate_row_uniforms(environment, policy.seed, 2)
        self._first_fills = self.state.accounts["fill_count"].copy()

    def run_until(self, step: int) -> None:
        """Advance to the close of `step`, before its decisions."""
        environment = self.environment
        run_steps(
            environment.market,
            environment.rules,
            environment.features,
            self._policy,
            self._fill_limit,
            self.state,
            self._step,
            step,
        )
        self._step = step

    def finish(self) -> Backtest:
        state = self.state
        self.run_until(len(state.equity))
        fill_ranges = zip(self._first_fills, state.accounts["fill_count"], strict=True)
        acting_rows = self.environment.acting_rows
        return Backtest(
            environment=self.environment,
            equity=state.equity,
            gross_values=state.gross_values,
            net_values=state.net_values,
            profits=state.profits,
            fills=state.fills[np.concatenate([np.arange(*bounds) for bounds in fill_ranges])],
            actions=state.actions[acting_rows],
            exposure_indices=state.exposure_indices[acting_rows],
            accounts=state.accounts,
            halted=bool(state.portfolio["halted"][0]),
            limited_count=int(state.cursors["limited_count"].sum()),
        )

    def trace(self) -> TracedBacktest:
        """Run every step, and record what other backtests have no use for."""
        account_inputs = np.zeros((len(self.state.actions), len(ACCOUNT_FEATURES)), np.float32)
        lots = np.zeros(len(self.state.profits), np.int64)
        self.state = self.state._replace(account_inputs=account_inputs, lots=lots)
        return TracedBacktest(**vars(self.finish()), account_inputs=account_inputs, lots=lots)


def _create_state(environment: TradingEnvironment) -> BacktestState:
    segments = environment.segments
    market = environment.market
    steps = environment.step_range
    acting_counts = np.array([segment.acting_count for segment in segments])
    # A decision can bring a fill and a forced exit, a roll two fills, and a dividend a purchase.
    event_counts = [
        2 * len(segment.dataset.bars.rolls) + len(segment.dataset.bars.corporate_actions)
        for segment in segments
    ]
    fill_bounds = np.cumsum([0, *(2 * acting_counts + event_counts + 2)])

    cursors = np.zeros(len(segments), CURSOR_DTYPE)
    cursors["bar"] = environment.bar_bounds[:-1]
    cursors["stop_bar"] = environment.bar_bounds[1:]
    cursors["row"] = environment.row_bounds[:-1]
    cursors["acting_stop_row"] = cursors["row"] + acting_counts
    cursors["stop_row"] = environment.row_bounds[1:]
    cursors["end_step"] = [segment.listing.end_step - steps.start for segment in segments]
    cursors["first_counted_fill"] = fill_bounds[:-1]
    accounts = create_accounts(np.zeros(len(segments)))
    accounts["fill_count"] = fill_bounds[:-1]
    targets = np.zeros(len(segments), TARGET_DTYPE)
    targets["exposure_index"] = FLAT
    targets["close"] = market.close[cursors["bar"]]

    row_count = len(market.decisions)
    step_count = steps.stop - steps.start
    return BacktestState(
        portfolio=create_accounts(environment.rules.capital),
        accounts=accounts,
        targets=targets,
        cursors=cursors,
        actions=np.zeros(row_count, np.int64),
        exposure_indices=np.zeros(row_count, np.int64),
        uniform_samples=np.zeros((row_count, 2)),
        account_inputs=np.zeros((0, len(ACCOUNT_FEATURES)), np.float32),
        equity=np.full(step_count, environment.rules.capital),
        gross_values=np.zeros(step_count),
        net_values=np.zeros(step_count),
        bar_steps=environment.bar_steps,
        profits=np.zeros(len(market.close)),
        lots=np.zeros(0, np.int64),
        fills=np.zeros(fill_bounds[-1], FILL_DTYPE),
    )


def _generate_row_uniforms(environment: TradingEnvironment, seed: int, count: int) -> FloatArray:
    """Return `count` samples for each row, which depend only on `seed`, its time and its symbol."""
    keys = []
    for segment in environment.segments:
        dataset = segment.dataset
        symbol_key = crc32(segment.listing.symbol.encode()) if environment.panel.is_portfolio else 0
        keys.append(dataset.bars.start_times[dataset.decisions[segment.rows]] + symbol_key)
    return generate_keyed_uniforms(seed, np.concatenate(keys), count)


def run_policy(
    environment: TradingEnvironment,
    policy: Policy,
    epsilon: float = 0.0,
    fill_limit: FillLimit = NO_FILL_LIMIT,
) -> Backtest:
    """Backtest `policy`, taking a random action with probability `epsilon`."""
    actions = np.full(len(environment.acting_rows), POLICY_ACTION)
    if epsilon:
        samples = _generate_row_uniforms(environment, policy.seed, 4)[environment.acting_rows]
        is_random = samples[:, 2] < epsilon
        actions[is_random] = samples[is_random, 3] * ACTION_COUNT
    return BacktestRunner(environment, actions, policy, fill_limit).finish()


def run_actions(environment: TradingEnvironment, actions: IntArray | int) -> Backtest:
    """Backtest `actions`, one for each acting row. A scalar applies throughout."""
    return BacktestRunner(environment, actions).finish()
