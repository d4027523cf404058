"""The settings that a new run stores."""

import pandas as pd

from engine.data_source import find_source
from engine.runs.training_bars import load_training_bars
from engine.settings import Settings
from engine.storage.run_directory import RunDirectory
from engine.training.run_setup import create_manifest


def test_stored_run_keeps_session_inferred_from_breaks(bars_frame, tmp_path):
    times = pd.date_range("2024-01-01", periods=20_000, freq="5min")
    times = times[times.hour != 16]  # CME's daily break, in Chicago time without a zone
    path = tmp_path / "bars.csv"
    bars_frame[: len(times)].assign(timestamp=times).to_csv(path, index=False)
    settings = Settings(instrument="ES", device="cpu")
    manifest, panel = create_manifest(find_source(str(path)), settings, lambda _: None, None)

    assert panel.listings[0].bars.session_start == "17:00"
    (stored_bars,) = load_training_bars(RunDirectory(tmp_path), manifest).values()
    assert stored_bars.session_start == "17:00"
