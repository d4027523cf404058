"""Every setting, declared once with its default, range and help."""

import os
from collections.abc import Mapping
from datetime import datetime, time
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from engine.errors import InputError
from engine.expressions.parser import parse_expressions
from engine.expressions.tree import Node, list_columns
from engine.setting_enums import Device, DistributionType, TimestampPosition
from engine.setting_own_features import Join, parse_indicators, parse_joins
from engine.setting_parsers import (
    parse_column_roles,
    parse_period_seconds,
    parse_session_start,
    validate_currency,
    validate_timezone,
)
from engine.setting_tables import SymbolSettings, parse_symbol_settings
from engine.text import suggest_name

ALL_SYMBOLS = ("all",)
MAX_SYMBOL_COUNT = 5000
MAX_DECISION_INTERVAL = 10_000
MAX_FUNDING_RATE = 10
MAX_IMPROVEMENT = 100.0  # beyond any difference between two Sharpe ratios
# The range of a timestamp in 64-bit nanoseconds.
MIN_YEAR = 1678
MAX_YEAR = 2261
DATA_LOADING_SETTINGS = (
    "symbol",
    "symbols_in_file_names",
    "currency",
    "timezone",
    "day_first",
    "resample",
    "columns",
    "timestamp_position",
    "session_start",
    "adjust_prices",
    "repair_bad_prints",
    "trusted_features",
)


def _define_setting(
    default: Any, description: str, search_range: tuple[float, float] | None = None, **bounds: Any
) -> Any:
    """Return a pydantic field. Hyperopt explores `search_range`; costs and limits have none."""
    schema_extra: dict[str, Any] = {"search": search_range}
    return Field(default, description=description, json_schema_extra=schema_extra, **bounds)


