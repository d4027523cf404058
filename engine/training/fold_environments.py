"""The environments in which the agents of one fold and one set of settings train and validate."""

from dataclasses import dataclass

from engine.features.panel import Panel
from engine.market.environment import TradingEnvironment, create_environment
from engine.training.agent_task import AgentTask
from engine.training.training_window import TrainingArrays, build_training_arrays


@dataclass(frozen=True)
class FoldEnvironments:
    training: TradingEnvironment
    training_arrays: TrainingArrays
    validation: TradingEnvironment


def create_fold_environments(panel: Panel, task: AgentTask) -> FoldEnvironments:
    plan = task.fold_plan
    training, validation = (
        create_environment(panel, panel.find_window(times), plan, task.norm_stats, task.settings)
        for times in (plan.train, plan.validation)
    )
    return FoldEnvironments(training, build_training_arrays(training, plan), validation)
