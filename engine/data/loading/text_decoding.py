"""Convert a stream of text to UTF-8, one block at a time."""

import codecs
from collections.abc import Iterable, Iterator

from engine.errors import InputError

# A header has too few letters to tell more code pages apart: each further one is chosen for Western
# European files. In another code page only the names are garbled, since the numbers are ASCII.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "gb18030"),
)


def convert_to_utf8(file_name: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `blocks` as UTF-8. The first block that is not ASCII text determines the encoding."""
    decoder = None
    for block in blocks:
        if decoder is None and block.isascii() and b"\0" not in block:
            yield block
            continue
        decoder = decoder or _create_decoder(file_name, block)
        yield decoder.decode(block).encode()


def _create_decoder(file_name: str, block: bytes) -> codecs.IncrementalDecoder:
    import chardet  # slow to import, and most files are ASCII

    encoding = chardet.detect(block, max_bytes=len(block), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(
            f"{file_name} is not text: no character encoding matches its content. "
            "Export the bars as CSV or Parquet."
        )
    return codecs.getincrementaldecoder(encoding)(errors="replace")
