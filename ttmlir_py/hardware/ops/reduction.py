"""Reductions and scans. The vendor makes most of them from several programs, one a dimension."""

from collections.abc import Iterable
from math import isqrt

from ttmlir_py.hardware.allocator import alignment_for
from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import (
    compute_config,
    largest_divisor,
    power_of_two_from,
    unsharded,
)
from ttmlir_py.hardware.ops.movement import transpose
from ttmlir_py.hardware.ops.reshaping import fill_padding, reshape
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, Layout, Space, TensorSpec

F32, BF16, BFP8 = DataType.F32, DataType.BF16, DataType.BFP8

_DEEP_BUFFER_FROM = 4
"""A core with this much work reads eight tiles ahead, not two."""
_SPLIT_HEIGHT_FROM = 20
"""Tiles in the shortest column that idle cores help to reduce."""
_PAGE_ALIGNMENT = 32


def _dims(call: Call, name: str = "dim_arg") -> list[int]:
    rank, named = call.input(0).rank, call.params.get(name)
    if named is None or rank == 0:
        return list(range(rank))
    return sorted({dim % rank for dim in ([named] if isinstance(named, int) else named)})


def _reduced(x: TensorSpec, dim: int, form: TensorSpec) -> TensorSpec:
    """`x` with one element along `dim`, in the type and memory of `form`."""
    return form.with_shape(with_entry(x.shape, dim, 1))


def _scaler_bytes(dtype: DataType) -> int:
    return (F32 if dtype is F32 else BF16).tile_bytes


def _require_interleaved(call: Call) -> None:
    if any(spec.sharding for spec in call.tensors):
        raise Refused(f"{call.op} is modelled only for interleaved tensors")


class LineRule(Rule):
    """A call that works along lines of interleaved tiles, with temporaries beside its result."""

    def trace(self, run: Launches, call: Call) -> None:
        raise NotImplementedError

    def completed(self, call: Call, target: Target) -> Call:
        if call.params.get("compute_config", False) is None and call.input(0).dtype.is_float:
            return call.with_params(compute_config=compute_config(target))
        return call

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        call = request._replace(inputs=(unsharded(request.input(0)),)).with_layout(Layout.TILE)
        yield self.completed(call, target)
        if call.input(0).space is Space.L1:
            # Some temporaries lie with the operand, and may be far larger than it.
            yield self.completed(call._replace(inputs=(call.input(0).with_memory(DRAM),)), target)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _require_interleaved(call)
        run = Launches(chip, call.inputs)
        self.trace(run, call)
        return run.total()


@rule("sum", "mean", "max", "min")
class Reduce(LineRule):
    def trace(self, run: Launches, call: Call) -> None:
        x, dims, result = call.input(0), _dims(call), call.output
        integers = () if call.op == "mean" else (DataType.I32, DataType.U32)
        if x.dtype not in (F32, BF16, BFP8, *integers):
            raise Refused(f"{call.op} has no kernel for {x.dtype}")
        if not x.is_tiled:
            x = _add_rows(run, call, dims)
        elif dims:
            x = _Reduction(run, call.op in ("sum", "mean")).over(fill_padding(run, x), dims, call)
        else:
            fill_padding(run, x)
            x = run.paged(result, 2 * x.page_bytes)
        reshape(run, x, result.shape)


def _add_rows(run: Launches, call: Call, dims: list[int]) -> TensorSpec:
    x = call.input(0)
    if call.op not in ("sum", "mean") or dims != [x.rank - 1] or not x.dtype.is_float:
        raise Refused("of row-major tensors, only sums and means of rows are modelled")
    block = min(8, x.tile_columns)
    tiles = 2 * block + max(2, block) + 5
    return run.paged(_reduced(x, -1, call.output), tiles * x.dtype.tile_bytes)


