"""The report's header, whose hash proves that a copy at any path is unmodified."""

import hashlib
from functools import partial
from pathlib import Path

from engine.storage.output_files import OutputFile
from engine.storage.run_directory import RunDirectory

REPORT_MARKER = b"<!doctype html>\n<!-- Foxhunt report -->\n"
DEFAULT_REPORT_NAME = "report.html"


def add_report_header(page: bytes) -> bytes:
    page_hash = hashlib.sha256(page).hexdigest()
    return REPORT_MARKER + f"<!-- sha256 {page_hash} -->\n".encode() + page


def get_report_file(run_directory: RunDirectory, output_path: Path | None) -> OutputFile:
    """Return the file at `output_path`, by default report.html in the run."""
    default_path = run_directory.path / DEFAULT_REPORT_NAME
    verify_content = partial(_is_unmodified_report, run_directory)
    return OutputFile(output_path or default_path, "an earlier report", verify_content)


def _is_unmodified_report(run_directory: RunDirectory, resolved_path: Path) -> bool:
    with resolved_path.open("rb") as file:
        if file.read(len(REPORT_MARKER)) != REPORT_MARKER:
            return False
        first_line = file.readline()
        page = file.read()
    if REPORT_MARKER + first_line + page == add_report_header(page):
        return True
    # A format 1 report has no hash, so its marker is trusted only at the default path.
    is_format1_report = first_line == b'<html lang="en">\n' and page.endswith(b"</html>")
    is_default_path = resolved_path == run_directory.path.resolve() / DEFAULT_REPORT_NAME
    return is_format1_report and is_default_path
