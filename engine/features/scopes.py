"""The z-scores of a listing's features in each scope in which an effect can act."""

import numpy as np

from engine.array_types import Float32Matrix, IntArray
from engine.features.feature_table import is_directional_feature
from engine.features.panel import Panel, Segment
from engine.features.standardisation import compute_z_scores
from engine.features.walk_forward_split import Window
from engine.schemas.forecast import Scope
from engine.schemas.manifest import NormStats

ScopedZScores = dict[Scope, Float32Matrix]


class ScopeBuilder:
    """Standardises the segments of one window. One instrument has only the scope `own`."""

    def __init__(self, panel: Panel, window: Window, norm_stats: NormStats) -> None:
        self._norm_stats = norm_stats
        self._first_round = window.start
        self._is_directional = np.array(list(map(is_directional_feature, norm_stats.features)))
        self._market_z_scores = None
        if panel.is_portfolio:
            market_features = panel.cross_section.market_features[window.start : window.stop + 1]
            self._market_z_scores = compute_z_scores(market_features, norm_stats)

    def get_market_z_scores(self, rounds: IntArray) -> Float32Matrix:
        assert self._market_z_scores is not None
        return self._market_z_scores[rounds - self._first_round]

    def compute_z_scores(self, segment: Segment, row_count: int) -> ScopedZScores:
        """Return the z-scores of the first `row_count` rows of `segment`."""
        features = segment.dataset.features[segment.rows][:row_count]
        own_z_scores = compute_z_scores(features, self._norm_stats)
        if self._market_z_scores is None:
            return {"own": own_z_scores}
        market_z_scores = self.get_market_z_scores(segment.rounds[:row_count])
        return self.combine_z_scores(own_z_scores, market_z_scores)

    def combine_z_scores(
        self, own_z_scores: Float32Matrix, market_z_scores: Float32Matrix
    ) -> ScopedZScores:
        return {
            "own": own_z_scores,
            "relative": own_z_scores - self._is_directional * market_z_scores,
            "market": market_z_scores,
        }
