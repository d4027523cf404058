"""Round-trip tests: random bars load unchanged from every layout and file format."""

import io
import json
import tarfile
import zipfile
from datetime import date
from functools import partial
from types import SimpleNamespace

import databento_dbn as dbn
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.bars import OHLCV_COLUMNS
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings
from tests.helpers import convert_frame_to_bars

TIMEZONE = "America/Chicago"


def format_local_time(timestamps, time_format):
    return timestamps.dt.tz_convert(TIMEZONE).dt.strftime(time_format)


def convert_to_unix_time(timestamps, unit):
    return timestamps.dt.as_unit(unit).astype("int64")


TIMESTAMP_FORMATTERS = {
    "iso": lambda timestamps: timestamps.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "utc_offset": lambda timestamps: timestamps.dt.tz_convert("Asia/Kolkata").astype(str),
    "local": partial(format_local_time, time_format="%Y-%m-%d %H:%M"),
    "dotted": partial(format_local_time, time_format="%d.%m.%Y %H:%M:%S.000"),
    "twelve_hour": partial(format_local_time, time_format="%b %d, %Y %I:%M %p"),
    "compact": partial(format_local_time, time_format="%Y%m%d %H%M%S"),
    "unix_s": partial(convert_to_unix_time, unit="s"),
    "unix_ms": partial(convert_to_unix_time, unit="ms"),
    "unix_us": partial(convert_to_unix_time, unit="us"),
    "unix_ns": partial(convert_to_unix_time, unit="ns"),
}


def generate_random_frame(seed, start="2023-11-05 03:00", bar_count=24):
    rng = np.random.default_rng(seed)
    base_price = 10 ** rng.uniform(0.5, 5)
    log_returns = rng.normal(0, 0.01, bar_count + 1)
    prices = (base_price * np.exp(log_returns.cumsum())).round(2)
    opens = prices[:-1]
    closes = prices[1:]
    return pd.DataFrame(
        {
            "timestamp": pd.date_range(start, periods=bar_count, freq="30min", tz="UTC"),
            "open": opens,
            "high": (np.maximum(opens, closes) + 0.25).round(2),
            "low": (np.minimum(opens, closes) - 0.25).round(2),
            "close": closes,
            "volume": rng.integers(1, 9999, bar_count),
        }
    )


def load_file(path, **overrides):
    return load_bars(find_source(str(path)), Settings(**overrides)).bars


