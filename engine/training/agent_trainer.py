"""The part of one agent's training that lives on the host: its data, rollouts and best epoch."""

import json

import numpy as np

from engine.agent.transitions import Transitions
from engine.array_types import ArrayDict, FloatArray
from engine.errors import DamagedFileError
from engine.evaluation.metrics import compute_normalised_entropy
from engine.features.feature_table import COST_FEATURE, FORECAST_FEATURES
from engine.market.account import get_state_feature_names
from engine.schemas.checkpoint import EpochRecord, TrainerState
from engine.schemas.events import Emit, EpochEnded, WarningEvent
from engine.schemas.manifest import FORMAT_VERSION
from engine.storage.checkpoints import (
    load_array_groups,
    load_checkpoint,
    save_array_groups,
    save_checkpoint,
)
from engine.storage.json_files import write_document
from engine.training.agent_task import AgentTask
from engine.training.checkpoint_builder import build_checkpoint
from engine.training.early_stopping import TARGET_TRADE_FRACTION, EarlyStopping, is_within_limits
from engine.training.fold_environments import FoldEnvironments
from engine.training.offline_dataset import generate_offline_dataset
from engine.training.priors import derive_priors
from engine.training.rollouts import RolloutCollector

HOLD_PROBABILITY_GAIN = 0.08
MAX_HOLD_PROBABILITY = 0.9


