"""Check that eval reproduces the training backtest, and report where and why it diverges."""

import hashlib
import json

import pandas as pd

from engine.schemas.checkpoint import CheckpointMetadata
from engine.schemas.manifest import FoldPlan, NormStats
from engine.schemas.results import Parity, compute_sharpe_gap
from engine.settings import Settings


def collect_backtest_inputs(
    settings: Settings, plan: FoldPlan, norm_stats: NormStats
) -> dict[str, str]:
    """Return every input that determines a backtest's fills, except the weights and the bars."""
    # A preset's 1 is 1.0 once the manifest has been read.
    tables = json.loads(settings.model_dump_json(include={"symbol_settings"}), parse_int=float)
    inputs = plan.apply_estimates(settings).model_dump(mode="json") | {
        "capital": plan.capital,
        "volatility": plan.volatility,
        "norm_stats": _hash_json(norm_stats.model_dump_json(exclude_defaults=True)),
        "symbol_settings": _hash_json(json.dumps(tables, sort_keys=True)),
    }
    return {name: str(value) for name, value in inputs.items()}


def _hash_json(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def find_first_mismatch_time(
    expected_fills: pd.DataFrame, actual_fills: pd.DataFrame
) -> pd.Timestamp | None:
    """Return the earliest time of a fill that is in only one frame, or None if all match."""
    unmatched_fills = pd.concat([expected_fills, actual_fills]).drop_duplicates(keep=False)
    return None if unmatched_fills.empty else unmatched_fills["time"].min()


def build_parity_report(
    metadata: CheckpointMetadata,
    eval_sharpe: float,
    eval_inputs: dict[str, str],
    mismatch_time: pd.Timestamp | None,
) -> Parity:
    """Compare an eval with the backtest in `metadata`, and list the inputs that differ."""
    differences = {}
    for name, saved_value in metadata.conditions.items():
        eval_value = eval_inputs.get(name, saved_value)
        if eval_value != saved_value:
            differences[name] = (saved_value, eval_value)
    return Parity(
        identical=mismatch_time is None,
        sharpe_gap=compute_sharpe_gap(metadata.backtest.sharpe, eval_sharpe),
        first_difference=mismatch_time,
        differences=differences,
    )
