"""A portfolio's result and signal, built from the schemas without training."""

import io
from datetime import UTC, datetime

from engine.schemas.results import (
    Curve,
    DailyReturns,
    Evidence,
    ExposureCurve,
    FoldResult,
    Metrics,
    PerformanceSummary,
    Result,
    TradeLog,
)
from foxhunt_tui.cli.console import EscapingConsole

SYMBOLS = ["<b>", "AAA", "[/red]"]
CAPITAL = 1000
START_DAY = 19_723  # 2024-01-01
SECONDS_PER_DAY = 86_400


def render_lines(renderable, width=80):
    """Return the lines of `renderable` with single spaces. The console parses markup."""
    stream = io.StringIO()
    EscapingConsole(file=stream, width=width).print(renderable)
    return [" ".join(line.split()) for line in stream.getvalue().splitlines()]


def create_metrics(start_day, net_pnl, **overrides):
    fields = {
        "start": datetime.fromtimestamp(start_day * SECONDS_PER_DAY, UTC),
        "end": datetime.fromtimestamp((start_day + 3) * SECONDS_PER_DAY, UTC),
        "days": 3,
        "sharpe": 1.0,
        "sharpe_error": 1.0,
        "sortino": 1.0,
        "total_return": net_pnl / CAPITAL,
        "max_drawdown": 0.1,
        "trades": 1,
        "trades_per_quarter": 30.0,
        "win_rate": 0.5,
        "time_in_market": 0.5,
        "gross_pnl": net_pnl + 2,
        "costs": 2.0,
        "net_pnl": net_pnl,
        "halted": False,
        "diversity": 0.5,
    }
    return Metrics(**fields | overrides)


def create_trade_log(times, symbols, fill_count):
    """Symbol i has the price 200 (i + 1) from the second bar. Fills cycle through the symbols."""
    symbol_indices = [index % len(symbols) for index in range(fill_count)]
    fills = {
        "time": [times[1] * 10**9] * fill_count,
        "symbol": symbol_indices,
        "quantity": [-12_345.678] * fill_count,
        "price": [200.0 * (index + 1) for index in symbol_indices],
        "fee": [1234.5] * fill_count,
        "position": [-87_654.321] * fill_count,
    }
    symbol_prices = {}
    for index, symbol in enumerate(symbols):
        symbol_prices[symbol] = [None, 200.0 * (index + 1), 200.0 * (index + 1)]
    return TradeLog(
        fills=fills,
        times=times,
        prices=[100, 101, 102],
        actions=[1] * 45,
        orders=[1] * 45,
        symbol_prices=symbol_prices,
    )


def create_fold(fold_number, pnl_by_symbol, fill_count=6):
    start_day = START_DAY + 3 * (fold_number - 1)
    days = list(range(start_day, start_day + 3))
    times = [day * SECONDS_PER_DAY for day in days]
    test = create_metrics(start_day, sum(pnl_by_symbol.values()))
    curve = Curve(times=times, equity=[0, 0.1, 0.2], drawdown=[0, 0, 0])
    returns = {"test": [0.0, 0.1, 0.1], "buy_and_hold": [0.0, 0.1, 0.0]}
    return FoldResult(
        fold=fold_number,
        best_epoch=1,
        backtest=test,
        eval=test,
        test=test,
        baselines={"buy_and_hold": test},
        curves={"test": curve, "buy_and_hold": curve},
        daily=DailyReturns(days=days, closes=[100, 101, 102], days_a_year=365, returns=returns),
        sheet=create_trade_log(times, list(pnl_by_symbol), fill_count),
        symbols={symbol: create_metrics(start_day, pnl) for symbol, pnl in pnl_by_symbol.items()},
        exposure=ExposureCurve(times=times, gross=[0, 0.5, 0.75], net=[0, -0.25, 0.25]),
    )


def create_result(folds=None):
    """Return a result of `folds`, by default two that return 10% and 20%."""
    if folds is None:
        folds = [
            create_fold(1, dict(zip(SYMBOLS, [-50, 50, 100], strict=True))),
            create_fold(2, dict(zip(SYMBOLS, [-100, 100, 200], strict=True))),
        ]
    summary = PerformanceSummary(sharpe=1, total_return=0.32)
    evidence = Evidence(
        trades=12,
        sharpe=1,
        sharpe_interval=(0, 2),
        baselines={"buy_and_hold": summary},
        at_costs=dict.fromkeys(("0x", "1x", "2x"), summary),
    )
    return Result(
        run="run",
        data="panel.csv",
        simulated=True,
        timezone="UTC",
        instrument="stock",
        costs="by symbol",
        trade_limit=1000,
        verdict="no_evidence",
        evidence=evidence,
        folds=folds,
        warnings=[],
        symbols=list(folds[0].symbols),
    )
