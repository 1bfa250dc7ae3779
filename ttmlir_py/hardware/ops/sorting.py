"""Sorting calls, which pad each line and run a bitonic network over its tiles."""

from collections.abc import Iterable

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.elementwise import interleaved, with_scratch
from ttmlir_py.hardware.ops.reduction import fill_padding_bytes, in_dram, power_of_two_from
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Layout, TensorSpec

_SHORT_INDEX_TILES = 2048
"""Tiles in the longest line that 16-bit indices can count."""
_ONE_CORE_SORT_TILES = 64
_MOST_SORT_TILES_A_CORE = 128


class _Ranking(Rule):
    def index_dtype(self, source: TensorSpec) -> DataType:
        raise NotImplementedError

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        values, indices = request.outputs
        source = interleaved(request.input(0))
        outputs = (values, indices.with_dtype(self.index_dtype(source)))
        call = request._replace(inputs=(source,), outputs=outputs).with_layout(Layout.TILE)
        yield call
        yield in_dram(call)

    def checked_source(self, call: Call) -> TensorSpec:
        source = call.input(0)
        if source.dtype not in (DataType.BF16, DataType.F32):
            raise Refused(f"{call.op} has no kernel for {source.dtype}")
        if (
            not source.is_tiled
            or source.sharding
            or call.params["dim"] not in (-1, source.rank - 1)
        ):
            raise Refused(f"{call.op} is modelled only along the rows of interleaved tiles")
        return source

    def with_padded_copies(self, found: Footprint, call: Call, tiles: int, chip: Chip) -> Footprint:
        """The padded input, and both results before they are cut to size."""
        source = call.input(0)
        shape = (*source.shape[:-1], tiles * TILE)
        copies = [spec.with_shape(shape) for spec in (source, *call.outputs)]
        cb_bytes = max(found.cb_bytes, fill_padding_bytes(source))
        return with_scratch(found._replace(cb_bytes=cb_bytes), copies, chip)


def _sorted_tiles(source: TensorSpec) -> int:
    return max(2, power_of_two_from(source.tile_columns))


@rule("sort")
class Sort(_Ranking):
    def index_dtype(self, source: TensorSpec) -> DataType:
        is_short = source.dtype is DataType.BF16 and _sorted_tiles(source) < _SHORT_INDEX_TILES
        return DataType.U16 if is_short else DataType.U32

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        """Always stable: otherwise an infinity may be given the index of the padding."""
        return super().candidates(request.with_params(stable=True), target)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        source = self.checked_source(call)
        tiles = _sorted_tiles(source)
        pair = source.dtype.tile_bytes + self.index_dtype(source).tile_bytes
        if tiles <= _ONE_CORE_SORT_TILES:
            found = Footprint((6 + tiles) * pair + 1024, min(source.tile_rows, chip.cores), "rows")
        elif tiles <= chip.cores * _MOST_SORT_TILES_A_CORE:
            held = max(2, ceil_div(tiles, power_of_two_from(chip.cores + 1) // 2))
            held = min(held, _MOST_SORT_TILES_A_CORE)
            found = Footprint((8 + held) * pair + 6144, chip.cores, "cross-core")
        else:
            found = Footprint(8 * pair, chip.cores, "through DRAM")
        return self.with_padded_copies(found, call, tiles, chip)


@rule("topk")
class TopK(_Ranking):
    def index_dtype(self, source: TensorSpec) -> DataType:
        is_short = source.dtype is DataType.BF16 and source.tile_columns <= _SHORT_INDEX_TILES
        return DataType.U16 if is_short else DataType.U32

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        source = self.checked_source(call)
        tiles, kept = max(2, source.tile_columns), ceil_div(call.params["k"], TILE)
        index = self.index_dtype(source).tile_bytes
        pair = source.dtype.tile_bytes + index
        cb_bytes = (2 + kept) * pair + (4 + 2 * kept) * 2 * index
        if cb_bytes > chip.usable_l1 * 0.9:
            raise Refused(f"topk cannot hold {call.params['k']} elements of a line in L1")
        found = Footprint(cb_bytes, min(source.tile_rows, chip.cores), "rows")
        narrowest = 32 if source.tile_rows <= 2 else 256
        if kept <= 2 and narrowest <= tiles <= 1024 and tiles == power_of_two_from(tiles):
            # A bound: one core gathers what each of the others found.
            gathered = power_of_two_from(chip.cores) // 2 * kept
            found = Footprint((gathered + max(8, tiles // 16) + 10) * pair, chip.cores, "columns")
        return self.with_padded_copies(found, call, tiles, chip)
