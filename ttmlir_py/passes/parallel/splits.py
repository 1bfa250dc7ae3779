"""How a tensor is divided among chips, and how an op carries that division to its results."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import Axis, TensorOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.exchanges import WHOLE

REDUCE_TYPES = {"ttir.add": "sum", "ttir.maximum": "max", "ttir.minimum": "min"}
"""For each way to combine partial results, the all-reduce that does it."""


_CACHE_INPUT_DIMS = {ttir.UpdateCacheOp: (1, 2), ttir.PagedUpdateCacheOp: (2, 1)}
"""The dimensions of the heads and of the users in what is written, unless they are the cache's."""


class Group(NamedTuple):
    """Chips that share a tensor: those along some of the mesh's axes."""

    axes: tuple[int, ...]
    size: int


class Split(NamedTuple):
    """Equal parts of dimension `dim`, one for each chip of the group."""

    dim: int
    group: Group

    @property
    def shard_dims(self) -> tuple[int, ...]:
        return tuple(self.dim if axis in self.group.axes else WHOLE for axis in (0, 1))


def groups_of(mesh: tuple[int, ...]) -> list[Group]:
    """The whole mesh, and then each of its axes: the largest first."""
    lines = [Group((axis,), size) for axis, size in enumerate(mesh) if size > 1]
    lines.sort(key=lambda group: -group.size)
    return lines if len(lines) < 2 else [Group((0, 1), mesh[0] * mesh[1]), *lines]


def carrying_axis(op: TensorOp, splits: Mapping[SSAValue, Split]) -> tuple[Axis, Group] | None:
    """The axis along which every chip can do its own part of `op`, as its operands lie."""
    given = {
        index: splits[value] for index, value in enumerate(op.inputs) if value and value in splits
    }
    groups = {split.group for split in given.values()}
    if len(groups) != 1:
        return None
    (group,) = groups
    for axis in _cache_axes(op) if isinstance(op, ttir.CacheWrite) else op.axes():
        matches = all(dim_along(op, axis, index) == split.dim for index, split in given.items())
        if matches and divides(op, axis, group):
            return axis, group
    return None


def _cache_axes(op: ttir.CacheWrite) -> list[Axis]:
    """Heads, and users where each has its own rows. Unlike `op.axes()`, these are only for chips,
    since a piece cut from a cache for L1 would be a copy."""
    (users, heads, _, _), given = shape_of(op.cache), shape_of(op.input)
    head_dim, user_dim = _CACHE_INPUT_DIMS.get(type(op), (1, 0))
    absent = (None,) * (len(op.inputs) - 2)
    axes = [Axis(heads, (1, head_dim, *absent))] * (given[head_dim] == heads)
    is_shared = op.params.get("share_cache") or any(op.inputs[3:])
    if given[user_dim] == users and not is_shared and not isinstance(op, ttir.PagedFillCacheOp):
        positions = [
            0 if v is not None and shape_of(v) == (users,) else None for v in op.inputs[2:]
        ]
        axes.append(Axis(users, (0, user_dim, *positions)))
    return axes


def dim_along(op: TensorOp, axis: Axis, index: int) -> int | None:
    value, dim = op.inputs[index], axis.inputs[index]
    return None if value is None or dim is None else dim % len(shape_of(value))


def divides(op: TensorOp, axis: Axis, group: Group) -> bool:
    """All chips run one program, so their pieces must be alike in size and in attributes."""
    length, rest = divmod(axis.size, group.size)
    if rest or (axis.combine and axis.combine not in REDUCE_TYPES):
        return False
    return op.piece_params(axis, 0, length) == op.piece_params(axis, length, 2 * length)


def result_splits(op: TensorOp, axis: Axis, group: Group) -> dict[SSAValue, Split]:
    """Empty for a contraction, whose result is whole once it is reduced."""
    pairs = zip(op.results, axis.outputs, strict=False)
    return {result: Split(dim % len(shape_of(result)), group) for result, dim in pairs}
