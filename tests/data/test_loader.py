"""Tests of format detection and input validation in load_bars."""

import gzip

import numpy as np
import pandas as pd
import pytest

from engine.data.csv_export import TRADES_HEADER
from engine.data.loading import raw_table
from engine.data.loading.loader import load_bars
from engine.data_source import find_source
from engine.errors import InputError
from engine.settings import Settings
from sample_data.__main__ import generate_sample_bars
from tests.helpers import convert_frame_to_bars

HEADER = "time,open,high,low,close,volume\n"
FIRST_ROW = "2024-01-31 09:30:00,1000.5,1002,1000,1001.25,7\n"
SECOND_ROW = "2024-01-31 09:31:00,1001,1003,1001,1003,1200\n"
SHORT_ROW = "2024-01-31 09:32:00,1001\n"
VALID_CSV = HEADER + FIRST_ROW + SECOND_ROW


@pytest.fixture
def load_content(tmp_path):
    """Return a function that writes `content` to `file_name` and loads its bars."""

    def write_and_load(content, file_name="bars.csv", **overrides):
        path = tmp_path / file_name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_bars(find_source(str(path)), Settings(**overrides)).bars

    return write_and_load


def build_csv(first_timestamp, second_timestamp):
    """Return VALID_CSV with its two timestamps replaced."""
    content = VALID_CSV.replace("2024-01-31 09:30:00", first_timestamp)
    return content.replace("2024-01-31 09:31:00", second_timestamp)


EQUIVALENT_CONTENTS = {
    "canonical": VALID_CSV,
    "descending order": HEADER + SECOND_ROW + FIRST_ROW,
    "no header": FIRST_ROW + SECOND_ROW,
    "BOM and CRLF": ("\ufeff" + VALID_CSV.replace("\n", "\r\n")).encode(),
    "utf-16": VALID_CSV.replace(",", "\t").encode("utf-16"),
    "title and blank rows": f"My export\n\n{HEADER}{FIRST_ROW}\n,,,,,\n{SECOND_ROW}\n",
    "concatenated files": HEADER + FIRST_ROW + HEADER + SECOND_ROW + SECOND_ROW,
    "decimal commas": VALID_CSV.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands separator": VALID_CSV.replace("1000.5", '"1,000.5"').replace("1200", "1.2K"),
    "Unix time in two units": build_csv("1706693400000", "1706693460000000"),
    "UTC offsets": build_csv("2024-01-31T03:30:00-06:00", "2024-01-31T10:31:00+01:00"),
    "compact timestamps": build_csv("20240131 093000", "20240131 093100"),
    "day first": build_csv("31/01/2024 9:30", "31/01/2024 9:31"),
    "month first": build_csv("1/31/24 9:30 AM", "1/31/24 9:31 AM"),
    "time zone names": build_csv("20240131 04:30:00 US/Eastern", "20240131 04:31:00 US/Eastern"),
    "time zone abbreviations": build_csv("2024-01-31 04:30 EST", "2024-01-31 10:31 CET"),
    "total row": VALID_CSV + "Total,,,,,1207\n",
    "average price before volume": (
        FIRST_ROW.replace(",7\n", ",1001,7\n") + SECOND_ROW.replace(",1200", ",1002,1200")
    ),
    "fixed point": (
        "ts_event,open,high,low,close,volume\n"
        "1706693400000000000,1000500000000,1002000000000,1000000000000,1001250000000,7\n"
        "1706693460000000000,1001000000000,1003000000000,1001000000000,1003000000000,1200\n"
    ),
    "bid and ask": (
        "Date,AskOpen,BidOpen,BidHigh,BidLow,BidClose,AskClose,Volume\n"
        "2024-01-31 09:30,9,1000.5,1002,1000,1001.25,9,7\n"
        "2024-01-31 09:31,9,1001,1003,1001,1003,9,1200\n"
    ),
    "separate date and time": "<DATE>," + build_csv("20240131,93000", "20240131,93100"),
    "reordered columns": (
        "Adj Close,Close,Low,High,Open,Volume,Date\n"
        "1,1001.25,1000,1002,1000.5,7,2024-01-31 09:30\n"
        "1,1003,1001,1003,1001,1200,2024-01-31 09:31\n"
    ),
}


@pytest.mark.parametrize("format_name", EQUIVALENT_CONTENTS)
def test_load_bars_returns_same_bars_for_equivalent_formats(load_content, format_name):
    bars = load_content(EQUIVALENT_CONTENTS[format_name])
    assert bars.times.tolist() == [1_706_693_400 * 10**9, 1_706_693_460 * 10**9]
    assert np.c_[bars.open, bars.high, bars.low, bars.close, bars.volume].tolist() == [
        [1000.5, 1002, 1000, 1001.25, 7],
        [1001, 1003, 1001, 1003, 1200],
    ]


