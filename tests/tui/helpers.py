"""Helpers that send keys to the app, poll it and read its screen."""

import asyncio

from textual.events import Key

WAIT_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05


async def wait_until(condition):
    async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(POLL_INTERVAL_SECONDS)


def get_screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def wait_for_text(app, *expected_texts):
    """Wait until all of `expected_texts` are on the screen at the same time."""
    try:
        await wait_until(lambda: all(text in get_screen_text(app) for text in expected_texts))
    except TimeoutError:
        raise AssertionError(
            f"Expected {expected_texts} within {WAIT_TIMEOUT_SECONDS} s, "
            f"found:\n{get_screen_text(app)}"
        ) from None


def get_run_state(app):
    return app.monitor.state


def post_keys(app, *keys):
    """Queue all of `keys` before the app handles any, as a high-latency connection does."""
    for key in keys:
        character = "\r" if key == "enter" else key
        app.post_message(Key(key, character))
