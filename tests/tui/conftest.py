import shutil

import pytest

from engine.storage.run_directory import RunDirectory
from engine.storage.run_index import update_run_summary


@pytest.fixture
def two_runs(trained_run, runs_root):
    """Create a finished run, `px[usd]`, and an older interrupted run, `other`, with gamma 0.5."""

    def copy_run(name, created):
        directory = RunDirectory(shutil.copytree(trained_run.directory.path, runs_root / name))
        update_run_summary(directory, created=created, data=f"[/bold]{name}")
        return directory

    copy_run("px[usd]", "2024-02-02")
    interrupted_run = copy_run("other", "2024-02-01")
    manifest_text = interrupted_run.manifest.read_text()
    interrupted_run.manifest.write_text(manifest_text.replace('"gamma": null', '"gamma": 0.5'))
    update_run_summary(interrupted_run, status="running", verdict=None)
