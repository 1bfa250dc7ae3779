"""Sorting calls, which pad each line and run a bitonic network over its tiles."""

from ttmlir_py.hardware.calls import Call, Refused, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import power_of_two_from
from ttmlir_py.hardware.ops.reduction import LineRule
from ttmlir_py.hardware.ops.reshaping import fill_padding
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import TensorSpec

_SHORT_INDEX_TILES = 2048
"""Tiles in the longest line that 16-bit indices can count."""
_ONE_CORE_SORT_TILES = 64
_MOST_SORT_TILES_A_CORE = 128


def _widened(spec: TensorSpec, tiles: int) -> TensorSpec:
    return spec.with_shape(with_entry(spec.shape, -1, tiles * TILE))


def _sorted_tiles(x: TensorSpec) -> int:
    return max(2, power_of_two_from(x.tile_columns))


class _Ranking(LineRule):
    def index_dtype(self, x: TensorSpec) -> DataType:
        raise NotImplementedError

    def completed(self, call: Call, target: Target) -> Call:
        values, indices = call.outputs
        return call._replace(outputs=(values, indices.with_dtype(self.index_dtype(call.input(0)))))

    def pad(self, run: Launches, call: Call, tiles: int) -> None:
        x = call.input(0)
        if x.dtype not in (DataType.BF16, DataType.F32):
            raise Refused(f"{call.op} has no kernel for {x.dtype}")
        if not x.is_tiled or call.params["dim"] not in (-1, x.rank - 1):
            raise Refused(f"{call.op} is modelled only along the rows of tiles")
        fill_padding(run, x)
        if tiles > x.tile_columns:
            run.paged(_widened(x, tiles), 3 * x.page_bytes)
            # The copy lies with the operand or with the results: both are counted.
            run.paged(_widened(call.output, tiles), 0)

    def cut(self, run: Launches, call: Call, tiles: int) -> None:
        """The results are whole lines of `tiles` at first."""
        if call.output.width != tiles * TILE:
            for result in call.outputs:
                run.paged(_widened(result, tiles), 2 * result.page_bytes)


@rule("sort")
class Sort(_Ranking):
    def index_dtype(self, x: TensorSpec) -> DataType:
        is_short = x.dtype is DataType.BF16 and _sorted_tiles(x) < _SHORT_INDEX_TILES
        return DataType.U16 if is_short else DataType.U32

    def completed(self, call: Call, target: Target) -> Call:
        """Always stable: otherwise an infinity may be given the index of the padding."""
        return super().completed(call, target).with_params(stable=True)

    def trace(self, run: Launches, call: Call) -> None:
        x, cores = call.input(0), run.chip.cores
        tiles, pair = _sorted_tiles(x), x.page_bytes + self.index_dtype(x).tile_bytes
        self.pad(run, call, tiles)
        self.cut(run, call, tiles)
        if tiles <= _ONE_CORE_SORT_TILES:
            run.program(call.output, (6 + tiles) * pair + 1024, x.tile_rows, "rows")
        elif tiles <= cores * _MOST_SORT_TILES_A_CORE:
            held = max(2, ceil_div(tiles, power_of_two_from(cores + 1) // 2))
            buffers = (8 + min(held, _MOST_SORT_TILES_A_CORE)) * pair + 6144
            run.program(call.output, buffers, cores, "cross-core")
        else:
            run.program(call.output, 8 * pair, cores, "through DRAM")


@rule("topk")
class TopK(_Ranking):
    def index_dtype(self, x: TensorSpec) -> DataType:
        is_short = x.dtype is DataType.BF16 and x.tile_columns <= _SHORT_INDEX_TILES
        return DataType.U16 if is_short else DataType.U32

    def trace(self, run: Launches, call: Call) -> None:
        x, chip = call.input(0), run.chip
        tiles, kept = max(2, x.tile_columns), ceil_div(call.params["k"], TILE)
        self.pad(run, call, tiles)
        self.cut(run, call, kept)
        index = self.index_dtype(x).tile_bytes
        pair = x.page_bytes + index
        alone = (2 + kept) * pair + (4 + 2 * kept) * 2 * index
        if alone > 0.9 * chip.usable_l1:
            raise Refused(f"topk cannot hold {call.params['k']} elements of a line in L1")
        narrowest = 32 if x.tile_rows <= 2 else 256
        if kept <= 2 and narrowest <= tiles <= 1024 and tiles == power_of_two_from(tiles):
            # A bound: one core gathers what each of the others found.
            held = power_of_two_from(chip.cores) // 2 * kept + max(8, tiles // 16) + 10
            run.program(call.output, held * pair, chip.cores, "columns")
        else:
            run.program(call.output, alone, x.tile_rows, "rows")
