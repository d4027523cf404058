"""The rows of a training window that a forecast is fitted on.

A portfolio's returns are split into their mean and each symbol's difference from it. The mean is
one series however many symbols there are, so pooling it would count its evidence many times.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import Float32Matrix, FloatArray, IntArray
from engine.data.outliers import compute_outlier_threshold
from engine.features.cross_section import average_next_returns
from engine.features.feature_table import is_directional_feature
from engine.features.panel import Panel, Segment
from engine.features.scopes import ScopeBuilder
from engine.features.standardisation import compute_daily_profile, find_time_slots
from engine.features.timeline import Timeline
from engine.schemas.forecast import Scope

MAX_RETURN = 4.0  # in volatilities


@dataclass(frozen=True)
class Sample:
    """Rows in time order."""

    scope: Scope
    timeline: Timeline
    steps: IntArray
    z_scores: Float32Matrix
    returns: FloatArray
    previous_rows: IntArray  # of the same listing's previous decision, or -1
    weight: float = 1.0  # of its effects
    variance_inflation: float = 1.0  # of a t-statistic, since rows of one day are correlated


def _compute_fill_returns(segment: Segment) -> FloatArray:
    """A return runs between two fill prices, so it shares no bid-ask bounce with the features."""
    dataset = segment.dataset
    fill_bars = (dataset.decisions[segment.acting_rows] + 1).clip(max=segment.bars.stop - 1)
    fill_prices = dataset.bars.open[fill_bars] * dataset.bars.adjustment_factors[fill_bars]
    log_volatilities = dataset.compute_log_volatility(segment.acting_rows)[:-1]
    return np.asarray(np.diff(np.log(fill_prices)) / np.exp(log_volatilities))


def compute_scaled_returns(segments: Sequence[Segment]) -> list[FloatArray]:
    """Return what a market order at each decision of each segment, except its last, would earn.

    The unit is the volatility expected at that decision and time of day.
    """
    names = segments[0].dataset.feature_names
    tables = [segment.dataset.features[segment.acting_rows][:-1] for segment in segments]
    time_slots = np.concatenate([find_time_slots(table, names) for table in tables])
    returns = np.concatenate([_compute_fill_returns(segment) for segment in segments])
    # The first move after a long run of unchanged prices would otherwise set the unit.
    sizes = np.abs(returns).clip(max=compute_outlier_threshold(returns))
    usual_sizes = compute_daily_profile(sizes, time_slots)
    returns = divide_or_zero(returns, np.sqrt(np.pi / 2) * usual_sizes[time_slots])
    bounds = np.cumsum([len(table) for table in tables])
    return np.split(returns.clip(-MAX_RETURN, MAX_RETURN), bounds[:-1])


def iter_samples(
    panel: Panel, segments: Sequence[Segment], scope_builder: ScopeBuilder, market_neutral: bool
) -> Iterator[Sample]:
    """Yield the sample of each scope that the agent can trade."""
    returns = compute_scaled_returns(segments)
    if not panel.is_portfolio:
        yield _pool_segments("own", panel, segments, returns, scope_builder)
        return

    rounds = [segment.rounds[: segment.acting_count - 1] for segment in segments]
    mean_returns = average_next_returns(rounds, returns, len(panel.round_steps))
    relative_returns = [
        values - mean_returns[own_rounds]
        for values, own_rounds in zip(returns, rounds, strict=True)
    ]
    relative_sample = _pool_segments("relative", panel, segments, relative_returns, scope_builder)
    yield _estimate_inflation(relative_sample, panel.feature_names)
    if market_neutral:
        return

    market_rounds, indices = np.unique(np.concatenate(rounds), return_inverse=True)
    # The mean-variance weight, beside that of a relative effect of equal size.
    other_symbol_count = panel.cross_section.symbol_counts[market_rounds].mean() - 1
    common_variance = other_symbol_count * mean_returns[market_rounds].var()
    relative_variance = relative_sample.returns.var()
    market_sample = Sample(
        scope="market",
        timeline=panel.timeline,
        steps=panel.round_steps[market_rounds],
        z_scores=scope_builder.get_market_z_scores(market_rounds),
        returns=np.bincount(indices, np.concatenate(returns)) / np.bincount(indices),
        previous_rows=np.arange(len(market_rounds)) - 1,
        weight=relative_variance / common_variance
        if 0 < relative_variance < common_variance
        else 1,
    )
    yield _estimate_inflation(market_sample, panel.feature_names)


def _pool_segments(
    scope: Scope,
    panel: Panel,
    segments: Sequence[Segment],
    returns: Sequence[FloatArray],
    scope_builder: ScopeBuilder,
) -> Sample:
    rounds = np.concatenate([segment.rounds[: segment.acting_count - 1] for segment in segments])
    order = np.argsort(rounds, kind="stable")
    bounds = np.cumsum([len(values) for values in returns])
    z_scores = np.empty((len(rounds), len(panel.feature_names)), np.float32)
    previous_rows = np.full(len(rounds), -1)
    for segment, rows in zip(segments, np.split(np.argsort(order), bounds[:-1]), strict=True):
        z_scores[rows] = scope_builder.compute_z_scores(segment, len(rows))[scope]
        previous_rows[rows[1:]] = rows[:-1]
    return Sample(
        scope=scope,
        timeline=panel.timeline,
        steps=panel.round_steps[rounds[order]],
        z_scores=z_scores,
        returns=np.concatenate(returns)[order],
        previous_rows=previous_rows,
    )


def _estimate_inflation(sample: Sample, feature_names: Sequence[str]) -> Sample:
    """Compare a signal's variance clustered by day with White's, in the median over signals."""
    day_starts = np.unique(sample.timeline.trading_days[sample.steps], return_index=True)[1]
    ratios = []
    for column, name in enumerate(feature_names):
        if not is_directional_feature(name):
            continue
        products = sample.z_scores[:, column] * sample.returns
        if products.any():
            daily_sums = np.add.reduceat(products, day_starts)
            ratios.append(np.square(daily_sums).sum() / np.square(products).sum())
    return replace(sample, variance_inflation=max(1.0, float(np.median(ratios or [1.0]))))
