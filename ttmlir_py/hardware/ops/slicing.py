"""Rules of the ops that cut, join and pad."""

from collections.abc import Iterable, Sequence
from operator import mod

from ttmlir_py.hardware.calls import Call, Refused, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import largest_divisor
from ttmlir_py.hardware.ops.layout import copy
from ttmlir_py.hardware.ops.movement import MovementRule, movable, movable_result, transpose
from ttmlir_py.hardware.ops.reshaping import fill_padding
from ttmlir_py.hardware.ops.tilizing import (
    in_rows,
    tilize_with_padding,
    to_rows,
    to_tiles,
    untilize_with_unpadding,
)
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import DRAM, Layout, Memory, TensorSpec

_MERGED_READ = 4096
"""Bytes of short rows that a slice reads at once."""
_CHUNK = 8192
"""Bytes of a long row that a slice reads at once."""
_MOST_JOINED = 47
"""Tensors that one concat program takes."""
_MOST_JOINED_UNALIGNED = 32
_PAD_READ = 2048
_PAD_DEPTH = 16


def sliced(
    run: Launches, x: TensorSpec, result: TensorSpec, begins: Sequence[int], is_strided: bool
) -> TensorSpec:
    """`ttnn.slice`, to the shape and memory of `result`."""
    if x.shape == result.shape and not is_strided:
        return copy(run, x, result.memory)
    result = x.with_shape(result.shape).with_memory(result.memory)
    counters = 4 * x.rank
    if _takes_whole_tiles(x, begins, is_strided):
        return run.paged(result, 2 * x.page_bytes + counters)
    if is_strided and x.dtype.is_block_float:
        raise Refused("block floats are not sliced with a step")
    rows = to_rows(run, x, result.memory)
    taken = in_rows(result)
    if is_strided:
        run.paged(taken, 2 * run.aligned_page(rows, taken))
    else:
        run.paged(taken, _row_slice_bytes(run, rows, taken, begins[-1]) + counters)
    return to_tiles(run, taken) if x.is_tiled else taken


def _takes_whole_tiles(x: TensorSpec, begins: Sequence[int], is_strided: bool) -> bool:
    return x.is_tiled and x.rank > 1 and not (is_strided or begins[-1] % TILE or begins[-2] % TILE)