class AgentTrainer:
    """Its random streams depend only on the agent's seed and fold."""

    def __init__(self, task: AgentTask, environments: FoldEnvironments, emit: Emit) -> None:
        self.task = task
        self.settings = task.settings
        self.environments = environments
        self.emit = emit
        self._seed_sequence = np.random.SeedSequence([self.settings.seed, task.fold_plan.fold])
        self.learner_rng, self._rng = map(np.random.default_rng, self._seed_sequence.spawn(2))
        self.priors = derive_priors(environments.training, task.norm_stats.effects, self.settings)
        self.hold_probability = self.priors.initial_stickiness
        self.early_stopping = EarlyStopping(self.settings)
        self.rollout_collector = RolloutCollector(
            environments.training_arrays, self.settings, self.priors.gamma, self._rng
        )
        self.learner_state: ArrayDict | None = None  # for the population that it joins next

    @property
    def epoch_count(self) -> int:
        return self.early_stopping.epoch_count

    @property
    def is_finished(self) -> bool:
        return self.epoch_count >= self.settings.epochs or self.early_stopping.should_stop

    def compute_input_sparsity(self) -> FloatArray:
        """Return the group lasso coefficient of each input.

        Spurious correlation scales with 1 / sqrt(decision count), and so does the threshold that
        an input must exceed. Exposure and the cost ratio are not penalised, because they determine
        an order's cost, and neither are the forecasts, which have passed their own test.
        """
        names = get_state_feature_names(self.settings)
        is_penalised = ~np.isin(names, ["exposure", COST_FEATURE, *FORECAST_FEATURES])
        coefficient = self.settings.feature_sparsity / len(self.environments.training.window) ** 0.5
        return np.where(is_penalised, coefficient, 0.0)

    def start_epoch(self, transition_count: int) -> Transitions:
        """Return a new offline dataset, so that the network cannot overfit its action counts."""
        self.rollout_collector.action_counts[:] = 0
        priors = self.priors.model_copy(update={"log_stickiness": self.hold_probability})
        return generate_offline_dataset(
            self.environments.training,
            self.environments.training_arrays,
            transition_count,
            self.settings,
            priors,
            self._rng,
        )

    def end_epoch(self, weights: ArrayDict) -> EpochEnded:
        """Backtest `weights`, and save them if they are the best so far."""
        task = self.task
        epoch = self.epoch_count + 1
        checkpoint = build_checkpoint(
            [weights],
            epoch,
            self.environments.validation,
            task.fold_plan,
            task.norm_stats,
            self.settings,
            self.priors,
        )
        metrics = checkpoint.metadata.backtest
        is_best_epoch = self.early_stopping.record_epoch(metrics)
        if is_best_epoch:
            save_checkpoint(task.files.best, checkpoint)
        if epoch > 1:  # the first epoch's network has not yet learned to hold
            self.adjust_hold_probability(metrics.trades_per_quarter)
        return EpochEnded(
            fold=task.fold_plan.fold,
            agent=task.files.agent_index,
            epoch=epoch,
            backtest=metrics,
            curve=checkpoint.metadata.curve,
            within_limits=is_within_limits(metrics, self.settings),
            best=is_best_epoch,
            diversity=compute_normalised_entropy(self.rollout_collector.action_counts),
        )

    def adjust_hold_probability(self, trades_per_quarter: float) -> None:
        """Raise the behaviour policy's hold probability while `trades_per_quarter` exceeds target.

        CQL then lowers the agent's trade rate. Below target, the probability falls back toward
        `log_stickiness`.
        """
        target_trade_count = TARGET_TRADE_FRACTION * self.settings.trade_limit
        log_excess_ratio = np.log(max(trades_per_quarter, 1) / target_trade_count)
        log_excess_ratio = max(log_excess_ratio, -1)  # since the rate falls steeply near 0
        adjusted_probability = self.hold_probability + HOLD_PROBABILITY_GAIN * log_excess_ratio
        capped_probability = min(adjusted_probability, MAX_HOLD_PROBABILITY)
        self.hold_probability = max(self.priors.log_stickiness, capped_probability)

    def describe_divergence(self, update_count: int) -> str:
        message = (
            f"Training diverged in fold {self.task.fold_plan.fold}, epoch {self.epoch_count + 1}: "
            f"the TD loss or a weight was no longer finite by update {update_count:,}. A "
            f"learning_rate below {self.settings.learning_rate:g} usually fixes this."
        )
        if self.epoch_count:
            message += f" The checkpoint of epoch {self.early_stopping.best_epoch} is kept."
        return message

    def finish(self, divergence: str | None = None) -> None:
        """Write the epoch record, which marks the agent as trained, and delete its saved state."""
        record = EpochRecord(
            sharpes=[score.sharpe for score in self.early_stopping.epoch_scores],
            stopped_early=self.early_stopping.should_stop,
            plateau_improvement=self.early_stopping.plateau_improvement,
            divergence=divergence,
        )
        write_document(self.task.files.epochs, record)
        self.task.files.trainer.unlink(missing_ok=True)

    def save_state(self, learner_state: ArrayDict) -> None:
        """Save all that the next epoch depends on. Call it only between epochs."""
        trainer_state = TrainerState(
            format_version=FORMAT_VERSION,
            ranks=self.early_stopping.epoch_scores,
            stickiness=self.hold_probability,
            generators=[json.dumps(rng.bit_generator.state) for rng in self._get_generators()],
        )
        array_groups = {"learner": learner_state, "rollouts": self.rollout_collector.export_state()}
        save_array_groups(self.task.files.trainer, array_groups, trainer_state)

    def restore_state(self) -> None:
        """Load the state that `save_state` wrote, if there is one.

        If a file is corrupt, only warn: training is deterministic, so retraining from the first
        epoch gives the same result.
        """
        files = self.task.files
        if not files.trainer.exists():
            return
        try:
            load_checkpoint(files.best)
            array_groups, trainer_state = load_array_groups(files.trainer, TrainerState)
        except DamagedFileError as error:
            self.emit(WarningEvent(text=f"{error.problem}. Training it again."))
            return
        if trainer_state.format_version != FORMAT_VERSION:
            text = (
                f"{files.trainer.name} is from an earlier version of Foxhunt, so its unfinished "
                "fold is trained again from the start."
            )
            self.emit(WarningEvent(text=text))
            return
        self.learner_state = array_groups["learner"]
        self.rollout_collector.restore_state(array_groups["rollouts"])
        self.early_stopping = EarlyStopping(self.settings, trainer_state.ranks)
        self.hold_probability = trainer_state.stickiness
        for rng, rng_state in zip(self._get_generators(), trainer_state.generators, strict=True):
            rng.bit_generator.state = json.loads(rng_state)

    def _get_generators(self) -> tuple[np.random.Generator, np.random.Generator]:
        return self._rng, self.learner_rng
