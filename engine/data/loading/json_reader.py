"""Read the tables of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from engine.data.loading.column_selection import RequestedNames
from engine.data.loading.csv_reader import read_rows
from engine.data.loading.json_tables import extract_bar_rows, extract_largest_table
from engine.data.loading.raw_table import NoBarsError, RawTable, TentativeTableError
from engine.errors import InputError

_TABLE_START_PATTERN = re.compile(rb"\s{0,4096}[\[{]")
_NON_WHITESPACE_PATTERN = re.compile(r"\S")


def read_json(
    file_name: str, blocks: Iterable[bytes], requested_names: RequestedNames
) -> list[RawTable]:
    """Read the UTF-8 `blocks` as one JSON document or as JSON Lines."""
    try:
        documents = list(_decode_documents(_join_blocks(blocks)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file_name} is not valid JSON: {error}") from None
    root = documents[0] if len(documents) == 1 else documents
    try:
        bar_rows = extract_bar_rows(root)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the table in {file_name}: {error}") from None
    if bar_rows:
        return read_rows(file_name, bar_rows, requested_names)
    try:
        tables = read_rows(file_name, extract_largest_table(root), requested_names)
    except NoBarsError:
        raise
    except (InputError, ValueError, RecursionError) as error:
        cause = InputError(f"Cannot read the table in {file_name}: {error}")
        raise TentativeTableError(file_name, cause) from None
    return [replace(table, is_tentative=True) for table in tables]


def _join_blocks(blocks: Iterable[bytes]) -> str:
    """Return the text of `blocks`, cut short after a block that no JSON table can contain."""
    content = bytearray()
    for block in blocks:
        content += block
        if b"\0" in block or not _TABLE_START_PATTERN.match(content):
            break
    return content.decode()


def _decode_documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    offset = 0
    while match := _NON_WHITESPACE_PATTERN.search(text, offset):
        document, offset = decoder.raw_decode(text, match.start())
        yield document
