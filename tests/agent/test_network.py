import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from engine.agent.config import NetworkDimensions
from engine.agent.layers import Noise, NoisyLinear
from engine.agent.losses import compute_cql_penalties
from engine.agent.noise import NOISE_TABLE_SIZE, NoiseTable
from engine.errors import InputError
from tests.agent.helpers import create_network, create_taus
from tests.helpers import create_agent_config

CONFIG = create_agent_config(hidden_dim=8, num_quantiles=4, embedding_dim=6)
ACTIONS = torch.arange(45).repeat(1, 5)
STATES = 10 * torch.randn(*ACTIONS.shape, 32, generator=torch.Generator().manual_seed(0))
TAUS = (0.03, 0.2, 0.45, 0.7, 0.99)


@pytest.fixture
def network():
    network = create_network(NetworkDimensions(32, 5, 9), CONFIG)
    network.head.bias_mu.data.normal_(std=0.1, generator=torch.Generator().manual_seed(0))
    return network


def compute_reference_quantiles(network, taus):
    """Return (taus, actions, rows) quantiles via the IQN paper's batch x taus x hidden tensor."""
    weights = {name: torch.tensor(array) for name, array in network.export_weights()[0].items()}

    def apply_layer(name, inputs):
        return functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"]).relu()

    cosines = []
    for tau in taus:
        cosines.append([math.cos(math.pi * index * tau) for index in range(CONFIG.embedding_dim)])
    hidden = apply_layer("layers.1", apply_layer("layers.0", STATES[0]))
    head_inputs = hidden[:, None, :] * apply_layer("embedding", torch.tensor(cosines))
    head_outputs = head_inputs @ weights["head.weight_mu"].T + weights["head.bias_mu"]
    state_value, exposure_advantages, style_advantages = head_outputs.split([1, 5, 9], dim=2)
    advantages = (exposure_advantages[..., :, None] + style_advantages[..., None, :]).flatten(2)
    quantiles = state_value + advantages - advantages.mean(dim=2, keepdim=True)
    return quantiles.permute(1, 2, 0)


def create_noisy_layer(output_dim):
    return NoisyLinear(4, output_dim, [0.5], [np.random.default_rng(0)])


def test_quantiles_match_reference_dueling_iqn(network):
    actual = network.forward(STATES, create_taus(*TAUS)).compute_quantiles(ACTIONS)
    expected = compute_reference_quantiles(network, TAUS)[:, ACTIONS[0], range(ACTIONS.shape[1])]
    torch.testing.assert_close(actual[0], expected)


@pytest.mark.parametrize("alpha", [1.0, 0.05])
def test_q_values_average_quantiles_at_tau_midpoints(network, alpha):
    taus = [alpha * tau for tau in (0.125, 0.375, 0.625, 0.875)]
    assert CONFIG.compute_tau_midpoints(alpha).tolist() == pytest.approx(taus)
    actual = network.forward(STATES, create_taus(*taus)).compute_q_values()
    torch.testing.assert_close(actual[0], compute_reference_quantiles(network, taus).mean(dim=0))


def test_factored_cql_penalty_matches_logsumexp_over_all_actions(network):
    q_values = compute_reference_quantiles(network, TAUS).mean(dim=0)
    expected = q_values.logsumexp(dim=0) - q_values.gather(0, ACTIONS)
    advantages = network.forward(STATES, create_taus(*TAUS)).compute_advantages()
    torch.testing.assert_close(compute_cql_penalties(*advantages, ACTIONS), expected)


def test_factored_greedy_action_matches_argmax_over_all_actions(network):
    expected = compute_reference_quantiles(network, TAUS).mean(dim=0).argmax(dim=0)
    actual = network.forward(STATES, create_taus(*TAUS)).select_greedy_actions()
    assert len(expected.unique()) > 5
    assert actual[0].tolist() == expected.tolist()


def test_row_noise_and_shared_noise_give_same_q_values(network):
    noise = NoiseTable(network.head).sample(torch.tensor([[0.3]]))
    row_noise = Noise(*(factors.expand(-1, -1, ACTIONS.shape[1]) for factors in noise))
    returns = network.forward(STATES, create_taus(*TAUS))
    actual = returns.compute_q_values(row_noise)[0].gather(0, ACTIONS)
    torch.testing.assert_close(actual, returns.compute_quantiles(ACTIONS, noise).mean(dim=1))


def test_network_dimensions_reject_zero_state_dim():
    with pytest.raises(InputError, match="state_dim must be above 0"):
        NetworkDimensions(0, 3, 1)


def test_forward_rejects_mismatched_state_dim(network):
    with pytest.raises(InputError, match="state_dim is 32, but a state has 51"):
        network.forward(torch.zeros(1, 1, 51), create_taus(0.5))


def test_noisy_linear_weight_noise_has_rank_one():
    layer = create_noisy_layer(3)
    weight, _ = layer.compute_weights(NoiseTable(layer).sample(torch.tensor([[0.3]])))
    assert torch.linalg.matrix_rank(weight - layer.weight_mu, atol=1e-5) == 1


def test_noisy_linear_uses_mean_weights_without_noise():
    layer = create_noisy_layer(3)
    inputs = torch.ones(1, 4, 2)
    outputs = layer(inputs, torch.ones(1, 1, 4))
    torch.testing.assert_close(outputs, layer.weight_mu @ inputs + layer.bias_mu)


def test_noisy_linear_row_noise_has_analytic_variance():
    # f(e)^2 = |e| has mean sqrt(2 / pi), and each sigma is 0.5 / sqrt(4).
    factor_variance = math.sqrt(2 / math.pi)
    expected_variance = 0.25**2 * factor_variance * (4 * factor_variance + 1)
    layer = create_noisy_layer(1)
    noise = NoiseTable(layer).sample(torch.arange(NOISE_TABLE_SIZE)[None] / NOISE_TABLE_SIZE)
    outputs = layer(torch.ones(1, 4, NOISE_TABLE_SIZE), torch.ones(1, 1, 4), noise)
    assert outputs.var().item() == pytest.approx(expected_variance, rel=0.03)
