"""The modules that a model runs, and whether their weights are still those that were compiled."""

import inspect
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch.nn import Module

from ttmlir_py.errors import InputError
from ttmlir_py.frontends.pytorch.places import without_root


def owner_of(model: Any) -> Module | None:
    """The module that `model` is, or is a method or a `partial` of."""
    while isinstance(model, partial):
        model = model.func
    owner = getattr(model, "__self__", model)
    return owner if isinstance(owner, Module) else None


def root_of(model: Any) -> Module:
    """For a plain function, a module that holds the modules which the function names."""
    if (owner := owner_of(model)) is not None:
        return owner
    root = Module().eval()
    with suppress(TypeError, ValueError):  # It is no Python function, or has an empty cell.
        variables = inspect.getclosurevars(model)
        for name, value in {**variables.globals, **variables.nonlocals}.items():
            if isinstance(value, Module) and not hasattr(root, name):
                root.add_module(name, value)
    return root


class WeightWatch:
    """A program's constants share the model's memory, and the device may hold their old values."""

    def __init__(
        self, holder: Module, tensors: Mapping[str, torch.Tensor], state: Collection[str]
    ) -> None:
        """Paths start at `holder`. Those in `state` are read at every call, and so may change."""
        self._places = [
            (f"{path}.{name}", members, name, value)
            for path, module in holder.named_modules()
            for members in (module._modules, module._parameters, module._buffers)
            for name, value in members.items()
            if f"{path}.{name}" not in state
        ]
        self._marks = [(path, t, _mark(t)) for path, t in tensors.items() if path not in state]

    def check(self) -> None:
        changed = [path for path, held, name, old in self._places if held.get(name) is not old]
        changed += [path for path, tensor, mark in self._marks if _mark(tensor) != mark]
        if changed:
            name = without_root(changed[0]) or "a tensor that the model closes over"
            raise InputError(f"{name} has changed since the model was compiled; compile again")


def _mark(tensor: torch.Tensor) -> tuple[int, int]:
    """Tensors that were made in inference mode count no writes."""
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version
