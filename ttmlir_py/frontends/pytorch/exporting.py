"""Runs `torch.export`, and says in the user's terms why it failed."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException
from torch.export import ExportedProgram
from torch.fx import Graph
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.nn.modules import transformer
from torch.overrides import TorchFunctionMode

from ttmlir_py.errors import CompileError, Error
from ttmlir_py.frontends.lines import line_that_raised
from ttmlir_py.frontends.pytorch.decompositions import decomposition_table
from ttmlir_py.frontends.pytorch.expansion import expanded
from ttmlir_py.frontends.pytorch.places import PYTORCH

_READ_DATA = inspect.getattr_static(torch.Tensor, "data").__get__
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
        with _masks_taken_as_given(), _DataAsDetach():
            yield
    except _ON_VALUES as error:  # Or else the exporter prints the whole graph before it.
        raise _explained(error) from error


class _DataAsDetach(TorchFunctionMode):
    """The exporter loses track of a tensor at `.data`, which older models often read."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].detach() if func == _READ_DATA else func(*args, **kwargs or {})


def _explained(error: Exception) -> CompileError:
    cause = f"{type(error).__name__}: " + str(error).strip().partition("\n")[0]
    if isinstance(error, _ON_VALUES):
        cause = "a tensor's values decide a branch, a shape or a Python number"
    place = line_that_raised(error, PYTORCH)
    return CompileError(f"torch.export cannot trace the model: {cause}", place)


@contextmanager
def _masks_taken_as_given() -> Iterator[None]:
    """`nn.Transformer` reads a mask's values to see if it is causal, which is only a shortcut."""
    detect = transformer._detect_is_causal_mask
    transformer._detect_is_causal_mask = lambda mask, is_causal=None, size=None: is_causal is True
    try:
        yield
    finally:
        transformer._detect_is_causal_mask = detect


def _alias_idle_dropouts(exported: ExportedProgram) -> None:
    """They return their operand, but decompose into a copy, which a later write would miss."""
    aten: Any = torch.ops.aten
    for op in (aten.dropout, aten.alpha_dropout, aten.feature_dropout, aten.feature_alpha_dropout):
        for node in exported.graph.find_nodes(op="call_function", target=op.default):
            operand, chance, is_training = node.args
            if not (chance and is_training):
                node.target, node.args = aten.alias.default, (operand,)
    exported.graph_module.recompile()