class _Reduction:
    """The programs that reduce tiles. `form` gives the type and memory of a step's result."""

    def __init__(self, run: Launches, adds: bool) -> None:
        self.run = run
        self.adds = adds

    def over(self, x: TensorSpec, dims: list[int], call: Call) -> TensorSpec:
        final, dtype = call.output, x.dtype
        wide = final.with_dtype(F32) if dtype is BF16 and self.adds else final
        # Partial sums of bf16 are kept in f32, but not on the way to a single number.
        between = wide if len(dims) < x.rank else final
        if call.op == "sum" and dtype in (BF16, BFP8):
            for dim in reversed([dim for dim in dims if dim < x.rank - 2]):
                dims = [other for other in dims if other != dim]
                x = self._across_tiles(x, dim, between if dims else final)
        if dims == [x.rank - 2, x.rank - 1]:
            if x.dtype in (BF16, BFP8) and x.pages == 1 and call.op != "min":
                return self._program(x, _reduced(_reduced(x, -1, final), -2, final), 1, "one tile")
            x = self._along_rows(x, wide if call.op == "sum" else final)
            return self._along_columns(x, final)
        for dim in reversed(dims):
            x = self._along(x, dim, final if dim == dims[0] else between)
        return x

    def _along(self, x: TensorSpec, dim: int, form: TensorSpec) -> TensorSpec:
        if dim == x.rank - 1:
            return self._along_rows(x, form)
        if dim < x.rank - 2:
            moved = transpose(self.run, x, dim, x.rank - 2, form.memory)
            return transpose(self.run, self._along(moved, x.rank - 2, form), dim, x.rank - 2)
        is_tall = ceil_div(x.height, TILE) >= _SPLIT_HEIGHT_FROM
        leaves_cores_idle = 2 * x.batch * x.tile_columns <= self.run.chip.cores
        if is_tall and leaves_cores_idle and x.dtype.is_float:
            return self._along_split_columns(x, form)
        return self._along_columns(x, form)

    def _along_rows(self, x: TensorSpec, form: TensorSpec) -> TensorSpec:
        work = max(1, x.tile_rows // self.run.chip.cores) * x.tile_columns
        return self._program(x, _reduced(x, -1, form), work, "rows")

    def _along_columns(self, x: TensorSpec, form: TensorSpec) -> TensorSpec:
        result = _reduced(x, -2, form)
        return self._program(x, result, result.pages // self.run.chip.cores, "columns")

    def _along_split_columns(self, x: TensorSpec, form: TensorSpec) -> TensorSpec:
        cores, result = self.run.chip.cores, _reduced(x, -2, form)
        partial = F32 if self.adds or x.dtype is F32 else BF16
        slices = form.with_shape(with_entry(x.shape, -2, cores)).with_dtype(partial)
        read = (2 if x.dtype is F32 else 8) * x.page_bytes + _scaler_bytes(x.dtype)
        self.run.program(slices, read + 2 * partial.tile_bytes, cores, "split columns")
        count = min(ceil_div(x.height, TILE), cores // result.pages)
        held = 4 + max(2, ceil_div(count, TILE))
        joined = held * partial.tile_bytes + 2 * result.page_bytes + _scaler_bytes(result.dtype)
        self.run.program(result, joined, cores, "split columns")
        return result

    def _across_tiles(self, x: TensorSpec, dim: int, form: TensorSpec) -> TensorSpec:
        """A sum over a leading dimension, which needs no transposing."""
        result = _reduced(x, dim, form)
        read = 2 * largest_divisor(x.shape[dim], 8) * x.page_bytes + BF16.tile_bytes
        self.run.program(result, read + 2 * result.page_bytes, result.pages, "tiles")
        if result.padded_shape != result.shape:
            self.run.paged(result, 2 * result.page_bytes)
        return result

    def _program(self, x: TensorSpec, result: TensorSpec, work: int, strategy: str) -> TensorSpec:
        read = (8 if work >= _DEEP_BUFFER_FROM else 2) * x.page_bytes + _scaler_bytes(x.dtype)
        self.run.program(result, read + 2 * result.page_bytes, result.pages, strategy)
        return result


@rule("var")
class Variance(LineRule):
    def trace(self, run: Launches, call: Call) -> None:
        x = call.input(0)
        if x.dtype not in (F32, BF16) or not x.is_tiled or _dims(call) != [x.rank - 1]:
            raise Refused("var is modelled only along the rows of bf16 or f32 tiles")
        # It makes two passes over a row, and keeps the row between them where that pays and fits.
        result, row = _reduced(x, -1, call.output), x.tile_columns
        pays = row >= 24 or x.tile_rows > run.chip.cores
        fits = (row + 2) * x.page_bytes <= run.room_beside(result)
        held = max(row, 8) if pays and fits else 8
        run.program(result, (held + 2) * x.page_bytes, x.tile_rows, "rows")
        reshape(run, result, call.output.shape)


def _moved_to_front(run: Launches, x: TensorSpec, dim: int) -> TensorSpec:
    """For programs that run from tile to tile, along the first of four or more dimensions.

    The copy lies with the operand.
    """
    ones = max(4 - x.rank, 0)
    x = x.with_shape((1,) * ones + x.shape)
    return transpose(run, x, 0, dim + ones) if dim + ones else x


@rule("prod")
class Product(LineRule):
    def trace(self, run: Launches, call: Call) -> None:
        x, result = call.input(0), call.output
        if x.dtype not in (F32, BF16) or not x.is_tiled or x.rank > 4:
            raise Refused("prod is modelled only for bf16 or f32 tiles, up to rank 4")
        fill_padding(run, x)
        for dim in _dims(call)[-1:]:
            moved = _moved_to_front(run, x, dim)
            for _ in "product", "moved back":
                run.paged(_reduced(moved, 0, result), 4 * x.page_bytes)
            x = run.paged(_reduced(x, dim, result), 8 * x.page_bytes)
        if x.volume == result.volume:
            reshape(run, x, result.shape)


@rule("cumsum", "cumprod")
class Scan(LineRule):
    def trace(self, run: Launches, call: Call) -> None:
        x, result = call.input(0), call.output
        if x.dtype is DataType.U8 or not x.is_tiled or not x.rank:
            raise Refused(f"{call.op} takes tiles of any type but u8, and no scalar")
        dim, buffers = call.params["dim"] % x.rank, 8 * x.page_bytes
        if call.op == "cumsum" and x.dtype is BF16 and dim >= x.rank - 2:
            lines = x.tile_rows if dim == x.rank - 1 else x.batch * x.tile_columns
            return run.program(result, buffers, lines, "within tiles")
        moved = _moved_to_front(run, x, dim).with_memory(result.memory)
        totals = 2 if call.op == "cumsum" and x.dtype is F32 else 1
        buffers += totals * (x.dtype if x.dtype is DataType.U16 else F32).tile_bytes
        run.program(moved, buffers, moved.pages // max(moved.shape[0], 1), "across tiles")
        if moved.shape != x.shape:
            transpose(run, moved, 0, dim + moved.rank - x.rank)
        return None


@rule("argmax")
class ArgMax(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        """From rows, which all cores share. On tiles it would run on one core."""
        call = request._replace(
            inputs=(unsharded(request.input(0)),),
            outputs=(request.output.with_dtype(DataType.U32),),
        )
        yield call.with_layout(Layout.ROW_MAJOR)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _require_interleaved(call)
        x, result, dims = call.input(0), call.output, _dims(call, "dim")
        integers = () if x.is_tiled else (DataType.I32, DataType.U32, DataType.U16)
        if x.dtype not in (F32, BF16, *integers):
            raise Refused(f"argmax has no kernel for {x.dtype} in {x.layout} layout")
        if dims != [x.rank - 1] and (x.is_tiled or len(dims) != x.rank):
            raise Refused("argmax is modelled only along rows, or over a whole row-major tensor")
        lines = result.width
        if x.is_tiled:
            return Footprint(x.dtype.tile_bytes + 4 * lines, 1, "one core")

        element, unit = x.dtype.element_bytes, alignment_for([x], chip) // 2
        units = ceil_div(x.width, unit)
        cores = min(units, chip.cores)
        if lines > 1:
            # Each core sends a partial result for each line, so fewer cores can be faster.
            cores = min(cores, power_of_two_from(isqrt(max(x.width * element - 1, 0) // 8) + 1))
        part = round_up(ceil_div(units, max(cores, 1)) * unit * element, _PAGE_ALIGNMENT)
        read = part * (2 if lines > 1 else 1)
        indices = round_up(4 * lines, _PAGE_ALIGNMENT)
        partials = cores * (indices + round_up(element * lines, _PAGE_ALIGNMENT))
        return Footprint(read + indices + partials, cores, "columns")
