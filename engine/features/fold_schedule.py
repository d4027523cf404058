"""The number of walk-forward folds and the durations of their windows."""

from dataclasses import dataclass

from engine.data.bars import DAY_NS
from engine.features.timeline import Timeline
from engine.settings import Settings

MONTH_NS = 365.25 / 12 * DAY_NS
MAX_DEFAULT_FOLD_COUNT = 8
# Lower bounds of train_months=auto and test_months=auto, before scaling.
BASE_TRAIN_MONTHS = 12
BASE_TEST_MONTHS = 3
# With test_months=auto, the first fold trains on at least this fraction of the history.
MIN_TRAINING_FRACTION = 0.2
# With coarser bars, windows are lengthened until 12 months of training hold this many decisions.
TARGET_DECISIONS_PER_YEAR = 2000
# If both lengths are auto, that target falls as low as this to make room for more folds.
MIN_DECISIONS_PER_YEAR = 1000
MAX_SILENT_SCALE_CHANGE = 0.1


@dataclass(frozen=True)
class FoldSchedule:
    fold_count: int
    train_ns: float  # of the first fold, which is the shortest
    validation_ns: float
    test_ns: float
    embargo_ns: float
    is_expanding: bool  # whether every training window starts at the first bar


def fit_schedule(timeline: Timeline, interval: int, settings: Settings) -> FoldSchedule:
    """Return the durations in `settings`, scaled up for coarse bars and down for a short file."""
    history_ns = float(timeline.times[-1] - timeline.times[0])
    train_ns = MONTH_NS * (settings.train_months or BASE_TRAIN_MONTHS)
    validation_ns = MONTH_NS * settings.validation_months
    test_ns = MONTH_NS * (settings.test_months or BASE_TEST_MONTHS)

    decisions_per_year = timeline.bar_count / interval * 12 * MONTH_NS / history_ns
    scale = TARGET_DECISIONS_PER_YEAR / decisions_per_year
    if settings.train_months is None and settings.test_months is None:
        all_folds_scale = history_ns / (train_ns + validation_ns + MAX_DEFAULT_FOLD_COUNT * test_ns)
        scale = min(scale, max(all_folds_scale, MIN_DECISIONS_PER_YEAR / decisions_per_year))
    scale = max(1.0, scale)

    # The tolerance of 0.1 admits a fold that is a few days short, with slightly shorter windows.
    available_fold_count = int((history_ns / scale - train_ns - validation_ns) / test_ns + 0.1)
    fold_count = settings.folds or min(max(available_fold_count, 1), MAX_DEFAULT_FOLD_COUNT)
    max_scale = history_ns / (train_ns + validation_ns + fold_count * test_ns)
    has_spare_history = max_scale > scale
    scale = min(scale, max_scale)
    train_ns *= scale
    validation_ns *= scale
    test_ns *= scale

    if has_spare_history and settings.test_months is None:
        reserved_ns = max(train_ns, MIN_TRAINING_FRACTION * history_ns) + validation_ns
        # A smaller `folds` selects the last of the default folds and does not lengthen them.
        test_window_count = max(fold_count, MAX_DEFAULT_FOLD_COUNT)
        test_ns = max(test_ns, (history_ns - reserved_ns) / test_window_count)
    if has_spare_history and settings.train_months is None:
        train_ns = history_ns - validation_ns - fold_count * test_ns
    return FoldSchedule(
        fold_count=fold_count,
        train_ns=train_ns,
        validation_ns=validation_ns,
        test_ns=test_ns,
        embargo_ns=settings.embargo_days * DAY_NS * min(scale, 1.0),
        is_expanding=settings.train_months is None,
    )


def format_schedule_warnings(timeline: Timeline, interval: int, settings: Settings) -> list[str]:
    """Return a warning for each window length in `settings` that is stretched or shrunk."""
    schedule = fit_schedule(timeline, interval, settings)
    warnings = []
    for name, duration_ns in (
        ("train_months", schedule.train_ns),
        ("test_months", schedule.test_ns),
    ):
        given_months = getattr(settings, name)
        months = duration_ns / MONTH_NS
        if given_months and abs(months / given_months - 1) > MAX_SILENT_SCALE_CHANGE:
            cause = "coarse bars stretch" if months > given_months else "a short file shrinks"
            warnings.append(
                f"{name}={given_months:g} gives windows of {months:.3g} months, because {cause} "
                "every window by one factor."
            )
    return warnings
