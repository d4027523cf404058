"""Convert documents of an earlier format to the current one, in memory."""

from typing import Any

from engine.schemas.manifest import FORMAT_VERSION, Manifest
from engine.settings import Settings

# For each setting that format 2 added, the value that reproduces format 1.
FORMAT_1_SETTINGS: dict[str, Any] = {
    "columns": None,
    "timestamp_position": "start",
    "session_start": "00:00",
    "adjust_prices": False,
    "repair_bad_prints": False,
    "trusted_features": [],
    "indicators": {},
    "joins": {},
    "borrow_rate": 0.0,
    "funding_rate": 0.0,
    "long_only": False,
    "market_neutral": False,
    "symbols": [],
    "symbols_in_file_names": False,
    "symbol_settings": {},
    "currency": None,
    "flat_overnight": False,
    "log_conviction": 0.0,
    "min_improvement": 0.0,
}
# The defaults of format 1. Its manifests and study signatures state them; its best.toml does not.
FORMAT_1_WINDOW_SETTINGS = {"train_months": 12.0, "test_months": 3.0}


def migrate_manifest(manifest: Manifest) -> Manifest:
    if manifest.format_version == FORMAT_VERSION:
        return manifest
    settings = Settings.model_validate(manifest.settings.model_dump() | FORMAT_1_SETTINGS)
    return manifest.model_copy(update={"format_version": FORMAT_VERSION, "settings": settings})


def migrate_study_signature(signature: dict[str, Any]) -> dict[str, Any]:
    """Complete the settings that a study's workers must share. Format 2 already has them all."""
    return FORMAT_1_SETTINGS | signature


def migrate_best_settings(setting_values: dict[str, object]) -> dict[str, object]:
    """Complete the window lengths of a best.toml, which `tuned_until` identifies.

    Format 2 already states both. Any other config file is returned unchanged.
    """
    if "tuned_until" not in setting_values:
        return setting_values
    return FORMAT_1_WINDOW_SETTINGS | setting_values
