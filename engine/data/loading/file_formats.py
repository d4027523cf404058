"""Read the tables in a file. The file extension selects the decompressor and the reader."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any
from xml.parsers.expat import ExpatError

import databento_dbn
import fsspec
import pyarrow as pa
import pyarrow.dataset
import python_calamine

from engine.data.csv_export import TRADES_HEADER
from engine.data.loading import raw_table
from engine.data.loading.byte_streams import (
    StreamOpener,
    iterate_checked_blocks,
    open_seekable,
)
from engine.data.loading.column_selection import RequestedNames, select_column_indices
from engine.data.loading.csv_reader import read_delimited_text, read_rows
from engine.data.loading.json_reader import read_json
from engine.data.loading.raw_table import (
    NoBarsError,
    RawTable,
    convert_arrow_table,
    fill_unread_columns,
)
from engine.data.loading.text_decoding import convert_to_utf8
from engine.data.loading.workbook_reader import iterate_sheets
from engine.data_source import is_data_file
from engine.errors import InputError

ReadResults = Iterator[RawTable | NoBarsError]
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_COMPRESSION_BY_TAR_EXTENSION = {
    ".tgz": ".gz",
    ".tbz": ".bz2",
    ".tbz2": ".bz2",
    ".txz": ".xz",
    ".tzst": ".zst",
}
_READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,  # raised for a password-protected archive
    ValueError,
    KeyError,  # raised for a missing part of a workbook
    SyntaxError,  # raised for invalid XML in a workbook
    ExpatError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
    python_calamine.CalamineError,
    databento_dbn.DBNError,
)


def read_file(path: Path, requested_names: RequestedNames) -> ReadResults:
    """Yield a RawTable or a NoBarsError for `path`, or for each of its members or sheets."""
    try:
        raw_table.check_size_limit(path.stat().st_size, path.name)
        yield from _read_stream(path.name, lambda: path.open("rb"), requested_names)
    except _READ_ERRORS as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None


def _read_stream(
    file_name: str, open_stream: StreamOpener, requested_names: RequestedNames
) -> ReadResults:
    lowercase_path = PurePath(file_name.lower())
    extension = lowercase_path.suffix
    if extension in _COMPRESSION_BY_TAR_EXTENSION:
        open_stream = partial(_decompress, open_stream, _COMPRESSION_BY_TAR_EXTENSION[extension])
        extension = ".tar"
    elif extension in _DECOMPRESSORS:
        open_stream = partial(_decompress, open_stream, extension)
        extension = lowercase_path.with_suffix("").suffix
    if extension in (".zip", ".tar"):
        with open_seekable(file_name, open_stream) as stream:
            protocol = extension.removeprefix(".")
            yield from _read_archive(file_name, stream, protocol, requested_names)
    elif extension in (".xlsx", ".xlsm", ".xls", ".ods"):
        with open_seekable(file_name, open_stream) as stream:
            for sheet_label, rows in iterate_sheets(file_name, stream):
                sheet_name = sheet_label.removeprefix(file_name).strip(" ()")
                results = _call_reader(read_rows, sheet_label, rows, requested_names)
                yield from _prefix_paths(results, (sheet_name,) if sheet_name else ())
    else:
        reader = _READERS_BY_EXTENSION.get(extension, _read_text_file)
        yield from _call_reader(reader, file_name, open_stream, requested_names)


@contextmanager
def _decompress(open_stream: StreamOpener, extension: str) -> Iterator[IO[bytes]]:
    with open_stream() as stream:
        yield _DECOMPRESSORS[extension](stream)


def _call_reader(reader: Callable[..., list[RawTable]], *arguments: object) -> ReadResults:
    """Yield the tables of `reader(*arguments)`, or the NoBarsError that it raises."""
    try:
        yield from reader(*arguments)
    except NoBarsError as error:
        yield error.with_traceback(None)


def _read_archive(
    file_name: str, stream: IO[bytes], protocol: str, requested_names: RequestedNames
) -> ReadResults:
    archive = fsspec.filesystem(protocol, fo=stream, skip_instance_cache=True)
    member_sizes = {member: archive.size(member) for member in archive.find("")}
    raw_table.check_size_limit(sum(member_sizes.values()), file_name)
    for member in sorted(member_sizes):
        member_path = PurePath(member)
        if is_data_file(member_path) or len(member_sizes) == 1:
            # A single member often has the archive's own name, and is then plain text.
            member_name = member_path.stem if member_path.name == file_name else member_path.name
            results = _read_stream(member_name, partial(archive.open, member), requested_names)
            yield from _prefix_paths(results, member_path.parts)


def _prefix_paths(results: ReadResults, parts: tuple[str, ...]) -> ReadResults:
    for result in results:
        yield result if isinstance(result, NoBarsError) else result.prefix_paths(parts)


def _read_text_file(
    file_name: str, open_stream: StreamOpener, requested_names: RequestedNames
) -> list[RawTable]:
    blocks = iterate_checked_blocks(file_name, open_stream, has_one_bar_per_line=True)
    first_block = next(blocks, b"")
    # A --trades export would otherwise be parsed as prices.
    if first_block.startswith(TRADES_HEADER.encode()):
        raise NoBarsError(file_name)
    utf8_blocks = convert_to_utf8(file_name, chain([first_block], blocks))
    return read_delimited_text(file_name, utf8_blocks, requested_names)


def _read_json_file(
    file_name: str, open_stream: StreamOpener, requested_names: RequestedNames
) -> list[RawTable]:
    blocks = iterate_checked_blocks(file_name, open_stream, has_one_bar_per_line=False)
    return read_json(file_name, convert_to_utf8(file_name, blocks), requested_names)


def _read_columnar_file(
    file_format: pyarrow.dataset.FileFormat,
    file_name: str,
    open_stream: StreamOpener,
    requested_names: RequestedNames,
) -> list[RawTable]:
    with open_seekable(file_name, open_stream) as stream:
        fragment = file_format.make_fragment(pa.PythonFile(stream, mode="r"))
        raw_table.check_bar_limit(fragment.count_rows(), file_name)
        column_names = fragment.physical_schema.names
        column_indices = select_column_indices(column_names, requested_names)
        selected_columns = fragment.to_table(columns=[column_names[i] for i in column_indices])
    table = convert_arrow_table(file_name, selected_columns)
    columns_by_index = dict(zip(column_indices, table.columns, strict=True))
    columns = fill_unread_columns(columns_by_index, len(column_names))
    return [replace(table, column_names=column_names, columns=columns)]


def _read_dbn_file(
    file_name: str, open_stream: StreamOpener, requested_names: RequestedNames
) -> list[RawTable]:
    csv_blocks = _transcode_dbn_to_csv(file_name, open_stream)
    return read_delimited_text(file_name, csv_blocks, requested_names, ",")


def _transcode_dbn_to_csv(file_name: str, open_stream: StreamOpener) -> Iterator[bytes]:
    csv_buffer = io.BytesIO()
    encoding = databento_dbn.Encoding("csv")
    compression = databento_dbn.Compression("none")
    transcoder = databento_dbn.Transcoder(csv_buffer, encoding, compression, pretty_ts=False)
    for block in iterate_checked_blocks(file_name, open_stream, has_one_bar_per_line=False):
        transcoder.write(block)
        transcoder.flush()
        yield csv_buffer.getvalue()
        csv_buffer.seek(0)
        csv_buffer.truncate()
    trailing_byte_count = len(transcoder.buffer())
    if trailing_byte_count:
        raise InputError(
            f"{file_name} is truncated: its last {trailing_byte_count} bytes are not a "
            "complete record."
        )


_read_parquet_file = partial(_read_columnar_file, pyarrow.dataset.ParquetFileFormat())
_read_feather_file = partial(_read_columnar_file, pyarrow.dataset.IpcFileFormat())
_READERS_BY_EXTENSION: dict[str, Callable[[str, StreamOpener, RequestedNames], list[RawTable]]] = {
    ".json": _read_json_file,
    ".jsonl": _read_json_file,
    ".ndjson": _read_json_file,
    ".parquet": _read_parquet_file,
    ".pq": _read_parquet_file,
    ".feather": _read_feather_file,
    ".arrow": _read_feather_file,
    ".dbn": _read_dbn_file,
}
