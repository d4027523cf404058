"""The horizon, sizing and trading reluctance that suit a fold's forecast and costs.

The behaviour policy's log-odds of exposure e are conviction * (e * forecast - RISK_AVERSION * e^2),
plus conviction * hurdle for holding its exposure. CQL adds a multiple of them to the Q-values.
"""

import math
from collections.abc import Sequence

import numpy as np

from engine.features.fold_schedule import MONTH_NS
from engine.features.forecast.prediction import select_current_effects
from engine.market.actions import EXPOSURES
from engine.market.environment import TradingEnvironment
from engine.schemas.forecast import Effect, Priors
from engine.settings import Settings
from engine.training.early_stopping import TARGET_TRADE_FRACTION

# Without a forecast, only an edge that is strong beside its costs moves the agent from flat.
PRIORS_WITHOUT_FORECAST = Priors(
    gamma=0.85, log_conviction=0.0, log_caution=0.5, log_stickiness=0.12, initial_stickiness=0.12
)
GAMMA_RANGE = (0.7, 0.93)
RISK_AVERSION = 0.8  # a forecast of 1.2 standard deviations asks for a full position
MAX_CONVICTION = 0.65
REWARD_CONVICTION = 6.0  # the curvature of the default TD loss over that of the CQL penalty
# A larger bonus would leave too few logged trades to learn from, so the conviction falls instead.
MAX_HOLD_LOG_ODDS = 1.1
# Hurdles are in standard deviations of the forecast.
MIN_HURDLE = 0.7
HURDLE_PER_COST = 0.45
# At MIN_HURDLE, the agent trades on a fraction of its decisions that is about TRADE_RATE_SCALE
# times the forecast's typical change between two. That decays exponentially with the hurdle.
TRADE_RATE_SCALE = 0.55
TRADE_RATE_DECAY = 2.3  # per unit of hurdle and of that change


def derive_priors(
    environment: TradingEnvironment, effects: Sequence[Effect], settings: Settings
) -> Priors:
    """Return the priors for the training `environment`. A value in `settings` is never changed."""
    current_effects = select_current_effects(effects)
    priors = PRIORS_WITHOUT_FORECAST
    if current_effects:
        priors = _fit_priors(environment, current_effects, settings.trade_limit)
    given_values = settings.model_dump(include=set(Priors.model_fields), exclude_none=True)
    if settings.log_stickiness is not None:
        given_values["initial_stickiness"] = settings.log_stickiness
    return priors.model_copy(update=given_values)


def _fit_priors(
    environment: TradingEnvironment, effects: Sequence[Effect], trade_limit: int
) -> Priors:
    variances = np.array([effect.strength**2 for effect in effects])
    weights = np.array([effect.weight for effect in effects])
    forecast_variances = weights**2 * variances
    # The expected return per standard deviation of the forecast.
    strength = float(weights @ variances) / math.sqrt(forecast_variances.sum())
    persistences = [effect.persistence for effect in effects]
    persistence = float(np.average(persistences, weights=forecast_variances))

    cost = float(np.median(environment.cost_ratios))
    cost_hurdle = max(MIN_HURDLE, HURDLE_PER_COST * cost / strength)

    duration_ns = 0.0
    for segment in environment.segments:
        dataset = segment.dataset
        duration_ns += np.ptp(dataset.bars.times[dataset.decisions[segment.acting_rows]])
    decisions_per_quarter = len(environment.acting_rows) * 3 * MONTH_NS / duration_ns
    target_trade_rate = TARGET_TRADE_FRACTION * trade_limit / decisions_per_quarter
    forecast_step = math.sqrt(2 * (1 - persistence))
    log_excess = math.log(TRADE_RATE_SCALE * forecast_step / target_trade_rate)
    limit_hurdle = MIN_HURDLE + log_excess / (TRADE_RATE_DECAY * forecast_step)

    hurdle = max(cost_hurdle, limit_hurdle)
    conviction = min(MAX_CONVICTION, MAX_HOLD_LOG_ODDS / hurdle)
    # The rewards themselves pull towards the forecast too, in proportion to its strength.
    total_conviction = conviction + REWARD_CONVICTION * strength
    return Priors(
        gamma=float(np.clip(persistence, *GAMMA_RANGE)),
        log_conviction=conviction,
        log_caution=RISK_AVERSION * total_conviction,
        log_stickiness=_convert_to_hold_probability(conviction * cost_hurdle),
        initial_stickiness=_convert_to_hold_probability(conviction * hurdle),
        max_cost_ratio=hurdle * strength / HURDLE_PER_COST
        if environment.panel.is_portfolio
        else None,
    )


def _convert_to_hold_probability(log_odds: float) -> float:
    """Invert `compute_hold_factor`, whose log is `log_odds`."""
    odds = math.expm1(log_odds) / len(EXPOSURES)
    return odds / (1 + odds)
