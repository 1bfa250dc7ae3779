"""The modules that a model runs."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

from torch.nn import Module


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
