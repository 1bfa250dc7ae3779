"""What the rules of movement ops share, and the rules of permuting and repeating."""

from collections.abc import Iterable, Sequence

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Target, rule
from ttmlir_py.hardware.formats import FACE, TILE, DataType, ceil_div
from ttmlir_py.hardware.launches import Launches, TracedRule
from ttmlir_py.hardware.ops.common import unsharded
from ttmlir_py.hardware.ops.layout import copy
from ttmlir_py.hardware.ops.tilizing import is_whole_tiles, to_rows, to_tiles
from ttmlir_py.hardware.shapes import swapped, with_entry
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, Layout, Memory, TensorSpec

_NARROW_INTEGERS = (DataType.U8, DataType.U16)
_PAGES_IN_FLIGHT = 8
"""Of the vendor's generated programs that repeat pages."""
_REPEAT_SLACK = 128


def movable(spec: TensorSpec, layout: Layout) -> TensorSpec:
    """`spec` interleaved and in `layout`, in a type that every movement program copies exactly."""
    dtype = spec.dtype
    if dtype in _NARROW_INTEGERS:
        dtype = DataType.I32
    elif dtype.is_block_float and layout is Layout.ROW_MAJOR:
        dtype = DataType.BF16
    return TensorSpec(spec.shape, dtype, layout, unsharded(spec).memory)


def movable_result(request: Call, layout: Layout, chip: Chip) -> TensorSpec:
    """Long rows go to DRAM: one alone can fill a core, and leave no room to copy it out."""
    result = movable(request.output, layout)
    return result.with_memory(DRAM) if result.page_bytes > chip.usable_l1 // 16 else result


