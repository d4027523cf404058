"""Evaluate the trees of indicators on the bars of each listing, or on the rows of a join."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.joins.joined_series import JoinedSeries, Joins
from engine.data.joins.known_times import compute_decision_times
from engine.expressions.parser import MAX_MAGNITUDE
from engine.expressions.tree import Call, Column, Node, Number, get_warm_up
from engine.features.indicators.operand import OPERATIONS, Operand
from engine.features.indicators.symbol_ranks import rank_among_listings
from engine.features.indicators.window_functions import WINDOW_FUNCTIONS
from engine.features.listings import Listing
from engine.settings import Settings


@dataclass(frozen=True)
class IndicatorSet:
    """The indicators of `settings`, with the joins that they read."""

    settings: Settings
    joins: Joins

    @property
    def warm_up_bar_count(self) -> int:
        return max(map(get_warm_up, self.settings.expressions.values()), default=0)

    def compute_values(self, listings: Sequence[Listing]) -> list[dict[str, FloatArray]]:
        """Return, for each listing, each indicator's value on every bar, or NaN."""
        evaluator = _ListingEvaluator(listings, self.settings, self.joins)
        tables: list[dict[str, FloatArray]] = [{} for _ in listings]
        with np.errstate(all="ignore"):
            for name, tree in self.settings.expressions.items():
                for table, operand in zip(tables, evaluator.evaluate_node(tree), strict=True):
                    table[name] = operand.values
        return tables


class _Evaluator(ABC):
    """Evaluates a node on several series of rows at once, because a rank needs them all."""

    def __init__(self, row_counts: Sequence[int], named_trees: Collection[Node]) -> None:
        self._row_counts = row_counts
        self._named_trees = named_trees
        self._operands_by_tree: dict[Call, list[Operand]] = {}

    @abstractmethod
    def _read_column(self, column: Column) -> list[Operand]: ...

    def evaluate_node(self, node: Node) -> list[Operand]:
        if isinstance(node, Number):
            return [Operand(np.float64(node.value))] * len(self._row_counts)
        if isinstance(node, Column):
            return [_mask_invalid_values(operand, 0) for operand in self._read_column(node)]
        if node in self._operands_by_tree:
            return self._operands_by_tree[node]
        operands = [_mask_invalid_values(each, node.warm_up) for each in self._apply_call(node)]
        if node in self._named_trees:  # later indicators may name it
            self._operands_by_tree[node] = operands
        return operands

    def _apply_call(self, call: Call) -> list[Operand]:
        if call.window is None:
            arguments = map(self.evaluate_node, call.arguments)
            return list(map(OPERATIONS[call.name], *arguments))
        function = WINDOW_FUNCTIONS[call.name]
        all_series = zip(*map(self._evaluate_series, call.arguments), strict=True)
        return [function(*series, call.window) for series in all_series]

    def _evaluate_series(self, node: Node) -> list[Operand]:
        """Like `evaluate_node`, but a constant is repeated on every row."""
        return [
            replace(operand, values=np.broadcast_to(operand.values, row_count))
            for operand, row_count in zip(self.evaluate_node(node), self._row_counts, strict=True)
        ]


def _mask_invalid_values(operand: Operand, warm_up_row_count: int) -> Operand:
    values = np.where(np.abs(operand.values) <= MAX_MAGNITUDE, operand.values, np.nan)
    if not operand.is_constant:
        values[:warm_up_row_count] = np.nan
    return replace(operand, values=values)


class _JoinEvaluator(_Evaluator):
    def __init__(self, series: JoinedSeries, named_trees: Collection[Node]) -> None:
        super().__init__([len(series)], named_trees)
        self._series = series

    def _read_column(self, column: Column) -> list[Operand]:
        factors = self._series.adjustment_factors.get(column.name, 1.0)
        return [Operand(self._series.columns[column.name], factors)]

    def _apply_call(self, call: Call) -> list[Operand]:
        if call.name == "native":
            return self.evaluate_node(call.arguments[0])
        return super()._apply_call(call)


class _ListingEvaluator(_Evaluator):
    def __init__(self, listings: Sequence[Listing], settings: Settings, joins: Joins) -> None:
        named_trees = set(settings.expressions.values())
        super().__init__([len(listing.bars) for listing in listings], named_trees)
        self._listings = listings
        self._settings = settings
        self._joins = joins
        self._join_evaluators = {
            name: _JoinEvaluator(series, named_trees) for name, series in joins.items()
        }

    @cached_property
    def _decision_times(self) -> list[IntArray]:
        return [
            compute_decision_times(listing.bars, self._settings.for_symbol(listing.symbol))
            for listing in self._listings
        ]

    def _read_column(self, column: Column) -> list[Operand]:
        if column.join:
            return self._evaluate_on_join(column, column.join)
        all_bars = [listing.bars for listing in self._listings]
        if column.is_own:
            return [Operand(bars.get_extra_column(column.name)) for bars in all_bars]
        return [
            Operand(getattr(bars, column.name), bars.get_adjustment_factors(column.name))
            for bars in all_bars
        ]

    def _apply_call(self, call: Call) -> list[Operand]:
        if call.name == "native":
            return self._evaluate_on_join(call.arguments[0], str(call.columns[0].join))
        if call.name == "rank":
            values = [operand.values for operand in self._evaluate_series(call.arguments[0])]
            return list(map(Operand, rank_among_listings(self._listings, values)))
        return super()._apply_call(call)

    def _evaluate_on_join(self, node: Node, join_name: str) -> list[Operand]:
        """Evaluate `node` on the join's rows, and give each bar the latest row that is known."""
        series = self._joins[join_name]
        (operand,) = self._join_evaluators[join_name].evaluate_node(node)
        fields = (operand.values, operand.scale, operand.offset)
        return [
            Operand(
                *(series.align_values(each, times) if np.ndim(each) else each for each in fields)
            )
            for times in self._decision_times
        ]
