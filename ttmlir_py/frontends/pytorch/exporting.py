"""Runs `torch.export`, and says in the user's terms why it failed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.export import ExportedProgram
from torch.fx import Graph
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from ttmlir_py.errors import CompileError, Error
from ttmlir_py.frontends.lines import line_that_raised
from ttmlir_py.frontends.pytorch.decompositions import decomposition_table
from ttmlir_py.frontends.pytorch.expansion import expanded
from ttmlir_py.frontends.pytorch.interception import intercepted
from ttmlir_py.frontends.pytorch.places import PYTORCH

_ON_VALUES = (GuardOnDataDependentSymNode, DataDependentOutputException)


def export(
    module: torch.nn.Module, tensors: tuple[torch.Tensor, ...]
) -> tuple[ExportedProgram, Graph]:
    """The exported program, and its graph decomposed and without writes."""
    try:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # PyTorch's own, about its own code.
            exported = torch.export.export(module, tensors)
            _alias_idle_dropouts(exported)
            if (graph := expanded(exported.graph)) is not None:
                return exported, graph
            exported = exported.run_decompositions(decomposition_table())
            return exported, exported.graph
    except Error:
        raise
    except Exception as error:
        raise _explained(error) from error


@contextmanager
def traceable() -> Iterator[None]:
    """Goes around the call of the model, within the export."""
    try:
        with intercepted():
            yield
    except _ON_VALUES as error:  # Or else the exporter prints the whole graph before it.
        raise _explained(error) from error


def _explained(error: Exception) -> CompileError:
    cause = f"{type(error).__name__}: " + str(error).strip().partition("\n")[0]
    if isinstance(error, _ON_VALUES):
        cause = "a tensor's values decide a branch, a shape or a Python number"
    place = line_that_raised(error, PYTORCH)
    return CompileError(f"torch.export cannot trace the model: {cause}", place)


def _alias_idle_dropouts(exported: ExportedProgram) -> None:
    """They return their operand, but decompose into a copy, which a later write would miss."""
    aten: Any = torch.ops.aten
    for op in (aten.dropout, aten.alpha_dropout, aten.feature_dropout, aten.feature_alpha_dropout):
        for node in exported.graph.find_nodes(op="call_function", target=op.default):
            operand, chance, is_training = node.args
            if not (chance and is_training):
                node.target, node.args = aten.alias.default, (operand,)
    exported.graph_module.recompile()
