"""Format a result's diagnosis: the break-even cost and the costs at each decision interval."""

from engine.schemas.diagnosis import IntervalCosts, TrainingScan
from engine.schemas.results import Evidence
from foxhunt_tui.formatting.result_rows import TextTable
from foxhunt_tui.formatting.value_text import format_optional

INTERVAL_HEADERS = ("Interval", "Bars", "Typical move", "Cost", "Cost/move")
FORECAST_HEADERS = ("Break-even", "Net gain")


def format_basis_points(basis_points: float) -> str:
    decimal_count = 2 if abs(basis_points) < 1 else 1
    return f"{basis_points:z,.{decimal_count}f} bp"


def format_break_even_note(evidence: Evidence) -> str:
    """Return the break-even cost beside the cost paid, or "" if `evidence` lacks either."""
    if evidence.break_even_cost_bps is None or evidence.cost_bps is None:
        return ""
    # With too few test trades, both figures are copied from the scan's first interval.
    scanned_costs = [
        scan.intervals[0].cost_bps for scan in evidence.training_scans if scan.intervals
    ]
    source = "in training" if evidence.cost_bps in scanned_costs else "in the tests"
    break_even_cost = "none, without a gain before costs"
    if evidence.break_even_cost_bps > 0:
        break_even_cost = f"{format_basis_points(evidence.break_even_cost_bps)} a side"
    cost = format_basis_points(evidence.cost_bps)
    return f"Break-even cost {source}: {break_even_cost}. Actual cost: {cost} a side."


def _has_forecast(scan: TrainingScan) -> bool:
    return any(interval.break_even_cost_bps is not None for interval in scan.intervals)


def build_interval_table(evidence: Evidence) -> TextTable | None:
    """Return one row per decision interval of the latest scan, or None if there is none."""
    if not (evidence.training_scans and evidence.training_scans[-1].intervals):
        return None
    scan = evidence.training_scans[-1]
    headers: tuple[str, ...] = INTERVAL_HEADERS
    if _has_forecast(scan):
        headers += FORECAST_HEADERS
    rows = []
    for interval in sorted(scan.intervals, key=lambda interval: interval.decision_interval):
        cells = _format_interval_cells(interval, is_current=interval is scan.intervals[0])
        rows.append(cells[: len(headers)])
    return TextTable(headers, rows)


def _format_interval_cells(interval: IntervalCosts, is_current: bool) -> list[str]:
    cost_ratio = None
    if interval.typical_move_bps > 0:
        cost_ratio = interval.cost_bps / interval.typical_move_bps
    return [
        f"{interval.duration}*" if is_current else interval.duration,
        f"{interval.decision_interval:,}",
        format_basis_points(interval.typical_move_bps),
        format_basis_points(interval.cost_bps),
        format_optional(cost_ratio, "{:,.1%}".format),
        format_optional(interval.break_even_cost_bps, format_basis_points),
        format_optional(interval.net_gain, "{:+z,.0%}".format),
    ]


def format_interval_caption(evidence: Evidence) -> str:
    """Return the caption of build_interval_table(evidence), or "" if there is no scan."""
    if not evidence.training_scans:
        return ""
    scan = evidence.training_scans[-1]
    caption = (
        f"From the training and validation bars of fold {scan.fold}, up to {scan.end:%Y-%m-%d}. "
        "* is this run's interval. A cost is for one side."
    )
    if _has_forecast(scan):
        caption += (
            " Net gain is what the forecast keeps after costs, as a share of its gain before costs "
            "at *."
        )
    return caption
