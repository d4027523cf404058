"""Convert plotext's ANSI output to Textual strips.

Parsing the whole output with Rich's `Text.from_ansi` takes longer than plotting it.
"""

import re
from functools import cache

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

# Escape codes and the text that they style. plotext resets the style after each segment.
_SEGMENT_PATTERN = re.compile(r"((?:\x1b\[[\d;]*m)*)([^\x1b]+)")
_TRAILING_RESET_PATTERN = re.compile(r"\x1b\[0m$", re.MULTILINE)


@cache
def _parse_style(escape_codes: str, base_style: Style) -> Style:
    style = base_style
    for span in Text.from_ansi(f"{escape_codes} ").spans:
        style += Style.parse(str(span.style))
    return style


def convert_ansi_to_strips(ansi_text: str, base_style: Style) -> list[Strip]:
    strips = []
    for line in _TRAILING_RESET_PATTERN.sub("", ansi_text).splitlines():
        segments = [
            Segment(text, _parse_style(escape_codes, base_style))
            for escape_codes, text in _SEGMENT_PATTERN.findall(line)
        ]
        strips.append(Strip(segments))
    return strips
