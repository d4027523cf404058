"""Rollouts, the epoch loop and early stopping."""
