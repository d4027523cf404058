"""Store the test days and daily returns of every evaluation, in the user's state directory."""

from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from engine.array_types import FloatArray
from engine.storage.user_state import append_entry, read_entries

EVALUATIONS_FILE = "evaluations.jsonl"
FORMAT_1_EVALUATIONS_FILE = "looks.jsonl"  # its entries have days but no returns
DAY_HASH_DTYPE = "<u4"
RETURN_DTYPE = "<f2"


@dataclass(frozen=True)
class EvaluationRecord:
    key: str  # identifies the run and the settings that its evaluation overrode
    day_hashes: NDArray[np.uint32]
    returns: NDArray[np.float16] | None  # one per day hash, in an arbitrary unit

    def has_same_values(self, other: "EvaluationRecord") -> bool:
        """Return whether both records hold the same returns on the same days."""
        if self.returns is None or other.returns is None:
            return False
        has_same_days = np.array_equal(self.day_hashes, other.day_hashes)
        return has_same_days and np.array_equal(self.returns, other.returns)


def hash_day(day: int, close: float) -> int:
    """Identify a day by its date and close, so that it matches regardless of its source file."""
    return crc32(f"{day} {close:.7g}".encode())


def build_record(
    key: str, days: list[int], closes: list[float], returns: FloatArray
) -> EvaluationRecord:
    day_hashes = [hash_day(day, close) for day, close in zip(days, closes, strict=True)]
    # Only correlations are computed from stored returns, so scaled 16-bit floats suffice.
    scaled_returns = returns / (np.abs(returns).max() or 1)
    return EvaluationRecord(
        key, np.array(day_hashes, DAY_HASH_DTYPE), scaled_returns.astype(RETURN_DTYPE)
    )


def append_record(record: EvaluationRecord) -> None:
    assert record.returns is not None
    entry = {
        "run": record.key,
        "days": b64encode(record.day_hashes.tobytes()).decode(),
        "returns": b64encode(record.returns.tobytes()).decode(),
    }
    append_entry(EVALUATIONS_FILE, entry)


def read_records() -> list[EvaluationRecord]:
    """Return the stored records, oldest first, skipping entries that are damaged or foreign."""
    parser_by_file = {
        FORMAT_1_EVALUATIONS_FILE: _parse_format_1_entry,
        EVALUATIONS_FILE: _parse_entry,
    }
    records = []
    for file_name, parse_entry in parser_by_file.items():
        for entry in read_entries(file_name):
            if isinstance(entry.get("run"), str):
                with suppress(KeyError, TypeError, ValueError, OverflowError):
                    records.append(parse_entry(entry))
    return records


def _parse_format_1_entry(entry: dict[str, Any]) -> EvaluationRecord:
    return EvaluationRecord(entry["run"], np.fromiter(entry["days"], DAY_HASH_DTYPE), None)


def _parse_entry(entry: dict[str, Any]) -> EvaluationRecord:
    day_hashes = np.frombuffer(b64decode(entry["days"]), DAY_HASH_DTYPE)
    returns = np.frombuffer(b64decode(entry["returns"]), RETURN_DTYPE)
    if len(returns) != len(day_hashes) or not np.isfinite(returns).all():
        raise ValueError(f"expected {len(day_hashes)} finite returns")
    return EvaluationRecord(entry["run"], day_hashes, returns)
