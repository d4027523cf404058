"""Trade a forecast of the next decision's return with continuous positions and a no-trade band."""

import numpy as np
import pandas as pd

from benchmarks.baseline_data import BaselineData
from benchmarks.baseline_environment import BaselineEnvironment
from benchmarks.forecast_models import FORECAST_MODELS, Samples
from engine.array_types import FloatArray
from engine.features.dataset import Dataset

# The last part of the training window joins the validation window, which alone is too short.
SELECTION_FRACTION = 0.25
VOLATILITY_HALF_LIFE = 50  # in decisions
MAX_TARGET = 4  # in volatilities
MAX_FORECAST = 2  # in standard deviations of the forecast
# Half-widths, in standard deviations of the forecast. The infinite band never trades.
NO_TRADE_BANDS = (np.inf, 1.0, 0.7, 0.5, 0.35, 0.2, 0.1)


def estimate_volatility(returns: FloatArray) -> FloatArray:
    """Return each return's volatility, estimated from the earlier returns and a prior of 1."""
    earlier_squares = pd.Series(returns**2).shift(fill_value=1.0)
    variance = earlier_squares.ewm(halflife=VOLATILITY_HALF_LIFE, adjust=False).mean()
    return np.sqrt(variance.to_numpy())


def apply_no_trade_band(targets: FloatArray, band: float) -> FloatArray:
    """Return exposures that start at 0, and move only as far as is needed to be within `band`."""
    exposure = 0.0
    exposures = []
    for target in targets.tolist():
        exposure = min(max(exposure, target - band), target + band)
        exposures.append(exposure)
    return np.array(exposures)


def _build_samples(environment: BaselineEnvironment) -> Samples:
    """Return the features and the scaled returns, centred so that no past drift is learned."""
    targets = environment.returns / estimate_volatility(environment.returns)
    targets = targets.clip(-MAX_TARGET, MAX_TARGET)
    return Samples(environment.features, targets - targets.mean())


def _compute_target_exposures(z_scores: FloatArray, environment: BaselineEnvironment) -> FloatArray:
    clipped_scores: FloatArray = z_scores.clip(-MAX_FORECAST, MAX_FORECAST)
    return clipped_scores / estimate_volatility(environment.returns)


def _compute_root_mean_square(forecasts: FloatArray) -> float:
    return float(np.sqrt(np.mean(forecasts**2))) or 1.0


def _select_no_trade_band(forecasts: FloatArray, environment: BaselineEnvironment) -> float:
    z_scores = forecasts / _compute_root_mean_square(forecasts)
    targets = _compute_target_exposures(z_scores, environment)
    return max(
        NO_TRADE_BANDS,
        key=lambda band: environment.compute_sharpe_ratio(apply_no_trade_band(targets, band)),
    )


def compute_future_exposures(model_name: str, data: BaselineData) -> FloatArray:
    """Fit the model and its band, and return the exposure after each decision in the future."""
    split_index = round((1 - SELECTION_FRACTION) * len(data.training.returns))
    fitting = BaselineEnvironment(*(array[:split_index] for array in data.training))
    array_pairs = zip(data.training, data.validation, strict=True)
    selection = BaselineEnvironment(
        *(np.concatenate([earlier[split_index:], later]) for earlier, later in array_pairs)
    )
    training_samples = _build_samples(data.training)
    fit_model = FORECAST_MODELS[model_name]
    model = fit_model(_build_samples(fitting), _build_samples(selection), training_samples)
    band = _select_no_trade_band(model.selection_forecasts, selection)

    forecast_scale = _compute_root_mean_square(model.predict(training_samples.features))
    z_scores = model.predict(data.future.features) / forecast_scale
    return apply_no_trade_band(_compute_target_exposures(z_scores, data.future), band)


def build_open_fills(exposures: FloatArray, dataset: Dataset) -> pd.DataFrame:
    """Return a fill at the next bar's open for each decision that changes the exposure."""
    has_fill = np.diff(exposures, prepend=0) != 0
    has_fill &= dataset.decisions + 1 < len(dataset.bars)
    bar_indices = dataset.decisions[has_fill] + 1
    return pd.DataFrame(
        {
            "time": dataset.bars.timestamps[bar_indices],
            "price": dataset.bars.open[bar_indices],
            "position": exposures[has_fill] / dataset.bars.close[bar_indices - 1],
        }
    )


def trade_forecast(model_name: str, data: BaselineData) -> pd.DataFrame:
    """Return the fills that the model `model_name` makes in the future."""
    exposures = compute_future_exposures(model_name, data)
    return build_open_fills(exposures, data.future_trading_environment.panel.datasets[0])
