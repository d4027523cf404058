"""Load the bars that a stored run was trained on, and verify them. Does not import torch."""

from engine.data.bars import Bars, SymbolBars
from engine.data.loading.portfolio_loader import load_symbols
from engine.data_source import resolve_stored_source
from engine.errors import InputError, name_symbol_in_errors
from engine.schemas.manifest import DataRecord, Manifest
from engine.settings import Settings
from engine.storage.run_directory import RunDirectory


def load_training_bars(
    run_directory: RunDirectory, manifest: Manifest, source_name: str | None = None
) -> SymbolBars:
    """Return the bars of `manifest`, from `source_name` or else from their stored path.

    Bars outside the manifest's time span are excluded. Raise InputError if the rest differ.
    """
    try:
        source = resolve_stored_source(source_name or manifest.data.source)
        load_results = load_symbols(source, _fix_timestamp_positions(manifest))
    except InputError as error:
        message = f"Cannot load the bars that the run was trained on. {error}"
        if source_name is None:
            message += f" If they have moved: {run_directory.format_resume_command()} --data PATH"
        raise InputError(message) from None
    symbol_bars = {}
    for symbol, load_result in load_results.items():
        record = manifest.symbol_data.get(symbol, manifest.data)
        symbol_bars[symbol] = load_result.bars.slice_by_time(record.span.start, record.span.end)
        with name_symbol_in_errors(symbol, manifest.settings.is_portfolio):
            _verify_fingerprint(symbol_bars[symbol], record, run_directory, source_name)
    return symbol_bars


def _fix_timestamp_positions(manifest: Manifest) -> Settings:
    """Appended bars must not change what is inferred about the timestamps."""
    settings = manifest.settings
    tables = {
        symbol: settings.symbol_settings[symbol] | {"timestamp_position": record.timestamp_position}
        for symbol, record in manifest.symbol_data.items()
    }
    values = {"timestamp_position": manifest.data.timestamp_position, "symbol_settings": tables}
    return settings.model_copy(update=values)


def _verify_fingerprint(
    bars: Bars, record: DataRecord, run_directory: RunDirectory, source_name: str | None
) -> None:
    fingerprint = bars.compute_fingerprint()
    if fingerprint == record.fingerprint:
        return
    if source_name is None:
        raise InputError(
            f"{record.source} has changed since the run was trained on it: its fingerprint "
            f"is {fingerprint}, expected {record.fingerprint}. To score the run on later "
            "bars, pass --data to eval. Otherwise restore the file, or specify a copy of the "
            f"original: {run_directory.format_resume_command()} --data PATH"
        )
    raise InputError(
        f"{source_name} does not hold the bars that the run was trained on ({record.label}, "
        f"{record.span.start:%Y-%m-%d} to {record.span.end:%Y-%m-%d}): found "
        f"{len(bars):,} bars with fingerprint {fingerprint}, expected {record.bars:,} with "
        f"fingerprint {record.fingerprint}. The run is unchanged."
    )
