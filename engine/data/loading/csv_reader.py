"""Read delimited text in blocks. Each header starts a section with its own column order."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

from engine.data.loading import raw_table
from engine.data.loading.column_selection import RequestedNames
from engine.data.loading.csv_layout import (
    DELIMITERS,
    MAX_SAMPLE_LINES,
    detect_layout,
    read_first_lines,
)
from engine.data.loading.csv_section import CsvSection
from engine.data.loading.raw_table import NoBarsError, RawTable, check_bar_limit
from engine.errors import InputError

MAX_LINE_BYTES = 2**20  # Arrow parses no line that is longer than its block size
_MAX_EXCESS_SKIPPED_LINES = 2**21  # twice the rows of a spreadsheet, which may export them all


def read_rows(
    file_name: str, rows: Iterable[Sequence[object]], requested_names: RequestedNames
) -> list[RawTable]:
    """Read spreadsheet or JSON `rows` by serialising them to CSV."""
    return read_delimited_text(file_name, _serialise_rows(rows), requested_names, ",")


def _serialise_rows(rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    buffer = io.StringIO()
    for row in rows:
        csv.writer(buffer).writerow(row)
        if buffer.tell() >= raw_table.BLOCK_BYTES:
            yield buffer.getvalue().encode()
            buffer = io.StringIO()
    yield buffer.getvalue().encode()


def read_delimited_text(
    file_name: str,
    blocks: Iterable[bytes],
    requested_names: RequestedNames,
    delimiters: str = DELIMITERS,
) -> list[RawTable]:
    """Read the UTF-8 `blocks` as string columns, and return one table for each section."""
    sections: list[CsvSection] = []
    section = None
    line_count = 0
    content = b""
    for block in _align_to_lines(file_name, blocks):
        content += block
        while content:
            if section is None:
                layout = detect_layout(content, delimiters, requested_names)
                if layout is None:
                    break
                delimiters = layout.delimiter
                section = CsvSection(file_name, layout, requested_names)
                sections.append(section)
                content = _skip_lines(content, layout.data_start)
                line_count += layout.data_start
            parsed_line_count, content = section.append_lines(content, line_count + 1)
            line_count += parsed_line_count
            if content:
                section = None
        check_bar_limit(line_count - MAX_SAMPLE_LINES, file_name)
        if not sections:
            raise NoBarsError(file_name)
        _check_skipped_line_count(file_name, line_count, sections)
        # A header at the end of a block stays in `content` until the next block supplies its rows.
        if len(content.splitlines()) > MAX_SAMPLE_LINES:
            raise InputError(
                f"{file_name}, row {line_count + 1:,}: found no bar in the {MAX_SAMPLE_LINES} "
                "rows after this header."
            )
    tables = [table for section in sections if len(table := section.build_table())]
    if not tables:
        raise NoBarsError(file_name)
    # A file is used or skipped as a whole.
    is_tentative = all(table.is_tentative for table in tables)
    return [replace(table, is_tentative=is_tentative) for table in tables]


def _check_skipped_line_count(file_name: str, line_count: int, sections: list[CsvSection]) -> None:
    data_row_count = sum(section.data_row_count for section in sections)
    skipped_line_count = line_count - data_row_count
    if skipped_line_count > data_row_count + _MAX_EXCESS_SKIPPED_LINES:
        raise InputError(
            f"{file_name} has {skipped_line_count:,} rows without values and only "
            f"{data_row_count:,} bars. Remove the rows without values."
        )


def _align_to_lines(file_name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the content of `blocks`, split only at line ends."""
    partial_line = b""
    is_first_line = True
    for block, next_block in pairwise(chain(filter(None, blocks), [b""])):
        if not next_block:
            yield partial_line + block
            return
        # A final \r may be the first half of \r\n.
        line_end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r", 0, -1) + 1)
        if line_end:
            yield b"".join([partial_line, memoryview(block)[:line_end]])
            partial_line = b""
            is_first_line = False
        partial_line += block[line_end:]
        if len(partial_line) <= MAX_LINE_BYTES:
            continue
        if is_first_line:
            raise NoBarsError(file_name)
        raise InputError(
            f"{file_name} has a line of over {MAX_LINE_BYTES:,} bytes; expected one bar a line."
        )


def _skip_lines(content: bytes, line_count: int) -> bytes:
    skipped_lines = read_first_lines(content, line_count)
    return content[sum(map(len, skipped_lines)) :]
