"""The terms of the loss. Quantiles are (agents, quantiles, rows)."""

import torch
from torch import Tensor

from engine.agent.fused_quantile_loss import FusedQuantileLoss
from engine.setting_enums import DistributionType


def compute_huber_loss(errors: Tensor, kappa: Tensor) -> Tensor:
    clamped_errors = errors.detach().clamp(-kappa, kappa)
    return clamped_errors * errors - clamped_errors.square() / 2


def compute_quantile_loss(
    predicted: Tensor, targets: Tensor, taus: Tensor, kappa: Tensor
) -> Tensor:
    """Return |tau - 1{u < 0}| huber(u) / kappa per row, where u = target - predicted.

    It is averaged over the targets and summed over the predicted quantiles (Dabney et al., 2018,
    equation 3). `kappa` is (agents, 1, 1).
    """
    errors = targets[:, :, None] - predicted[:, None]
    quantile_weights = torch.where(errors < 0, 1 - taus[:, None], taus[:, None])
    losses = quantile_weights * compute_huber_loss(errors, kappa[:, None])
    return losses.sum(dim=(1, 2)) / (targets.shape[1] * kappa[:, 0])


def compute_td_losses(
    distribution_type: DistributionType,
    predicted: Tensor,
    targets: Tensor,
    taus: Tensor,
    kappa: Tensor,
) -> Tensor:
    """Return the loss of each row, (agents, rows). A scalar network has one quantile."""
    if distribution_type == DistributionType.MSE:
        return (targets - predicted).square()[:, 0]
    if distribution_type == DistributionType.HUBER:
        return compute_huber_loss(targets - predicted, kappa)[:, 0]
    if not predicted.is_cpu:
        return compute_quantile_loss(predicted, targets, taus, kappa)
    losses: Tensor = FusedQuantileLoss.apply(predicted, targets, taus, kappa)  # type: ignore[no-untyped-call]
    return losses


def compute_cql_penalties(exposure_values: Tensor, style_values: Tensor, actions: Tensor) -> Tensor:
    """Return logsumexp_a Q(s, a) - Q(s, a_data) per row (Kumar et al., 2020).

    This is a cross-entropy. Q is a sum of an exposure's and an order style's term, so it splits.
    """
    style_count = style_values.shape[1]
    exposure_indices = actions[:, None] // style_count
    order_styles = actions[:, None] % style_count
    exposure_terms = exposure_values.log_softmax(dim=1).gather(1, exposure_indices)
    style_terms = style_values.log_softmax(dim=1).gather(1, order_styles)
    return -(exposure_terms + style_terms).squeeze(1)


def compute_group_lasso(input_weights: Tensor, coefficients: Tensor) -> Tensor:
    """Return sum_i coefficients[i] |weights from input i| per agent, which turns inputs off."""
    squared_norms = (input_weights * input_weights).sum(dim=1)
    return (coefficients * (squared_norms + 1e-16).sqrt()).sum(dim=1)
