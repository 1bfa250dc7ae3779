"""Tensors nested in tuples, lists, dictionaries, dataclasses and other objects."""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from typing import Any

import torch

from ttmlir_py.errors import InputError
from ttmlir_py.frontends.examples import is_same_value, is_tensor

_SEQUENCES = (tuple, list, deque)
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_DEEPEST = 64


@dataclass(frozen=True)
class Slot:
    """Stands for a tensor in a template: argument `index`, or else result `index`."""

    index: int
    is_argument: bool


def is_symbol(value: object) -> bool:
    """A Python number that depends on a tensor's values, as a trace holds it."""
    return isinstance(value, _SYMBOLS)


def _children(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, _SEQUENCES):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return value
    if callable(value) or is_tensor(value) or isinstance(value, (Slot, Enum, *_SYMBOLS)):
        return {}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    slots = (name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()))
    held = {
        name: getattr(value, name) for name in slots if name[:2] != "__" and hasattr(value, name)
    }
    return held | getattr(value, "__dict__", {})


def _rebuilt(value: Any, children: Mapping[Any, Any]) -> Any:
    if isinstance(value, _SEQUENCES):
        return getattr(value, "_make", type(value))(list(children.values()))
    if isinstance(value, Mapping) and not isinstance(value, MutableMapping):
        return dict(children)
    result = copy.copy(value)
    for key, child in children.items():
        if isinstance(result, MutableMapping):
            result[key] = child
        else:
            object.__setattr__(result, key, child)
    return result


def _below(path: str, key: object) -> str:
    if path.count(".") > _DEEPEST:
        raise InputError(f"{path.partition('.')[0]} holds itself, or is nested too deeply")
    return f"{path}.{key}" if path else str(key)


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Everything that holds nothing else, with its path."""
    if not (children := _children(tree)):
        yield path, tree
    for key, child in children.items():
        yield from leaves(child, _below(path, key))


def mapped(tree: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """`tree` with `change(path, tensor)` for each tensor or slot. What holds none is shared."""
    if is_tensor(tree) or isinstance(tree, Slot):
        return change(path, tree)
    old = _children(tree)
    new = {key: mapped(child, change, _below(path, key)) for key, child in old.items()}
    return tree if all(new[key] is old[key] for key in old) else _rebuilt(tree, new)


def outline(tree: Any) -> Any:
    """What `matched` compares, in dictionaries that later changes to `tree` do not reach."""
    if children := _children(tree):
        return {key: outline(child) for key, child in children.items()}
    return copy.copy(tree) if isinstance(tree, list | deque | dict | set) else tree


def matched(template: Any, tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What `tree` has at each slot of `template`, with its path. All else must be equal."""
    if isinstance(template, Slot):
        yield path, tree
        return
    expected, given = _children(template), _children(tree)
    for key in sorted(expected.keys() ^ given.keys(), key=str):
        state = "is missing" if key in expected else "was not among the examples"
        raise InputError(f"argument {_below(path, key)} {state}")
    if not expected and not is_same_value(template, tree):
        found = "a tensor" if is_tensor(tree) else repr(tree)
        raise InputError(f"argument {path} was fixed as {template!r} by the examples, not {found}")
    for key, child in expected.items():
        yield from matched(child, given[key], _below(path, key))
