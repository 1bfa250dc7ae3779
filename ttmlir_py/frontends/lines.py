"""Which line of the user's model a framework was running."""

import os
from collections.abc import Iterable
from traceback import walk_tb
from types import FrameType

from ttmlir_py.dialects.diagnostics import Position

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PYTHON = os.path.dirname(os.__file__)

Prefixes = tuple[str, ...]
"""How the names of a framework's own files begin."""


def first_line(frames: Iterable[tuple[FrameType, int]], framework: Prefixes) -> Position | None:
    """`frames` run outwards. The model's end where this package called it."""
    for frame, line in frames:
        file = frame.f_code.co_filename
        if frame.f_code.co_name == "__torch_function__":  # It only passes the model's call on.
            continue
        if file.startswith(PACKAGE):
            break
        if not file.startswith((*framework, "<frozen")) and os.path.dirname(file) != _PYTHON:
            return Position(file, line, 1)
    return None


def line_that_raised(error: BaseException, framework: Prefixes) -> str:
    """Empty if the error came from no code of the model's."""
    return str(first_line(reversed(list(walk_tb(error.__traceback__))), framework) or "")
