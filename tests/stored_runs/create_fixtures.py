"""Write the stored-run fixtures from simulated bars, through the released interfaces only.

Run it with the release that defines the format installed (format 1: commit 11fee77):

    python tests/stored_runs/create_fixtures.py tests/stored_runs/format1

Runs store absolute paths, so they are created under ORIGINAL_ROOT and then moved.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from engine import api

ORIGINAL_ROOT = Path("/data/foxhunt")
SMALL_SETTINGS = {
    "epochs": 2,
    "updates_per_epoch": 150,
    "hidden_dim": 8,
    "batch_size": 64,
    "parallel_rollouts": 8,
    "replay_capacity": 64,
    "learning_rate": 0.01,
    "trade_limit": 5000,
}
FUTURES_SETTINGS = SMALL_SETTINGS | {"timezone": "America/Chicago", "decision_interval": 2}


def simulate_bars(timestamps, first_price, volatility, tick_size, seed):
    """Return bars whose returns have an autocorrelation of 0.4, so that small agents trade."""
    rng = np.random.default_rng(seed)
    returns = pd.Series(rng.normal(0, volatility, len(timestamps))).ewm(alpha=0.6).mean()
    closes = first_price * np.exp(returns.cumsum().to_numpy())
    opens = np.r_[first_price, closes[:-1]]
    margins = 1 + np.abs(rng.normal(0, volatility / 2, (2, len(timestamps))))
    prices = {
        "open": opens,
        "high": np.maximum(opens, closes) * margins[0],
        "low": np.minimum(opens, closes) / margins[1],
        "close": closes,
    }
    bars = (pd.DataFrame(prices) / tick_size).round() * tick_size
    bars.insert(0, "time", timestamps)
    bars["volume"] = rng.integers(100, 1000, len(timestamps))
    return bars.round(dict.fromkeys(prices, 2))


def simulate_futures():
    """Return 30-minute bars of two contracts, in sessions from 17:00 to 16:00 in Chicago."""
    timestamps = pd.date_range("2024-01-07 17:00", "2024-03-22 15:30", freq="30min")
    session_times = timestamps + pd.Timedelta(hours=7)
    timestamps = timestamps[(session_times.day_of_week < 5) & (session_times.hour < 23)]
    bars = simulate_bars(timestamps, 4800, 0.002, 0.25, seed=1)
    is_second_contract = bars["time"] >= "2024-03-15"
    bars["symbol"] = np.where(is_second_contract, "ESM4", "ESH4")
    bars.loc[is_second_contract, ["open", "high", "low", "close"]] += 60
    return bars


def simulate_stock():
    """Return daily bars with an adjusted close, which format 1 ignores, and one own feature."""
    bars = simulate_bars(pd.bdate_range("2019-01-01", periods=700), 50, 0.02, 0.01, seed=2)
    dividend_count = np.arange(len(bars))[::-1] // 63
    bars["Adj Close"] = (bars["close"] * 0.99**dividend_count).round(4)
    bars["momentum"] = bars["close"].pct_change(3).round(5)
    return bars


def kill_job_in_second_fold(event):
    if event.type == "epoch" and (event.fold, event.epoch) == (2, 2):
        os.killpg(int(Path("interrupted/job.pid").read_text()), signal.SIGKILL)


def create_fixtures(output_directory):
    ORIGINAL_ROOT.mkdir(parents=True)
    os.chdir(ORIGINAL_ROOT)
    os.environ["XDG_STATE_HOME"] = str(ORIGINAL_ROOT / "state")
    data = "simulated_futures.csv.gz"
    simulate_futures().to_csv(data, index=False)

    api.train(data, "finished", folds=2, **FUTURES_SETTINGS)
    stock_settings = {"instrument": "stock", "seeds": 2, "extra_features": "momentum"}
    api.train(simulate_stock(), "two_seeds", **stock_settings, **SMALL_SETTINGS)
    api.hyperopt(data, "study", trials=2, workers=1, **FUTURES_SETTINGS)
    longer_settings = FUTURES_SETTINGS | {"epochs": 4, "folds": 2}
    with suppress(api.FoxhuntError):
        api.train(
            data, "interrupted", workers=1, on_event=kill_job_in_second_fold, **longer_settings
        )
    shutil.move(ORIGINAL_ROOT, output_directory)


if __name__ == "__main__":
    create_fixtures(Path(sys.argv[1]).absolute())
