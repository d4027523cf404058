"""CSV export of bars and fills."""

import io
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from engine.data.bars import OHLCV_COLUMNS, SymbolBars, convert_symbols_to_frame
from engine.data_source import Source
from engine.errors import InputError
from engine.storage.output_files import OutputFile

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
TRADES_HEADER = "time,quantity,price,fee,position"


def _format_utc_offset(offset_minutes: int) -> str:
    sign = "-" if offset_minutes < 0 else "+"
    hours, minutes = divmod(abs(offset_minutes), 60)
    return f"{sign}{hours:02}:{minutes:02}"


def _format_timestamps(timestamps: "pd.Series[pd.Timestamp]") -> pa.Array:
    """Format timezone-aware `timestamps` as ISO 8601 strings with a UTC offset."""
    local_times = timestamps.dt.tz_localize(None)
    offset_minutes = (local_times - timestamps.dt.tz_convert(None)) // pd.Timedelta(minutes=1)
    offset_indices, unique_offsets = pd.factorize(offset_minutes)
    unique_offset_strings = [_format_utc_offset(offset) for offset in unique_offsets]
    offset_strings = pa.array(unique_offset_strings, pa.string()).take(offset_indices)

    has_whole_seconds = (local_times.dt.floor("s") == local_times).all()
    timestamp_type = pa.timestamp("s" if has_whole_seconds else "us")
    local_strings = pa.array(local_times).cast(timestamp_type, safe=False).cast(pa.string())
    iso_strings = pc.replace_substring(local_strings, " ", "T")
    return pc.binary_join_element_wise(iso_strings, offset_strings, "")


def _escape_formulas(texts: "pd.Series[str]") -> "pd.Series[str]":
    """Prefix an apostrophe to each text that a spreadsheet would evaluate."""
    return texts.mask(texts.str.startswith(FORMULA_PREFIXES), "'" + texts)


def format_csv(frame: pd.DataFrame) -> bytes:
    """Format `frame`, whose first column holds timestamps and the others numbers or `symbol`."""
    needs_quotes = False
    if "symbol" in frame:
        frame = frame.assign(symbol=_escape_formulas(frame["symbol"]))
        needs_quotes = bool(frame["symbol"].str.contains(r'[,;"\r\n]').any())
    table = pa.Table.from_pandas(frame, preserve_index=False)
    table = table.set_column(0, frame.columns[0], _format_timestamps(frame.iloc[:, 0]))
    buffer = io.BytesIO()
    buffer.write(",".join(frame.columns).encode() + b"\n")
    write_options = pyarrow.csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    pyarrow.csv.write_csv(table, buffer, write_options)
    return buffer.getvalue()


def prepare_trades_file(path: Path) -> OutputFile:
    """Return the file for --trades, or raise InputError if `path` must not be replaced."""
    trades_file = OutputFile(path, "a list of trades")
    trades_file.require_replaceable()
    return trades_file


def prepare_export_file(path: Path, source: Source) -> OutputFile:
    """Return the file for --export, or raise InputError if `path` must not be replaced."""
    with suppress(OSError):  # `path` does not exist
        if any(path.samefile(source_file) for source_file in source.files):
            raise InputError(f"The export path {path} is an input data file. Specify another path.")
    export_file = OutputFile(path, "an earlier export")
    export_file.require_replaceable()
    return export_file


def export_bars(export_file: OutputFile, symbol_bars: SymbolBars, timezone: str) -> None:
    """Write the adjusted OHLCV columns of `symbol_bars` to `export_file`."""
    ohlcv_frame = convert_symbols_to_frame(symbol_bars, timezone)[list(OHLCV_COLUMNS)]
    export_file.write(format_csv(ohlcv_frame.reset_index()))