@settings(max_examples=150)
@given(
    seed=st.integers(0, 999),
    start=st.sampled_from(["2023-11-05 03:00", "2024-03-10 04:00", "1999-12-31 20:00"]),
    timestamp_format=st.sampled_from(list(TIMESTAMP_FORMATTERS)),
    header=st.none() | st.permutations(["timestamp", *OHLCV_COLUMNS, "Adj Close", "RSI"]),
    format_column_name=st.sampled_from([str.lower, str.upper, str.title, "<{}>".format]),
    separators=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    title=st.sampled_from(["", "Exported prices\n\n"]),
    row_step=st.sampled_from([1, -1]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_ending=st.sampled_from(["\n", "\r\n"]),
)
def test_load_bars_round_trips_any_text_layout(
    tmp_path_factory,
    seed,
    start,
    timestamp_format,
    header,
    format_column_name,
    separators,
    title,
    row_step,
    encoding,
    line_ending,
):
    frame = generate_random_frame(seed, start)
    timestamps = TIMESTAMP_FORMATTERS[timestamp_format](frame["timestamp"])
    output_frame = frame.assign(timestamp=timestamps)[::row_step]
    if header:
        output_frame = output_frame.assign(**{"Adj Close": 1.5, "RSI": 50})
        output_frame = output_frame[header].rename(columns=format_column_name)
    delimiter, decimal_separator = separators
    text = title + output_frame.to_csv(
        index=False, header=bool(header), sep=delimiter, decimal=decimal_separator
    )
    path = tmp_path_factory.mktemp("layout") / "bars.csv"
    path.write_bytes(text.replace("\n", line_ending).encode(encoding))
    bars = load_file(path, timezone=TIMEZONE)
    assert bars.compute_fingerprint() == convert_frame_to_bars(frame).compute_fingerprint()


def convert_timestamps_to_seconds(frame):
    return frame.assign(timestamp=convert_to_unix_time(frame["timestamp"], "s"))


def write_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a/1.csv", frame[:9].to_csv(index=False))
        archive.writestr("a/2.csv", frame[9:].to_csv(index=False))
        archive.writestr("__MACOSX/._1.csv", b"\0\5")


def write_tar(frame, path):
    member_path = path.with_name("member.csv")
    frame.to_csv(member_path, index=False)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(member_path, member_path.name)


def write_zstd(frame, path):
    content = frame.to_csv(index=False).encode()
    path.write_bytes(pa.compress(content, "zstd", asbytes=True))


def write_xlsx(frame, path):
    with pd.ExcelWriter(path) as workbook:
        pd.DataFrame({"notes": ["none"]}).to_excel(workbook, sheet_name="About")
        naive_frame = frame.assign(timestamp=frame["timestamp"].dt.tz_localize(None))
        naive_frame.to_excel(workbook, startrow=2, startcol=1, index=False)


def write_dbn(frame, path):
    interval = SimpleNamespace(start_date=date(2023, 1, 1), end_date=date(2024, 1, 1), symbol="7")
    mappings = [SimpleNamespace(raw_symbol="ESZ3", intervals=[interval])]
    metadata = dbn.Metadata(
        "GLBX.MDP3",
        0,
        dbn.SType.RAW_SYMBOL,
        dbn.SType.INSTRUMENT_ID,
        dbn.Schema.OHLCV_1M,
        symbols=["ESZ3"],
        mappings=mappings,
    )
    buffer = io.BytesIO()
    buffer.write(metadata.encode())
    for timestamp, *prices, volume in frame.itertuples(index=False):
        fixed_point_prices = [round(price * 100) * 10**7 for price in prices]
        record = dbn.OHLCVMsg(0x21, 1, 7, timestamp.value, *fixed_point_prices, volume)
        buffer.write(bytes(record))
    path.write_bytes(buffer.getvalue())


def write_parquet_with_unnamed_index(frame, path):
    frame.set_index("timestamp").rename_axis(None).to_parquet(path)


def write_parquet_with_float_timestamps(frame, path):
    convert_timestamps_to_seconds(frame).astype(float).to_parquet(path)


def write_pandas_json(frame, path, orient):
    frame.set_index("timestamp").to_json(path, orient=orient, date_format="iso")


def write_json_lines(frame, path):
    convert_timestamps_to_seconds(frame).to_json(path, orient="records", lines=True)


def write_json_row_arrays(frame, path):
    rows = convert_timestamps_to_seconds(frame).astype(str).to_numpy().tolist()
    path.write_text(json.dumps({"result": {"rows": rows}}))


def write_json_column_arrays(frame, path):
    document = {"s": "ok"}
    for column_name, column in convert_timestamps_to_seconds(frame).items():
        document[column_name[0]] = list(column)
    path.write_text(json.dumps(document))


def write_json_nested_records(frame, path):
    candles = []
    for timestamp, *prices, volume in convert_timestamps_to_seconds(frame).itertuples(index=False):
        mid_prices = dict(zip("ohlc", prices, strict=True))
        candles.append({"time": timestamp, "volume": volume, "mid": mid_prices})
    path.write_text(json.dumps({"candles": candles}))


WRITERS_BY_FILE_NAME = {
    "a.csv.gz": pd.DataFrame.to_csv,
    "a.csv.bz2": pd.DataFrame.to_csv,
    "a.csv.xz": pd.DataFrame.to_csv,
    "a.zip": pd.DataFrame.to_csv,
    "a.csv.zst": write_zstd,
    "multiple_members.zip": write_zip,
    "a.tar.gz": write_tar,
    "a.xlsx": write_xlsx,
    "a.dbn": write_dbn,
    "a.feather": pd.DataFrame.to_feather,
    "a.parquet": write_parquet_with_unnamed_index,
    "floats.parquet": write_parquet_with_float_timestamps,
    "split.json": partial(write_pandas_json, orient="split"),
    "index.json": partial(write_pandas_json, orient="index"),
    "columns.json": partial(write_pandas_json, orient="columns"),
    "table.json": partial(write_pandas_json, orient="table"),
    "a.jsonl": write_json_lines,
    "row_arrays.json": write_json_row_arrays,
    "column_arrays.json": write_json_column_arrays,
    "nested.json": write_json_nested_records,
}


@pytest.mark.parametrize("file_name", WRITERS_BY_FILE_NAME)
def test_load_bars_round_trips_file_format_and_rejects_truncation(file_name, tmp_path):
    frame = generate_random_frame(1)
    path = tmp_path / file_name
    WRITERS_BY_FILE_NAME[file_name](frame, path)
    bars = load_file(path)
    assert bars.compute_fingerprint() == convert_frame_to_bars(frame).compute_fingerprint()
    path.write_bytes(path.read_bytes()[:-45])
    with pytest.raises(InputError, match=file_name):
        load_file(path)


def test_load_bars_accepts_dataframe_with_multiindex_columns():
    frame = generate_random_frame(2)
    indexed_frame = frame.set_index("timestamp")
    field_names = [name.title() for name in indexed_frame.columns]
    indexed_frame.columns = pd.MultiIndex.from_product([field_names, ["SPY"]])
    bars = load_bars(indexed_frame, Settings()).bars
    assert bars.compute_fingerprint() == convert_frame_to_bars(frame).compute_fingerprint()


@pytest.mark.parametrize("period", ["5min", "1h", "1D"])
def test_resample_matches_pandas(bars_frame, period):
    frame = bars_frame[bars_frame["timestamp"].between("2021-03-08", "2021-03-20")]
    aggregations = dict(zip(OHLCV_COLUMNS, ("first", "max", "min", "last", "sum"), strict=True))
    local_frame = frame.set_index("timestamp").tz_convert(TIMEZONE)
    expected_frame = local_frame.resample(period).agg(aggregations).dropna()
    expected_bars = convert_frame_to_bars(expected_frame.reset_index())
    resample_settings = Settings(resample=period, timezone=TIMEZONE)
    bars = load_bars(frame, resample_settings).bars
    assert bars.compute_fingerprint() == expected_bars.compute_fingerprint()
    # Without its last two rows the final period is incomplete, so it is dropped.
    truncated_bars = load_bars(frame[:-2], resample_settings).bars
    assert len(truncated_bars) == len(expected_frame) - 1
