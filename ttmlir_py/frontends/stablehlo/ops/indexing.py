"""Gathers and scatters. Both view their operand as a table, and work out which rows they touch."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.stablehlo.conversion import I32, HloBuilder, Unsupported, converts
from ttmlir_py.frontends.stablehlo.ops.reduction import combiner
from ttmlir_py.frontends.stablehlo.ops.slicing import clamped, spliced
from ttmlir_py.frontends.stablehlo.regions import formula
from ttmlir_py.hardware.tensors import Shape

Dims = Sequence[int]

_REDUCE_TYPES = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}


class Windows(NamedTuple):
    """The windows of an operand that a gather reads or a scatter writes."""

    shape: Shape
    """The operand's."""
    sizes: Shape
    """Of one window, in each of the operand's dimensions."""
    batching: Dims
    """The operand's dimensions in which each place has windows of its own."""
    starts: dict[int, SSAValue]
    """For each indexed dimension, where the windows start."""
    grid: Shape
    """The shape of those starts, the batching dimensions first."""
    grid_places: Dims
    window_places: dict[int, int]
    """Where the grid's dimensions, and a window's kept ones, lie in the tensor of windows."""

    @property
    def picked(self) -> list[int]:
        """The dimensions of which a window takes only a part. They number the table's rows."""
        dims = range(len(self.shape))
        return [d for d in dims if d not in self.batching and self.sizes[d] != self.shape[d]]

    @property
    def order(self) -> list[int]:
        """The operand's dimensions as the table has them."""
        first = [*self.batching, *self.picked]
        return first + [dim for dim in range(len(self.shape)) if dim not in first]

    @property
    def table(self) -> tuple[int, int, int]:
        """The number of batches, of rows in each, and of elements in a row."""
        batches, rows = (prod(self.shape[d] for d in dims) for dims in (self.batching, self.picked))
        return batches, rows, prod(self.shape) // (batches * rows)

    @property
    def places(self) -> list[int]:
        """The dimensions of the windows' tensor, in the order of the table."""
        kept = (self.window_places[dim] for dim in self.order if dim in self.window_places)
        return [*self.grid_places, *kept]

    def room(self, dim: int) -> int:
        return self.shape[dim] - self.sizes[dim]


def _windows(
    b: HloBuilder,
    x: SSAValue,
    indices: SSAValue,
    sizes: Shape,
    window_places: dict[int, int],
    index_map: Dims,
    index_vector_dim: int,
    batching: Dims,
    index_batching: Dims,
) -> Windows:
    shape = shape_of(x)
    fits = all(0 < size <= whole for size, whole in zip(sizes, shape, strict=True))
    require(fits, f"has windows {list(sizes)} that do not fit its input {list(shape)}")
    if index_vector_dim == len(shape_of(indices)):
        indices = b.reshape(indices, (*shape_of(indices), 1))
    count = shape_of(indices)[index_vector_dim]
    require(count == len(index_map), f"has {count} indices for {len(index_map)} dimensions")
    dims = [dim for dim in range(len(shape_of(indices))) if dim != index_vector_dim]
    rank = len(dims) + len(window_places)
    free = [place for place in range(rank) if place not in window_places.values()]
    place_of = dict(zip(dims, free, strict=True))
    dims = [*index_batching, *(dim for dim in dims if dim not in index_batching)]
    indices = b.permute(indices, [*dims, index_vector_dim])
    grid = shape_of(indices)[:-1]
    starts = {
        dim: b.reshape(b.slice(indices, len(grid), index, index + 1), grid)
        for index, dim in enumerate(index_map)
    }
    return Windows(shape, sizes, batching, starts, grid, [place_of[d] for d in dims], window_places)


def _kept(rank: int, *dropped: int) -> list[int]:
    return [dim for dim in range(rank) if dim not in dropped]


def _rows(b: HloBuilder, windows: Windows) -> SSAValue:
    """For each window, its rows within its batch. Starts out of range are clamped."""
    picked, grid = windows.picked, windows.grid
    extents = [windows.sizes[dim] for dim in picked if windows.sizes[dim] > 1]
    shape, axis = (*grid, *extents), len(grid)
    rows = None
    for dim in picked:
        terms = [] if rows is None else [b.multiply(rows, windows.shape[dim])]
        if dim in windows.starts:
            start = clamped(b, windows.starts[dim], windows.room(dim))
            terms.append(b.reshape(start, (*grid, *[1] * len(extents))))
        if windows.sizes[dim] > 1:
            terms.append(b.positions(shape, axis))
            axis += 1
        rows = reduce(b.add, terms) if terms else None
    return b.full(shape, 0, I32) if rows is None else b.broadcast(rows, shape)


