"""A study's ranges and default trial, which depend on the priors derived from its bars."""

from engine.schemas.base import FrozenModel
from engine.schemas.forecast import Priors
from engine.schemas.manifest import StudyPlan
from engine.search.space import Params, Space, get_default_params

# A derived setting is searched from its value divided by this factor to its value times it.
DERIVED_RANGE_FACTOR = 2.5
PROBABILITY_SETTINGS = ("gamma", "log_stickiness")  # the factor applies to their odds


class StudyDesign(FrozenModel):
    """Stored by a study's first worker, so that all workers and resumed jobs agree on it."""

    space: Space
    default_params: Params | None = None  # None in format 1, whose highest objective wins
    derived_names: list[str] = []  # those of default_params that each fold derives for itself


def build_study_design(plan: StudyPlan, priors: Priors) -> StudyDesign:
    """Return the design of a study whose last fold has the derived `priors`."""
    derived_values = priors.model_dump()
    space = dict(plan.space)
    for name in plan.auto_ranges:
        space[name] = _narrow_range(name, derived_values[name], *space[name])
    default_params = get_default_params(space, plan.given, priors)
    derived_names = [name for name in space if default_params[name] == derived_values.get(name)]
    return StudyDesign(space=space, default_params=default_params, derived_names=derived_names)


def _narrow_range(name: str, value: float, low: float, high: float) -> tuple[float, float]:
    """Return the range around `value`, or `low` to `high` if `value` is 0."""
    if not value:
        return low, high
    bounds = []
    for factor in (1 / DERIVED_RANGE_FACTOR, DERIVED_RANGE_FACTOR):
        bound = value * factor
        if name in PROBABILITY_SETTINGS:
            bound /= bound + 1 - value
        bounds.append(float(f"{bound:.3g}"))
    return max(bounds[0], min(low, value)), min(bounds[1], max(high, value))
