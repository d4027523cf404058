"""Bayesian regression of returns on exactly one of the candidate terms (Wang et al., 2020).

The effect is either constant, or changes once at a bound between periods. On either side of a
change it may be absent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.array_types import Float32Matrix, FloatArray
from engine.features.forecast.candidates import build_candidates
from engine.features.forecast.histograms import HistogramBuilder
from engine.schemas.forecast import Term

PRIOR_VARIANCE = 25.0  # of a real effect's t-statistic
SHRINKAGE = PRIOR_VARIANCE / (1 + PRIOR_VARIANCE)
CHANGE_PRIOR = 0.2
MIN_BAYES_FACTOR = 5.0
MIN_PRESENCE_PROBABILITY = 0.8  # on one side of a change
MAX_PERIOD_COUNT = 16
MIN_PERIOD_LENGTH = 250  # in decisions
MIN_TERM_PROBABILITY = 0.005
MAX_TERM_COUNT = 24
MIN_VARIANCE = 1e-3  # far above the rounding error of a sum over no rows


class Periods(NamedTuple):
    """The periods [start, stop)."""

    start: int
    stop: int

    def select_sums(self, cumulative_sums: FloatArray) -> FloatArray:
        """Reduce a result of `HistogramBuilder.compute_sums` to the sums over these periods."""
        return np.asarray(cumulative_sums[self.stop] - cumulative_sums[self.start])


@dataclass(frozen=True)
class EffectFit:
    """An effect over consecutive rows."""

    rows: slice
    terms: list[Term]
    log_bayes_factor: float


def _compute_log_sum(log_values: FloatArray) -> float:
    maximum = log_values.max()
    return float(maximum + np.log(np.exp(log_values - maximum).sum()))


class SingleEffectRegression:
    """Arrays over the candidates are (shapes of all gates, signals)."""

    def __init__(
        self,
        z_scores: Float32Matrix,
        feature_names: Sequence[str],
        returns: FloatArray,
        variance_inflation: float,
    ) -> None:
        self._variance_inflation = variance_inflation
        self._feature_names = feature_names
        self._candidates = build_candidates(z_scores, feature_names)
        gates = self._candidates.gates
        self._shape_offsets = np.cumsum([0, *(len(gate.shapes) for gate in gates)])
        self._log_priors = np.repeat(
            [gate.log_priors for gate in gates], np.diff(self._shape_offsets), axis=0
        )
        self._period_count = min(max(len(returns) // MIN_PERIOD_LENGTH, 1), MAX_PERIOD_COUNT)
        bounds = np.linspace(0, len(returns), self._period_count + 1).astype(np.int64)
        self._histograms = HistogramBuilder(z_scores, self._candidates, bounds)
        ones = np.ones(len(returns))
        self._signal_sums = self._histograms.compute_sums(ones)
        self._square_sums = self._histograms.compute_sums(ones, power=2)
        self._return_variance = returns.var()
        self._variance_sums = self._histograms.compute_sums(returns**2, power=2)

    def fit(self, residuals: FloatArray) -> list[EffectFit]:
        """Return the most probable effect's parts, or none without enough evidence."""
        product_sums = self._histograms.compute_sums(residuals)
        all_periods = Periods(0, self._period_count)
        log_posteriors = self._log_priors + self._compute_log_factors(product_sums, all_periods)
        constant_evidence = _compute_log_sum(log_posteriors)
        change_evidences = [
            _compute_log_sum(self._compute_change_posteriors(product_sums, bound))
            for bound in range(1, self._period_count)
        ]
        if change_evidences:
            prior_odds = CHANGE_PRIOR / (1 - CHANGE_PRIOR) / len(change_evidences)
            change_evidence = _compute_log_sum(np.array(change_evidences)) + np.log(prior_odds)
            if change_evidence > max(constant_evidence, np.log(MIN_BAYES_FACTOR)):
                bound = 1 + int(np.argmax(change_evidences))
                return self._fit_change(product_sums, bound, change_evidence)
        if constant_evidence < np.log(MIN_BAYES_FACTOR):
            return []
        probabilities = np.exp(log_posteriors - constant_evidence)
        return [self._build_part(product_sums, all_periods, probabilities, constant_evidence)]

    def _split_periods(self, bound: int) -> tuple[Periods, Periods]:
        return Periods(0, bound), Periods(bound, self._period_count)

    def _compute_change_posteriors(self, product_sums: FloatArray, bound: int) -> FloatArray:
        """Return each candidate's log prior plus its log Bayes factor for a change at `bound`."""
        log_posteriors = self._log_priors.copy()
        for periods in self._split_periods(bound):
            log_factors = self._compute_log_factors(product_sums, periods)
            log_posteriors += np.logaddexp(0, log_factors) - np.log(2)
        return log_posteriors

    def _fit_change(self, product_sums: FloatArray, bound: int, evidence: float) -> list[EffectFit]:
        log_posteriors = self._compute_change_posteriors(product_sums, bound)
        log_posteriors -= _compute_log_sum(log_posteriors)
        parts = []
        for periods in self._split_periods(bound):
            log_factors = self._compute_log_factors(product_sums, periods)
            probabilities = np.exp(log_posteriors - np.logaddexp(0, -log_factors))
            if probabilities.sum() >= MIN_PRESENCE_PROBABILITY:
                parts.append(self._build_part(product_sums, periods, probabilities, evidence))
        return parts

    def _sum_over_shapes(self, bin_sums: FloatArray, power: int = 1) -> FloatArray:
        """Reduce (bins of all gates, signals) to a value per candidate."""
        sums_by_gate = np.split(bin_sums, self._histograms.bin_offsets[1:-1])
        return np.concatenate(
            [
                gate.shapes**power @ gate_sums
                for gate, gate_sums in zip(self._candidates.gates, sums_by_gate, strict=True)
            ]
        )

    def _compute_covariances(self, product_sums: FloatArray, periods: Periods) -> FloatArray:
        """Return each candidate's sum of products with the residuals, less their drift."""
        products = periods.select_sums(product_sums)
        signals = periods.select_sums(self._signal_sums)
        # The first bin holds every row, and the last signal is the constant.
        drift = products[0, -1] / signals[0, -1]
        return self._sum_over_shapes(products - drift * signals)

    def _compute_log_factors(self, product_sums: FloatArray, periods: Periods) -> FloatArray:
        """Return each candidate's log Bayes factor (Wakefield, 2009)."""
        covariances = self._compute_covariances(product_sums, periods)
        # White's estimate allows for a signal that is large when returns are volatile. The plain
        # one is a floor, for a bin whose few returns are small by chance.
        white_variances = periods.select_sums(self._variance_sums)
        plain_variances = self._return_variance * periods.select_sums(self._square_sums)
        variances = self._sum_over_shapes(np.maximum(white_variances, plain_variances), power=2)
        squared_t_statistics = covariances**2 / (
            self._variance_inflation * variances + MIN_VARIANCE
        )
        return np.asarray((SHRINKAGE * squared_t_statistics - np.log1p(PRIOR_VARIANCE)) / 2)

    def _build_part(
        self, product_sums: FloatArray, periods: Periods, probabilities: FloatArray, evidence: float
    ) -> EffectFit:
        """Average the candidates by `probabilities`, into one term per gate and signal."""
        squares = self._sum_over_shapes(periods.select_sums(self._square_sums), power=2)
        coefficients = self._compute_covariances(product_sums, periods) / (squares + MIN_VARIANCE)
        mean_coefficients = SHRINKAGE * probabilities * coefficients
        term_probabilities = np.add.reduceat(probabilities, self._shape_offsets[:-1])
        signal_names = [self._feature_names[column] for column in self._candidates.signal_columns]
        terms: list[Term] = []
        for flat_index in np.argsort(-term_probabilities, axis=None)[:MAX_TERM_COUNT]:
            gate_index, signal_index = divmod(int(flat_index), len(signal_names) + 1)
            probability = term_probabilities[gate_index, signal_index]
            if terms and probability < MIN_TERM_PROBABILITY:
                break
            gate = self._candidates.gates[gate_index]
            shape_rows = slice(*self._shape_offsets[gate_index : gate_index + 2])
            term = Term(
                signal=[*signal_names, None][signal_index],
                gate=None if gate.column is None else self._feature_names[gate.column],
                edges=gate.edges.tolist(),
                coefficients=(mean_coefficients[shape_rows, signal_index] @ gate.shapes).tolist(),
                probability=probability,
            )
            terms.append(term)
        start, stop = self._histograms.period_bounds[list(periods)].tolist()
        return EffectFit(slice(start, stop), terms, evidence)
