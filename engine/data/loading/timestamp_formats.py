"""Parse timestamp strings that Arrow's ISO 8601 parser rejects.

One date format applies to a whole column. An ambiguous column raises InputError.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from engine.array_types import FloatArray, IntArray
from engine.data.bars import DAY_NS, SECOND_NS
from engine.data.loading.month_names import translate_month
from engine.data.loading.raw_table import RawTable

_DATE_FIELD_PATTERN = r"[\w\p{Latin}\p{Cyrillic}]+"
_TIMESTAMP_PATTERN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>\d{{8}}|{_DATE_FIELD_PATTERN}[-./ ]+{_DATE_FIELD_PATTERN}[-./, ]+\d{{1,4}})"
    r"[T\s,;_-]*(?P<time_of_day>.*)$"
)
_EAST_ASIAN_DATE_PATTERN = r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]"
_TIME_OF_DAY_PATTERN = (
    r"(?i)^(?:(?P<hour>\d{1,2})(?::?(?P<minute>\d\d))?(?::?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"[\s-]*(?P<am_pm>[ap]m)?\s*(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)?$"
)
_SAMPLE_DATE_COUNT = 20
_DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")
_UNAMBIGUOUS_FORMATS = (
    "%Y %m %d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %b %y",
    "%b %d %Y",
    "%b %d %y",
)
_UTC_OFFSET_HOURS = {
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "BST": 1,
    "JST": 9,
}
_TIMEZONE_ABBREVIATION_PATTERN = "|".join(rf"\b{name}$" for name in _UTC_OFFSET_HOURS)


def parse_formatted_timestamps(
    table: RawTable, cells: pa.ChunkedArray, day_first: bool | None
) -> tuple[IntArray, NDArray[np.bool_]]:
    """Return `cells` as nanoseconds, and a mask of the rows that specify a UTC offset.

    Dates and times of day repeat, so each distinct value is parsed once.
    """
    components = pc.extract_regex(cells, _TIMESTAMP_PATTERN)
    if components.null_count:
        dashed_cells = pc.replace_substring_regex(cells, _EAST_ASIAN_DATE_PATTERN, r"\1-\2-\3")
        components = pc.extract_regex(dashed_cells, _TIMESTAMP_PATTERN)
    check_timestamps_valid(table, cells, components.is_valid().to_numpy())
    date_codes, unique_dates = pd.factorize(pc.struct_field(components, "date").to_pandas())
    time_codes, unique_times = pd.factorize(pc.struct_field(components, "time_of_day").to_pandas())
    dates_ns = _parse_dates(table, cells, date_codes, pd.Series(unique_dates), day_first)
    times_ns, is_aware = _parse_times_of_day(table, cells, time_codes, pd.Series(unique_times))
    return dates_ns[date_codes] + times_ns[time_codes], is_aware[time_codes]


def check_timestamps_valid(
    table: RawTable, cells: pa.ChunkedArray, is_valid: NDArray[np.bool_]
) -> None:
    """Raise InputError for the first of `cells` where `is_valid` is false."""
    if not is_valid.all():
        row_index = int(is_valid.argmin())
        raise table.build_row_error(
            row_index,
            f"cannot read '{cells[row_index]}' as a timestamp. Write the whole column in one "
            "format, such as 2024-01-31 14:30:00.",
        )


def _parse_times_of_day(
    table: RawTable, cells: pa.ChunkedArray, time_codes: IntArray, unique_times: "pd.Series[str]"
) -> tuple[IntArray, NDArray[np.bool_]]:
    """Return nanoseconds since midnight minus the UTC offset, and whether an offset is given.

    Both arrays are parallel to `unique_times`, which `time_codes` indexes for each row.
    """
    normalised_times = unique_times.str.replace(
        _TIMEZONE_ABBREVIATION_PATTERN,
        lambda match: f"{_UTC_OFFSET_HOURS[match[0]]:+03}",
        regex=True,
    )
    # Tick files append the fraction of a second to HHMMSS with a space or with no separator.
    normalised_times = normalised_times.str.replace(r"^(\d{6}) ?(\d{3,9})$", r"\1.\2", regex=True)
    fields = normalised_times.str.extract(_TIME_OF_DAY_PATTERN)
    hour = _parse_numeric_field(fields["hour"])
    minute = _parse_numeric_field(fields["minute"])
    second = _parse_numeric_field(fields["second"])
    offset_hours = _parse_numeric_field(fields["offset_hours"])
    offset_minutes = _parse_numeric_field(fields["offset_minutes"])
    is_in_range = (hour <= 24) & (minute < 60) & (second < 60)
    is_valid = normalised_times.str.match(_TIME_OF_DAY_PATTERN) & is_in_range
    check_timestamps_valid(table, cells, is_valid.to_numpy()[time_codes])

    am_pm = fields["am_pm"].str.lower()
    pm_hours = np.where(am_pm == "pm", 12, 0)
    hour = np.where(am_pm.notna(), hour % 12 + pm_hours, hour)
    offset_sign = np.where(fields["sign"] == "-", -1, 1)
    total_offset_minutes = offset_sign * (60 * offset_hours + offset_minutes)
    total_minutes = 60 * hour + minute - total_offset_minutes
    times_ns = np.rint((total_minutes * 60 + second) * SECOND_NS)
    is_aware = (fields["utc"].notna() | fields["sign"].notna()).to_numpy()
    return times_ns.astype(np.int64), is_aware


def _parse_numeric_field(field: "pd.Series[str]") -> FloatArray:
    """Convert a regex group to floats, with 0 where the group did not match."""
    numbers = field.str.replace(",", ".").astype(float).fillna(0)
    return np.asarray(numbers, np.float64)


def _parse_dates(
    table: RawTable,
    cells: pa.ChunkedArray,
    date_codes: IntArray,
    unique_dates: "pd.Series[str]",
    day_first: bool | None,
) -> IntArray:
    """Return each of `unique_dates` in nanoseconds. `date_codes` indexes them for each row."""
    if day_first is None and "." in unique_dates[0]:
        day_first = True  # no locale uses month.day.year
    normalised_dates = unique_dates.str.replace(r"[-./, ]+", " ", regex=True)
    if normalised_dates.str.contains(r"[^0-9 ]").any():
        normalised_dates = normalised_dates.map(translate_month)
    candidates = [
        _apply_format(normalised_dates, date_format)
        for date_format in _list_date_formats(day_first)
    ]
    valid_masks = [candidate.between("1800", "2200").to_numpy() for candidate in candidates]
    best_index = int(np.argmax([is_valid.sum() for is_valid in valid_masks]))

    # 24/01/31 may also be year first. In the wrong field order, consecutive days span years.
    year_first_dates = _apply_format(normalised_dates, "%y %m %d")
    if year_first_dates.notna().all():
        best_span_days = _compute_span_days(candidates[best_index])
        if np.isnan(best_span_days) or best_span_days > 5 * _compute_span_days(year_first_dates):
            candidates = [year_first_dates]
            valid_masks = [year_first_dates.notna().to_numpy()]
            best_index = 0

    best_dates = candidates[best_index]
    check_timestamps_valid(table, cells, valid_masks[best_index][date_codes])
    for is_valid, candidate in zip(valid_masks, candidates, strict=True):
        if is_valid.all() and not candidate.equals(best_dates):
            is_different = (candidate != best_dates).to_numpy()
            row_index = int(is_different[date_codes].argmax())
            raise table.build_row_error(
                row_index,
                f"{cells[row_index]} could be day first or month first, and no other row "
                "disambiguates it. Add --set day_first=true or --set day_first=false.",
            )
    epoch_days: IntArray = best_dates.to_numpy().astype("M8[D]").astype(np.int64)
    return epoch_days * DAY_NS


def _apply_format(dates: "pd.Series[str]", date_format: str) -> "pd.Series[pd.Timestamp]":
    """Parse `dates`, with NaT for a mismatch. A format that fits none of a sample fits none."""
    sample = dates.iloc[:: len(dates) // _SAMPLE_DATE_COUNT + 1]
    if pd.to_datetime(sample, format=date_format, errors="coerce").isna().all():
        return pd.Series(np.full(len(dates), "NaT", "M8[us]"))
    return pd.to_datetime(dates, format=date_format, errors="coerce")


def _list_date_formats(day_first: bool | None) -> list[str]:
    date_formats = list(_UNAMBIGUOUS_FORMATS)
    if day_first is None or day_first:
        date_formats.extend(_DAY_FIRST_FORMATS)
    if not day_first:
        date_formats.extend(_MONTH_FIRST_FORMATS)
    return date_formats


def _compute_span_days(dates: "pd.Series[pd.Timestamp]") -> float:
    """Return the days from the earliest to the latest of `dates`, or NaN if all are NaT."""
    return (dates.max() - dates.min()) / pd.Timedelta(days=1)
