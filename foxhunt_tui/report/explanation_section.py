"""The variables of explanation.html, the report's section on what the agent learned."""

from engine import inference
from engine.errors import FoxhuntError
from engine.schemas.explanation import Explanation
from engine.storage.run_directory import RunDirectory
from foxhunt_tui.formatting import explanation_rows, round_trip_rows
from foxhunt_tui.formatting.importance_rows import build_importance_chart
from foxhunt_tui.formatting.value_text import get_profit_style

EXTREME_TRIP_COUNT = 10


def build_explanation_variables(run_directory: RunDirectory) -> dict[str, object]:
    """Explain the run. If that fails, as it does without the bars, return only the error."""
    try:
        explanation = inference.explain(run_directory, lambda _: None)
    except FoxhuntError as error:
        return {"explanation_error": str(error)}
    return build_section_variables(explanation)


def build_section_variables(explanation: Explanation) -> dict[str, object]:
    grid = explanation.exposure_grid
    trips = explanation.round_trips
    return {
        "explanation_error": "",
        "explanation": explanation,
        "explanation_header": explanation_rows.format_explanation_header(explanation),
        "importance_chart": build_importance_chart(explanation),
        "heat_map": explanation_rows.build_heat_map(grid) if grid else None,
        "exposure_charts": explanation_rows.build_exposure_charts(explanation),
        "exposure_caption": explanation_rows.EXPOSURE_CAPTION,
        "profit_charts": explanation_rows.build_profit_charts(explanation),
        "round_trip_figures": round_trip_rows.build_round_trip_figures(trips),
        "round_trip_columns": round_trip_rows.create_round_trip_columns(explanation),
        "extreme_trips": round_trip_rows.select_extreme_trips(trips.trips, EXTREME_TRIP_COUNT),
        "styled_column": round_trip_rows.STYLED_COLUMN,
        "no_round_trips_text": round_trip_rows.NO_ROUND_TRIPS_TEXT,
        "calibration_caption": explanation_rows.CALIBRATION_CAPTION,
        "get_profit_style": get_profit_style,
    }
