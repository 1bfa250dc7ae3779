"""The line and the module of the user's model that an op, or a failure to trace it, comes from."""

import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any

import torch
from torch.fx import Node

from ttmlir_py.dialects.diagnostics import Origin, Position

_LIBRARIES = (os.path.dirname(torch.__file__) + os.sep, "<frozen", "<eval_with_key>")
_HERE = os.path.dirname(__file__) + os.sep
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')


def without_root(path: str) -> str:
    """A path in the exported program, as it is in the user's model."""
    return path.partition(".")[2]


def origin_of(node: Node) -> Origin:
    modules = list((node.meta.get("nn_module_stack") or {}).values())
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    lines = [Position(f, int(n), 1) for f, n in frames if not f.startswith((*_LIBRARIES, _HERE))]
    return Origin(without_root(modules[-1][0] if modules else "") or node.name, tuple(lines[-1:]))


def record_lines(tracer: Any) -> None:
    """Gives each new node its innermost line outside PyTorch.

    The tracer's own record takes a tenth of an export, and sees only functions named `forward`.
    """
    create = tracer.create_node

    def create_with_line(*arguments: Any, **keywords: Any) -> Node:
        node = create(*arguments, **keywords)
        if line := _first_line(walk_stack(sys._getframe(1))):
            node.stack_trace = f'File "{line.file}", line {line.line}, in forward\n'
        return node

    tracer.record_stack_traces, tracer.create_node = False, create_with_line


def line_that_raised(error: BaseException) -> str:
    """Empty if the error came from no code of the model's."""
    return str(_first_line(reversed(list(walk_tb(error.__traceback__)))) or "")


@cache
def _is_library(file: str) -> bool:
    is_python = os.path.dirname(file) == os.path.dirname(os.__file__)
    return is_python or file.startswith((*_LIBRARIES, __file__))


def _first_line(frames: Iterable[tuple[FrameType, int]]) -> Position | None:
    """`frames` run outwards, and the model's end where this package called it."""
    lines = (Position(frame.f_code.co_filename, line, 1) for frame, line in frames)
    outside = (line for line in lines if not _is_library(line.file))
    return next(takewhile(lambda line: not line.file.startswith(_HERE), outside), None)
