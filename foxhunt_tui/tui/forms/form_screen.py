"""A modal form of single-line fields, with each validation error beside its field."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Static

from engine.errors import InputError
from foxhunt_tui.tui.screens.chart_screen import create_footer

FormValues = dict[str, Any]

MAX_INTEGER_DIGITS = 9


@dataclass(frozen=True)
class FormField:
    """One input of a form.

    `parse` converts the input's text to a value, or raises InputError. A value of None is omitted
    from the form's values. A non-empty `heading` starts a group of fields.
    """

    name: str
    initial_text: str
    hint: str
    parse: Callable[[str], Any]
    placeholder: str = ""
    heading: str = ""
    is_wide: bool = False  # whether the input fills the line, with the hint below it


class FormInput(Input):
    """An input that binds enter itself, so that enter is handled after the keys typed before it.

    A priority binding on the screen would run before those keys reach the input.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit", "Confirm")]


class FormScreen(ModalScreen[Any]):
    """A form that is dismissed with `build_result(values)`, or with None if it is cancelled.

    `format_preview(values)` is displayed below the fields and updated on each edit.
    """

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,tab", "app.focus_next", "Next field", priority=True),
        Binding("up,shift+tab", "app.focus_previous", "Previous field", priority=True),
        Binding("escape", "dismiss", "Cancel"),
    ]

    def __init__(
        self,
        title: str,
        fields: list[FormField],
        build_result: Callable[[FormValues], object] = dict,
        format_preview: Callable[[FormValues], str] | None = None,
    ) -> None:
        super().__init__()
        self._form_title = title
        self._build_result = build_result
        self._format_preview = format_preview
        self._fields = {field.name: field for field in fields}
        self._input_texts = {field.name: field.initial_text for field in fields}

    def compose(self) -> ComposeResult:
        with Vertical(id="form") as container:
            container.border_title = self._form_title
            with VerticalScroll(id="fields", can_focus=False):
                for name, field in self._fields.items():
                    if field.heading:
                        yield Label(field.heading, classes="heading")
                    with Horizontal(classes="field wide" if field.is_wide else "field"):
                        yield Label(name.ljust(self._compute_label_width(name)))
                        yield FormInput(
                            field.initial_text, field.placeholder, id=name, compact=True
                        )
                        yield Label(Text(field.hint), id=f"{name}-hint", classes="hint")
            yield Static(id="form-message")
        yield create_footer()

    def _compute_label_width(self, field_name: str) -> int:
        """Return the label's width. Fields above the first heading align only with each other."""
        all_names = list(self._fields)
        leading_names = list(takewhile(lambda name: not self._fields[name].heading, all_names))
        aligned_names = leading_names if field_name in leading_names else all_names
        return 1 + max(map(len, aligned_names))

    def on_mount(self) -> None:
        self._update_preview()

    def on_input_changed(self, event: Input.Changed) -> None:
        field_name = str(event.input.id)
        if self._input_texts[field_name] != event.value:
            self._input_texts[field_name] = event.value
            self._set_field_error(field_name, None)
            self._update_preview()

    def _update_preview(self) -> None:
        message_widget = self.query_one("#form-message", Static)
        message_widget.display = bool(self._format_preview)
        self.remove_class("has-error")
        if not self._format_preview:
            return
        values, _ = self._parse_fields()
        with suppress(InputError):
            message_widget.update(Text(self._format_preview(values)))

    def _set_field_error(self, field_name: str, error_message: str | None) -> None:
        """Show `error_message` beside the field, or the field's hint if it is None."""
        label = self.query_one(f"#{field_name}-hint", Label)
        text = f"✘ {error_message}" if error_message else self._fields[field_name].hint
        label.update(Text(text))
        label.set_class(bool(error_message), "error")

    def _parse_fields(self) -> tuple[FormValues, dict[str, str]]:
        """Return the values of the valid fields and the error messages of the invalid ones."""
        values = {}
        error_messages = {}
        for name, field in self._fields.items():
            try:
                value = field.parse(self._input_texts[name].strip())
            except InputError as error:
                error_messages[name] = str(error)
                continue
            if value is not None:
                values[name] = value
        return values, error_messages

    def on_input_submitted(self) -> None:
        self._input_texts = {str(widget.id): widget.value for widget in self.query(Input)}
        values, error_messages = self._parse_fields()
        for field_name, error_message in error_messages.items():
            self._set_field_error(field_name, error_message)
        if error_messages:
            first_invalid_name = next(iter(error_messages))
            self.query_one(f"#{first_invalid_name}").focus()
            return
        try:
            self.dismiss(self._build_result(values))
        except InputError as error:
            message_widget = self.query_one("#form-message", Static)
            self.add_class("has-error")
            message_widget.display = True
            message_widget.update(Text(f"✘ {error}"))
            if self.focused:
                self.call_after_refresh(self.focused.scroll_visible)


def parse_positive_int(text: str, maximum: int) -> int:
    """Return `text` as an integer from 1 to `maximum`, or raise InputError."""
    is_integer = text.isdecimal() and len(text) <= MAX_INTEGER_DIGITS
    if not (is_integer and 1 <= int(text) <= maximum):
        raise InputError(f"Expected an integer from 1 to {maximum:,}, found {text!r}.")
    return int(text)
