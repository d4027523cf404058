"""Hyperparameter search: the space, the objective and the study."""
