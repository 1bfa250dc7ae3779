"""Tensors nested in tuples, lists, dictionaries, dataclasses and other objects."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import torch

from ttmlir_py.errors import InputError


@dataclass(frozen=True)
class Slot:
    """Stands for a tensor in a template: argument `index`, or else result `index`."""

    index: int
    is_argument: bool


def is_tensor(value: object) -> bool:
    return isinstance(value, torch.Tensor | np.ndarray)


def _children(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if callable(value) or is_tensor(value) or isinstance(value, Slot):
        return {}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return getattr(value, "__dict__", {})


def _rebuilt(value: Any, children: Mapping[Any, Any]) -> Any:
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(list(children.values()))
    result = copy.copy(value)
    for key, child in children.items():
        if isinstance(result, dict):
            result[key] = child
        else:
            object.__setattr__(result, key, child)
    return result


def _below(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def mapped(tree: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """`tree` with `change(path, tensor)` for each tensor or slot. What holds none is shared."""
    if is_tensor(tree) or isinstance(tree, Slot):
        return change(path, tree)
    old = _children(tree)
    new = {key: mapped(child, change, _below(path, key)) for key, child in old.items()}
    return tree if all(new[key] is old[key] for key in old) else _rebuilt(tree, new)


def matched(template: Any, tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What `tree` has at each slot of `template`, with its path. All else must be equal."""
    if isinstance(template, Slot):
        yield path, tree
        return
    expected, given = _children(template), _children(tree)
    for key in sorted(expected.keys() ^ given.keys(), key=str):
        state = "is missing" if key in expected else "was not among the examples"
        raise InputError(f"argument {_below(path, key)} {state}")
    if not expected and template is not tree and (is_tensor(tree) or template != tree):
        found = "a tensor" if is_tensor(tree) else repr(tree)
        raise InputError(f"argument {path} was fixed as {template!r} by the examples, not {found}")
    for key, child in expected.items():
        yield from matched(child, given[key], _below(path, key))
