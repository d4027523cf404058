"""The records by which a run recognises the bars that it was trained on."""

import hashlib

from engine.data.bars import SECOND_NS, to_unix_nanoseconds
from engine.data.loading.loader import LoadResult
from engine.data_source import Source
from engine.schemas.base import TimeRange
from engine.schemas.manifest import DataRecord


def build_data_record(source: Source, load_result: LoadResult) -> DataRecord:
    bars = load_result.bars
    return DataRecord(
        source=source.name,
        label=source.label,
        simulated=source.simulated,
        fingerprint=bars.compute_fingerprint(),
        bars=len(bars),
        bar_seconds=bars.bar_duration_ns / SECOND_NS,
        span=TimeRange(start=bars.timestamps[0], end=bars.timestamps[-1]),
        timestamp_position=load_result.timestamp_position,
        symbol=bars.symbol,
        last_close=bars.close[-1],
    )


def combine_data_records(records_by_symbol: dict[str, DataRecord]) -> DataRecord:
    records = list(records_by_symbol.values())
    if len(records) == 1:
        return records[0]
    fingerprints = [(symbol, record.fingerprint) for symbol, record in records_by_symbol.items()]
    totals = {
        "fingerprint": hashlib.sha256(repr(fingerprints).encode()).hexdigest(),
        "bars": sum(record.bars for record in records),
        "span": TimeRange(
            start=min((record.span.start for record in records), key=to_unix_nanoseconds),
            end=max((record.span.end for record in records), key=to_unix_nanoseconds),
        ),
        "symbol": None,
        "last_close": None,
    }
    return records[0].model_copy(update=totals)