class Settings(BaseModel):
    """The flat, validated configuration. A None default is derived from the data or the preset."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    seed: int = _define_setting(
        0, "Random seed for the weights, the rollouts and the policy.", ge=0, lt=2**32
    )
    seeds: int = _define_setting(
        1, "Ensemble size: voting agents per fold, seeded seed, seed + 1, …", ge=1, le=64
    )

    # Data and folds
    timezone: str = _define_setting("UTC", "Time zone of naive timestamps and of the trading day.")
    day_first: bool | None = _define_setting(
        None, "Whether dates are day-first, so that 01/02/2024 is 1 February."
    )
    symbol: str | None = _define_setting(
        None, "Product or contract to select from a multi-symbol file."
    )
    symbols: tuple[str, ...] = _define_setting(
        (), "Comma-separated symbols of a portfolio, or all.", max_length=MAX_SYMBOL_COUNT
    )
    symbols_in_file_names: bool = _define_setting(
        True, "Take the symbol from a file's name where no column gives it."
    )
    symbol_settings: SymbolSettings = _define_setting(
        {},
        "Each symbol's own preset, costs or time zone, in tables such as symbol_settings.AAPL.",
    )
    currency: str | None = _define_setting(
        None, "Currency of the prices, such as USD, in place of the one that the data shows."
    )
    resample: str | None = _define_setting(
        None, "Period to resample the bars to, such as 5min, 1h or 1d."
    )
    columns: str | None = _define_setting(
        None, "Roles of columns that are not recognised, such as time:Fecha,close:Último."
    )
    timestamp_position: TimestampPosition | None = _define_setting(
        None, "Whether a timestamp marks the start or the end of its bar."
    )
    session_start: str | None = _define_setting(
        None, "Local time at which the trading day begins, such as 17:00; a zone may follow."
    )
    adjust_prices: bool = _define_setting(
        True, "Use the file's adjusted close, dividend and split columns."
    )
    repair_bad_prints: bool = _define_setting(
        True, "Replace a price far from its neighbours; drop forward-filled and unfinished rows."
    )
    extra_features: tuple[str, ...] = _define_setting(
        (), "Comma-separated data columns to add to the state.", max_length=200
    )
    trusted_features: tuple[str, ...] = _define_setting(
        (), "Own columns and joins that are exempt from the look-ahead check.", max_length=200
    )
    indicators: dict[str, str] = _define_setting(
        {}, "Expressions to add to the state, by name, in a table [indicators]."
    )
    joins: dict[str, Join] = _define_setting(
        {}, "Files of other series for use in indicators, by name, in a table [joins]."
    )
    decision_interval: int | None = _define_setting(
        None, "Bars between decisions; by default about 15 minutes.", ge=1, le=MAX_DECISION_INTERVAL
    )
    folds: int | None = _define_setting(
        None, "Number of walk-forward folds; by default as many as fit, up to 8.", ge=1, le=100
    )
    train_months: float | None = _define_setting(
        None, "Months in a sliding training window; by default all earlier history.", gt=0, le=1200
    )
    validation_months: float = _define_setting(
        3.0, "Length of a validation window, in months.", gt=0, le=1200
    )
    test_months: float | None = _define_setting(
        None, "Months in a test window; by default 3, or more on a long file.", gt=0, le=1200
    )
    embargo_days: float = _define_setting(
        1.0, "Gap between consecutive windows, in days.", ge=0, le=365
    )
    tuned_until: datetime | None = _define_setting(
        None, "End of the data used to tune these settings; tests exclude bars up to it."
    )

    # Instrument, capital and risk limits
    instrument: str | None = _define_setting(
        None, "Preset name; any other name selects high default costs."
    )
    tick_size: float | None = _define_setting(None, "Minimum price increment.", gt=0)
    point_value: float | None = _define_setting(
        None, "Currency value of one price point, per unit held.", gt=0
    )
    lot_size: float | None = _define_setting(None, "Minimum order size, in units.", gt=0)
    commission: float | None = _define_setting(
        None, "Commission in currency per unit traded.", ge=0
    )
    commission_bps: float | None = _define_setting(
        None, "Commission in basis points of the value traded.", ge=0, le=1000
    )
    spread_ticks: float | None = _define_setting(
        None, "Bid-ask spread in ticks; crossing it costs half.", ge=0
    )
    slippage_bps: float | None = _define_setting(
        None, "Additional cost of crossing the spread, in basis points.", ge=0, le=1000
    )
    borrow_rate: float | None = _define_setting(
        None, "Yearly cost of a short position, as a fraction of its value.", ge=0, le=10
    )
    funding_rate: float | str | None = _define_setting(
        None,
        "Yearly fraction of a position's value that longs pay shorts, or a file of payments.",
        union_mode="left_to_right",
    )
    long_only: bool = _define_setting(False, "Never hold a short position.")
    market_neutral: bool = _define_setting(
        False, "In a portfolio, trade each symbol against the others."
    )
    flat_overnight: bool = _define_setting(False, "Hold no position between sessions.")
    capital: float | None = _define_setting(
        None, "Initial equity; by default enough for 20 lots at the training prices.", gt=0
    )
    leverage: float = _define_setting(
        1.0, "Ratio of position value to equity at 100% exposure.", gt=0, le=100
    )
    drawdown_limit: float = _define_setting(
        0.5, "Drawdown that closes the position and halts trading.", gt=0, lt=1
    )
    trade_limit: int = _define_setting(
        1000, "Limit on fills per 3 months, for an epoch and for later bars.", ge=1
    )

    # Training schedule
    epochs: int = _define_setting(
        7, "Epochs per fold; each ends with a validation backtest.", ge=1, le=10_000
    )
    updates_per_epoch: int = _define_setting(700, "Gradient updates per epoch.", ge=1, le=1_000_000)
    early_stopping_enabled: bool = _define_setting(
        True, "Stop after max(epochs / 2, 3) epochs without backtest improvement."
    )
    min_epochs_before_stopping: int = _define_setting(
        5, "Minimum number of epochs before early stopping.", search_range=(4, 6), ge=1, le=10_000
    )
    min_improvement: float = _define_setting(
        0.0,
        "Largest gain in backtest Sharpe that counts as a plateau; a study calibrates it.",
        ge=-MAX_IMPROVEMENT,
        le=MAX_IMPROVEMENT,
    )
    batch_size: int = _define_setting(
        256, "Transitions per gradient update.", search_range=(96, 384), ge=2, le=8192
    )
    learning_rate: float = _define_setting(
        1e-3, "Initial learning rate of Adam.", search_range=(0.0002, 0.004), gt=0, le=1
    )
    learning_rate_floor: float = _define_setting(
        0.1,
        "Final learning rate, as a fraction of learning_rate.",
        search_range=(0, 0.5),
        ge=0,
        le=1,
    )
    max_grad_norm: float = _define_setting(10.0, "Threshold for gradient norm clipping.", gt=0)
    weight_decay: float = _define_setting(
        0.5, "Decoupled weight decay coefficient.", search_range=(0.1, 2), ge=0, le=10
    )
    feature_sparsity: float = _define_setting(
        0.25,
        "Sparsity penalty that removes weakly predictive inputs.",
        search_range=(0.05, 1),
        ge=0,
        le=1000,
    )
    average_updates: int = _define_setting(
        1400,
        "Horizon, in updates, of the moving average of weights used in backtests.",
        search_range=(400, 4000),
        ge=1,
    )

    device: Device = _define_setting(Device.AUTO, "Training device: auto, cpu or cuda.")

    # Network and losses
    hidden_dim: int = _define_setting(
        64, "Units per hidden layer.", search_range=(32, 96), ge=1, le=4096
    )
    hidden_layers: int = _define_setting(
        2, "Number of hidden layers.", search_range=(1, 2), ge=1, le=8
    )
    distribution_type: DistributionType = _define_setting(
        DistributionType.IQN, "Quantile outputs (iqn), or a scalar Q-value with huber or mse loss."
    )
    num_quantiles: int = _define_setting(
        16, "Quantile samples per transition.", search_range=(8, 24), ge=1, le=256
    )
    embedding_dim: int = _define_setting(
        16, "Dimension of the cosine quantile embedding.", search_range=(8, 32), ge=1, le=1024
    )
    huber_kappa: float = _define_setting(
        1.0, "Error above which the Huber loss is linear.", search_range=(0.4, 2.5), gt=0
    )
    gamma: float | None = _define_setting(
        None,
        "Discount factor per decision; by default the forecast's persistence.",
        search_range=(0.4, 0.98),
        ge=0,
        lt=1,
    )
    n_step: int = _define_setting(
        2, "Steps in the n-step return of online transitions.", search_range=(1, 4), ge=1, le=32
    )
    target_update_interval: int = _define_setting(
        100,
        "Updates between target network copies. A copy waits for the end of a block of updates.",
        search_range=(30, 300),
        ge=1,
    )
    use_cql: bool = _define_setting(
        True, "Apply the conservative Q-learning penalty to offline transitions."
    )
    cql_alpha: float = _define_setting(
        1.0, "Weight of the CQL penalty.", search_range=(0.3, 3), ge=0, le=1000
    )

    # Offline dataset, replay and exploration
    logged_share: float = _define_setting(
        0.85,
        "Fraction of each batch sampled from the offline dataset.",
        search_range=(0.5, 0.95),
        gt=0,
        lt=1,
    )
    log_stickiness: float | None = _define_setting(
        None,
        "Minimum probability that the offline policy holds its exposure without resampling.",
        search_range=(0.01, 0.6),
        ge=0,
        lt=1,
    )
    log_caution: float | None = _define_setting(
        None,
        "Offline policy weight of exposure e: exp(-log_caution * e^2 * relative volatility).",
        search_range=(0.05, 3),
        ge=0,
        le=10,
    )
    log_conviction: float | None = _define_setting(
        None,
        "Offline policy weight of exposure e: exp(log_conviction * e * forecast z-score).",
        search_range=(0, 2),
        ge=0,
        le=10,
    )
    log_urgency: float = _define_setting(
        0.03,
        "Probability that the offline policy forces a plain market order.",
        search_range=(0.008, 0.12),
        ge=0,
        lt=1,
    )
    parallel_rollouts: int = _define_setting(
        512, "Number of accounts simulated in parallel.", ge=1, le=16_384
    )
    rollout_length: int = _define_setting(
        64, "Decisions per rollout before it resets.", search_range=(32, 128), ge=2, le=1024
    )
    updates_per_step: int = _define_setting(
        16, "Gradient updates per rollout step.", search_range=(8, 32), ge=1
    )
    replay_capacity: int = _define_setting(
        100_000,
        "Replay buffer capacity, in online transitions.",
        search_range=(20_000, 200_000),
        ge=1,
        le=10_000_000,
    )
    per_alpha: float = _define_setting(
        0.3,
        "Priority exponent of prioritised replay; 0 is uniform.",
        search_range=(0, 0.6),
        ge=0,
        le=1,
    )
    per_beta: float = _define_setting(
        0.6,
        "Initial importance-sampling exponent, annealed to 1.",
        search_range=(0.4, 1),
        ge=0,
        le=1,
    )
    noisy_sigma: float = _define_setting(
        0.1, "Initial noise scale of the noisy layers.", search_range=(0.03, 0.5), ge=0, le=10
    )
    curiosity_weight: float = _define_setting(
        0.05,
        "Initial weight of the curiosity reward; 0 disables it.",
        search_range=(0, 0.2),
        ge=0,
        le=100,
    )
    curiosity_fade: float = _define_setting(
        0.5, "Fraction of training over which curiosity decays to 0.", gt=0, le=1
    )

    # Policy
    use_cvar_action_selection: bool = _define_setting(
        False, "Rank actions by CVaR instead of the mean."
    )
    cvar_alpha: float = _define_setting(
        0.05,
        "Lower-tail fraction of outcomes that CVaR averages; 1 is the mean.",
        search_range=(0.9, 1),
        gt=0,
        le=1,
    )
    eval_softmax_temp: float = _define_setting(
        0.001,
        "Softmax temperature at evaluation; 0 is greedy.",
        search_range=(0.0001, 0.01),
        ge=0,
        le=100,
    )

    @property
    def is_portfolio(self) -> bool:
        """Whether several symbols are named. A manifest names them all, in place of `all`."""
        return len(self.symbols) > 1

    @property
    def expressions(self) -> Mapping[str, Node]:
        """The tree of each indicator."""
        return parse_expressions(tuple(self.indicators.items()), tuple(self.joins))

    @property
    def own_columns(self) -> tuple[str, ...]:
        """The user's columns to load: `extra_features`, then the others that indicators read."""
        listed_names = {name.lower() for name in self.extra_features}
        other_names = [
            column.name
            for column in list_columns(self.expressions.values())
            if column.is_own and column.name.lower() not in listed_names
        ]
        return (*self.extra_features, *other_names)

    def for_symbol(self, symbol: str) -> "Settings":
        """Return a copy with the values that `symbol_settings` gives to `symbol`, in any case."""
        values = self.symbol_settings.get(symbol)
        if values is None:
            lowercase_symbol = symbol.lower()
            tables = self.symbol_settings.items()
            values = next((table for name, table in tables if name.lower() == lowercase_symbol), {})
        return self.model_copy(update=values)

    def with_agent_seed(self, agent_index: int) -> "Settings":
        """Return a copy with the seed of ensemble member `agent_index`."""
        return self.model_copy(update={"seed": self.seed + agent_index})

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, name: str) -> str:
        return validate_timezone(name)

    @model_validator(mode="before")
    @classmethod
    def _convert_auto_to_none(cls, values: object) -> object:
        """Accept "auto" for each setting whose default is derived."""
        if not isinstance(values, Mapping):
            return values
        converted_values = dict(values)
        for name, value in values.items():
            if isinstance(value, str) and value == "auto" and name in _DERIVED_SETTINGS:
                converted_values[name] = None
        return converted_values

    @field_validator("columns", "session_start", mode="before")
    @classmethod
    def _convert_to_text(cls, value: object) -> object:
        """Accept the table or time that a TOML file or Python caller may give."""
        if isinstance(value, Mapping):
            return ",".join(f"{role}:{name}" for role, name in value.items()) or None
        return value.isoformat() if isinstance(value, time) else value

    @field_validator("currency")
    @classmethod
    def _validate_currency(cls, code: str | None) -> str | None:
        return None if code is None else validate_currency(code)

    @field_validator("columns")
    @classmethod
    def _validate_column_roles(cls, text: str | None) -> str | None:
        if text is not None:
            parse_column_roles(text)
        return text

    @field_validator("session_start")
    @classmethod
    def _validate_session_start(cls, text: str | None) -> str | None:
        if text is not None:
            parse_session_start(text)
        return text

    @field_validator("funding_rate", mode="before")
    @classmethod
    def _resolve_funding_rate(cls, value: Any) -> float | str | None:
        """Return a rate, or an absolute path, so that a saved run finds the file from anywhere."""
        if value is None:
            return None
        try:
            rate = float(value)
        except (TypeError, ValueError):
            return os.path.abspath(os.path.expanduser(str(value)))  # noqa: PTH100, PTH111
        if not abs(rate) <= MAX_FUNDING_RATE:
            raise ValueError(f"expected a file, or a yearly fraction within ±{MAX_FUNDING_RATE}")
        return rate

    @field_validator("tuned_until")
    @classmethod
    def _validate_tuning_date(cls, date: datetime | None) -> datetime | None:
        if date is not None and not MIN_YEAR <= date.year <= MAX_YEAR:
            raise ValueError(f"expected a date in the years {MIN_YEAR} to {MAX_YEAR}, or auto")
        return date

    @field_validator("resample")
    @classmethod
    def _validate_resample_period(cls, period: str | None) -> str | None:
        if period is not None:
            parse_period_seconds(period)
        return period

    @field_validator("symbol_settings", mode="before")
    @classmethod
    def _parse_symbol_settings(cls, tables: object) -> SymbolSettings:
        return parse_symbol_settings(tables, parse_settings, cls.model_fields)

    @field_validator("indicators", mode="before")
    @classmethod
    def _parse_indicators(cls, table: object) -> dict[str, str]:
        return parse_indicators(table)

    @field_validator("joins", mode="before")
    @classmethod
    def _parse_joins(cls, table: object) -> dict[str, Join]:
        return parse_joins(table)

    @field_serializer("symbol_settings", when_used="json")
    def _serialise_symbol_settings(self, tables: SymbolSettings) -> SymbolSettings:
        """Write None as "auto", because TOML has no null."""
        return {
            symbol: {name: "auto" if value is None else value for name, value in table.items()}
            for symbol, table in tables.items()
        }

    @field_validator("symbols", "extra_features", "trusted_features", mode="before")
    @classmethod
    def _parse_names(cls, names: object) -> object:
        """Convert a comma-separated string or a list to a tuple of unique names."""
        if isinstance(names, str):
            names = [name.strip() for name in names.split(",") if name.strip()]
        if isinstance(names, list | tuple):
            return tuple(dict.fromkeys(map(str, names)))
        return names or ()

    @model_validator(mode="after")
    def _validate_cvar_distribution(self) -> Self:
        if self.use_cvar_action_selection and self.distribution_type != DistributionType.IQN:
            raise ValueError(
                "use_cvar_action_selection needs distribution_type=iqn, "
                f"found {self.distribution_type}"
            )
        return self

    @model_validator(mode="after")
    def _validate_expressions(self) -> Self:
        try:
            parse_expressions(tuple(self.indicators.items()), tuple(self.joins))
        except InputError as error:
            raise ValueError(str(error)) from None
        return self

    @model_validator(mode="after")
    def _validate_portfolio_settings(self) -> Self:
        if self.symbol and self.symbols:
            raise ValueError(
                f"Expected symbol or symbols, found symbol={self.symbol} and "
                f"symbols={','.join(self.symbols)}. Remove one of them."
            )
        if self.market_neutral and self.long_only:
            raise ValueError("market_neutral needs short positions, found long_only=true")
        return self


# auto is also a possible ticker, so it is not a keyword for symbol.
_DERIVED_SETTINGS = frozenset(
    name for name, field in Settings.model_fields.items() if field.default is None
) - {"symbol"}


def parse_settings(values: Mapping[str, object]) -> Settings:
    """Validate `values`. Raise InputError with one line per invalid setting."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        messages = [_format_validation_error(details) for details in error.errors()]
        raise InputError("\n".join(messages)) from None


def _format_validation_error(details: Mapping[str, Any]) -> str:
    reason = str(details["msg"]).removeprefix("Value error, ")
    if details["loc"] in ((), ("symbol_settings",), ("indicators",), ("joins",)):
        return reason
    name = str(details["loc"][0])
    if details["type"] == "extra_forbidden":
        return f"There is no setting {name}.{suggest_name(name, Settings.model_fields)}"
    return f"{name}={details['input']}: {reason}"


def get_search_range(name: str) -> tuple[float, float] | None:
    """Return the default hyperopt range of the setting `name`, or None if it has none."""
    schema_extra: Any = Settings.model_fields[name].json_schema_extra
    search_range: tuple[float, float] | None = schema_extra["search"]
    return search_range