class MovementRule(TracedRule):
    """Offers the op in tiles and in rows, on interleaved tensors."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        for layout in (Layout.TILE, Layout.ROW_MAJOR):
            inputs = tuple(spec and movable(spec, layout) for spec in request.inputs)
            result = movable_result(request, layout, target.chip)
            call = request._replace(inputs=inputs, outputs=(result,))
            if self.is_sound(call):
                yield call

    def is_sound(self, call: Call) -> bool:
        """False for a call that the vendor accepts, but that is wrong or wasteful."""
        return True

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        if any(spec.sharding for spec in call.tensors):
            raise Refused("it is modelled only for interleaved tensors")
        needs = super().footprint(call, chip)
        strategy = "tiled" if call.input(0).is_tiled else "row-major"
        return needs._replace(strategy="view" if needs.is_view else strategy, blocks=())


def permute(
    run: Launches, x: TensorSpec, order: Sequence[int], memory: Memory | None = None
) -> TensorSpec:
    result = TensorSpec(tuple(x.shape[dim] for dim in order), x.dtype, x.layout, memory or x.memory)
    moved = [dim for place, dim in enumerate(order) if place != dim]
    inner = x.rank - (2 if x.is_tiled else 1)
    if all(dim < inner and x.shape[dim] == 1 for dim in moved):
        return copy(run, x, result.memory)
    if not x.is_tiled:
        keeps_rows = order[-1] == x.rank - 1
        return run.paged(result, 2 * run.aligned_page(x) if keeps_rows else 6 * x.dtype.tile_bytes)
    if x.dtype is DataType.BFP8 and x.rank <= 4 and min(order[-2:]) < inner:
        widened = permute(run, run.typecast(x, DataType.BF16), order, memory)
        return run.typecast(widened, x.dtype)
    return run.paged(result, _tiled_permute_bytes(run, x, order))


def _tiled_permute_bytes(run: Launches, x: TensorSpec, order: Sequence[int]) -> int:
    tile, face_row = x.dtype.tile_bytes, FACE * max(x.dtype.element_bytes, 1)
    rows, columns = order[-2] - x.rank, order[-1] - x.rank
    padding = face_row if x.shape[rows] % TILE else 0
    if columns < -2:
        return 6 * (tile + max(run.alignment(x) - face_row, 0)) + padding
    buffers = 4 * tile if columns == -2 else 2 * tile
    if rows >= -2:
        return buffers
    swaps_rows_with_batch = x.rank <= 4 and order == swapped(range(x.rank), -3, -2)
    return buffers + (FACE * padding if swaps_rows_with_batch else padding)


def transpose(
    run: Launches, x: TensorSpec, first: int, second: int, memory: Memory | None = None
) -> TensorSpec:
    padded = x.padded_shape
    if x.rank <= 4 and padded[first] == padded[second] == 1:
        return copy(run, x, memory or x.memory)
    return permute(run, x, swapped(range(x.rank), first, second), memory)


@rule("permute")
class Permute(MovementRule):
    def is_sound(self, call: Call) -> bool:
        """Block floats share exponents along rows, so only whole tiles of them move."""
        x, order = call.input(0), call.params["permutation"]
        return not x.dtype.is_block_float or order[-2:] == (x.rank - 2, x.rank - 1)

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        return permute(run, call.input(0), call.params["permutation"], call.output.memory)


@rule("transpose")
class Transpose(MovementRule):
    def trace(self, run: Launches, call: Call) -> TensorSpec:
        first, second = call.params["dim0"], call.params["dim1"]
        return transpose(run, call.input(0), first, second, call.output.memory)


def _pages_in_flight(run: Launches, result: TensorSpec, page_bytes: int) -> int:
    return min(run.room_beside(result) // page_bytes // 2 * 2, _PAGES_IN_FLIGHT)


@rule("repeat")
class Repeat(MovementRule):
    """A program for each repeated dimension, on rows unless whole tiles are repeated."""

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x, result, factors = call.input(0), call.output, call.params["repeat_dims"]
        if len(factors) != x.rank:
            raise Refused(f"it needs a factor for each of {x.rank} dimensions")
        if x.shape == result.shape:
            return copy(run, x, result.memory)
        if x.dtype is DataType.U8:
            raise Refused("it does not take u8")
        is_generated = 2 <= x.rank <= 4
        keeps_tiles = is_whole_tiles(x) or (is_generated and factors[-2:] == (1, 1))
        if x.is_tiled and keeps_tiles:
            return self._legs(run, x, result, is_generated)
        rows = to_rows(run, x)
        repeated = rows.with_shape(result.shape).with_memory(result.memory)
        pair = 2 * run.aligned_page(repeated, rows)
        rows = self._legs(run, rows, repeated, is_generated and run.finds(pair, repeated))
        return to_tiles(run, rows, x.dtype) if x.is_tiled else rows

    @staticmethod
    def _legs(run: Launches, x: TensorSpec, result: TensorSpec, is_generated: bool) -> TensorSpec:
        for dim in reversed(range(x.rank)):
            if x.shape[dim] == result.shape[dim]:
                continue
            grown = x.with_shape(with_entry(x.shape, dim, result.shape[dim]))
            if grown.shape == result.shape or not is_generated:
                grown = grown.with_memory(result.memory)
            if is_generated:
                page = run.aligned_page(grown, x)
                cb_bytes = max(_pages_in_flight(run, grown, page), 1) * page
            else:
                # Along a row, copies are doubled up until they are a multiple of 16 bytes.
                along_row = dim == x.rank - 1 and not x.is_tiled
                copies = ceil_div(16, x.page_bytes & -x.page_bytes) if along_row else 1
                cb_bytes = 2 * (copies * x.page_bytes + _REPEAT_SLACK)
            x = run.paged(grown, cb_bytes)
        return x


@rule("repeat_interleave")
class RepeatInterleave(MovementRule):
    """One program where whole pages repeat. Otherwise the vendor joins copies of the rows."""

    def is_sound(self, call: Call) -> bool:
        return self._repeats_pages(call)

    @staticmethod
    def _repeats_pages(call: Call) -> bool:
        x = call.input(0)
        return (
            2 <= x.rank <= 4
            and call.params["repeats"] > 1
            and x.dtype in (DataType.BF16, DataType.F32, DataType.I32)
            and call.params["dim"] % x.rank < x.rank - (2 if x.is_tiled else 1)
            and (x.is_tiled or x.width > 1)
        )

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x, result = call.input(0), call.output.with_layout(call.input(0).layout)
        if self._repeats_pages(call):
            page = run.aligned_page(x, result)
            return run.paged(result, max(_pages_in_flight(run, result, page), 2) * page)
        if x.dtype in _NARROW_INTEGERS:
            raise Refused(f"it does not take {x.dtype}")
        # The buffers err high: those of the widest row that any step may hold.
        rows = result.with_layout(Layout.ROW_MAJOR).with_dtype(DataType.F32)
        widest = max(x.width, x.height if call.params["dim"] % x.rank == x.rank - 1 else 1)
        tiles = ceil_div(widest, TILE)
        for _ in range(3):
            run.paged(rows, (4 * tiles + 2) * DataType.F32.tile_bytes)
        return run.paged(result, 0)
