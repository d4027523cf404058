"""A dueling implicit quantile network (Wang et al., 2016; Dabney et al., 2018), one per agent.

Z(s, a, tau) = head_a(encode(s) * embed(tau)). The head is linear, so a mean over tau is the head
applied to the mean embedding, and no rows x quantiles x hidden tensor is ever built.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from engine.agent.config import AgentConfig, NetworkDimensions
from engine.agent.layers import Generators, Linear, Noise, NoisyLinear
from engine.array_types import ArrayDict
from engine.errors import InputError
from engine.setting_enums import DistributionType


def _build_dueling_matrix(dimensions: NetworkDimensions) -> Tensor:
    """Return the (actions, 1 + exposures + order styles) map from head outputs to Q-values.

    Q = state value + centred exposure advantage + centred order style advantage.
    """
    exposure_count = dimensions.exposure_count
    style_count = dimensions.order_style_count
    value_column = torch.ones(dimensions.action_count, 1)
    exposure_one_hot = torch.eye(exposure_count).repeat_interleave(style_count, dim=0)
    exposure_columns = exposure_one_hot - 1 / exposure_count
    style_one_hot = torch.eye(style_count).repeat(exposure_count, 1)
    style_columns = style_one_hot - 1 / style_count
    return torch.cat([value_column, exposure_columns, style_columns], dim=1)


class QNetwork(nn.Module):
    """The attribute names `layers`, `head` and `embedding` are checkpoint keys."""

    dueling_matrix: Tensor
    frequencies: Tensor

    def __init__(
        self, dimensions: NetworkDimensions, configs: Sequence[AgentConfig], rngs: Generators
    ) -> None:
        super().__init__()
        config = configs[0]
        self.dimensions = dimensions
        self.output_sizes = [1, dimensions.exposure_count, dimensions.order_style_count]
        self.layers = nn.ModuleList()
        input_dim = dimensions.state_dim
        for _ in range(config.hidden_layers):
            self.layers.append(Linear(input_dim, config.hidden_dim, rngs))
            input_dim = config.hidden_dim
        sigmas = [agent_config.noisy_sigma for agent_config in configs]
        self.head = NoisyLinear(config.hidden_dim, sum(self.output_sizes), sigmas, rngs)
        self.embedding = None
        if config.distribution_type == DistributionType.IQN:
            self.embedding = Linear(config.embedding_dim, config.hidden_dim, rngs)
            nn.init.ones_(self.embedding.bias)  # so that every ReLU starts active at every tau
        frequencies = torch.pi * torch.arange(config.embedding_dim)[:, None]
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.register_buffer("dueling_matrix", _build_dueling_matrix(dimensions), persistent=False)

    def forward(self, states: Tensor, taus: Tensor) -> "Returns":
        """Evaluate `states`, (agents, rows, state_dim), at `taus`, (agents, 1, taus)."""
        return Returns(self, self.encode_states(states), self.embed_taus(taus))

    def encode_states(self, states: Tensor) -> Tensor:
        if states.shape[2] != self.dimensions.state_dim:
            raise InputError(
                f"state_dim is {self.dimensions.state_dim}, but a state has {states.shape[2]} "
                "values."
            )
        hidden = states.mT
        for layer in self.layers:
            hidden = layer.forward(hidden).relu_()
        return hidden

    def embed_taus(self, taus: Tensor) -> Tensor:
        if self.embedding is None:  # a scalar network predicts the same value at every tau
            return taus.new_ones(len(taus), taus.shape[2], self.head.weight_mu.shape[2])
        return self.embedding.forward(torch.cos(self.frequencies * taus)).relu_().mT

    def export_weights(self) -> list[ArrayDict]:
        """Return each agent's weights, in the shapes of `torch.nn.Linear`."""
        arrays = {}
        for name, tensor in self.state_dict().items():
            array = tensor.cpu().numpy().copy()
            arrays[name] = array[:, :, 0] if "bias" in name else array
        return [
            {name: array[agent] for name, array in arrays.items()}
            for agent in range(len(self.head.bias_mu))
        ]


@dataclass(frozen=True)
class Returns:
    """The return distributions Z(s, a, tau) of a batch of states, in factored form."""

    network: QNetwork
    hidden: Tensor  # (agents, hidden_dim, rows)
    embeddings: Tensor  # (agents, taus, hidden_dim)

    def compute_quantiles(self, actions: Tensor, noise: Noise | None = None) -> Tensor:
        """Return Z, (agents, taus, rows), for one action per row. All rows share `noise`."""
        weight, bias = self.network.head.compute_weights(noise)
        dueling_columns = nn.functional.embedding(
            actions, self.network.dueling_matrix
        ).mT.contiguous()
        action_weights = torch.bmm(weight.mT, dueling_columns)
        action_biases = (bias * dueling_columns).sum(dim=1, keepdim=True)
        return torch.baddbmm(action_biases, self.embeddings, action_weights * self.hidden)

    def _compute_mean_outputs(self, noise: Noise | None = None) -> Tensor:
        mean_embedding = self.embeddings.mean(dim=1, keepdim=True)
        return self.network.head.forward(self.hidden, mean_embedding, noise)

    def compute_q_values(self, noise: Noise | None = None) -> Tensor:
        """Return the mean of Z over the taus, (agents, actions, rows). `noise` is per row."""
        dueling_matrices = self.network.dueling_matrix.expand(len(self.hidden), -1, -1)
        return torch.bmm(dueling_matrices, self._compute_mean_outputs(noise))

    def compute_advantages(self) -> tuple[Tensor, Tensor]:
        """Return the exposures' and order styles' terms of Q, each (agents, choices, rows)."""
        outputs = self._compute_mean_outputs()
        _, exposure_values, style_values = outputs.split_with_sizes(self.network.output_sizes, 1)
        return exposure_values, style_values

    def select_greedy_actions(self) -> Tensor:
        """Return argmax_a Q, (agents, rows). Q is a sum, so each term has its own argmax."""
        exposure_values, style_values = self.compute_advantages()
        style_count = style_values.shape[1]
        return exposure_values.max(dim=1).indices * style_count + style_values.max(dim=1).indices
