"""Modal dialogs: a single-key choice, and the help page."""

import math
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, ClassVar

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.containers import VerticalScroll
from textual.dom import DOMNode
from textual.screen import ModalScreen, Screen
from textual.widgets import Static


class ChoiceScreen(ModalScreen[str]):
    """A dialog that is dismissed with the pressed key of `choices`, or with None on cancel."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,n", "dismiss", "Cancel")]

    def __init__(self, question: str, choices: Mapping[str, str]) -> None:
        super().__init__()
        self._question = question
        self._choices = choices
        # A key typed before this dialog opens is routed to the previous screen, so `on_key` would
        # miss it. A binding receives it, because the app resolves bindings on the current screen.
        for key, description in choices.items():
            self._bindings.bind(key, f"dismiss({key!r})", description)

    def compose(self) -> ComposeResult:
        lines = [Text(self._question), Text()]
        for key, description in {**self._choices, "esc": "cancel"}.items():
            lines.append(Text.assemble((f"{key:>3}  ", "bold"), description))
        yield Static(Text("\n").join(lines), id="question")


def _is_foxhunt_binding(node: DOMNode, key: str) -> bool:
    """Return whether a Foxhunt class among the base classes of `node` binds `key`."""
    for node_class in type(node).__mro__:
        if not node_class.__module__.startswith("foxhunt_tui"):
            continue
        for binding in vars(node_class).get("BINDINGS", ()):
            if key in binding.key.split(","):
                return True
    return False


def list_active_bindings(screen: Screen[Any]) -> list[tuple[str, ActiveBinding]]:
    """Return Foxhunt's enabled bindings on `screen` with their key labels, one per description."""
    bindings_by_description: dict[str, tuple[str, ActiveBinding]] = {}
    for key, active_binding in screen.active_bindings.items():
        if active_binding.enabled and _is_foxhunt_binding(active_binding.node, key):
            binding = active_binding.binding
            key_label = screen.app.get_key_display(binding)
            bindings_by_description.setdefault(binding.description, (key_label, active_binding))
    return list(bindings_by_description.values())


class HelpScreen(ModalScreen[None]):
    """The key bindings and the `HELP` text of `source_screen`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "Close")]

    def __init__(self, source_screen: Screen[Any]) -> None:
        super().__init__()
        self._help_text = source_screen.HELP or ""
        self._key_descriptions = [
            (key_label, active_binding.binding.description)
            for key_label, active_binding in list_active_bindings(source_screen)
        ]
        self._key_descriptions += [("tab", "Next pane"), ("^p", "Command palette")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(id="help") as container:
            container.border_title = "Help"
            container.border_subtitle = "esc closes"
            yield Static(Group(self._build_key_table(), "", Text(self._help_text)))

    def _build_key_table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for _ in range(2):
            table.add_column(style="bold", justify="right")
            table.add_column(min_width=22)
        row_count = math.ceil(len(self._key_descriptions) / 2)
        left_entries = self._key_descriptions[:row_count]
        right_entries = self._key_descriptions[row_count:]
        for left_entry, right_entry in zip_longest(left_entries, right_entries, fillvalue=("", "")):
            table.add_row(*map(Text, (*left_entry, *right_entry)))
        return table
