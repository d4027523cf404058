"""The unit of training: one agent on one fold. This module does not import torch."""

from dataclasses import dataclass

from engine.schemas.manifest import FoldPlan, NormStats
from engine.settings import Settings
from engine.storage.run_directory import AgentFiles

# The settings that fix a tensor's shape or the sequence of operations. Agents that agree on all of
# them can train in one population; every other setting may differ between its agents.
SHAPE_SETTINGS = (
    "device",
    "extra_features",
    "indicators",
    "hidden_dim",
    "hidden_layers",
    "distribution_type",
    "num_quantiles",
    "embedding_dim",
    "batch_size",
    "logged_share",
    "replay_capacity",
    "parallel_rollouts",
    "updates_per_step",
    "updates_per_epoch",
)


@dataclass(frozen=True)
class AgentTask:
    fold_plan: FoldPlan
    norm_stats: NormStats
    settings: Settings  # with the agent's own seed
    files: AgentFiles
    is_resumable: bool  # whether to save the trainer state between epochs


def get_shape_key(settings: Settings) -> tuple[object, ...]:
    return tuple(str(getattr(settings, name)) for name in SHAPE_SETTINGS)  # a dict has no hash
