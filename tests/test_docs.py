"""The documentation's examples run, and its relative links resolve."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import SMALL_RUN_FLAGS, run_cli

REPOSITORY_ROOT = Path(__file__).parent.parent
README_PATH = REPOSITORY_ROOT / "README.md"
PAGE_PATHS = [README_PATH, *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
COMMAND_PATTERN = re.compile(r"^    foxhunt-tui (\w.*?)(?: +#.*)?$", re.MULTILINE)
LINK_PATTERN = re.compile(r"\]\(([\w./]*)#?([\w-]*)\)")
HEADING_PATTERN = re.compile(r"^#+ (.*)", re.MULTILINE)


def test_readme_commands_succeed(bars_frame, bars_csv_path, tmp_path):
    (tmp_path / "es.csv").symlink_to(bars_csv_path)
    bars_frame.to_csv(tmp_path / "later.csv", index=False)
    extra_flags_by_command = {
        "train": SMALL_RUN_FLAGS,
        "hyperopt": [*SMALL_RUN_FLAGS, "--trials=2"],
    }
    command_lines = COMMAND_PATTERN.findall(README_PATH.read_text())
    assert len(command_lines) >= 6
    for command, *arguments in map(shlex.split, command_lines):
        extra_flags = extra_flags_by_command.get(command, [])
        process = run_cli(command, *arguments, *extra_flags, cwd=tmp_path)
        assert process.returncode == 0, process.stderr
        assert process.stdout, process.stderr


def test_python_example_prints_verdict(tmp_path):
    page_text = (REPOSITORY_ROOT / "docs/python.md").read_text()
    (example_code,) = re.findall(r"```python\n(.*?)```", page_text, re.DOTALL)
    fast_code = example_code.replace("epochs=2", "epochs=1, updates_per_epoch=20")
    stdout = subprocess.check_output([sys.executable, "-c", fast_code], cwd=tmp_path, text=True)
    assert stdout.startswith(("edge", "no_evidence"))


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda page_path: page_path.name)
def test_page_links_resolve_to_files_and_headings(page_path):
    for relative_path, anchor in LINK_PATTERN.findall(page_path.read_text()):
        target_path = page_path.parent / (relative_path or page_path.name)
        headings = HEADING_PATTERN.findall(target_path.read_text())
        heading_anchors = [re.sub(r"\W+", "-", heading.lower()) for heading in headings]
        assert anchor in ["", *heading_anchors]