def _rows_of_all_batches(b: HloBuilder, rows: SSAValue, windows: Windows) -> SSAValue:
    batches, height, _ = windows.table
    if batches == 1:
        return rows
    shape = (batches, spec_of(rows).volume // batches)
    return b.add(b.reshape(rows, shape), b.multiply(b.positions(shape, 0), height))


@converts("gather")
def gather(
    b: HloBuilder,
    x: SSAValue,
    indices: SSAValue,
    *,
    slice_sizes: Shape,
    offset_dims: Dims = (),
    collapsed_slice_dims: Dims = (),
    start_index_map: Dims = (),
    index_vector_dim: int = 0,
    operand_batching_dims: Dims = (),
    start_indices_batching_dims: Dims = (),
) -> SSAValue:
    kept = _kept(len(shape_of(x)), *collapsed_slice_dims, *operand_batching_dims)
    window_places = dict(zip(kept, offset_dims, strict=True))
    batching = operand_batching_dims, start_indices_batching_dims
    windows = _windows(
        b, x, indices, slice_sizes, window_places, start_index_map, index_vector_dim, *batching
    )
    batches, height, width = windows.table
    x, rows = b.permute(x, windows.order), _rows(b, windows)
    count = spec_of(rows).volume
    if width == 1:
        rows = b.reshape(rows, (batches, count // batches))
        taken = b(ttir.GatherOp, b.reshape(x, (batches, height)), rows, dim=1)
    else:
        rows = _rows_of_all_batches(b, rows, windows)
        rows = rows if len(shape_of(rows)) <= 2 else b.reshape(rows, (count,))
        taken = b(ttir.EmbeddingOp, rows, b.reshape(x, (batches * height, width)))
    places = windows.places
    return b.unpermute(b.reshape(taken, [b.shape[place] for place in places]), places)


@converts("scatter")
def scatter(
    b: HloBuilder,
    x: SSAValue,
    indices: SSAValue,
    updates: SSAValue,
    *others: SSAValue,
    update_window_dims: Dims = (),
    inserted_window_dims: Dims = (),
    scatter_dims_to_operand_dims: Dims = (),
    index_vector_dim: int = 0,
    input_batching_dims: Dims = (),
    scatter_indices_batching_dims: Dims = (),
) -> SSAValue:
    """As in XLA, a window that reaches outside the operand is dropped whole."""
    if others:
        raise Unsupported("on several tensors at once")
    if not spec_of(updates).volume:
        return x
    rank = len(shape_of(x))
    kept = _kept(rank, *inserted_window_dims, *input_batching_dims)
    places = dict(zip(kept, update_window_dims, strict=True))
    sizes = tuple(shape_of(updates)[places[dim]] if dim in places else 1 for dim in range(rank))
    batching = input_batching_dims, scatter_indices_batching_dims
    windows = _windows(
        b, x, indices, sizes, places, scatter_dims_to_operand_dims, index_vector_dim, *batching
    )
    known = {dim: b.known(start) for dim, start in windows.starts.items()}
    if prod(windows.grid) == 1 and None not in known.values():
        starts = [int(known.get(dim, 0)) for dim in range(rank)]
        return _scatter_one(b, x, b.reshape(updates, sizes), starts)
    return _scatter_rows(b, x, updates, windows)


def _scatter_one(b: HloBuilder, x: SSAValue, update: SSAValue, starts: Dims) -> SSAValue:
    old = x
    for dim, (start, size) in enumerate(zip(starts, shape_of(update), strict=True)):
        if not 0 <= start <= shape_of(x)[dim] - size:
            return x
        old = b.slice(old, dim, start, start + size)
    (new,) = b.inline(b.op.regions[0], [old, update], elementwise=True)
    return spliced(b, x, b.broadcast(new, shape_of(update)), starts)


def _scatter_rows(b: HloBuilder, x: SSAValue, updates: SSAValue, windows: Windows) -> SSAValue:
    """The table gets a spare row, which takes the windows that are dropped."""
    reduce_type, updates = _reduce_type(b, updates)
    batches, height, width = windows.table
    spare, rows = batches * height, _rows(b, windows)
    shape, count = shape_of(rows), spec_of(rows).volume
    rows = b.reshape(_rows_of_all_batches(b, rows, windows), shape)
    per_window = (*windows.grid, *[1] * (len(shape) - len(windows.grid)))
    for dim, start in windows.starts.items():
        is_inside = b.equal(b.cast(start, I32), clamped(b, start, windows.room(dim)))
        rows = b.where(b.reshape(is_inside, per_window), rows, spare)
    x = b.permute(x, windows.order)
    table = b.pad(b.reshape(b.cast(x, dtype_of(updates)), (spare, width)), [(0, 1), (0, 0)], 0)
    index = b.broadcast(b.reshape(rows, (count, 1)), (count, width))
    source = b.reshape(b.permute(updates, windows.places), (count, width))
    table = b(ttir.ScatterOp, table, index, source, dim=0, scatter_reduce_type=reduce_type)
    return b.unpermute(b.reshape(b.slice(table, 0, 0, spare), shape_of(x)), windows.order)


def _reduce_type(b: HloBuilder, updates: SSAValue) -> tuple[str, SSAValue]:
    """How TTIR names what the region does, and the updates to do it with."""
    computed, name = formula(b.op.regions[0]), combiner(b, b.dtype)
    updates = updates if b.dtype.is_float else b.widened(updates)
    if computed == "a1":
        return "invalid", updates
    if computed == "subtract(a0,a1)":
        return "sum", b.apply(ttir.NegOp, updates)
    if name not in _REDUCE_TYPES:
        raise Unsupported("unless it sets, adds, subtracts, multiplies or keeps an extreme")
    return _REDUCE_TYPES[name], updates
