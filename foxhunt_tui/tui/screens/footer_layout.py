"""Hide the least needed keys from a footer that is wider than the terminal."""

from dataclasses import replace
from typing import Any

from textual.app import App
from textual.binding import ActiveBinding

# In the order in which they are hidden. The help page and the palette still list them.
OPTIONAL_ACTIONS = ("toggle_zoom", "navigate_back", "show_diagnosis", "step_epoch")


def _compute_footer_width(bindings: dict[str, ActiveBinding], app: App[Any]) -> int:
    """Return the width of a compact footer, in which a group's keys share one description."""
    keys_by_description: dict[str, dict[str, str]] = {}
    for active_binding in bindings.values():
        binding = active_binding.binding
        if binding.show:
            description = binding.group.description if binding.group else binding.description
            key_by_action = keys_by_description.setdefault(description, {})
            key_by_action.setdefault(binding.action, app.get_key_display(binding))
    width = 0
    for description, key_by_action in keys_by_description.items():
        width += len(f"{''.join(key_by_action.values())} {description} ")
        if len(key_by_action) > 1:
            width += 1  # a group's padding
    return width


def fit_footer(bindings: dict[str, ActiveBinding], app: App[Any]) -> dict[str, ActiveBinding]:
    """Return `bindings`, with as many OPTIONAL_ACTIONS hidden as the width of `app` requires."""
    fitted_bindings = dict(bindings)
    for action in OPTIONAL_ACTIONS:
        if _compute_footer_width(fitted_bindings, app) <= app.size.width:
            break
        for key, active_binding in bindings.items():
            if active_binding.binding.action.partition("(")[0] == action:
                hidden_binding = replace(active_binding.binding, show=False)
                fitted_bindings[key] = active_binding._replace(binding=hidden_binding)
    return fitted_bindings
