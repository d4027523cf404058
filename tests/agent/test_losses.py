import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from engine.agent.fused_quantile_loss import FusedQuantileLoss
from engine.agent.losses import (
    compute_cql_penalties,
    compute_group_lasso,
    compute_quantile_loss,
    compute_td_losses,
)
from engine.setting_enums import DistributionType

SEEDS = st.integers(0, 999)


def compute_reference_loss(distribution_type, predicted, targets, taus, kappa):
    """Return each row's TD loss for one agent, computed with torch's loss functions."""
    if distribution_type == DistributionType.MSE:
        return functional.mse_loss(predicted, targets, reduction="none")[0]
    predicted_grid, target_grid = torch.broadcast_tensors(predicted[:, None], targets[None])
    huber_losses = functional.huber_loss(predicted_grid, target_grid, reduction="none", delta=kappa)
    if distribution_type == DistributionType.HUBER:
        return huber_losses[0, 0]
    is_overestimate = target_grid < predicted_grid
    quantile_weights = (taus[:, None] - is_overestimate.float()).abs()
    return (quantile_weights * huber_losses / kappa).mean(dim=1).sum(dim=0)


def assert_losses_and_gradients_match(actual, expected, predicted):
    torch.testing.assert_close(actual, expected)
    row_weights = torch.rand(expected.shape)
    actual_gradient = torch.autograd.grad(actual, predicted, row_weights)
    expected_gradient = torch.autograd.grad(expected, predicted, row_weights)
    torch.testing.assert_close(actual_gradient, expected_gradient)


@given(st.sampled_from(DistributionType), SEEDS, st.floats(0.1, 3))
def test_td_loss_and_gradient_match_reference(distribution_type, seed, kappa):
    torch.manual_seed(seed)
    quantile_count = 7 if distribution_type == DistributionType.IQN else 1
    shape = (1, quantile_count, 5)
    predicted = torch.randn(shape, requires_grad=True)
    targets = 2 * torch.randn(shape)
    taus = torch.rand(shape)
    expected = compute_reference_loss(distribution_type, predicted[0], targets[0], taus[0], kappa)
    kappas = torch.full((1, 1, 1), kappa)
    actual = compute_td_losses(distribution_type, predicted, targets, taus, kappas)
    assert_losses_and_gradients_match(actual[0], expected, predicted)


@given(SEEDS, st.integers(1, 3), st.integers(1, 9), st.integers(1, 9), st.integers(1, 40))
def test_fused_quantile_loss_matches_autograd(
    seed, agent_count, quantile_count, target_count, row_count
):
    torch.manual_seed(seed)
    predicted = torch.randn(agent_count, quantile_count, row_count, requires_grad=True)
    targets = 2 * torch.randn(agent_count, target_count, row_count)
    targets[:, 0, 0] = predicted.detach()[:, 0, 0]  # an error of exactly 0
    taus = torch.rand(predicted.shape)
    kappas = 0.05 + 3 * torch.rand(agent_count, 1, 1)
    actual = FusedQuantileLoss.apply(predicted, targets, taus, kappas)
    expected = compute_quantile_loss(predicted, targets, taus, kappas)
    assert_losses_and_gradients_match(actual, expected, predicted)


@pytest.mark.parametrize("compute_loss", [compute_quantile_loss, FusedQuantileLoss.apply])
def test_quantile_huber_loss_matches_worked_example(compute_loss):
    # Errors 3 and -0.5 at tau 0.25: (0.25 * 2.5 + 0.75 * 0.125) / 2
    predicted = torch.zeros(1, 1, 1)
    targets = torch.tensor([[[3.0], [-0.5]]])
    loss = compute_loss(predicted, targets, torch.full((1, 1, 1), 0.25), torch.ones(1, 1, 1))
    assert loss.item() == pytest.approx(0.359375)


def test_cql_penalty_is_logsumexp_minus_offline_action_value():
    exposure_values = torch.tensor([[[1.0, 0.0], [2.0, 0.0], [3.0, 0.0]]])
    penalties = compute_cql_penalties(exposure_values, torch.ones(1, 1, 2), torch.tensor([[0, 2]]))
    expected = [math.log(math.e + math.e**2 + math.e**3) - 1, math.log(3)]
    assert penalties[0].tolist() == pytest.approx(expected)


def test_group_lasso_and_gradient_match_worked_example():
    weights = torch.tensor([[[3.0, 0.0, 1.0], [4.0, 0.0, 1.0]]], requires_grad=True)
    penalty = compute_group_lasso(weights, torch.tensor([[10.0, 10.0, 0.0]]))
    assert penalty.item() == pytest.approx(50)
    penalty.backward()
    assert weights.grad[0].tolist() == [[6, 0, 0], [8, 0, 0]]
