"""Reductions and scans. The vendor makes most of them from several programs, one a dimension."""

from collections.abc import Iterable
from math import isqrt

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, footprint, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.ops.elementwise import interleaved, with_scratch
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec

F32, BF16, BFP8 = DataType.F32, DataType.BF16, DataType.BFP8

_DEEP_BUFFER_FROM = 4
"""A core with this much work reads eight tiles ahead, not two."""
_SPLIT_HEIGHT_FROM = 20
"""Tiles in the shortest column that idle cores help to reduce."""
_PAGE_ALIGNMENT = 32


def power_of_two_from(number: int) -> int:
    return 1 << (number - 1).bit_length()


def in_dram(call: Call) -> Call:
    """The call with its results in DRAM, where its temporaries then lie too."""
    return call._replace(outputs=tuple(spec.with_memory(DRAM) for spec in call.outputs))


def fill_padding_bytes(spec: TensorSpec) -> int:
    """Circular buffers of the program that sets the tile padding before a reduction."""
    masks = bool(spec.height % TILE) + bool(spec.width % TILE)
    tile = (BF16 if spec.dtype.is_block_float else spec.dtype).tile_bytes
    return (4 + masks) * tile if masks else 0


def _dims(call: Call, name: str = "dim_arg") -> list[int]:
    rank, named = call.input(0).rank, call.params.get(name)
    if named is None or rank == 0:
        return list(range(rank))
    return sorted({dim % rank for dim in ([named] if isinstance(named, int) else named)})


def _resized(spec: TensorSpec, dim: int, size: int) -> TensorSpec:
    shape = list(spec.shape)
    shape[dim] = size
    return spec.with_shape(tuple(shape))


def _swapped(spec: TensorSpec, first: int, second: int) -> TensorSpec:
    return _resized(_resized(spec, first, spec.shape[second]), second, spec.shape[first])


def _scaler_bytes(dtype: DataType) -> int:
    return (F32 if dtype is F32 else BF16).tile_bytes


def _require_interleaved(call: Call) -> None:
    if any(spec.sharding for spec in call.tensors):
        raise Refused(f"{call.op} is modelled only for interleaved tensors")


