"""The search space: the settings that a study searches, and the range of each."""

import re
from collections.abc import Mapping
from typing import Any

from engine.errors import InputError
from engine.schemas.forecast import Priors
from engine.schemas.results import Trial
from engine.setting_enums import DistributionType
from engine.settings import Settings, get_search_range, parse_settings
from engine.text import suggest_name

Space = dict[str, tuple[float, float]]
Params = dict[str, int | float]

DEFAULT_TRIAL_COUNT = 40
MAX_TRIALS = 100_000
MAX_WORKERS = 512
MIN_LOG_SCALE_RATIO = 4
OPTIONAL_DIMENSIONS = ("max_grad_norm",)  # searched only if the user gives a range


def _build_default_space() -> Space:
    space: Space = {}
    for name in Settings.model_fields:
        bounds = get_search_range(name)
        if bounds:
            space[name] = bounds
    return space


DEFAULT_SPACE = _build_default_space()
SEARCHABLE_NAMES = (*DEFAULT_SPACE, *OPTIONAL_DIMENSIONS)


def is_integer_setting(name: str) -> bool:
    return Settings.model_fields[name].annotation is int


def is_logarithmic(low: float, high: float) -> bool:
    return low > 0 and high >= MIN_LOG_SCALE_RATIO * low


def build_space(user_settings: Mapping[str, object], ranges: Mapping[str, object]) -> Space:
    """Return the default space with `ranges` applied.

    A setting that `user_settings` fixes or disables is not searched.
    """
    excluded_names = set(user_settings) | _find_disabled_settings(user_settings)
    space = {name: bounds for name, bounds in DEFAULT_SPACE.items() if name not in excluded_names}
    for name, raw_range in ranges.items():
        if name not in SEARCHABLE_NAMES:
            is_setting = name in Settings.model_fields
            suggestion = "" if is_setting else suggest_name(name, SEARCHABLE_NAMES)
            raise InputError(f"{name} cannot be searched.{suggestion}")
        if name in excluded_names:
            raise InputError(
                f"{name} has the range {raw_range}, but the other settings fix or disable it."
            )
        space[name] = _parse_range(name, raw_range)
    if not space:
        raise InputError("The search space is empty: the settings fix every dimension.")
    return space


def find_auto_ranges(space: Space, ranges: Mapping[str, object]) -> list[str]:
    """Return the derived settings in `space` that have no range in the user's `ranges`."""
    return [name for name in Priors.model_fields if name in space and name not in ranges]


def _find_disabled_settings(user_settings: Mapping[str, object]) -> set[str]:
    """Return the names of the searchable settings that have no effect under `user_settings`."""
    settings = parse_settings(user_settings)
    uses_quantiles = settings.distribution_type == DistributionType.IQN
    allows_cvar = (
        settings.use_cvar_action_selection or "use_cvar_action_selection" not in user_settings
    )
    enabled_by_name = {
        "cql_alpha": settings.use_cql,
        "num_quantiles": uses_quantiles,
        "embedding_dim": uses_quantiles,
        "cvar_alpha": uses_quantiles and allows_cvar,
        "huber_kappa": settings.distribution_type != DistributionType.MSE,
        "min_epochs_before_stopping": settings.early_stopping_enabled,
    }
    return {name for name, is_enabled in enabled_by_name.items() if not is_enabled}


def _parse_range(name: str, raw_range: object) -> tuple[float, float]:
    bounds = re.split(r":|\.\.", raw_range) if isinstance(raw_range, str) else raw_range
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InputError(
            f"Invalid range {name}={raw_range}: expected LOW:HIGH, or [LOW, HIGH] in a file."
        )
    low = getattr(parse_settings({name: bounds[0]}), name)
    high = getattr(parse_settings({name: bounds[1]}), name)
    if low >= high:
        raise InputError(
            f"Invalid range {name}={raw_range}: the lower bound must come first and be less than "
            "the upper bound."
        )
    return low, high


def get_default_params(space: Space, user_settings: Mapping[str, object], priors: Priors) -> Params:
    """Return the parameters of the first trial: the defaults and `priors`, clipped to `space`."""
    defaults = Settings().model_dump() | priors.model_dump()
    if "use_cvar_action_selection" not in user_settings:
        defaults["cvar_alpha"] = 1.0  # CVaR at alpha = 1 is the mean
    params: Params = {}
    for name, (low, high) in space.items():
        value = min(max(defaults[name], low), high)
        params[name] = int(value) if is_integer_setting(name) else float(value)
    return params


def check_params(space: Space, raw_params: Mapping[str, object]) -> Params:
    """Parse the parameters of a trial that the user enqueues, and check them against `space`."""
    settings = parse_settings(raw_params)
    params: Params = {}
    for name in raw_params:
        if name not in space:
            raise InputError(f"{name} is not in this study's search space.")
        low, high = space[name]
        value = getattr(settings, name)
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:g}; got {value}.")
        params[name] = value
    return params


def get_trial_overrides(trial: Trial) -> Params:
    """Return the values in which `trial` differs from its study's settings."""
    overrides = {name: value for name, value in trial.params.items() if name not in trial.derived}
    if trial.min_improvement is not None:
        overrides["min_improvement"] = trial.min_improvement
    return overrides


def convert_params_to_settings(params: Params) -> dict[str, Any]:
    """Return the setting values for a trial's `params`. `cvar_alpha` = 1 disables CVaR."""
    setting_values: dict[str, Any] = dict(params)
    if setting_values.get("cvar_alpha") == 1:
        del setting_values["cvar_alpha"]
        setting_values["use_cvar_action_selection"] = False
    elif "cvar_alpha" in setting_values:
        setting_values["use_cvar_action_selection"] = True
    return setting_values
