"""Rules of embedding, gather and scatter."""

from collections.abc import Iterable

from ttmlir_py.hardware.calls import Call, Refused, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.movement import MovementRule, movable, movable_result, transpose
from ttmlir_py.hardware.ops.reshaping import fill_padding
from ttmlir_py.hardware.ops.slicing import sliced
from ttmlir_py.hardware.ops.tilizing import is_whole_tiles, to_rows, to_tiles
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec

_EMBEDDING_BUDGET = 1 << 20
"""Bytes of a table's rows that a core holds at once, whatever the size of L1."""
_DOUBLE_BUFFERED_TILES = 64
_RESIDENT_TILES = 60
"""Tiles in a row, up to which a gather keeps the row in L1 and gives it to one core."""


def _as_index(spec: TensorSpec, layout: Layout) -> TensorSpec:
    return movable(spec, layout).with_dtype(DataType.U32)


@rule("embedding")
class Embedding(MovementRule):
    PICKS_FROM = 1

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        indices, table = request.input(0), movable(request.input(1), Layout.ROW_MAJOR)
        if table.page_bytes % target.chip.noc_dram_address_align_bytes:
            # Rows are read rounded up, which at the top of L1 runs past its end.
            # They are rounded as the indices' memory asks, so those must lie with the table.
            indices, table = indices.with_memory(DRAM), table.with_memory(DRAM)
        inputs = (_as_index(indices, Layout.ROW_MAJOR), table)
        layouts = [Layout.TILE] if is_whole_tiles(request.output) else []
        for layout in (*layouts, Layout.ROW_MAJOR):
            result = movable_result(request, layout, target.chip).with_dtype(table.dtype)
            yield request._replace(inputs=inputs, outputs=(result,))

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        indices, table, result = call.input(0), call.input(1), call.output
        if table.dtype is not DataType.BF16:
            raise Refused(f"its table must be bf16, not {table.dtype}")
        if indices.dtype not in (DataType.U32, DataType.BF16):
            raise Refused(f"its indices must be u32 or bf16, not {indices.dtype}")
        if not indices.rank or table.rank > 4:
            raise Refused("its indices need a dimension, and its table at most four")
        table = to_rows(run, table)
        rows = TensorSpec(result.shape, table.dtype, Layout.ROW_MAJOR, result.memory)
        if result.is_tiled and is_whole_tiles(result) and not indices.is_tiled:
            return self._into_tiles(run, indices, rows.with_layout(Layout.TILE))
        alignment = run.alignment(indices)
        row = round_up(rows.page_bytes, alignment)
        if indices.is_tiled:
            run.paged(rows, 2 * row + indices.page_bytes)
        else:
            per_read = alignment // indices.dtype.element_bytes
            depth = 2 if rows.pages > run.chip.cores else 1
            if depth > 1 and 2 * row <= _EMBEDDING_BUDGET and row % run.alignment(table):
                raise Refused("with indices in L1, it reads rows from DRAM to a misaligned address")
            run.paged(rows, min(depth * row, _EMBEDDING_BUDGET) + per_read * 32)
        return to_tiles(run, rows) if result.is_tiled else rows

    @staticmethod
    def _into_tiles(run: Launches, indices: TensorSpec, result: TensorSpec) -> TensorSpec:
        tiles, tile = result.tile_columns, result.page_bytes
        if 2 * tiles * tile > _EMBEDDING_BUDGET:
            tiles = next(t for t in range(_DOUBLE_BUFFERED_TILES, 0, -1) if tiles % t == 0)
        depth = 2 if tiles <= _DOUBLE_BUFFERED_TILES else 1
        cb_bytes = 2 * depth * tiles * tile + TILE * indices.dtype.element_bytes
        run.program(result, cb_bytes, result.tile_rows)
        return result


@rule("gather")
class Gather(MovementRule):
    """The vendor gathers along rows, and transposes to get there."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        for call in super().candidates(request, target):
            x = call.input(0)
            if not x.dtype.is_block_float:
                yield call._replace(inputs=(x, _as_index(call.input(1), x.layout)))

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x, index, dim = call.input(0), call.input(1), call.params["dim"]
        if index.dtype not in (DataType.U32, DataType.U16) or index.layout is not x.layout:
            raise Refused("its index must be u32 or u16, in the layout of its input")
        if (1,) in (x.shape, index.shape) or (x.rank > 4 and x.shape[:-2] != index.shape[:-2]):
            raise Refused("it takes no vector of one element, and few shapes above rank 4")
        index, x = transpose(run, index, dim, -1), transpose(run, x, dim, -1)
        if x.is_tiled:
            fill_padding(run, index)
        if x.rank > 1:
            part = x.with_shape((*index.padded_shape[:-1], x.width))
            x = sliced(run, x, part, (0, 0), is_strided=False)
        result = x.with_shape(index.shape).with_memory(call.output.memory)
        if x.is_tiled:
            fill_padding(run, x)
            run.paged(result, self._tiled_bytes(run, x, index, result))
        else:
            run.paged(result, sum(map(run.aligned_page, (x, index, result))))
        if dim % x.rank == x.rank - 1:
            return result
        return transpose(run, result, dim, -1, index.memory)

    @staticmethod
    def _tiled_bytes(run: Launches, x: TensorSpec, index: TensorSpec, result: TensorSpec) -> int:
        tile, columns = x.page_bytes, x.tile_columns
        if x.dtype is not DataType.BF16:
            resident = max(columns, index.tile_columns) <= _RESIDENT_TILES
            return ((columns if resident else 2) + 1) * tile + index.page_bytes
        room = run.room_beside(result)
        whole = (columns + max(index.tile_columns, 4)) * tile + index.page_bytes
        if whole <= room:
            return whole
        chunks = ceil_div(columns, max((room - index.page_bytes) // tile - 1, 2))
        return (ceil_div(columns, chunks) + 1) * tile + index.page_bytes


@rule("scatter")
class Scatter(MovementRule):
    """The vendor scatters along rows, in chunks that it sizes to the free L1."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        x, index, source = (movable(request.input(i), Layout.ROW_MAJOR) for i in range(3))
        inputs = (x, index.with_dtype(DataType.I32) if index.dtype.is_float else index, source)
        result = movable_result(request, x.layout, target.chip)
        yield request._replace(inputs=inputs, outputs=(result,))

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        dim, reduction = call.params["dim"], call.params["scatter_reduce_type"]
        if reduction not in ("invalid", "sum", "prod"):
            raise Refused(f"it cannot reduce with {reduction}")
        operands = call.tensors[:3]
        if operands[1].dtype.is_float or operands[0].dtype is not operands[2].dtype:
            raise Refused("it needs an integer index, and a source of the input's type")
        for spec in operands:
            is_long = spec.dtype.bits == 32 and (spec.dtype.is_float or spec.shape[dim] > 256)
            if spec.is_tiled and is_long:
                raise Refused(f"it takes {spec} only in rows")
        x, index, source = (transpose(run, to_rows(run, spec), dim, -1) for spec in operands)
        result = x.with_memory(call.output.memory)
        chunk = round_up(max(run.room_beside(result) // 16 * 9 // 10 - 32, 1), 32)
        staged = [x, x, index, source]
        if reduction != "invalid" and x.dtype is DataType.BF16:
            staged.append(x.with_dtype(DataType.F32))
        sizes = (round_up(min(s.width, chunk) * s.dtype.element_bytes, 32) for s in staged)
        result = transpose(run, run.paged(result, sum(sizes)), dim, -1)
        return to_tiles(run, result) if operands[0].is_tiled else result