class _Programs:
    """The programs of one call so far. Each step gives its result, a temporary of the call."""

    def __init__(self, call: Call, chip: Chip) -> None:
        self.call, self.chip = call, chip
        self.peak = Footprint(programs=0)
        self.count = 0
        self.temporaries: list[TensorSpec] = []

    def launch(
        self, result: TensorSpec | None, cb_bytes: int = 0, units: int = 0, name: str = ""
    ) -> None:
        self.count += 1
        if cb_bytes > self.peak.cb_bytes:
            self.peak = self.peak._replace(cb_bytes=cb_bytes)
        if units:
            self.peak = self.peak._replace(cores=min(units, self.chip.cores), strategy=name)
        if result is not None:
            self.temporaries.append(result.with_memory(self.call.output.memory))

    def fill_padding(self, x: TensorSpec) -> None:
        if cb_bytes := fill_padding_bytes(x):
            self.launch(None, cb_bytes)
            if x.dtype.is_block_float:
                self.launch(x.with_dtype(BF16))
                self.launch(x)

    def along_rows(self, x: TensorSpec, dtype: DataType) -> TensorSpec:
        work = max(1, x.tile_rows // self.chip.cores) * x.tile_columns
        return self._reduce(x, _resized(x, -1, 1).with_dtype(dtype), work, "rows")

    def along_columns(self, x: TensorSpec, dtype: DataType, may_split: bool) -> TensorSpec:
        result = _resized(x, -2, 1).with_dtype(dtype)
        is_tall = ceil_div(x.height, TILE) >= _SPLIT_HEIGHT_FROM
        if not (may_split and is_tall and x.dtype.is_float and 2 * result.pages <= self.chip.cores):
            return self._reduce(x, result, result.pages // self.chip.cores, "columns")
        partial = F32 if self.call.op in ("sum", "mean") or x.dtype is F32 else BF16
        first = (2 if x.dtype is F32 else 8) * x.dtype.tile_bytes + _scaler_bytes(x.dtype)
        slices = _resized(x, -2, self.chip.cores).with_dtype(partial)
        self.launch(slices, first + 2 * partial.tile_bytes)
        second = 6 * partial.tile_bytes + 2 * dtype.tile_bytes + _scaler_bytes(dtype)
        self.launch(result, second, self.chip.cores, "split columns")
        return result

    def _reduce(self, x: TensorSpec, result: TensorSpec, work: int, name: str) -> TensorSpec:
        read = (8 if work >= _DEEP_BUFFER_FROM else 2) * x.dtype.tile_bytes
        cb_bytes = read + _scaler_bytes(x.dtype) + 2 * result.dtype.tile_bytes
        self.launch(result, cb_bytes, result.pages, name)
        return result

    def across_tiles(self, x: TensorSpec, dim: int, dtype: DataType) -> TensorSpec:
        """A sum over a leading dimension, which needs no transposing."""
        block = max(size for size in range(1, 9) if x.shape[dim] % size == 0)
        result = _resized(x, dim, 1).with_dtype(dtype)
        cb_bytes = 2 * block * x.dtype.tile_bytes + BF16.tile_bytes + 2 * dtype.tile_bytes
        self.launch(result, cb_bytes, result.pages, "tiles")
        if result.padded_shape != result.shape:
            self.launch(result)
        return result

    def along(self, x: TensorSpec, dim: int, dtype: DataType) -> TensorSpec:
        if dim == x.rank - 1:
            return self.along_rows(x, dtype)
        if dim == x.rank - 2:
            return self.along_columns(x, dtype, may_split=True)
        moved = _swapped(x, dim, -2)
        self.launch(moved)
        if x.dtype.is_block_float:
            self.launch(x.with_dtype(BF16), 4 * BF16.tile_bytes + 512)
            self.launch(moved.with_dtype(BF16))
        result = _swapped(self.along_columns(moved, dtype, may_split=True), dim, -2)
        self.launch(result)
        return result

    def reshape(self, x: TensorSpec) -> None:
        """Drops the reduced dimensions, if the call does."""
        result = self.call.output
        if (x.height, x.width) == (result.height, result.width):
            return
        source = x.with_memory(result.memory)
        inner = footprint(
            Call("reshape", (source,), (result,), Params(shape=result.shape)), self.chip
        )
        self.launch(result, inner.cb_bytes)
        self.peak = self.peak._replace(l1_scratch=inner.l1_scratch, dram_scratch=inner.dram_scratch)

    def total(self) -> Footprint:
        return with_scratch(
            self.peak._replace(programs=self.count), self.temporaries[:-1], self.chip
        )


class _Tiled(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        source = interleaved(request.input(0))
        call = request._replace(inputs=(source,)).with_layout(Layout.TILE)
        if "compute_config" in call.params and source.dtype.is_float:
            config = Config(
                "device_compute_kernel_config",
                math_fidelity=target.math_fidelity,
                math_approx_mode=False,
                fp32_dest_acc_en=target.fp32_dest_acc or source.dtype is F32,
            )
            call = call.with_params(compute_config=call.params["compute_config"] or config)
        yield call
        yield in_dram(call)


@rule("sum", "mean", "max", "min")
class Reduce(_Tiled):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _require_interleaved(call)
        source, dims = call.input(0), _dims(call)
        integers = () if call.op == "mean" else (DataType.I32, DataType.U32)
        if source.dtype not in (F32, BF16, BFP8, *integers):
            raise Refused(f"{call.op} has no kernel for {source.dtype}")
        if not source.is_tiled:
            return self._of_rows(call, dims, chip)
        programs = _Programs(call, chip)
        programs.fill_padding(source)
        if not dims:
            programs.launch(source, 2 * source.dtype.tile_bytes, 1, "copy")
            return programs.total()
        programs.reshape(self._reduce(programs, source, dims))
        return programs.total()

    def _reduce(self, programs: _Programs, x: TensorSpec, dims: list[int]) -> TensorSpec:
        op, dtype = programs.call.op, x.dtype
        matrix = [x.rank - 2, x.rank - 1]
        # Partial sums of bf16 are kept in f32, but not on the way to a single number.
        widens = dtype is BF16 and op in ("sum", "mean") and len(dims) < x.rank
        between = F32 if widens else dtype
        if op == "sum" and dtype in (BF16, BFP8):
            for dim in reversed([dim for dim in dims if dim < x.rank - 2]):
                dims = [other for other in dims if other != dim]
                x = programs.across_tiles(x, dim, between if dims else dtype)
        if dims == matrix:
            if x.dtype in (BF16, BFP8) and x.pages == 1:
                return programs.along_columns(_resized(x, -1, 1), dtype, may_split=False)
            x = programs.along_rows(x, F32 if op == "sum" and dtype is BF16 else dtype)
            return programs.along_columns(x, dtype, may_split=False)
        for dim in reversed(dims):
            x = programs.along(x, dim, dtype if dim == dims[0] else between)
        return x

    def _of_rows(self, call: Call, dims: list[int], chip: Chip) -> Footprint:
        source = call.input(0)
        if call.op not in ("sum", "mean") or dims != [source.rank - 1] or not source.dtype.is_float:
            raise Refused("of row-major tensors, only sums and means of rows are modelled")
        block = min(8, source.tile_columns)
        tiles = 2 * block + max(2, block) + 5
        return Footprint(tiles * source.dtype.tile_bytes, min(source.pages, chip.cores), "sticks")


@rule("var")
class Variance(_Tiled):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _require_interleaved(call)
        x = call.input(0)
        if x.dtype not in (F32, BF16) or not x.is_tiled or _dims(call) != [x.rank - 1]:
            raise Refused("var is modelled only along the rows of bf16 or f32 tiles")
        # It makes two passes over a row, and keeps the row between them where that pays and fits.
        tile, row = x.dtype.tile_bytes, x.tile_columns
        pays = row >= 24 or x.tile_rows > chip.cores
        held = max(row, 8) if pays and (row + 2) * tile <= chip.usable_l1 else 8
        programs = _Programs(call, chip)
        result = _resized(x, -1, 1)
        programs.launch(result, (held + 2) * tile, x.tile_rows, "rows")
        programs.reshape(result)
        return programs.total()


@rule("prod")
class Product(_Tiled):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _require_interleaved(call)
        x = call.input(0)
        if x.dtype not in (F32, BF16) or not x.is_tiled:
            raise Refused("prod is modelled only for bf16 or f32 tiles")
        programs = _Programs(call, chip)
        programs.fill_padding(x)
        wide = x.with_shape((1, 1, *x.shape))
        for dim in _dims(call)[-1:]:
            programs.launch(_swapped(wide, 0, dim + 2))
            programs.launch(x)
        programs.launch(call.output, 8 * x.dtype.tile_bytes, call.output.pages, "tiles")
        return programs.total()


@rule("cumsum", "cumprod")
class Scan(_Tiled):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _require_interleaved(call)
        x = call.input(0)
        if x.dtype is DataType.U8 or not x.is_tiled:
            raise Refused(f"{call.op} takes tiles of any type but u8")
        dim, tile = call.params["dim"] % max(x.rank, 1), x.dtype.tile_bytes
        if call.op == "cumsum" and x.dtype is BF16 and dim >= x.rank - 2:
            lines = x.tile_rows if dim == x.rank - 1 else x.batch * x.tile_columns
            return Footprint(8 * tile, min(lines, chip.cores), "within tiles")
        # Otherwise it runs from tile to tile, with the dimension moved to the front of four.
        programs = _Programs(call, chip)
        x = x.with_shape((1,) * (4 - x.rank) + x.shape)
        moved = _swapped(x, 0, dim + x.rank - call.input(0).rank)
        if moved != x:
            programs.launch(moved.with_dtype(BF16) if x.dtype.is_block_float else moved)
        compensates = call.op == "cumsum" and x.dtype is F32
        totals = (1 + compensates) * (DataType.U16 if x.dtype is DataType.U16 else F32).tile_bytes
        programs.launch(
            moved, 8 * tile + totals, moved.pages // max(moved.shape[0], 1), "across tiles"
        )
        if moved != x:
            programs.launch(x, 6 * BF16.tile_bytes if x.dtype is BFP8 else 0)
        return programs.total()


@rule("argmax")
class ArgMax(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        """From rows, which all cores share. On tiles it would run on one core."""
        call = request._replace(
            inputs=(interleaved(request.input(0)),),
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

        element, unit = x.dtype.element_bytes, chip.noc_dram_address_align_bytes // 2
        units = ceil_div(x.width, unit)
        cores = min(units, chip.cores)
        if lines > 1:
            # Each core sends a partial result for each line, so fewer cores can be faster.
            cores = min(cores, power_of_two_from(isqrt(max(x.width * element - 1, 0) // 8) + 1))
        read = ceil_div(units, max(cores, 1)) * unit * element * (2 if lines > 1 else 1)
        indices = round_up(4 * lines, _PAGE_ALIGNMENT)
        partials = cores * (indices + round_up(element * lines, _PAGE_ALIGNMENT))
        return Footprint(read + indices + partials, cores, "columns")
