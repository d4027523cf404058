import numpy as np
import pytest
import torch

from engine.agent.layers import Linear
from engine.agent.optimiser import EPSILON, AdamW, clip_gradient_norm, compute_step_coefficients


def create_layer(seeds):
    return Linear(3, 2, [np.random.default_rng(seed) for seed in seeds])


def take_step(optimiser, gradient, step_number, learning_rates, weight_decays):
    coefficients = compute_step_coefficients(
        np.array([step_number]), np.array([learning_rates]), np.array(weight_decays)
    )
    optimiser.step(gradient, torch.tensor(coefficients[0], dtype=torch.float32))


def test_adamw_matches_torch_with_hyperparameters_per_agent():
    # The two differ only in where they add epsilon, which is negligible beside these gradients.
    learning_rates = [0.01, 0.03]
    weight_decays = [0.5, 2.0]
    inputs = 100 * torch.randn(9, 1, 3, 4, generator=torch.Generator().manual_seed(0))
    layer = create_layer([0, 1])
    optimiser = AdamW(layer)
    for step_number, batch in enumerate(inputs, start=1):
        losses = layer(batch.expand(2, -1, -1)).square().sum(dim=(1, 2))
        gradient = optimiser.compute_gradient(losses)
        take_step(optimiser, gradient, step_number, learning_rates, weight_decays)

    for agent in range(2):
        expected_layer = create_layer([agent])
        reference = torch.optim.AdamW(
            expected_layer.parameters(), learning_rates[agent], weight_decay=weight_decays[agent]
        )
        for batch in inputs:
            reference.zero_grad()
            expected_layer(batch).square().sum().backward()
            reference.step()
        torch.testing.assert_close(layer.weight[agent], expected_layer.weight[0])
        torch.testing.assert_close(layer.bias[agent], expected_layer.bias[0])


def test_adamw_adds_squared_epsilon_under_square_root():
    optimiser = AdamW(create_layer([0]))
    optimiser.weights.zero_()
    take_step(optimiser, torch.full_like(optimiser.weights, 0.75 * EPSILON), 1, [1.0], [0.0])
    assert optimiser.weights[0, 0].item() == pytest.approx(-0.75 / 1.25, rel=1e-4)


def test_clip_gradient_norm_scales_only_agents_above_their_limit():
    gradient = torch.tensor([[3.0, 4.0], [3.0, 4.0], [0.0, 0.0]])
    clip_gradient_norm(gradient, torch.tensor([[2.5], [10.0], [1.0]]))
    assert gradient.tolist() == [[1.5, 2], [3, 4], [0, 0]]
