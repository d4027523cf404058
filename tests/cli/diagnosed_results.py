"""A result with a diagnosis, and an explanation, built from the schemas without training."""

from datetime import UTC, datetime, timedelta

from engine.schemas import explanation as schemas
from engine.schemas.diagnosis import IntervalCosts, NextStep, TrainingScan
from tests.cli.portfolio_results import create_result

START_TIME = datetime(2024, 1, 1, 15, tzinfo=UTC)
HEADLINE = "Costs eat [/b] the signal."
LONG_COMMAND = "foxhunt-tui train --data '[/red] <b>.csv'" + " --set decision_interval=12" * 8
OWN_FEATURE = "column:[/b]<i>"


def create_diagnosed_result(cause="costs"):
    intervals = [
        IntervalCosts(
            decision_interval=bar_count,
            duration=f"{bar_count}-hour",
            typical_move_bps=typical_move,
            cost_bps=5,
            forecast_move_bps=None,
            break_even_cost_bps=None,
            net_gain=None,
        )
        for bar_count, typical_move in ((1, 10), (4, 20))
    ]
    scan = TrainingScan(
        fold=2,
        end=START_TIME,
        overlaps_tests=False,
        years=1,
        signal=None,
        signal_end=None,
        market_return=0,
        market_t_statistic=0,
        intervals=intervals,
    )
    diagnosis = {
        "cause": cause,
        "headline": HEADLINE,
        "break_even_cost_bps": 1.5,
        "cost_bps": 5.0,
        "training_scans": [scan],
        "next_steps": [
            NextStep(reason="Look at the bars.", command="foxhunt-tui data a.csv"),
            NextStep(reason="Decide less [/i] often.", command=LONG_COMMAND),
        ],
    }
    result = create_result()
    return result.model_copy(update={"evidence": result.evidence.model_copy(update=diagnosis)})


def create_round_trips(profits):
    trips = [
        schemas.RoundTrip(
            fold=1,
            symbol="",
            side="long",
            entry_time=START_TIME + timedelta(days=index),
            exit_time=START_TIME + timedelta(days=index, hours=2),
            holding_bars=2,
            holding_hours=2,
            profit=profit,
            best_excursion=max(profit, 0),
            worst_excursion=min(profit, 0),
            is_open=False,
        )
        for index, profit in enumerate(profits)
    ]
    fields = dict.fromkeys(schemas.RoundTrips.model_fields)
    fields |= {"count": len(trips), "open_count": 0, "net_profit": sum(profits), "trips": trips}
    return schemas.RoundTrips(**fields)


def create_explanation(profits=(300, -150, 200)):
    """One feature is used. Five are not, and neither is the user's, which ranks last."""
    importances = {"trend": 0.8, **{f"noise_{index}": 0.1 for index in range(5)}, OWN_FEATURE: 0}
    features = [
        schemas.FeatureImportance(
            name=name,
            importance=importance,
            is_above_floor=importance > 0.4,
            is_own=name == OWN_FEATURE,
        )
        for name, importance in importances.items()
    ]
    bins = schemas.FeatureBins(
        feature=OWN_FEATURE, unit="", edges=[0, 1, 2], labels=["0 to 1", "1 to 2"]
    )
    level = schemas.CalibrationLevel(level=0.25, observed=0.75, observed_after_shift=0.5)
    return schemas.Explanation(
        run="run",
        data="[/b].csv",
        simulated=True,
        timezone="America/New_York",
        window="test",
        folds=[1],
        start=START_TIME,
        end=START_TIME,
        decision_count=8,
        net_profit=sum(profits),
        feature_importance=features,
        noise_floor=0.4,
        exposure_by_feature=[
            schemas.ExposureProfile(bins=bins, exposures=[-0.5, None], decision_counts=[8, 0])
        ],
        exposure_grid=schemas.ExposureGrid(
            rows=bins,
            columns=bins,
            exposures=[[-1, None], [0, 0.5]],
            decision_counts=[[4, 0], [2, 2]],
        ),
        profit_by={
            "side": [
                schemas.ProfitBucket(label="long", net_profit=700, costs=120, bars_in_market=4),
                schemas.ProfitBucket(label="short", net_profit=-350, costs=0, bars_in_market=2),
            ]
        },
        round_trips=create_round_trips(profits),
        calibration=schemas.Calibration(
            levels=[level],
            decision_count=8,
            shift=0,
            max_error=0.25,
            width_ratio=1,
            summary="The quantiles are too high.",
        ),
        notes=[],
        warnings=[],
    )
