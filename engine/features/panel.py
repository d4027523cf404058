"""The listings of a run on one timeline, built once and shared by every fold.

One instrument is a panel of one listing. A `Window` of a panel is a range of its rounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.array_types import FloatArray, IntArray
from engine.data.bars import to_unix_nanoseconds
from engine.features.cross_section import CrossSection, compute_cross_section
from engine.features.dataset import Dataset
from engine.features.indicators.evaluation import IndicatorSet
from engine.features.listings import Listing
from engine.features.timeline import Timeline
from engine.features.walk_forward_split import Window
from engine.schemas.base import TimeRange


@dataclass(frozen=True)
class Segment:
    """The part of a listing that lies in a window, from its first decision there."""

    listing: Listing
    dataset: Dataset
    bars: slice
    rows: slice  # of its decisions, with one at the window's last step
    acting_rows: slice  # those of `rows` at which an order is submitted
    rounds: IntArray  # of `rows`, like the next two
    volatilities: FloatArray
    weights: FloatArray

    @property
    def acting_count(self) -> int:
        return int(self.acting_rows.stop - self.acting_rows.start)


@dataclass(frozen=True)
class Panel:
    timeline: Timeline
    is_portfolio: bool
    symbols: tuple[str, ...]  # sorted, with those that never get past their warm-up
    horizons: list[int]  # lookback horizons in bars, ascending
    listings: list[Listing]  # by symbol and then by time; each has a decision
    datasets: list[Dataset]  # of each listing
    round_steps: IntArray  # the step of each round
    cross_section: CrossSection
    indicators: IndicatorSet | None = None

    @property
    def warm_up_bar_count(self) -> int:
        """The number of a listing's bars that precede its first possible decision."""
        return max(self.horizons[-1], self.indicators.warm_up_bar_count if self.indicators else 0)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.datasets[0].feature_names

    @property
    def interval(self) -> int:
        return self.datasets[0].interval

    @property
    def round_times(self) -> IntArray:
        return self.timeline.times[self.round_steps]

    def get_step_range(self, window: Window) -> slice:
        """Return the steps from the first round of `window` to its last mark-to-market."""
        start = int(self.round_steps[window.start])
        if window.stop >= len(self.round_steps):
            return slice(start, len(self.timeline))
        return slice(start, int(self.round_steps[window.stop]) + 1)

    def get_time_range(self, window: Window) -> TimeRange:
        steps = self.get_step_range(window)
        return TimeRange(
            start=self.timeline.get_timestamp(steps.start),
            end=self.timeline.get_timestamp(steps.stop - 1),
        )

    def find_window(self, time_range: TimeRange) -> Window:
        bounds_ns = [to_unix_nanoseconds(time_range.start), to_unix_nanoseconds(time_range.end)]
        start, stop = np.searchsorted(self.round_times, bounds_ns)
        return Window(int(start), int(stop))

    def list_segments(self, window: Window) -> list[Segment]:
        """Return the segment of each listing that submits an order in `window`."""
        stop_step = self.get_step_range(window).stop
        cross_section = self.cross_section
        segments = []
        for index, listing in enumerate(self.listings):
            rounds = cross_section.rounds[index]
            bounds = np.searchsorted(rounds, [window.start, window.stop, window.stop + 1])
            start_row, acting_stop_row, stop_row = bounds.tolist()
            if start_row == acting_stop_row:
                continue
            dataset = self.datasets[index]
            stop_bar = int(np.searchsorted(listing.bar_steps, stop_step))
            rows = slice(start_row, stop_row)
            segment = Segment(
                listing=listing,
                dataset=dataset,
                bars=slice(int(dataset.decisions[start_row]), stop_bar),
                rows=rows,
                acting_rows=slice(start_row, acting_stop_row),
                rounds=rounds[rows],
                volatilities=cross_section.volatilities[index][rows],
                weights=cross_section.weights[index][rows],
            )
            segments.append(segment)
        return segments

    def replace_datasets(self, datasets: Sequence[Dataset], timeline: Timeline) -> "Panel":
        """Return a panel of `datasets`, each of which holds the first bars of one listing."""
        listings = [
            replace(listing, bars=dataset.bars, bar_steps=listing.bar_steps[: len(dataset.bars)])
            for listing, dataset in zip(self.listings, datasets, strict=True)
        ]
        return assemble_panel(
            timeline,
            self.is_portfolio,
            self.symbols,
            self.horizons,
            listings,
            datasets,
            self.indicators,
        )

    def truncate_after(self, time_range: TimeRange) -> "Panel":
        """Return this panel without the bars after `time_range`."""
        step_count = self.get_step_range(self.find_window(time_range)).stop
        datasets = [
            dataset.truncate(int(np.searchsorted(listing.bar_steps, step_count)))
            for listing, dataset in zip(self.listings, self.datasets, strict=True)
        ]
        return self.replace_datasets(datasets, self.timeline.truncate(step_count))


def assemble_panel(
    timeline: Timeline,
    is_portfolio: bool,
    symbols: Sequence[str],
    horizons: list[int],
    listings: Sequence[Listing],
    datasets: Sequence[Dataset],
    indicators: IndicatorSet | None = None,
) -> Panel:
    """Return the panel of those `listings` whose `datasets` have a decision."""
    indices = [index for index, dataset in enumerate(datasets) if len(dataset.decisions)]
    listings = [listings[index] for index in indices]
    datasets = [datasets[index] for index in indices]
    decision_steps = [
        listing.bar_steps[dataset.decisions]
        for listing, dataset in zip(listings, datasets, strict=True)
    ]
    is_round = np.zeros(len(timeline), bool)
    for steps in decision_steps:
        is_round[steps] = True
    round_steps = np.flatnonzero(is_round)
    cross_section = compute_cross_section(
        datasets,
        [np.searchsorted(round_steps, steps) for steps in decision_steps],
        [int(np.searchsorted(round_steps, listing.end_step)) for listing in listings],
        len(round_steps),
        horizons,
        is_portfolio,
    )
    return Panel(
        timeline,
        is_portfolio,
        tuple(symbols),
        horizons,
        listings,
        datasets,
        round_steps,
        cross_section,
        indicators,
    )
