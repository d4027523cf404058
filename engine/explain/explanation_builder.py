"""Assemble the explanation of a run from its replays."""

from collections.abc import Sequence

from engine.explain.calibration import MIN_DECISION_COUNT, calibrate_replays
from engine.explain.exposure_maps import build_exposure_grid, build_exposure_profile
from engine.explain.importance import rank_features
from engine.explain.profit_groups import group_profit
from engine.explain.replay import Replay
from engine.explain.round_trips import list_round_trips, summarise_round_trips
from engine.schemas.explanation import Calibration, Explanation, FeatureImportance
from engine.schemas.manifest import Manifest
from engine.setting_enums import DistributionType
from engine.storage.run_directory import RunDirectory

MIN_PROFILE_COUNT = 2
MAX_PROFILE_COUNT = 4


def _select_leading_features(importances: list[FeatureImportance]) -> list[str]:
    used_count = sum(entry.is_above_floor for entry in importances)
    count = min(max(used_count, MIN_PROFILE_COUNT), MAX_PROFILE_COUNT)
    return [entry.name for entry in importances[:count]]


def _explain_calibration(replays: Sequence[Replay]) -> tuple[Calibration | None, list[str]]:
    """Return the calibration, or None and a note that says why."""
    distribution_type = replays[0].model.settings.distribution_type
    if distribution_type != DistributionType.IQN:
        return None, [f"distribution_type={distribution_type} predicts no quantiles to calibrate."]
    calibration = calibrate_replays(replays)
    if calibration is None:
        return None, [
            f"Calibration needs {MIN_DECISION_COUNT} decisions with a position and a known "
            "outcome, and this run has fewer."
        ]
    return calibration, []


def _list_notes(replays: Sequence[Replay], has_position: bool, has_used_feature: bool) -> list[str]:
    notes = []
    if not replays[0].is_test:
        notes.append(
            "This run has no test window, so these are its validation windows. They chose the "
            "epoch, which flatters their profit."
        )
    if not has_position:
        notes.append(
            "The agent stayed flat. An importance shows what moved its preferences, though never "
            "far enough for a trade."
        )
    if not has_used_feature:
        notes.append(
            "No feature is above the noise floor: the network depends on none much more than on "
            "the median feature."
        )
    return notes


def build_explanation(
    run_directory: RunDirectory, manifest: Manifest, replays: Sequence[Replay], warnings: list[str]
) -> Explanation:
    """`run_directory` is the study's if `manifest` is that of its best trial."""
    panel = replays[0].environment.panel
    has_position = any(replay.chosen_exposures.any() for replay in replays)
    importances, noise_floor = rank_features(replays)
    has_used_feature = importances[0].is_above_floor
    leading_names = _select_leading_features(importances) if has_position else []
    calibration, calibration_notes = _explain_calibration(replays)
    trips = [trip for replay in replays for trip in list_round_trips(replay)]
    return Explanation(
        run=str(run_directory.path),
        data=manifest.data.label,
        simulated=manifest.data.simulated,
        timezone=manifest.settings.timezone,
        symbols=list(panel.symbols) if panel.is_portfolio else [],
        trial=manifest.trial,
        window="test" if replays[0].is_test else "validation",
        folds=[replay.model.plan.fold for replay in replays],
        start=panel.get_time_range(replays[0].environment.window).start,
        end=panel.get_time_range(replays[-1].environment.window).end,
        decision_count=sum(len(replay.backtest.actions) for replay in replays),
        net_profit=sum(replay.net_profit for replay in replays),
        feature_importance=importances,
        noise_floor=noise_floor,
        exposure_by_feature=[build_exposure_profile(replays, name) for name in leading_names],
        exposure_grid=build_exposure_grid(replays, *leading_names[:2]) if has_position else None,
        profit_by=group_profit(replays),
        round_trips=summarise_round_trips(trips),
        calibration=calibration,
        notes=[*_list_notes(replays, has_position, has_used_feature), *calibration_notes],
        warnings=warnings,
    )
