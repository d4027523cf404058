"""The rule that selects a study's winner, and its explanation."""

from engine.schemas.results import Trial

# The probability that any trial replaces equally good defaults.
SIGNIFICANCE_LEVEL = 0.05


def select_best_trial(trials: list[Trial]) -> Trial | None:
    """Return the eligible trial with the highest objective. Ties go to the lowest number.

    Every feasible trial is eligible, unless the default trial is feasible. Then any other needs a
    `p_value` below SIGNIFICANCE_LEVEL over the number of trials compared (Bonferroni).
    """
    eligible_trials = [trial for trial in trials if trial.feasible]
    if any(trial.is_default for trial in eligible_trials):
        max_p_value = SIGNIFICANCE_LEVEL / max(_count_compared_trials(trials), 1)
        eligible_trials = [
            trial
            for trial in eligible_trials
            if trial.is_default or (trial.p_value is not None and trial.p_value < max_p_value)
        ]
    return max(eligible_trials, key=lambda trial: (trial.objective, -trial.number), default=None)


def _count_compared_trials(trials: list[Trial]) -> int:
    return sum(trial.score is not None and not trial.is_default for trial in trials)


def explain_best_trial(trials: list[Trial], best_trial: Trial) -> str:
    """Return one sentence that says why `best_trial` is the winner of `trials`."""
    default_trials = [trial for trial in trials if trial.is_default]
    compared_count = _count_compared_trials(trials)
    objective = f"objective {best_trial.objective:z.2f}"
    if best_trial.is_default:
        subject = f"The defaults (trial {best_trial.number}, {objective}) are kept"
        if not compared_count:
            return f"{subject}: no other trial finished."
        return (
            f"{subject}: of {compared_count:,} compared with them, no qualifying trial was better "
            "in validation by more than luck."
        )
    for trial in default_trials:
        if trial.feasible:
            return (
                f"Trial {best_trial.number} beats the defaults by more than luck, allowing for "
                f"{compared_count:,} compared: {objective} against {trial.objective:z.2f}."
            )
    ranking = f"Trial {best_trial.number} is the best of {compared_count:,}"
    if not default_trials:  # a study of format 1
        return f"{ranking}; {objective}."
    has_score = any(trial.score for trial in default_trials)
    cause = "broke a limit" if has_score else "did not finish"
    return f"{ranking} ({objective}), and wins because the default trial {cause}."