def _row_slice_bytes(run: Launches, x: TensorSpec, result: TensorSpec, begin: int) -> int:
    alignment, room = run.alignment(x, result), run.room_beside(result)
    is_aligned = begin * x.dtype.element_bytes % run.alignment(x) == 0
    row = round_up(result.page_bytes, alignment if is_aligned else 2 * alignment)
    if is_aligned and 2 * row > room >= 8 * alignment:
        chunk = min(_CHUNK, room // 8) // alignment * alignment
        count = ceil_div(result.page_bytes, chunk)
        shorter = result.page_bytes // (count + 1) // alignment * alignment
        if count % 2 and shorter and ceil_div(result.page_bytes, shorter) % 2 == 0:
            return 4 * shorter
        return (2 if count % 2 else 4) * chunk
    rows_per_core = round_up(ceil_div(result.pages, run.chip.cores), 32)
    merged = largest_divisor(rows_per_core, _MERGED_READ // run.aligned_page(result, x))
    return 2 * merged * row


@rule("slice_static")
class SliceStatic(MovementRule):
    PICKS_FROM = 0

    def is_sound(self, call: Call) -> bool:
        """Other tiled slices untilize all of the input, which the planner can share and size."""
        x = call.input(0)
        return not x.is_tiled or _takes_whole_tiles(x, *self._start(call))

    @staticmethod
    def _start(call: Call) -> tuple[list[int], bool]:
        begins = zip(call.params["begins"], call.input(0).shape, strict=True)
        is_strided = any(step != 1 for step in call.params["step"])
        return [begin + size if begin < 0 else begin for begin, size in begins], is_strided

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        if min(call.params["step"]) < 0:
            raise Refused("it takes no negative step")
        return sliced(run, call.input(0), call.output, *self._start(call))


@rule("slice_dynamic")
class SliceDynamic(MovementRule):
    """The vendor reads the bounds back to the host, so the worst start is assumed."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        x, *bounds = (movable(request.input(index), Layout.ROW_MAJOR) for index in range(3))
        inputs = (x, *(spec.with_dtype(DataType.U32) for spec in bounds))
        result = movable_result(request, x.layout, target.chip)
        yield request._replace(inputs=inputs, outputs=(result,))

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x = call.input(0)
        is_strided = any(step != 1 for step in call.params["step"] or ())
        if x.is_tiled and not is_strided:
            raise Refused("tiles are sliced at run time only into equal parts of a mesh")
        return sliced(run, x, call.output, [1] * x.rank, is_strided)


def concat(
    run: Launches, parts: Sequence[TensorSpec], dim: int, memory: Memory | None
) -> TensorSpec:
    first = parts[0]
    if len(parts) == 1:
        return copy(run, first, memory)
    if len({(part.dtype, part.layout) for part in parts}) > 1:
        raise Refused("its inputs must have one type and one layout")
    result = _joined(parts, dim, memory)
    is_last = dim == first.rank - 1
    splits_tiles = first.is_tiled and (
        first.rank == 1 or (dim >= first.rank - 2 and any(p.shape[dim] % TILE for p in parts))
    )
    if is_last and splits_tiles and first.rank > 1 and len(parts) <= _MOST_JOINED_UNALIGNED:
        tiles = sum(part.tile_columns for part in parts) + result.tile_columns
        needed = 3 * tiles * first.page_bytes
        if first.dtype in (DataType.BF16, DataType.F32) and run.finds(needed, result):
            run.program(result, needed, result.tile_rows)
            return result
    if first.is_tiled and not splits_tiles:
        return _concat_aligned(run, parts, dim, memory)
    element_bytes = in_rows(first).dtype.element_bytes
    alignment = run.alignment(first, result)
    is_tall = round_up(first.height * element_bytes, alignment) > run.chip.usable_l1
    if is_last and is_tall and any(part.width * element_bytes % alignment for part in parts):
        return _concat_in_bands(run, parts, memory, run.chip.usable_l1 // (2 * element_bytes))
    if first.is_tiled:
        rows = [untilize_with_unpadding(run, part, in_rows(part)) for part in parts]
        joined = _concat_aligned(run, rows, dim, memory)
        return tilize_with_padding(run, joined, joined.with_layout(Layout.TILE))
    return _concat_aligned(run, parts, dim, memory)


def _joined(parts: Sequence[TensorSpec], dim: int, memory: Memory | None) -> TensorSpec:
    shape = with_entry(parts[0].shape, dim, sum(part.shape[dim] for part in parts))
    return parts[0].with_shape(shape).with_memory(memory)


def _concat_aligned(
    run: Launches, parts: Sequence[TensorSpec], dim: int, memory: Memory | None
) -> TensorSpec:
    """Rows that end unaligned are joined as columns. In tiles, only rows of single bytes can."""
    row_bytes = (part.width * max(part.dtype.element_bytes, 1) for part in parts)
    if dim < parts[0].rank - 1 or not any(map(mod, row_bytes, map(run.alignment, parts))):
        return _join_pages(run, parts, dim, memory)
    matrices = (part.with_shape((1, *part.shape)) for part in parts)
    joined = _join_pages(run, [transpose(run, m, -2, -1) for m in matrices], dim, memory)
    result = transpose(run, joined, -2, -1)
    return result.with_shape(result.shape[1:])


def _concat_in_bands(
    run: Launches, parts: Sequence[TensorSpec], memory: Memory | None, rows: int
) -> TensorSpec:
    """A column that exceeds L1 is joined in bands of `rows`."""
    first = parts[0]
    dim, rows = first.rank - 2, rows // TILE * TILE if first.is_tiled else rows
    bands = []
    for start in range(0, first.height, rows):
        height = min(rows, first.height - start)
        cuts = [part.with_shape(with_entry(part.shape, dim, height)) for part in parts]
        pieces = [
            sliced(run, part, cut.with_memory(memory), (start, 0), is_strided=False)
            for part, cut in zip(parts, cuts, strict=True)
        ]
        bands.append(concat(run, pieces, dim + 1, memory))
    return concat(run, bands, dim, memory)


def _join_pages(
    run: Launches, parts: Sequence[TensorSpec], dim: int, memory: Memory | None
) -> TensorSpec:
    if len(parts) == 1:
        return copy(run, parts[0], memory)
    if len(parts) > _MOST_JOINED:
        groups = (
            parts[start : start + _MOST_JOINED] for start in range(0, len(parts), _MOST_JOINED)
        )
        return _join_pages(run, [_join_pages(run, g, dim, memory) for g in groups], dim, memory)
    result = _joined(parts, dim, memory)
    page = result.page_bytes if result.is_tiled else run.aligned_page(result, *parts)
    if not result.is_tiled:
        _check_row_reads(run, parts, dim, result)
    return run.paged(result, 2 * page if 2 * page <= run.half_l1 else page)


def _check_row_reads(
    run: Launches, parts: Sequence[TensorSpec], dim: int, result: TensorSpec
) -> None:
    """The vendor may align its rows for the first part only, and each part for its own memory."""
    offset, next_row = 0, run.aligned_page(result, parts[0]) * (result.pages > run.chip.cores)
    for part in parts:
        if offset % run.alignment(part) or next_row % run.alignment(part):
            raise Refused("after a part in L1, it reads rows from DRAM to a misaligned address")
        offset += part.page_bytes * (dim == part.rank - 1)


@rule("concat")
class Concat(MovementRule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        yield from super().candidates(request, target)
        parts = request.tensors[:-1]
        if len({part.space for part in parts}) > 1:
            in_dram = tuple(part.with_memory(DRAM) for part in parts)
            yield from super().candidates(request._replace(inputs=in_dram), target)

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        parts = call.tensors[:-1]
        return concat(run, parts, call.params["dim"] % parts[0].rank, call.output.memory)


@rule("pad")
class Pad(MovementRule):
    def is_sound(self, call: Call) -> bool:
        """Within its own tiles, the result would share padding that other ops overwrite."""
        x = call.input(0)
        return not x.is_tiled or x.padded_shape != call.output.padded_shape

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x, padding = call.input(0), call.params["padding"]
        result = x.with_shape(call.output.shape).with_memory(call.output.memory)
        if not any(padding):
            return x
        if min(padding) < 0 or (x.rank > 4 and any(padding[:-6])):
            raise Refused("it cannot crop, and pads only the last three of five dimensions or more")
        if x.dtype in (DataType.BFP4, DataType.U8):
            raise Refused(f"it does not take {x.dtype}")
        if not x.is_tiled:
            return run.paged(result, self._row_bytes(run, result, has_front=padding[-2] > 0))
        if any(padding[::2]):
            raise Refused("tiles are padded only at the end")
        x = fill_padding(run, x)
        if x.padded_shape == result.padded_shape:
            return x.with_shape(result.shape)
        if x.rank == 1:
            raise Refused("a tiled vector is padded only within its own tiles")
        widened = run.typecast(x, DataType.BF16 if x.dtype.is_block_float else x.dtype)
        padded = run.paged(result.with_dtype(widened.dtype), 3 * widened.page_bytes)
        return run.typecast(padded, x.dtype)

    @staticmethod
    def _row_bytes(run: Launches, result: TensorSpec, has_front: bool) -> int:
        row = round_up(result.page_bytes, run.chip.noc_l1_address_align_bytes)
        staged = round_up(row, run.chip.noc_dram_address_align_bytes)
        batch = ceil_div(_PAD_READ, row) * row
        if batch > run.half_l1:
            raise Refused(f"a padded row of {row:,} B exceeds its budget of {run.half_l1:,} B")
        depth = min(run.half_l1 // batch, _PAD_DEPTH)
        return depth * batch + staged * (2 if has_front or staged != row else 1)
