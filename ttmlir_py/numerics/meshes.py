"""Values on a mesh: one that all chips share, or one for each."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from math import prod
from typing import Any

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.exchanges import EXCHANGES, shares_of
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.numerics.dtypes import Array


class PerChip:
    """A value that differs between chips. It is no array, so nothing can take it for one."""

    __slots__ = ("values",)

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = tuple(values)


Arrays = Array | PerChip
"""A tensor's values on every chip."""


def per_chip(values: Sequence[Any]) -> Any:
    """The chips' values in row order; or just the one, if they are all one object."""
    return values[0] if all(value is values[0] for value in values) else PerChip(values)


def has_chips_in_front(given: Shape, shape: Shape, mesh: Mesh) -> bool:
    """Whether a caller's array gives each chip a tensor of its own."""
    return prod(mesh) > 1 and given == (prod(mesh), *shape)


def on_chip(value: Any, chip: int) -> Any:
    return value.values[chip] if type(value) is PerChip else value


def chip_values(value: Any, mesh: Mesh) -> list[Any]:
    return [on_chip(value, chip) for chip in range(prod(mesh))]


def on_each(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` once to each distinct object among the chips' values."""
    if type(value) is not PerChip:
        return function(value)
    distinct = {id(each): each for each in value.values}
    results = {key: function(each) for key, each in distinct.items()}
    return PerChip([results[id(each)] for each in value.values])


Compute = Callable[..., Sequence[Any]]


def over_chips(call: Call, mesh: Mesh, bind: Callable[[Call], Compute]) -> Compute:
    """`call` on every chip, given how to compute a call on one.

    Chips that would do the same work on the same objects share its results.
    """
    is_local = call.op not in EXCHANGES
    shares = cache(lambda: shares_of(call, mesh))
    computes: dict[tuple[int, Params], Compute] = {}
    alone = bind(call) if is_local else None

    def run(*operands: Any) -> Sequence[Any]:
        if alone is not None and PerChip not in map(type, operands):
            return alone(*operands)
        done: dict[Hashable, Sequence[Any]] = {}
        results = []
        for share in shares():
            given = [on_chip(operand, peer) for peer in share.peers for operand in operands]
            if (key := (share.params, *map(id, given))) not in done:
                if (kind := (len(share.peers), share.params)) not in computes:
                    computes[kind] = alone or bind(share.call(call))
                done[key] = computes[kind](*given)
            results.append(done[key])
        return [per_chip(values) for values in zip(*results, strict=True)]

    return run
