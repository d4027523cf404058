"""Render page.html for a run. The page loads no external script, font or image."""

import math
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

import jinja2

from engine.schemas.results import DailyReturns, FoldResult, Result, join_daily_returns
from engine.storage.json_files import read_manifest, read_result
from engine.storage.run_directory import RunDirectory
from foxhunt_tui.formatting import diagnosis_text, result_rows, result_text, symbol_rows, value_text
from foxhunt_tui.formatting.axis_ticks import SECONDS_PER_DAY
from foxhunt_tui.formatting.fill_text import count_fills
from foxhunt_tui.report.explanation_section import build_explanation_variables
from foxhunt_tui.report.report_file import add_report_header, get_report_file
from foxhunt_tui.report.svg_charts import LineChart, build_line_chart

MAX_FILL_ROWS = 5000
EQUITY_CHART_HEIGHT = 300
DRAWDOWN_CHART_HEIGHT = 170
EXPOSURE_CHART_HEIGHT = 200
MAX_EXPOSURE_POINT_COUNT = 2000


def write_report(run_directory: RunDirectory, output_path: Path | None) -> Path:
    """Write the report to `output_path`, by default report.html in the run, and return its path."""
    result = read_result(run_directory)
    report_file = get_report_file(run_directory, output_path)
    report_file.require_replaceable()
    page = _render_page(run_directory, result)
    report_file.write(add_report_header(page.encode()))
    return report_file.path


def _render_page(run_directory: RunDirectory, result: Result) -> str:
    tested_folds = result.get_tested_folds()
    daily_returns = join_daily_returns(tested_folds)
    charts = {}
    monthly_returns = {}
    if daily_returns:
        charts = _build_charts(daily_returns, ["test", *tested_folds[0].baselines])
        monthly_returns = compute_monthly_returns(daily_returns)
    if exposure_chart := _build_exposure_chart(tested_folds):
        charts["Exposure"] = exposure_chart

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("page.html").render(
        build_explanation_variables(run_directory),
        result=result,
        data_label=result_text.format_result_data(result),
        manifest=read_manifest(run_directory.get_model_directory(result.best_trial)),
        verdict_kind=result_text.get_verdict_kind(result),
        verdict_title=result_text.format_verdict_title(result),
        verdict_explanation=result_text.format_verdict_explanation(result.evidence),
        break_even_note=diagnosis_text.format_break_even_note(result.evidence),
        interval_table=diagnosis_text.build_interval_table(result.evidence),
        interval_caption=diagnosis_text.format_interval_caption(result.evidence),
        evidence_notes=result_text.format_evidence_notes(result),
        result_notes=result_text.format_result_notes(result),
        criterion_rows=result_rows.build_criterion_rows(result),
        charts=charts,
        baseline_table=result_rows.build_baseline_table(result),
        test_metrics=[fold.test for fold in tested_folds],
        monthly_returns=monthly_returns,
        fold_tables=[(fold, result_rows.build_fold_window_table(fold)) for fold in result.folds],
        symbol_table=symbol_rows.build_symbol_table(result),
        symbol_note=symbol_rows.SYMBOL_CONTEXT_NOTE,
        fill_table=result_rows.build_fill_table(result, MAX_FILL_ROWS),
        fill_count=sum(count_fills(fold.sheet) for fold in tested_folds if fold.sheet),
        trial_table=result_rows.build_trial_table(result),
        format_flat_fold=result_rows.format_flat_fold,
        format_fold_title=result_rows.format_fold_title,
        format_fold_dates=value_text.format_fold_dates,
        format_series_label=value_text.format_series_label,
        format_setting_value=value_text.format_setting_value,
    )


def _build_charts(daily_returns: DailyReturns, series_names: list[str]) -> dict[str, LineChart]:
    """Return the equity and drawdown charts, keyed by title."""
    # An equity curve has an initial point, on the day before the first return.
    days = [daily_returns.days[0] - 1, *daily_returns.days]
    timestamps = [SECONDS_PER_DAY * day for day in days]
    cumulative_returns = {}
    drawdowns = {}
    for name in series_names:
        equity_curve = daily_returns.compute_equity_curve(name)
        running_peaks = accumulate(equity_curve, max)
        cumulative_returns[name] = [equity - 1 for equity in equity_curve]
        drawdowns[name] = [
            equity / peak - 1 for equity, peak in zip(equity_curve, running_peaks, strict=True)
        ]
    return {
        "Equity": build_line_chart(timestamps, cumulative_returns, EQUITY_CHART_HEIGHT),
        "Drawdown": build_line_chart(timestamps, drawdowns, DRAWDOWN_CHART_HEIGHT),
    }


def _build_exposure_chart(tested_folds: list[FoldResult]) -> LineChart | None:
    """Return the gross and net exposure over `tested_folds`, or None for one instrument."""
    curves = [fold.exposure for fold in tested_folds if fold.exposure]
    timestamps = [timestamp for curve in curves for timestamp in curve.times]
    if len(set(timestamps)) < 2:
        return None
    stride = math.ceil(len(timestamps) / MAX_EXPOSURE_POINT_COUNT)
    series = {
        "gross": [value for curve in curves for value in curve.gross][::stride],
        "net": [value for curve in curves for value in curve.net][::stride],
    }
    return build_line_chart(timestamps[::stride], series, EXPOSURE_CHART_HEIGHT)


def compute_monthly_returns(daily_returns: DailyReturns) -> dict[int, dict[int, float]]:
    """Return the compounded test returns, keyed by year and then by month."""
    returns_by_year: dict[int, dict[int, float]] = {}
    for day, daily_return in zip(daily_returns.days, daily_returns.returns["test"], strict=True):
        date = datetime.fromtimestamp(day * SECONDS_PER_DAY, UTC)
        returns_by_month = returns_by_year.setdefault(date.year, {})
        month_to_date_return = returns_by_month.get(date.month, 0.0)
        returns_by_month[date.month] = (1 + month_to_date_return) * (1 + daily_return) - 1
    return returns_by_year
