"""The line and the module of the user's model that an op comes from."""

import os
import re
import sys
from traceback import walk_stack
from typing import Any

import torch
from torch.fx import Node

from ttmlir_py.dialects.diagnostics import Origin, Position
from ttmlir_py.frontends.lines import PACKAGE, first_line

PYTORCH = (os.path.dirname(torch.__file__) + os.sep, "<eval_with_key>")
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')


def without_root(path: str) -> str:
    """A path in the exported program, as it is in the user's model."""
    return path.partition(".")[2]


def origin_of(node: Node) -> Origin:
    modules = list((node.meta.get("nn_module_stack") or {}).values())
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    lines = [Position(f, int(n), 1) for f, n in frames if not f.startswith((*PYTORCH, PACKAGE))]
    return Origin(without_root(modules[-1][0] if modules else "") or node.name, tuple(lines[-1:]))


def record_lines(tracer: Any) -> None:
    """Gives each new node its innermost line outside PyTorch.

    The tracer's own record takes a tenth of an export, and sees only functions named `forward`.
    """
    create = tracer.create_node

    def create_with_line(*arguments: Any, **keywords: Any) -> Node:
        node = create(*arguments, **keywords)
        if line := first_line(walk_stack(sys._getframe(1)), PYTORCH):
            node.stack_trace = f'File "{line.file}", line {line.line}, in forward\n'
        return node

    tracer.record_stack_traces, tracer.create_node = False, create_with_line
