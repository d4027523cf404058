"""Exceptions with user-facing messages, which are reported without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engine.text import escape_control_characters


class FoxhuntError(Exception):
    """A job failed for a reason that its message explains."""

    def __str__(self) -> str:
        return escape_control_characters(super().__str__())


class InputError(FoxhuntError):
    """The specified data, settings or run directory is invalid."""


class DamagedFileError(InputError):
    """A run's file is missing or corrupt. The arguments are the problem and the advice."""

    @property
    def problem(self) -> str:
        return escape_control_characters(self.args[0])

    def __str__(self) -> str:
        return escape_control_characters(". ".join(self.args))


class StorageError(FoxhuntError):
    """The disk is full, or the directory is read-only."""


class DivergedError(FoxhuntError):
    """Training produced a non-finite value."""


def build_write_error(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot write {path}: {error.strerror}. Nothing saved earlier is lost.")


@contextmanager
def name_symbol_in_errors(symbol: str, is_portfolio: bool = True) -> Iterator[None]:
    """Prefix `symbol` to the message of an InputError in the block, if it is one of several."""
    try:
        yield
    except InputError as error:
        if not is_portfolio:
            raise
        raise InputError(f"{symbol}: {error}") from None
