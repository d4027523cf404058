"""Train with default settings on real bars. Each argument is PATH or PATH:INSTRUMENT."""

import sys
import tempfile

from benchmarks.cli_runner import run_cli
from benchmarks.tables import print_table


def build_rows(argument: str) -> str:
    path, _, instrument = argument.partition(":")
    with tempfile.TemporaryDirectory() as run_directory:
        flags = ["--instrument", instrument] if instrument else []
        result = run_cli("train", "--data", path, "--out", run_directory, *flags)
    return "\n".join(
        f"{result['data']} | {result['instrument']} | {fold['fold']} | "
        f"{fold['backtest']['sharpe']:.2f} | {fold['parity']['identical']} | "
        f"{fold['test']['sharpe']:.2f} | {fold['test']['trades_per_quarter']:.0f} | "
        f"{fold['test']['max_drawdown']:.1%} | {fold['baselines']['buy_and_hold']['sharpe']:.2f}"
        for fold in result["folds"]
    )


if __name__ == "__main__":
    header = (
        "Data | Costs | Fold | Backtest Sharpe | Eval identical | Test Sharpe | "
        "Test trades a quarter | Test drawdown | Buy and hold Sharpe"
    )
    print_table(header, build_rows, sys.argv[1:], thread_count=2)
