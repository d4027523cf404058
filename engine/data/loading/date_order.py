"""Determine from the rows of all symbols whether the dates of a table are day-first."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from engine.data.loading.raw_table import RawTable

_DATE_PATTERN = r"^(?:[A-Za-z]+,? )?(?P<first>\d\d?)[-/ ](?P<second>\d\d?)[-/ ]\d\d"
_MONTH_COUNT = 12


def infer_day_first(table: RawTable) -> bool | None:
    """Return whether a date such as 01/02/2024 is day-first, or None if no row shows it."""
    for column in table.columns:
        if not re.match(_DATE_PATTERN, str(column[0].as_py())):
            continue
        fields = pc.extract_regex(pc.unique(column.cast(pa.string())), _DATE_PATTERN).drop_null()
        has_day_first, has_day_second = (
            pc.max(pc.struct_field(fields, name).cast(pa.int8())).as_py() > _MONTH_COUNT
            for name in ("first", "second")
        )
        return bool(has_day_first) if has_day_first != has_day_second else None
    return None
