"""Summarise a user's own features on every bar, for `data`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.array_types import FloatArray
from engine.expressions.tree import get_warm_up
from engine.features.feature_table import EXTRA_COLUMN_PREFIX, INDICATOR_PREFIX
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.listings import Listing
from engine.schemas.data_summary import FeatureSummary


def summarise_features(
    indicators: IndicatorSet, listings: Sequence[Listing]
) -> list[FeatureSummary]:
    settings = indicators.settings
    summaries = []
    for name in settings.extra_features:
        values = [listing.bars.extras[name] for listing in listings]
        statistics = _compute_statistics(listings, values, 0)
        summaries.append(FeatureSummary(name=EXTRA_COLUMN_PREFIX + name, **statistics))
    tables = indicators.compute_values(listings)
    for name, tree in settings.expressions.items():
        values = [table[name] for table in tables]
        statistics = _compute_statistics(listings, values, get_warm_up(tree))
        expression = settings.indicators[name]
        summary = FeatureSummary(name=INDICATOR_PREFIX + name, expression=expression, **statistics)
        summaries.append(summary)
    return summaries


def _compute_statistics(
    listings: Sequence[Listing], values: Sequence[FloatArray], warm_up_bar_count: int
) -> dict[str, Any]:
    pooled_values = np.concatenate([each[warm_up_bar_count:] for each in values])
    known_values = pooled_values[~np.isnan(pooled_values)]
    if not len(known_values):
        return {"warm_up_bars": warm_up_bar_count, "missing_share": 1.0}
    first_times = [
        listing.bars.timestamps[int(np.isnan(each).argmin())]
        for listing, each in zip(listings, values, strict=True)
        if not np.isnan(each).all()
    ]
    latest_index = max(range(len(listings)), key=lambda index: listings[index].bar_steps[-1])
    last_value = values[latest_index][-1]
    return {
        "warm_up_bars": warm_up_bar_count,
        "missing_share": 1 - len(known_values) / len(pooled_values),
        "first_time": min(first_times),
        "mean": known_values.mean(),
        "min": known_values.min(),
        "max": known_values.max(),
        "last": None if np.isnan(last_value) else last_value,
    }
