"""The gap columns of a fold's table."""

import pytest

from foxhunt_tui.formatting.result_rows import build_fold_comparison_table


@pytest.mark.parametrize(("duration_ratio", "expected_trade_gap"), [(1, "+30"), (4, "–")])
def test_fold_table_has_cumulative_gaps_only_between_windows_of_similar_length(
    trained_run, duration_ratio, expected_trade_gap
):
    fold = trained_run.result.folds[-1]
    backtest = fold.backtest.model_copy(update={"trades": 10, "sharpe": 2})
    test_end = backtest.start + duration_ratio * (backtest.end - backtest.start)
    test = backtest.model_copy(update={"trades": 40, "sharpe": 1, "end": test_end})
    fold = fold.model_copy(update={"backtest": backtest, "test": test})
    table = build_fold_comparison_table(fold)
    gap_index = table.headers.index("test") + 1
    gap_by_label = {row[0]: row[gap_index] for row in table.rows}
    assert gap_by_label["Trades"] == expected_trade_gap
    assert gap_by_label["Sharpe"] == "-50%"
