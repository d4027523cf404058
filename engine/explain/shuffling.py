"""How a fold's preferences among the exposures change when features are shuffled."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from engine.array_types import Float32Matrix, FloatArray
from engine.explain.network import compute_exposure_values
from engine.explain.replay import SAMPLE_SEED, Replay
from engine.features.feature_table import COST_FEATURE, FORECAST_FEATURES
from engine.features.normalisation import derive_inputs
from engine.features.scopes import ScopeBuilder, ScopedZScores
from engine.market.actions import FLAT


class ShuffleEffect(NamedTuple):
    squared_change: float  # of the preferences, as a mean over the decisions
    changed_decisions: float  # the fraction whose preferred exposure differs


class ShuffleSample:
    """Decisions of one replay, each paired with another from which it can take features."""

    def __init__(self, replay: Replay, max_row_count: int) -> None:
        environment = replay.environment
        panel = environment.panel
        rng = np.random.default_rng(SAMPLE_SEED)
        row_count = min(max_row_count, len(environment.acting_rows))
        rows = rng.choice(environment.acting_rows, row_count, replace=False)
        all_rounds = np.concatenate([segment.rounds for segment in environment.segments])
        rows = rows[np.argsort(all_rounds[rows], kind="stable")]

        self._model = replay.model
        self._names = panel.feature_names
        self._states = replay.build_states(rows)
        self._times = panel.round_times[all_rounds[rows]]
        self._donors = rng.permutation(row_count)
        self._scope_builder = ScopeBuilder(panel, environment.window, replay.model.norm_stats)
        self._market_z_scores = None
        # The state's column of each feature that is not a function of the others
        self.columns = {
            name: column for column, name in enumerate(self._names) if name not in FORECAST_FEATURES
        }
        if panel.is_portfolio:
            self._market_z_scores = self._scope_builder.get_market_z_scores(all_rounds[rows])
            self.columns[COST_FEATURE] = environment.features.shape[1] - 1
        self._preferences = self._compute_preferences(self._states)

    def get_feature_values(self) -> Float32Matrix:
        """Return the sample's inputs, in the order of `columns`."""
        return self._states[:, list(self.columns.values())]

    def measure_shuffle(self, names: Collection[str]) -> ShuffleEffect:
        """Give each decision its donor's values of `names`. The account's inputs stay the same."""
        preferences = self._compute_preferences(self._shuffle_states(names))
        is_changed = preferences.argmax(axis=1) != self._preferences.argmax(axis=1)
        squared_change = np.square(preferences - self._preferences).mean()
        return ShuffleEffect(float(squared_change), float(is_changed.mean()))

    def _shuffle_states(self, names: Collection[str]) -> Float32Matrix:
        states = self._shuffle_columns(self._states, [self.columns[name] for name in names])
        own_z_scores = states[:, : len(self._names)]
        z_scores: ScopedZScores = {"own": own_z_scores}
        if self._market_z_scores is not None:
            columns = [self.columns[name] for name in names if name != COST_FEATURE]
            market_z_scores = self._shuffle_columns(self._market_z_scores, columns)
            z_scores = self._scope_builder.combine_z_scores(own_z_scores, market_z_scores)
        inputs = derive_inputs(z_scores, self._times, self._model.norm_stats)
        states[:, : inputs.shape[1]] = inputs
        return states

    def _shuffle_columns(self, values: Float32Matrix, columns: list[int]) -> Float32Matrix:
        shuffled_values = values.copy()
        shuffled_values[:, columns] = values[:, columns][self._donors]
        return shuffled_values

    def _compute_preferences(self, states: Float32Matrix) -> FloatArray:
        """Return the values of the allowed exposures, less their mean."""
        values = compute_exposure_values(self._model.policy, states)
        if self._model.settings.long_only:
            values = values[:, FLAT:]
        return np.asarray(values - values.mean(axis=1, keepdims=True))
