"""Ridge regression and LightGBM, each with its complexity chosen on selection samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.array_types import FloatArray

RIDGE_PENALTIES = np.logspace(1, 6, 11)
MAX_TREE_COUNT = 1000
EARLY_STOPPING_TREE_COUNT = 100
MIN_LEAF_FRACTION = 0.02
LIGHTGBM_PARAMETERS = {
    "objective": "l2",
    "learning_rate": 0.02,
    "num_leaves": 8,
    "max_bin": 31,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.5,
    "bagging_freq": 1,
    "extra_trees": True,
    "force_row_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbosity": -1,
}

Predictor = Callable[[FloatArray], FloatArray]


class Samples(NamedTuple):
    features: FloatArray
    targets: FloatArray


class FittedModel(NamedTuple):
    selection_forecasts: FloatArray  # of the model that was fitted without the selection samples
    predict: Predictor  # the model of the same complexity, fitted to all training samples


def _solve_ridge(samples: Samples, penalties: FloatArray) -> FloatArray:
    """Return the weights, with shape (features, penalties)."""
    eigenvalues, eigenvectors = np.linalg.eigh(samples.features.T @ samples.features)
    projections = eigenvectors.T @ (samples.features.T @ samples.targets)
    return np.asarray(eigenvectors @ (projections[:, None] / (eigenvalues[:, None] + penalties)))


def fit_ridge(fitting: Samples, selection: Samples, training: Samples) -> FittedModel:
    """Choose the penalty whose forecasts correlate best with the targets of `selection`.

    The squared error would also judge the forecasts' scale, which positions do not depend on.
    """
    forecasts = selection.features @ _solve_ridge(fitting, RIDGE_PENALTIES)
    best_index = np.argmax(selection.targets @ forecasts / np.linalg.norm(forecasts, axis=0))
    weights = _solve_ridge(training, RIDGE_PENALTIES)[:, best_index]
    return FittedModel(forecasts[:, best_index], lambda features: features @ weights)


def fit_lightgbm(fitting: Samples, selection: Samples, training: Samples) -> FittedModel:
    """Choose the number of trees by early stopping on `selection`."""
    import lightgbm  # on macOS it needs libomp, which nothing else here does

    min_leaf_size = round(MIN_LEAF_FRACTION * len(fitting.targets))
    parameters = {**LIGHTGBM_PARAMETERS, "min_data_in_leaf": min_leaf_size}
    selection_booster = lightgbm.train(
        parameters,
        lightgbm.Dataset(*fitting),
        MAX_TREE_COUNT,
        valid_sets=[lightgbm.Dataset(*selection)],
        callbacks=[lightgbm.early_stopping(EARLY_STOPPING_TREE_COUNT, verbose=False)],
    )
    tree_count = selection_booster.best_iteration
    booster = lightgbm.train(parameters, lightgbm.Dataset(*training), tree_count)
    return FittedModel(
        np.asarray(selection_booster.predict(selection.features, num_threads=1)),
        lambda features: np.asarray(booster.predict(features, num_threads=1)),
    )


FORECAST_MODELS = {"ridge": fit_ridge, "lightgbm": fit_lightgbm}
