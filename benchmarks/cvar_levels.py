"""Measure the effect of cvar_alpha on the test window of the simulated sample."""

import tempfile

from benchmarks.cli_runner import format_setting_flags, run_cli
from benchmarks.tables import print_table

CVAR_ALPHAS = (None, 0.95, 0.9, 0.8, 0.5, 0.05)
HEADER = "cvar_alpha | Trades | Time in market | Drawdown | Return | Sharpe"


def build_row(cvar_alpha: float | None) -> str:
    flags = []
    if cvar_alpha is not None:
        flags = format_setting_flags({"use_cvar_action_selection": True, "cvar_alpha": cvar_alpha})
    with tempfile.TemporaryDirectory() as run_directory:
        result = run_cli("train", "--out", run_directory, *flags)
    test = result["folds"][0]["test"]
    return (
        f"{cvar_alpha or 'off'} | {test['trades']} | {test['time_in_market']:.0%} | "
        f"{test['max_drawdown']:.2%} | {test['total_return']:.1%} | {test['sharpe']:.2f}"
    )


if __name__ == "__main__":
    print_table(HEADER, build_row, CVAR_ALPHAS, thread_count=2)
