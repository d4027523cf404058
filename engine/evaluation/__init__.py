"""Backtests and their metrics, baselines, statistics and verdict."""
