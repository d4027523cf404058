"""A study's trials in Optuna storage: sampling new trials and recording their outcomes."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning, UpdateFinishedTrialError
from optuna.samplers import PartialFixedSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from engine.errors import InputError
from engine.schemas.forecast import Priors
from engine.schemas.manifest import Manifest, StudyPlan
from engine.schemas.migrations import migrate_study_signature
from engine.schemas.results import Trial
from engine.search.contracting_sampler import ContractingTPESampler
from engine.search.objective import TrialEvaluation
from engine.search.space import (
    DEFAULT_TRIAL_COUNT,
    Params,
    is_integer_setting,
    is_logarithmic,
)
from engine.search.stopping_calibration import calibrate_min_improvement
from engine.search.storage_backends import Backend
from engine.search.study_design import StudyDesign, build_study_design
from engine.search.trial_conversion import convert_optuna_trial, find_completed_default_trial
from engine.storage.run_directory import RunDirectory
from engine.training.agent_task import SHAPE_SETTINGS

MIN_DISTINCT_OBJECTIVES_FOR_IMPORTANCE = 5


def suppress_optuna_logging() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", ExperimentalWarning)


def _create_distribution(name: str, low: float, high: float) -> BaseDistribution:
    if is_integer_setting(name):
        return IntDistribution(int(low), int(high), log=is_logarithmic(low, high))
    return FloatDistribution(low, high, log=is_logarithmic(low, high))


def _build_study_signature(plan: StudyPlan, manifest: Manifest) -> dict[str, Any]:
    """Return the values that must be equal across workers for their trials to be comparable."""
    fixed_settings = manifest.settings.model_dump(mode="json", exclude={*plan.space, "device"})
    # Each machine may keep a joined file at its own path.
    fixed_settings["joins"] = {name: record.fingerprint for name, record in manifest.joins.items()}
    ranges = {name: list(bounds) for name, bounds in plan.space.items()}
    auto_ranges = dict.fromkeys(plan.auto_ranges, "auto")
    return {"data": manifest.data.fingerprint, **fixed_settings, **ranges, **auto_ranges}


class TrialRepository:
    """Creates or joins an Optuna study, and reads and writes its trials by number."""

    def __init__(
        self, backend: Backend, plan: StudyPlan, manifest: Manifest, priors: Priors
    ) -> None:
        """`priors` are the last fold's. They are used only if the study is new."""
        self.backend = backend
        self._plan = plan
        self._seed = manifest.seed
        self._is_default_trial_complete = False
        self._finished_trial_cache: dict[int, Trial] = {}
        with backend.acquire_lock():
            self.study = optuna.create_study(
                storage=backend.storage,
                study_name=plan.name,
                direction="maximize",
                load_if_exists=True,
            )
            self._join_study(_build_study_signature(plan, manifest), priors)
        stored_design = self.study.user_attrs.get("design", {"space": plan.space})
        self.design = StudyDesign.model_validate(stored_design)
        self._distributions = {
            name: _create_distribution(name, *self.design.space[name]) for name in plan.space
        }

    def _join_study(self, local_signature: dict[str, Any], priors: Priors) -> None:
        self._validate_signature(local_signature)
        self.study.set_user_attr("terms", local_signature)
        self.backend.attach_artifact_store(self.study)
        trial_count = max(self.study.user_attrs.get("total", 0), self._plan.trials or 0)
        self.study.set_user_attr("total", trial_count or DEFAULT_TRIAL_COUNT)
        if not self._get_optuna_trials():
            design = build_study_design(self._plan, priors)
            self.study.set_user_attr("design", design.model_dump(mode="json"))
            self.enqueue_trial(design.default_params or {})

    def _validate_signature(self, local_signature: dict[str, Any]) -> None:
        stored_signature = migrate_study_signature(
            self.study.user_attrs.get("terms", local_signature)
        )
        mismatched_names = []
        for name in sorted(local_signature | stored_signature):
            if local_signature.get(name) != stored_signature.get(name):
                mismatched_names.append(name)
        if mismatched_names:
            raise InputError(
                f"This worker differs from the study {self._plan.name} in: "
                f"{', '.join(mismatched_names)}. "
                "Use the same data and settings, or start another study with --study NAME."
            )

    def _get_optuna_trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def _get_trial_id(self, trial_number: int) -> int:
        storage = self.backend.storage
        study_id = storage.get_study_id_from_name(self.study.study_name)
        return storage.get_trial_id_from_study_id_trial_number(study_id, trial_number)

    def list_trials(self) -> list[Trial]:
        optuna_trials = self._get_optuna_trials()
        default_trial = find_completed_default_trial(optuna_trials, self.design)
        if default_trial and not self._is_default_trial_complete:
            self._is_default_trial_complete = True
            self._finished_trial_cache.clear()  # its trials lack a p_value
        trials = []
        for optuna_trial in optuna_trials:
            trial = self._finished_trial_cache.get(optuna_trial.number)
            trials.append(trial or convert_optuna_trial(optuna_trial, self.design, default_trial))
        self._finished_trial_cache = {
            trial.number: trial for trial in trials if trial.state not in ("WAITING", "RUNNING")
        }
        return trials

    @property
    def target_trial_count(self) -> int:
        """The study's target trial count, across all workers."""
        return int(self.study.user_attrs["total"])

    def add_trials(self, trial_count: int) -> None:
        """Increase the target trial count by `trial_count`."""
        self.study.set_user_attr("total", self.target_trial_count + trial_count)

    def enqueue_trial(self, params: Params) -> None:
        self.study.enqueue_trial(params, user_attrs={"queued": params})

    def count_remaining_trials(self) -> int:
        """Return the number of trials that must still be started to reach the target count."""
        return self.target_trial_count - sum(
            trial.counts_toward_total or trial.state == "RUNNING" for trial in self.list_trials()
        )

    def start_cohort(self, max_size: int) -> dict[int, Params]:
        """Start up to `max_size` trials of one shape, and return their parameters by number.

        A trial that has crashed runs alone, so that it cannot fail another.
        """
        first_number, first_params = self.start_trial()
        cohort = {first_number: first_params}
        shape_params = {name: first_params[name] for name in SHAPE_SETTINGS if name in first_params}
        # If only the shape is searched, trials of one shape would be duplicates.
        if self.count_crashes(first_number) or shape_params == first_params:
            return cohort
        while len(cohort) < max_size and self._can_next_trial_join(shape_params):
            trial_number, params = self.start_trial(shape_params)
            cohort[trial_number] = params
        return cohort

    def _can_next_trial_join(self, shape_params: Params) -> bool:
        """Return False if an enqueued trial is next, and it has crashed or has another shape."""
        for trial in self.list_trials():
            if trial.state == "WAITING":
                has_same_shape = shape_params.items() <= trial.params.items()
                return has_same_shape and not self.count_crashes(trial.number)
        return True

    def start_trial(self, fixed_params: Params | None = None) -> tuple[int, Params]:
        """Start the next trial, sampling all but `fixed_params`. Return its number and parameters.

        The sampler is reseeded for each trial, so that neither a resumed study nor another worker
        repeats a sample.
        """
        seed_sequence = np.random.SeedSequence([self._seed, len(self._get_optuna_trials())])
        sampler_seed = int(seed_sequence.generate_state(1)[0])
        if self._plan.sampler == "random":
            self.study.sampler = RandomSampler(sampler_seed)
        else:
            self.study.sampler = ContractingTPESampler(
                sampler_seed, self.list_trials(), self.target_trial_count
            )
        if fixed_params:
            self.study.sampler = PartialFixedSampler(fixed_params, self.study.sampler)
        trial = self.study.ask(self._distributions)
        self.record_heartbeats([trial.number])
        trial.set_user_attr("worker", self._plan.identity)
        is_calibrated = "min_improvement" not in self._plan.given
        is_default = trial.params == self.design.default_params
        # A retried trial already has the value of its first attempt.
        if is_calibrated and not is_default and "min_improvement" not in trial.user_attrs:
            trial.set_user_attr("min_improvement", calibrate_min_improvement(self.list_trials()))
        return trial.number, trial.params

    def record_heartbeats(self, trial_numbers: Collection[int]) -> None:
        for trial_number in trial_numbers:
            self.backend.record_heartbeat(self._get_trial_id(trial_number))

    def find_orphaned_trials(self, running_numbers: Collection[int]) -> list[int]:
        """Return the numbers of this worker's RUNNING trials that are not in `running_numbers`.

        Other workers' trials with an expired heartbeat are first failed and enqueued for retry.
        """
        optuna.storages.fail_stale_trials(self.study)
        orphaned_numbers = []
        for optuna_trial in self._get_optuna_trials():
            if optuna_trial.state != TrialState.RUNNING or optuna_trial.number in running_numbers:
                continue
            if optuna_trial.user_attrs.get("worker") in (None, self._plan.identity):
                orphaned_numbers.append(optuna_trial.number)
        return orphaned_numbers

    def complete_trial(
        self,
        trial_number: int,
        evaluation: TrialEvaluation,
        early_stopped: bool,
        plateau_improvement: float | None,
        trial_directory: RunDirectory,
    ) -> None:
        # Another worker may have failed the trial after a heartbeat timeout.
        with suppress(UpdateFinishedTrialError):
            trial = optuna.Trial(self.study, self._get_trial_id(trial_number))
            outcome = {
                "score": evaluation.score.model_dump(),
                "early_stopped": early_stopped,
                "plateau_improvement": plateau_improvement,
            }
            trial.set_user_attr("returns", evaluation.returns)
            trial.set_user_attr("outcome", outcome)
            for name in evaluation.constraints.keys() - trial.constraints.keys():
                trial.set_constraint(name, evaluation.constraints[name])
            self.backend.upload_artifacts(trial, trial_directory)
            self.study.tell(trial, evaluation.objective, skip_if_finished=True)

    def fail_trial(self, trial_number: int, error_message: str) -> None:
        with suppress(UpdateFinishedTrialError):
            trial = optuna.Trial(self.study, self._get_trial_id(trial_number))
            trial.set_user_attr("error", error_message)
            self.study.tell(trial_number, state=TrialState.FAIL, skip_if_finished=True)

    def prune_trial(self, trial_number: int) -> None:
        self.study.tell(trial_number, state=TrialState.PRUNED, skip_if_finished=True)

    def count_crashes(self, trial_number: int) -> int:
        """Return the number of earlier attempts at this trial whose process was killed."""
        return int(self._get_optuna_trials()[trial_number].user_attrs.get("crashes", 0))

    def retry_trial(self, trial_number: int, has_crashed: bool = False) -> None:
        """Fail a trial without counting it toward the total, and enqueue its parameters again."""
        optuna_trials = self._get_optuna_trials()
        optuna_trial = optuna_trials[trial_number]
        params = optuna_trial.user_attrs.get("queued", {}) | optuna_trial.params
        # A job that was killed between the two writes below has already enqueued the retry.
        retried_numbers = {trial.user_attrs.get("retry_of") for trial in optuna_trials}
        if trial_number not in retried_numbers:
            crash_count = self.count_crashes(trial_number) + int(has_crashed)
            attributes = {"queued": params, "retry_of": trial_number, "crashes": crash_count}
            if "min_improvement" in optuna_trial.user_attrs:
                attributes["min_improvement"] = optuna_trial.user_attrs["min_improvement"]
            self.study.enqueue_trial(params, user_attrs=attributes)
        self.study.tell(trial_number, state=TrialState.FAIL, skip_if_finished=True)

    def download_artifacts(self, trial_number: int, trial_directory: RunDirectory) -> None:
        optuna_trial = self._get_optuna_trials()[trial_number]
        self.backend.download_artifacts(optuna_trial, trial_directory)

    def compute_param_importances(self) -> dict[str, float]:
        """Return the PED-ANOVA importance of each parameter.

        It measures how far a parameter's distribution in the best trials is from that in the rest.
        """
        distinct_objectives = {trial.objective for trial in self.list_trials()} - {None}
        if len(distinct_objectives) < MIN_DISTINCT_OBJECTIVES_FOR_IMPORTANCE:
            return {}
        importances = optuna.importance.get_param_importances(self.study)
        return {name: round(float(importance), 4) for name, importance in importances.items()}
