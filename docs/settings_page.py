"""`python -m docs.settings_page` regenerates settings.md from the fields of `Settings`."""

from pathlib import Path

from pydantic.fields import FieldInfo

from engine.settings import Settings, get_search_range
from foxhunt_tui.formatting.value_text import format_setting_value

PAGE_PATH = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

Give settings as `--set KEY=VALUE`, or as top-level keys of a TOML file with `--config FILE`.
`--set` overrides the file, and an option such as `--seed` overrides both. A default of `auto` is
derived from the data or taken from the instrument's preset. *Searched* is the range that
[hyperopt](search.md) explores; for a default of `auto`, it explores the part around the
derived value.

`python -m docs.settings_page` generates this page from `engine/settings.py`.

| Setting | Default | Range | Searched | Meaning |
|---|---|---|---|---|
"""
COMPARISON_SYMBOLS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def _format_bounds(field: FieldInfo) -> str:
    bounds = []
    for constraint in field.metadata:
        for operator_name, symbol in COMPARISON_SYMBOLS.items():
            if hasattr(constraint, operator_name):
                bounds.append(f"{symbol} {getattr(constraint, operator_name):,}")
    return ", ".join(bounds)


def render_settings_page() -> str:
    rows = []
    for name, field in Settings.model_fields.items():
        default = "auto" if field.default is None else format_setting_value(field.default)
        bounds = _format_bounds(field)
        search_range = " to ".join(f"{bound:,g}" for bound in get_search_range(name) or ())
        rows.append(f"| `{name}` | {default} | {bounds} | {search_range} | {field.description} |\n")
    return INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    PAGE_PATH.write_text(render_settings_page(), encoding="utf-8")
