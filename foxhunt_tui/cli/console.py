"""A Rich console that prints user-supplied text without interpreting it."""

import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from engine.text import escape_control_characters
from foxhunt_tui.cli.standard_streams import get_unescaped_stream

MIN_PIPE_WIDTH = 160


class EscapingConsole(Console):
    """A console that escapes the control characters in all text, at any depth of nesting."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(escape_control_characters(text), **options)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        if isinstance(renderable, Text):
            renderable = _escape_styled_text(renderable)
        return super().render(renderable, options)


def _escape_styled_text(text: Text) -> Text:
    escaped_string = escape_control_characters(text.plain)
    if escaped_string == text.plain:
        return text

    def shift_offset(offset: int) -> int:
        return len(escape_control_characters(text.plain[:offset]))

    escaped_text = text.blank_copy(escaped_string)
    for start, end, style in text.spans:
        escaped_text.stylize(style, shift_offset(start), shift_offset(end))
    return escaped_text


def create_plain_console(stderr: bool = False) -> Console:
    """Return an EscapingConsole with markup, emoji codes and highlighting disabled."""
    stream = get_unescaped_stream(sys.stderr if stderr else sys.stdout)
    console = EscapingConsole(file=stream, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, MIN_PIPE_WIDTH)
    return console
