"""Find the timestamp column of a table with a header, and a separate time-of-day column."""

import re

from engine.data.loading.column_names import (
    find_columns_by_alias,
    find_columns_by_keyword,
    split_tokens,
)

_TIME_OF_DAY_PATTERN = re.compile(r"\d{1,2}:\d{2}.*|\d{1,6}")


def find_timestamp_columns(
    column_names: list[str], row: list[str], used_indices: list[int], assigned_index: int | None
) -> tuple[int | None, int | None]:
    """Return the index of the timestamp column and of the time-of-day column, or None for each.

    `row` is a sample row, `used_indices` are columns with other roles, and `assigned_index` is the
    timestamp column if the `columns` setting names it.
    """
    date_alias_indices = find_columns_by_alias("date", column_names)
    named_indices = [
        *find_columns_by_keyword("time", column_names),
        *date_alias_indices,
        *find_columns_by_alias("time", column_names),
    ]
    candidates = [index for index in dict.fromkeys(named_indices) if index not in used_indices]
    candidates_with_digits = [index for index in candidates if re.search(r"\d", row[index])]
    candidates = candidates_with_digits or candidates
    short_indices = [index for index in candidates if _TIME_OF_DAY_PATTERN.fullmatch(row[index])]
    if short_indices == candidates:
        # With no other date column, 45322 under a "date" header is a spreadsheet serial date.
        short_indices = [
            index
            for index in candidates
            if "date" not in column_names[index].lower() and index not in date_alias_indices
        ]
    date_indices = [index for index in candidates if index not in short_indices]
    if assigned_index is not None:
        timestamp_index: int | None = assigned_index
    elif date_indices:
        timestamp_index = date_indices[0]
    else:
        timestamp_index = _find_unnamed_index_column(column_names, row, used_indices)
    if timestamp_index is None:
        return None, None

    timestamp = row[timestamp_index].removesuffix("00:00:00")
    if re.search(r"\d:\d|\d{9}", timestamp):
        return timestamp_index, None
    for index in short_indices:
        tokens = split_tokens(column_names[index])
        is_day_number = "day" in tokens and "time" not in tokens
        if index != timestamp_index and not is_day_number:
            return timestamp_index, index
    return timestamp_index, None


def _find_unnamed_index_column(
    column_names: list[str], row: list[str], used_indices: list[int]
) -> int | None:
    """Return the column of a DataFrame index saved without a name, unless it is a row counter."""
    for index in reversed(range(len(column_names))):
        is_frame_index = index == 0 or column_names[index].startswith("__index")
        is_row_counter = bool(re.fullmatch(r"\d{1,7}", row[index]))
        has_digits = bool(re.search(r"\d", row[index]))
        if is_frame_index and has_digits and not is_row_counter and index not in used_indices:
            return index
    return None
