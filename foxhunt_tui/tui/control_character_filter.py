"""Keep the control characters in user-supplied text from reaching the terminal."""

import re

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from engine.text import CONTROL_CHARACTER_PATTERN

CONTROL_CHARACTER_REGEX = re.compile(CONTROL_CHARACTER_PATTERN)


class ControlCharacterFilter(LineFilter):
    """Replaces each control character in a rendered line with text of the same width."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        if not CONTROL_CHARACTER_REGEX.search("".join([segment.text for segment in segments])):
            return segments
        return [
            Segment(CONTROL_CHARACTER_REGEX.sub(_get_replacement, text), style, control)
            for text, style, control in segments
        ]


def _get_replacement(match: re.Match[str]) -> str:
    return "\N{REPLACEMENT CHARACTER}" * cell_len(match[0])


CONTROL_CHARACTER_FILTER = ControlCharacterFilter()
