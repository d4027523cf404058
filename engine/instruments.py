"""Contract sizes and trading costs."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from engine.pair_symbols import is_crypto_pair, is_major_currency_pair
from engine.settings import Settings
from engine.text import suggest_name


@dataclass(frozen=True)
class Instrument:
    """Each field is documented and overridden by the setting of the same name."""

    tick_size: float
    point_value: float
    lot_size: float
    commission: float
    commission_bps: float
    spread_ticks: float
    slippage_bps: float
    borrow_rate: float = 0.0
    funding_rate: float | str = 0.0
    session_start: str = "00:00"

    def describe_costs(self) -> str:
        cost_components = [
            (self.commission, "a unit commission"),
            (self.commission_bps, "bp commission"),
            (self.spread_ticks, "tick spread"),
            (self.slippage_bps, "bp slippage"),
        ]
        descriptions = [f"{amount:g} {unit}" for amount, unit in cost_components if amount]
        if self.borrow_rate:
            descriptions.append(f"{100 * self.borrow_rate:g}% borrow")
        if isinstance(self.funding_rate, str):
            descriptions.append(f"funding from {Path(self.funding_rate).name}")
        elif self.funding_rate:
            descriptions.append(f"{100 * self.funding_rate:g}% funding")
        return ", ".join(descriptions) or "none"


def _build_futures_preset(tick_size: float, point_value: float, commission: float) -> Instrument:
    return Instrument(
        tick_size,
        point_value,
        lot_size=1,
        commission=commission,
        commission_bps=0,
        spread_ticks=1,
        slippage_bps=0.05,
        session_start="17:00 America/Chicago",
    )


PRESETS = {
    "ES": _build_futures_preset(0.25, 50, 2.25),
    "MES": _build_futures_preset(0.25, 5, 0.62),
    "NQ": _build_futures_preset(0.25, 20, 2.25),
    "MNQ": _build_futures_preset(0.25, 2, 0.62),
    "6E": _build_futures_preset(0.00005, 125_000, 2.5),
    "ZN": _build_futures_preset(1 / 64, 1000, 1.7),
    "stock": Instrument(0.01, 1, 1, 0.005, 0, 1, 1, borrow_rate=0.005),
    "fx": Instrument(0.00001, 1, 1000, 0, 0.3, 2, 0.3, session_start="17:00 America/New_York"),
    "crypto": Instrument(1e-8, 1, 0.00001, 0, 10, 0, 2, borrow_rate=0.01),
}
# The lowest and highest plausible price of each futures preset
FUTURES_PRICE_RANGES = {
    "ES": (500, 100_000),
    "MES": (500, 100_000),
    "NQ": (500, 500_000),
    "MNQ": (500, 500_000),
    "6E": (0.5, 2),
    "ZN": (90, 150),
}
STOCK_SUFFIX = " (stock)"  # follows a ticker that is also the name of a futures preset
# Deliberately high costs
UNKNOWN_INSTRUMENT = Instrument(1e-8, 1, 0.00001, 0, 10, 0, 5, borrow_rate=0.01)


def find_preset(name: str | None) -> Instrument | None:
    """Return the preset that matches `name` case-insensitively, or None."""
    preset_by_lowercase = {key.lower(): preset for key, preset in PRESETS.items()}
    return preset_by_lowercase.get((name or "").lower())


def infer_preset_name(symbol: str) -> str | None:
    """Return the name of the preset that `symbol`, the value of `Bars.symbol`, identifies."""
    if symbol.upper() in FUTURES_PRICE_RANGES:
        return symbol.upper()
    if is_crypto_pair(symbol):
        return "crypto"
    if is_major_currency_pair(symbol):
        return "fx"
    return None


def choose_instrument(settings: Settings, symbol: str | None) -> tuple[Settings, list[str]]:
    """Default `settings.instrument` to the preset for `symbol`. Return settings and warnings."""
    requested_name = settings.instrument
    inferred_name = infer_preset_name(symbol or "")
    if requested_name is None and inferred_name:
        return settings.model_copy(update={"instrument": inferred_name}), []
    if not requested_name or not find_preset(requested_name):
        return settings, [_format_missing_preset_warning(settings)]
    # A micro contract (prefix M) has the same underlying as the full-size contract.
    requested_underlying = requested_name.upper().removeprefix("M")
    expected_name = "stock" if symbol and symbol.endswith(STOCK_SUFFIX) else inferred_name
    if expected_name and expected_name.upper().removeprefix("M") != requested_underlying:
        return settings, [f"The bars are {symbol}, but {requested_name}'s costs apply."]
    return settings, []


def _format_missing_preset_warning(settings: Settings) -> str:
    name = settings.instrument
    instrument = resolve_instrument(settings)
    cause = f"There is no preset {name}" if name else "No instrument was named"
    if instrument == UNKNOWN_INSTRUMENT:
        consequence = "high costs apply"
    else:
        consequence = "high costs fill in what you left unset"
    suggestion = suggest_name(name, PRESETS) if name else ""
    return (
        f"{cause}, so {consequence}: {instrument.describe_costs()}.{suggestion} "
        f"--instrument takes {', '.join(PRESETS)}."
    )


def describe_instruments(settings: Settings) -> tuple[str, str]:
    """Return the preset's name and the costs. Each is "by symbol" if a portfolio's differ."""
    all_settings = [settings.for_symbol(symbol) for symbol in settings.symbols] or [settings]
    names = {each.instrument or "unknown" for each in all_settings}
    costs = {resolve_instrument(each).describe_costs() for each in all_settings}
    return (
        names.pop() if len(names) == 1 else "by symbol",
        costs.pop() if len(costs) == 1 else "by symbol",
    )


def resolve_instrument(settings: Settings) -> Instrument:
    """Return the named preset, or UNKNOWN_INSTRUMENT, with the overrides in `settings` applied."""
    field_names = {field.name for field in fields(Instrument)}
    overrides = settings.model_dump(include=field_names, exclude_none=True)
    preset = find_preset(settings.instrument) or UNKNOWN_INSTRUMENT
    if settings.funding_rate:  # a perpetual future is sold short without borrowing
        overrides.setdefault("borrow_rate", 0.0)
    return replace(preset, **overrides)