# test ID: (file content, expected error pattern)
INVALID_CONTENTS = {
    "empty file": ("", "holds no bars"),
    "header only": (HEADER, "holds no bars"),
    "missing column": (VALID_CSV.replace("close", "other"), "no close column"),
    "high below open": (
        VALID_CSV.replace("1002", "999"),
        r"bars.csv, row 2: the high is not the highest.*999",
    ),
    "empty price": (VALID_CSV.replace(",1003,1200", ",,1200"), "row 3: a price is empty"),
    "empty prices in first row": (VALID_CSV.replace("1000.5,1002", ","), "row 2: a price is empty"),
    "zero price": (
        VALID_CSV.replace("1000,", "0,"),
        "row 2: prices at or below 0 are unsupported",
    ),
    "control characters": (VALID_CSV.replace("1200", "\x1b[2J"), r"row 3: \\x1b\[2"),
    "non-numeric volume": (VALID_CSV.replace("1200", "many"), "row 3: many is not a number"),
    "conflicting duplicate": (
        VALID_CSV + SECOND_ROW.replace("1200", "5"),
        "row 3 .* and bars.csv, row 4 .* same timestamp",
    ),
    "short row": (VALID_CSV + FIRST_ROW * 30 + SHORT_ROW, "row 34: 2 values"),
    "ambiguous dates": (
        build_csv("01/02/2024", "02/02/2024"),
        "row 2: 01/02/2024 could be day first.*day_first",
    ),
    "mixed date formats": (build_csv("13/01/2024", "01/14/2024"), "cannot read"),
    "multiple products": (
        f"symbol,{HEADER}A,{FIRST_ROW}B,{SECOND_ROW}",
        "several products: A, B. Choose one with --symbol",
    ),
    "short row with symbol": (
        f"symbol,{HEADER}" + f"A,{FIRST_ROW}" * 30 + f"A,{SHORT_ROW}",
        "row 32: 3 values",
    ),
}


@pytest.mark.parametrize("case_name", INVALID_CONTENTS)
def test_load_bars_reports_invalid_content(load_content, case_name):
    content, expected_pattern = INVALID_CONTENTS[case_name]
    with pytest.raises(InputError, match=expected_pattern):
        load_content(content)


@pytest.mark.parametrize(("day_first", "expected_month"), [(True, 2), (False, 1)])
def test_day_first_disambiguates_dates(load_content, day_first, expected_month):
    bars = load_content(build_csv("01/02/2024", "02/02/2024"), day_first=day_first)
    assert bars.timestamps[0].month == expected_month


@pytest.mark.parametrize("row_step", [1, -1], ids=["ascending", "descending"])
def test_load_bars_keeps_repeated_hour_at_end_of_daylight_saving(load_content, row_step):
    timestamps = pd.date_range("2023-11-05 05:00", periods=8, freq="30min", tz="UTC")
    local_timestamps = timestamps.tz_convert("America/Chicago")[::row_step]
    rows = "".join(f"{timestamp:%Y-%m-%d %H:%M},1,1,1,1,1\n" for timestamp in local_timestamps)
    bars = load_content(HEADER + rows, timezone="America/Chicago")
    assert (bars.timestamps == timestamps).all()


def test_load_bars_parses_spreadsheet_serial_dates(load_content):
    integer_content = build_csv("45322", "45323")
    assert load_content(integer_content.replace("time", "Date")).timestamps.day.tolist() == [31, 1]
    assert load_content(build_csv("45322.25", "45322.5")).timestamps.hour.tolist() == [6, 12]
    # Under a "time" header, these integers could be times of day.
    with pytest.raises(InputError, match="no time column"):
        load_content(integer_content)


@pytest.mark.parametrize(
    "dates", [("24/01/30", "24/01/31"), ("30/01/24", "31/01/24")], ids=["year first", "day first"]
)
def test_load_bars_infers_year_position_from_consecutive_days(load_content, dates):
    bars = load_content(build_csv(*dates))
    assert str(bars.timestamps[0].date()) == "2024-01-30"


def test_load_bars_disambiguates_dates_across_files(tmp_path):
    (tmp_path / "a.csv").write_text(build_csv("01/02/2024 09:30", "01/02/2024 09:31"))
    (tmp_path / "b.csv").write_text(build_csv("13/02/2024 09:30", "13/02/2024 09:31"))
    bars = load_bars(find_source(str(tmp_path)), Settings()).bars
    assert bars.timestamps.month.tolist() == [2] * 4


