"""The agent's configuration and dimensions for the trading environment."""

from dataclasses import fields

from engine.agent.config import AgentConfig, NetworkDimensions
from engine.agent.policy import Policy, build_policy
from engine.array_types import ArrayDict
from engine.market.account import get_state_feature_names
from engine.market.actions import EXPOSURES, ORDER_STYLE_COUNT
from engine.settings import Settings


def build_agent_config(settings: Settings) -> AgentConfig:
    values = {field.name: getattr(settings, field.name) for field in fields(AgentConfig)}
    return AgentConfig(**values)


def get_network_dimensions(settings: Settings) -> NetworkDimensions:
    state_dim = len(get_state_feature_names(settings))
    return NetworkDimensions(state_dim, len(EXPOSURES), ORDER_STYLE_COUNT)


def create_policy(member_weights: list[ArrayDict], settings: Settings) -> Policy:
    dimensions = get_network_dimensions(settings)
    return build_policy(member_weights, dimensions, build_agent_config(settings))
