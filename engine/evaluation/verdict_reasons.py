"""The conditions of the `edge` verdict, and the sentences that explain them."""

import math

from engine.schemas.results import MIN_TEST_DAYS, Evidence
from engine.text import format_count

ALPHA_CONFIDENCE_LEVEL = 0.99
MIN_TEST_TRADES = 20
MAX_STALE_PRICE_SHARE = 0.5
MAX_ADDITIONAL_MONTHS = 120
LONGER_TEST_IS_FUTILE = "A longer test of this agent is unlikely to change that."


def describe_alpha_bound(evidence: Evidence) -> str:
    bound = evidence.alpha_bound
    if bound < -1:
        bound_description = "far below 0"
    elif bound > 0:
        bound_description = f"{bound:z.1%}, which is above 0"
    else:
        bound_description = f"{bound:z.1%}, which is not above 0"
    exclusions = "the market's own move"
    if evidence.excludes_unexplained_jumps:
        exclusions += " and its unexplained jumps"
    correction = ""
    if evidence.earlier_tries:
        noun = "try" if evidence.earlier_tries == 1 else "tries"
        correction = f", corrected for {evidence.earlier_tries:,} earlier {noun} on these days,"
    return (
        f"After costs, and apart from {exclusions}, it earned at a yearly rate of "
        f"{evidence.alpha:z.1%} over {format_count(evidence.days, 'test day')}. "
        f"The {ALPHA_CONFIDENCE_LEVEL:.0%} lower bound of that{correction} is {bound_description}."
    )


def list_failed_conditions(evidence: Evidence) -> list[str]:
    """Return a sentence for each condition of the `edge` verdict that `evidence` fails."""
    if not evidence.trades:
        return ["The agent stayed flat on the test bars: it found nothing worth the costs."]
    reasons = []
    if evidence.only_holds:
        reasons.append("The policy only holds one position, and riding the market is not an edge.")
    if evidence.only_earns_carry:
        reasons.append(
            "The market's daily return is almost constant, as a cash fund's is, and the agent did "
            "not clearly earn more than holding it can."
        )
    if evidence.alpha_bound <= 0:
        reasons.append(describe_alpha_bound(evidence))
    if depends_on_sizing(evidence):
        reasons.append(
            "The gain may come from equal-risk sizing alone: against holding every symbol at the "
            "agent's weights, the lower bound of alpha is not above 0."
        )
    if depends_on_copied_opens(evidence):
        reasons.append(
            "The opens repeat earlier prices, and stale prices or bid-ask bounce would "
            f"explain {evidence.stale_price_share:.0%} of the alpha before costs."
        )
    if depends_on_passive_fills(evidence):
        reasons.append(
            "The gain depends on passive fills, which bars cannot confirm: traded by plain market "
            f"orders, the same exposures have a yearly alpha of {evidence.market_order_alpha:z.1%}."
        )
    if _depends_on_jump_days(evidence):
        reasons.append(
            f"The result depends on {format_count(evidence.jump_days, 'day')} with a price jump, "
            "which may be an error in the data: on the other days, the yearly alpha is "
            f"{evidence.alpha_without_jumps:z.1%} and its lower bound is not above 0."
        )
    if evidence.days < MIN_TEST_DAYS:
        reasons.append(_describe_small_sample(evidence.days, MIN_TEST_DAYS, "day"))
    if evidence.trades < MIN_TEST_TRADES:
        reasons.append(_describe_small_sample(evidence.trades, MIN_TEST_TRADES, "trade"))
    return reasons


def depends_on_copied_opens(evidence: Evidence) -> bool:
    share = evidence.stale_price_share
    return share is not None and share > MAX_STALE_PRICE_SHARE and evidence.alpha_bound > 0


def depends_on_sizing(evidence: Evidence) -> bool:
    bound = evidence.equal_risk_alpha_bound
    return bound is not None and bound <= 0 < evidence.alpha_bound


def depends_on_passive_fills(evidence: Evidence) -> bool:
    market_order_alpha = evidence.market_order_alpha
    return market_order_alpha is not None and market_order_alpha <= 0 < evidence.alpha


def _depends_on_jump_days(evidence: Evidence) -> bool:
    """Return whether alpha or its bound is above 0 only with the jump days."""
    alpha = evidence.alpha_without_jumps
    bound = evidence.alpha_bound_without_jumps
    if alpha is None or bound is None:
        return False
    return alpha <= 0 < evidence.alpha or bound <= 0 < evidence.alpha_bound


def _describe_small_sample(count: int, min_count: int, unit: str) -> str:
    return f"The test has {format_count(count, unit)}, and an edge needs {min_count}."


def describe_required_data(evidence: Evidence, days_per_year: float, window_count: int) -> str:
    """Return advice on how much additional test data would make alpha significant, if any."""
    is_passive = evidence.only_holds or evidence.only_earns_carry or depends_on_sizing(evidence)
    if not evidence.trades or is_passive or evidence.alpha <= 0:
        return LONGER_TEST_IS_FUTILE
    if depends_on_copied_opens(evidence):
        return "More of these bars cannot settle that: it takes real opens, or finer bars."
    if depends_on_passive_fills(evidence):
        return "More bars cannot settle that: only real orders show whether the passive ones fill."
    if _depends_on_jump_days(evidence):
        return (
            "Check the prices of the jump days against another source. An edge has to show on "
            "the other days, however long the test is."
        )
    sample_size_multiplier = max(
        _compute_sample_size_multiplier(evidence.alpha, evidence.alpha_bound),
        _compute_sample_size_multiplier(
            evidence.alpha_without_jumps, evidence.alpha_bound_without_jumps
        ),
        MIN_TEST_DAYS / evidence.days,
        MIN_TEST_TRADES / evidence.trades,
    )
    additional_months = 12 * (sample_size_multiplier - 1) * evidence.days / days_per_year
    month_count = max(1, math.ceil(additional_months))
    if month_count > MAX_ADDITIONAL_MONTHS:
        return "An edge this faint would take more than ten years of new bars to prove."
    next_step = "Test them with eval --data."
    if window_count > 1:  # eval --data would leave out every test window but the last
        next_step = "Add them to the data and train again."
    return (
        f"If it keeps this pace, about {format_count(month_count, 'more month')} of new bars would "
        f"settle it. {next_step}"
    )


def _compute_sample_size_multiplier(alpha: float | None, bound: float | None) -> float:
    """Return the factor on the day count that brings `bound` to 0, or 0 if it was not measured."""
    if alpha is None or bound is None:
        return 0.0
    # The margin between alpha and its bound is proportional to 1 / sqrt(days).
    return ((alpha - bound) / alpha) ** 2
