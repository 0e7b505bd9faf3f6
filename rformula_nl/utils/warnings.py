"""Emit, capture and summarize warnings, and add context to error messages."""

import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

from rformula_nl.exceptions import DataError, ModelWarning
from rformula_nl.utils.messages import format_count

_message_prefix: ContextVar[str] = ContextVar("message_prefix", default="")
_captured_messages: ContextVar[list[str] | None] = ContextVar("captured_messages", default=None)
# The package's decorators insert frames from contextlib and functools between its own.
_INTERNAL_PATHS = (
    os.path.join(os.path.dirname(os.path.dirname(__file__)), ""),
    contextlib.__file__,
    functools.__file__,
)


def emit_warning(message: str) -> None:
    """Emit a `ModelWarning` that is attributed to the first stack frame outside the package."""
    message = _message_prefix.get() + message
    if (messages := _captured_messages.get()) is not None:
        messages.append(message)
        return
    warnings.warn(message, ModelWarning, stacklevel=find_caller_frame()[1])


def find_caller_frame() -> tuple[FrameType, int]:
    """Return the innermost frame outside the package, and its stack level relative to this function's caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_INTERNAL_PATHS):
        frame, level = frame.f_back, level + 1
    return frame, level


@contextmanager
def add_error_context(context: str) -> Iterator[None]:
    """Prefix "In `context`: " to each `DataError` and warning raised in the block."""
    prefix = f"In {context}: "
    token = _message_prefix.set(_message_prefix.get() + prefix)
    try:
        yield
    except DataError as error:
        error.args = (prefix + str(error),)
        raise
    finally:
        _message_prefix.reset(token)


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect the messages passed to `emit_warning` in a list instead of emitting them."""
    messages: list[str] = []
    token = _captured_messages.set(messages)
    try:
        yield messages
    finally:
        _captured_messages.reset(token)


@contextmanager
def summarize_warnings() -> Iterator[None]:
    """Emit only the first warning from the block, with the count of the others."""
    with capture_warnings() as messages:
        yield
    if messages:
        suffix = f" ({format_count(len(messages) - 1, 'more warning')} followed.)" if len(messages) > 1 else ""
        emit_warning(messages[0].removeprefix(_message_prefix.get()) + suffix)


@contextmanager
def annotate_exceptions(context: str) -> Iterator[None]:
    """Add `context` to any exception from the block: as a prefix to a `DataError`, and as a note to others."""
    try:
        with add_error_context(context):
            yield
    except DataError:
        raise
    except Exception as error:
        error.add_note(f"Raised in {context}.")
        raise
