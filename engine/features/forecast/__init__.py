"""A sparse Bayesian forecast of returns, fitted on a training window and fed to the agent."""
