"""The effects from which a fold's forecast features are computed, and the priors they imply."""

from datetime import datetime
from typing import Literal, Self

from pydantic import model_validator

from engine.schemas.base import FrozenModel

# What an effect predicts, and from whose features: a symbol's own return, its return less the mean
# of a portfolio's symbols, or that mean.
Scope = Literal["own", "relative", "market"]


class Term(FrozenModel):
    """The z-score of `signal`, times a coefficient that depends on the bin of `gate`'s z-score."""

    signal: str | None  # None is the constant 1
    gate: str | None  # None is a single bin
    edges: list[float]  # the lower edge of each bin after the first
    coefficients: list[float]  # one per bin
    probability: float  # that this term, and not a similar one, is the effect

    @model_validator(mode="after")
    def _validate_bin_count(self) -> Self:
        bin_count = len(self.edges) + 1 if self.gate else 1
        if len(self.coefficients) != bin_count:
            raise ValueError(f"expected {bin_count} coefficients, found {len(self.coefficients)}")
        return self


class Effect(FrozenModel):
    """A predictor of the next decision's return, in units of that return's volatility."""

    terms: list[Term]  # summed; the most probable is first
    start: datetime | None  # of the decisions that it applies to; None is unbounded
    stop: datetime | None  # None if the effect lasts to the end of the training window
    mean: float  # of the sum of the terms, which is subtracted from it
    strength: float  # its standard deviation
    persistence: float  # its correlation between consecutive decisions
    log_bayes_factor: float  # against no effect, allowing for every candidate term
    scope: Scope = "own"
    weight: float = 1.0  # in the forecast; below 1 if the symbols share the risk of trading it


class Priors(FrozenModel):
    """A fold's values of the settings that follow from its effects and costs unless given."""

    gamma: float
    log_conviction: float
    log_caution: float
    log_stickiness: float
    initial_stickiness: float  # of the first epoch; higher if trade_limit is expected to bind
    max_cost_ratio: float | None = None  # in a portfolio, log_conviction falls at higher costs
