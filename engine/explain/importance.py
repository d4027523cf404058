"""Permutation importance, with near-copies grouped and a noise floor."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from engine.array_math import divide_or_zero
from engine.array_types import FloatArray
from engine.explain.replay import Replay
from engine.explain.shuffling import ShuffleEffect, ShuffleSample
from engine.features.feature_table import is_own_feature
from engine.schemas.explanation import FeatureImportance

SAMPLE_DECISION_COUNT = 3000  # of all folds together
NEAR_COPY_CORRELATION = 0.8
FALSE_POSITIVE_RATE = 0.05  # of any useless feature above the noise floor


class _Shuffler:
    """Pools the folds. An importance is relative to the shuffle of all features together."""

    def __init__(self, replays: Sequence[Replay]) -> None:
        self._decision_counts = [len(replay.environment.acting_rows) for replay in replays]
        fraction = SAMPLE_DECISION_COUNT / sum(self._decision_counts)
        self._samples = [
            ShuffleSample(replay, math.ceil(fraction * count))
            for replay, count in zip(replays, self._decision_counts, strict=True)
        ]
        self.names = list(self._samples[0].columns)
        self._total_change = self._pool_effects(self.names).squared_change

    def _pool_effects(self, names: Collection[str]) -> ShuffleEffect:
        effects = [sample.measure_shuffle(names) for sample in self._samples]
        return ShuffleEffect(*np.average(effects, axis=0, weights=self._decision_counts).tolist())

    def measure_importance(self, names: Collection[str]) -> ShuffleEffect:
        effect = self._pool_effects(names)
        if not self._total_change:
            return ShuffleEffect(0.0, 0.0)
        return effect._replace(squared_change=effect.squared_change / self._total_change)

    def find_near_copies(self) -> dict[str, list[str]]:
        """Return the other features with which each is highly correlated, the closest first."""
        tables = [sample.get_feature_values().astype(np.float64) for sample in self._samples]
        deviations = np.concatenate([table - table.mean(axis=0) for table in tables])
        norms = np.linalg.norm(deviations, axis=0)
        correlations = np.abs(divide_or_zero(deviations.T @ deviations, np.outer(norms, norms)))
        np.fill_diagonal(correlations, 0)
        near_copies = {}
        for name, row in zip(self.names, correlations, strict=True):
            count = np.count_nonzero(row >= NEAR_COPY_CORRELATION)
            near_copies[name] = [self.names[index] for index in np.argsort(-row)[:count]]
        return near_copies


def group_near_copies(
    ranked_names: list[str], near_copies: dict[str, list[str]]
) -> list[list[str]]:
    """Let each feature, in the order given, take its near-copies that have no group yet."""
    groups = []
    grouped_names: set[str] = set()
    for leader in ranked_names:
        if leader in grouped_names:
            continue
        group = [leader]
        if not is_own_feature(leader):
            candidates = set(near_copies[leader]) - grouped_names
            group += [
                name for name in ranked_names if name in candidates and not is_own_feature(name)
            ]
        grouped_names.update(group)
        groups.append(group)
    return groups


def estimate_noise_floor(importances: FloatArray) -> float:
    """Return the importance that the largest of as many useless features seldom exceeds.

    Most features are useless, so the median is a useless one's, as in Lenth's (1989) method. The
    square root of an importance is proportional to the input's weights, which chance correlations
    leave with an exponential tail under a lasso: it exceeds k medians with probability 2**-k.
    """
    varying_importances = importances[importances > 0]  # a constant feature is no evidence
    if not len(varying_importances):
        return 0.0
    median_multiple = math.log2(len(varying_importances) / FALSE_POSITIVE_RATE)
    return float(np.median(varying_importances) * median_multiple**2)


def rank_features(replays: Sequence[Replay]) -> tuple[list[FeatureImportance], float]:
    """Return the importances, the largest first, and the noise floor."""
    shuffler = _Shuffler(replays)
    effects = {name: shuffler.measure_importance([name]) for name in shuffler.names}
    ranked_names = sorted(effects, key=lambda name: -effects[name].squared_change)
    near_copies = shuffler.find_near_copies()
    noise_floor = estimate_noise_floor(np.array([each.squared_change for each in effects.values()]))
    entries = []
    for group in group_near_copies(ranked_names, near_copies):
        name = group[0]
        is_group = len(group) > 1
        effect = shuffler.measure_importance(group) if is_group else effects[name]
        entry = FeatureImportance(
            name=name,
            importance=effect.squared_change,
            changed_decisions=effect.changed_decisions,
            is_above_floor=effect.squared_change > noise_floor,
            is_own=is_own_feature(name),
            members=group if is_group else [],
            near_copy_of=near_copies[name] if is_own_feature(name) else [],
        )
        entries.append(entry)
    return sorted(entries, key=lambda entry: -entry.importance), noise_floor