def test_load_bars_rejects_swapped_open_and_close_without_header(load_content, bars_frame):
    frame = bars_frame[:200][["timestamp", "close", "high", "low", "open"]].copy()
    frame["open"] = frame["close"].shift(fill_value=4000)
    frame["high"] += 9
    frame["low"] -= 9
    with pytest.raises(InputError, match="looks like the close"):
        load_content(frame.to_csv(index=False, header=False))


def test_load_bars_requires_symbol_for_per_product_columns(load_content):
    content = (
        "Price,Close,Close,High,High,Low,Low,Open,Open\n"
        "Ticker,AA,BB,AA,BB,AA,BB,AA,BB\n"
        "2024-01-01,1,2,1,2,1,2,1,2\n"
        "2024-01-02,1,2,1,2,1,2,1,2\n"
    )
    with pytest.raises(InputError, match=r"AA, BB.*--symbol,.*--symbols"):
        load_content(content)
    assert load_content(content, symbol="BB").close.tolist() == [2, 2]


def test_load_bars_merges_directory_of_mixed_formats(bars_frame, tmp_path):
    bars_frame[:100].to_csv(tmp_path / "a.zip", index=False)
    bars_frame[90:200].to_csv(tmp_path / "b.csv.gz", index=False, header=False)
    bars_frame[200:300].set_index("timestamp").to_parquet(tmp_path / "c.parquet")
    (tmp_path / "README.txt").write_text("notes")
    (tmp_path / "metadata.json").write_text('{"limit": null}')
    result = load_bars(find_source(str(tmp_path)), Settings())
    expected_bars = convert_frame_to_bars(bars_frame[:300])
    assert result.bars.compute_fingerprint() == expected_bars.compute_fingerprint()
    assert result.repairs == [
        "Found no bars in metadata.json.",
        "Dropped 10 exact repeats of a bar.",
    ]


CORRUPT_CONTENTS = {
    "a.csv.gz": gzip.compress(VALID_CSV.encode())[:-9],
    "a.zip": b"x",
    "a.parquet": b"x",
}


@pytest.mark.parametrize("file_name", CORRUPT_CONTENTS)
def test_load_bars_rejects_corrupt_file(load_content, file_name):
    with pytest.raises(InputError, match="Cannot read"):
        load_content(CORRUPT_CONTENTS[file_name], file_name)


def test_load_bars_rejects_oversized_file(load_content, monkeypatch):
    monkeypatch.setattr(raw_table, "MAX_FILE_BYTES", 50)
    with pytest.raises(InputError, match="exceeds the size limit"):
        load_content(gzip.compress(VALID_CSV.encode()), "a.csv.gz")


@pytest.mark.parametrize("sample_name", ["sample", "sample-null"])
def test_bundled_sample_matches_generator(sample_name):
    source = find_source(sample_name)
    bars = load_bars(source, Settings()).bars
    expected_bars = convert_frame_to_bars(generate_sample_bars(sample_name))
    assert bars.compute_fingerprint() == expected_bars.compute_fingerprint()
    assert "simulated" in source.label
    assert source.files[0].stat().st_size < 3e6


@pytest.mark.parametrize("frequency", ["D", "min"])
def test_load_bars_converts_pandas_periods_to_start_times(load_content, frequency):
    periods = pd.period_range("2020-01-01", periods=3, freq=frequency)
    frame = pd.DataFrame(dict.fromkeys(("open", "high", "low", "close"), 1.0), periods)
    expected_timestamps = periods.to_timestamp().tolist()
    parquet_bars = load_content(frame.to_parquet(), "bars.parquet")
    assert parquet_bars.timestamps.tz_localize(None).tolist() == expected_timestamps
    frame_bars = load_bars(frame, Settings()).bars
    assert frame_bars.timestamps.tz_localize(None).tolist() == expected_timestamps


def test_load_bars_rejects_row_counter_and_out_of_range_year(load_content):
    frame = pd.DataFrame(dict.fromkeys(("open", "high", "low", "close"), 1.5), [20_000, 20_001])
    with pytest.raises(InputError, match="no time column"):
        load_content(frame.to_csv())
    frame["time"] = np.array(["2024-01-01", "9999-12-31"], "M8[ms]")
    with pytest.raises(InputError, match="row 2: the year 9999"):
        load_content(frame.to_parquet(), "bars.parquet")


def test_load_bars_skips_trades_export_in_directory(tmp_path):
    (tmp_path / "bars.csv").write_text(VALID_CSV)
    (tmp_path / "fills.csv").write_text(f"{TRADES_HEADER}\n2024-01-31T09:31:00+00:00,2,1001,4,2\n")
    result = load_bars(find_source(str(tmp_path)), Settings())
    assert len(result.bars) == 2
    assert result.repairs == ["Found no bars in fills.csv."]
