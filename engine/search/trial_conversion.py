"""Conversion of the trials in Optuna storage to Trials."""

from typing import Any

from optuna.trial import FrozenTrial, TrialState

from engine.schemas.results import Trial
from engine.search.paired_test import compute_p_value
from engine.search.study_design import StudyDesign


def find_completed_default_trial(
    optuna_trials: list[FrozenTrial], design: StudyDesign
) -> FrozenTrial | None:
    for optuna_trial in optuna_trials:
        if optuna_trial.value is not None and optuna_trial.params == design.default_params:
            return optuna_trial
    return None


def convert_optuna_trial(
    optuna_trial: FrozenTrial, design: StudyDesign, default_trial: FrozenTrial | None
) -> Trial:
    """Return the Trial. It has a `p_value` once both it and `default_trial` are complete."""
    attributes = optuna_trial.user_attrs
    params = optuna_trial.params or attributes.get("queued", {})
    is_default = params == design.default_params
    trial_fields: dict[str, Any] = {
        "number": optuna_trial.number,
        "state": optuna_trial.state.name,
        "params": params,
        "is_default": is_default,
        "derived": design.derived_names if is_default else [],
        "min_improvement": attributes.get("min_improvement"),
        "error": attributes.get("error") if optuna_trial.state == TrialState.FAIL else None,
    }
    if optuna_trial.value is not None:
        trial_fields["objective"] = optuna_trial.value
        trial_fields.update(attributes["outcome"])
        if default_trial and not is_default:
            default_returns = default_trial.user_attrs["returns"]
            trial_fields["p_value"] = compute_p_value(attributes["returns"], default_returns)
    return Trial.model_validate(trial_fields)
