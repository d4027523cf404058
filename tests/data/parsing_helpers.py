"""Parse a text file without the later steps of loading."""

from engine.data.loading.source_reader import read_tables
from engine.data.loading.table_parsing import parse_tables
from engine.data_source import find_source
from engine.settings import Settings


def parse_text(directory, content, **overrides):
    """Return the ParsedTable of a file with `content`, and the repair messages."""
    path = directory / "bars.csv"
    path.write_text(content, encoding="utf-8-sig")
    settings = Settings(**overrides)
    repairs = []
    raw_tables = read_tables(find_source(str(path)), path.name, settings, repairs)
    (table,), _ = parse_tables(raw_tables, path.name, settings, repairs)
    return table, repairs
