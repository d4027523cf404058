"""The positions and the action values of replays, as DataFrames by bar."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.array_math import divide_or_zero
from engine.array_types import ArrayDict, IntArray
from engine.explain.network import compute_exposure_values
from engine.explain.replay import Replay
from engine.market.actions import FLAT

EXPOSURE_COLUMNS = ("short", "half_short", "flat", "half_long", "long")  # one for each of EXPOSURES


def _create_frame(replay: Replay, bars: IntArray, columns: ArrayDict) -> pd.DataFrame:
    times = pd.to_datetime(replay.bar_times[bars], unit="ns", utc=True)
    index = times.tz_convert(replay.model.settings.timezone).rename("time")
    frame = pd.DataFrame(columns | {"fold": replay.model.plan.fold}, index)
    if not replay.environment.panel.is_portfolio:
        return frame
    symbols = replay.get_symbols(replay.bar_listings[bars])
    return frame.set_index(pd.Index(symbols, name="symbol"), append=True)


def _join_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The bar that ends one window and begins the next belongs to the earlier."""
    frame = pd.concat(frames)
    return frame[~frame.index.duplicated()].sort_index()


def build_position_frame(replays: Sequence[Replay]) -> pd.DataFrame:
    frames = []
    for replay in replays:
        environment = replay.environment
        market = environment.market
        lot_sizes = market.configs["lot_size"][replay.bar_listings]
        equities = replay.backtest.equity[environment.bar_steps]
        columns = {
            "position": (replay.backtest.lots * lot_sizes).round(12),
            "close": market.close,
            "weight": divide_or_zero(replay.point_profits * market.close, equities),
            "profit": replay.bar_profits,
        }
        frames.append(_create_frame(replay, np.arange(len(market.close)), columns))
    return _join_frames(frames)


def build_action_value_frame(replays: Sequence[Replay]) -> pd.DataFrame:
    frames = []
    for replay in replays:
        rows = replay.environment.acting_rows
        values = compute_exposure_values(replay.model.policy, replay.build_states(rows))
        values -= values[:, [FLAT]]
        columns = dict(zip(EXPOSURE_COLUMNS, values.T, strict=True))
        columns["exposure"] = replay.chosen_exposures
        frames.append(_create_frame(replay, replay.environment.market.decisions[rows], columns))
    return _join_frames(frames)
