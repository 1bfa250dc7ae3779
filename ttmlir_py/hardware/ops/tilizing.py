"""The vendor's programs between rows and tiles, and how it chooses among them.

`rows` gives each core whole rows of tiles, `blocks` gives it part of a row at a time, and
`single-core` walks through the blocks on one core.
"""

from itertools import groupby
from math import isqrt
from typing import NamedTuple

from ttmlir_py.hardware.calls import Refused
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.common import largest_divisor
from ttmlir_py.hardware.system import Arch
from ttmlir_py.hardware.tensors import Layout, Memory, TensorSpec

ROWS, BLOCKS, SINGLE_CORE = "rows", "blocks", "single-core"

_WIDE_ROW = 32
"""Tiles in a row, above which the vendor weighs blocks against rows."""
_WIDEST_GENERATED_ROW = 195
"""Tiles in a row, above which the vendor's generated untilize leaves the work to the older one."""


class Knobs(NamedTuple):
    """A strategy that is forced, and a limit on cores (the vendor's `sub_core_grids`)."""

    strategy: str = ""
    cores: int = 0


FREE_CHOICE = Knobs()


def is_whole_tiles(spec: TensorSpec) -> bool:
    return spec.height % TILE == 0 and spec.width % TILE == 0


def in_rows(x: TensorSpec, memory: Memory | None = None) -> TensorSpec:
    """What untilizing gives."""
    dtype = DataType.BF16 if x.dtype.is_block_float else x.dtype
    return TensorSpec(x.shape, dtype, Layout.ROW_MAJOR, memory or x.memory)


class _Conversion:
    """The geometry of one tilize or untilize, with a method to launch each strategy."""

    def __init__(self, run: Launches, x: TensorSpec, result: TensorSpec, knobs: Knobs) -> None:
        if x.dtype is DataType.BFP4:
            raise Refused("bfp4 cannot be untilized")
        self.run, self.result = run, result
        self.cores = knobs.cores or run.chip.cores
        self.columns, self.rows = x.tile_columns, x.tile_rows
        self.matrix_rows = ceil_div(x.height, TILE)
        self.pair_bytes = x.dtype.tile_bytes + result.dtype.tile_bytes
        # Tilizing blocks stages one row of elements, with slack for an unaligned start.
        self.staged_bytes = x.dtype.tile_bytes // TILE if result.is_tiled else 0
        self.slack = 2 * run.chip.noc_dram_address_align_bytes if result.is_tiled else 0

    def block_bytes(self, tiles: int) -> int:
        return tiles * (self.pair_bytes + self.staged_bytes) + self.slack

    @property
    def row_fits(self) -> bool:
        return self.run.finds(self.block_bytes(self.columns) + 1, self.result)

    def blocks_use_more_cores(self, height: int) -> bool:
        """`height` is the rows of tiles that the vendor's program takes into account."""
        if self.columns <= _WIDE_ROW or self.columns <= height <= _WIDE_ROW:
            return False
        return self._row_cores < self._block_count(self._side(height), height)

    def by_rows(self, depth: int = 1) -> TensorSpec:
        return self.launch(ROWS, self.columns, depth * self.columns * self.pair_bytes)

    def by_blocks(self) -> TensorSpec:
        limit = (self.run.first_room - self.slack) // (self.pair_bytes + self.staged_bytes)
        side = tiles = self._side(self.matrix_rows)
        if not self.run.finds(self.block_bytes(side)):
            side, tiles = self._divided_side(limit)
        if side > self.columns and self.matrix_rows % side:
            raise Refused("blocks that are wider than the rows must divide the height")
        tiles = min(tiles, self.columns)
        cores = self._block_count(side, self.matrix_rows)
        return self.launch(BLOCKS, tiles, self.block_bytes(max(tiles, self.columns % side)), cores)

    def on_one_core(self, bytes_per_tile: int, budget: int) -> TensorSpec:
        tiles = largest_divisor(self.columns, budget // bytes_per_tile)
        return self.launch(SINGLE_CORE, tiles, tiles * self.pair_bytes, 1)

    def on_one_core_padded(self, rows: TensorSpec) -> TensorSpec:
        if rows.dtype is DataType.U8:
            raise Refused("one core converts u8 only in whole tiles")
        per_tile = rows.dtype.element_bytes * (2 * TILE + 1) * TILE
        return self.on_one_core(per_tile, self.run.half_l1 - 32)

    def launch(self, strategy: str, tiles: int, cb_bytes: int, cores: int = 0) -> TensorSpec:
        whole, rest = divmod(self.columns, tiles)
        blocks = () if strategy == ROWS else (tiles,) * whole + (rest,) * (rest > 0)
        self.run.program(self.result, cb_bytes, cores or self._row_cores, strategy, blocks)
        return self.result

    @property
    def _row_cores(self) -> int:
        return ceil_div(self.rows, ceil_div(self.rows, self.cores))

    def _block_count(self, side: int, height: int) -> int:
        return ceil_div(self.columns, side) * ceil_div(height, side)

    def _side(self, height: int) -> int:
        """Of the smallest square blocks of tiles that leave a core to spare."""
        least = isqrt(ceil_div(self.matrix_rows * self.columns, self.cores) - 1) + 1
        sides = range(max(least, self.columns // self.cores), self.columns * height + 1)
        return next((s for s in sides if self._block_count(s, height) < self.cores), 1)

    def _divided_side(self, limit: int) -> tuple[int, int]:
        """Blocks too large for L1 are walked in equal parts: the side, and the tiles of a part.

        The vendor wants the most blocks that have a core each, and then the fewest parts. The
        last block of a row is not divided, so it must fit as it is.
        """
        longest = max(self.columns, self.matrix_rows)
        sides = range(max(longest // self.cores, 2), 2 * longest + 1)
        for count, group in groupby(sides, lambda side: self._block_count(side, self.matrix_rows)):
            if count > self.cores:
                continue
            fitting = (side for side in group if self.columns % side <= limit)
            options = [(side, largest_divisor(side, min(limit, side // 2))) for side in fitting]
            if options := [(side, tiles) for side, tiles in options if tiles > 1]:
                return min(options, key=lambda option: (option[0] // option[1], -option[1]))
        raise Refused("no size of block fits in the free L1")


def row_fits(run: Launches, x: TensorSpec, result: TensorSpec) -> bool:
    return _Conversion(run, x, result, FREE_CHOICE).row_fits


def tilize(
    run: Launches, x: TensorSpec, result: TensorSpec, knobs: Knobs = FREE_CHOICE
) -> TensorSpec:
    """`ttnn.tilize`, for whole tiles."""
    work = _Conversion(run, x, result, knobs)
    if x.dtype is DataType.U8 and run.chip.arch is Arch.BLACKHOLE:
        return work.by_blocks()
    if knobs.strategy == SINGLE_CORE or knobs.cores == 1:
        return work.on_one_core(work.pair_bytes, run.half_l1)
    return work.by_blocks() if _takes_blocks(work, knobs, work.matrix_rows) else work.by_rows()


def tilize_with_padding(
    run: Launches, x: TensorSpec, result: TensorSpec, knobs: Knobs = FREE_CHOICE
) -> TensorSpec:
    if x.dtype is DataType.U8:
        raise Refused("u8 is tilized only in whole tiles")
    work = _Conversion(run, x, result, knobs)
    if knobs.strategy == SINGLE_CORE and work.row_fits:
        return work.on_one_core_padded(x)
    return work.by_blocks() if _takes_blocks(work, knobs, work.matrix_rows) else work.by_rows()


def untilize(
    run: Launches, x: TensorSpec, result: TensorSpec, knobs: Knobs = FREE_CHOICE
) -> TensorSpec:
    """`ttnn.untilize`."""
    work = _Conversion(run, x, result, knobs)
    if not knobs.cores and (generated := _generated_untilize(work, x, knobs.strategy)):
        return generated
    if not is_whole_tiles(x):
        return untilize_with_unpadding(run, x, result, knobs)
    if knobs.strategy == SINGLE_CORE:
        return work.on_one_core(work.pair_bytes, run.half_l1)
    if knobs.cores and work.rows > 1:
        raise Refused("untilizing on chosen cores takes only one row of tiles")
    if not knobs.cores and _takes_blocks(work, knobs, work.rows):
        return work.by_blocks()
    too_wide = work.columns > run.half_l1 // (2 * x.dtype.tile_bytes) and knobs.strategy != ROWS
    if knobs.cores or (too_wide and work.rows == 1):
        return work.launch(BLOCKS, 1, 2 * work.pair_bytes, min(work.cores, work.columns))
    if too_wide:
        return work.on_one_core(work.pair_bytes, run.half_l1)
    return work.by_rows(depth=2 if work.rows > work.cores else 1)


def untilize_with_unpadding(
    run: Launches, x: TensorSpec, result: TensorSpec, knobs: Knobs = FREE_CHOICE
) -> TensorSpec:
    work = _Conversion(run, x, result, knobs)
    if knobs.strategy == SINGLE_CORE:
        return work.on_one_core_padded(result)
    return work.by_blocks() if _takes_blocks(work, knobs, work.matrix_rows) else work.by_rows()


def _takes_blocks(work: _Conversion, knobs: Knobs, height: int) -> bool:
    if knobs.strategy in (ROWS, BLOCKS):
        return knobs.strategy == BLOCKS
    return not work.row_fits or work.blocks_use_more_cores(height)


def _generated_untilize(work: _Conversion, x: TensorSpec, forced: str) -> TensorSpec | None:
    """The vendor's first choice for bf16 and bfp8, if it applies and is the strategy asked for."""
    whole = is_whole_tiles(x)
    if x.dtype is not DataType.BF16 and not (whole and x.dtype is DataType.BFP8):
        return None
    if whole and work.rows == 1:
        tiles = ceil_div(work.columns, work.cores)
    elif work.columns > _WIDEST_GENERATED_ROW:
        return None
    else:
        parts = largest_divisor(work.columns, work.cores // work.rows) if whole else 1
        tiles = work.columns // parts
    strategy = ROWS if tiles == work.columns else BLOCKS
    source, target = x.dtype.tile_bytes, DataType.BF16.tile_bytes
    if forced not in ("", strategy) or not work.run.finds(2 * tiles * target, work.result):
        return None
    depths = ((2, 2), (2, 1), (1, 1))
    inputs, outputs = next(d for d in depths if sum(d) * tiles * target <= work.run.first_room)
    cores = work.rows * ceil_div(work.columns, tiles)
    return work.launch(strategy, tiles, tiles * (inputs * source + outputs * target), cores)


def to_tiles(
    run: Launches, x: TensorSpec, dtype: DataType | None = None, memory: Memory | None = None
) -> TensorSpec:
    """`ttnn.to_layout` as other calls use it within themselves."""
    if x.is_tiled:
        return x
    result = TensorSpec(x.shape, dtype or x.dtype, Layout.TILE, memory or x.memory)
    return (tilize if is_whole_tiles(x) else tilize_with_padding)(run, x, result)


def to_rows(run: Launches, x: TensorSpec, memory: Memory | None = None) -> TensorSpec:
    if not x.is_tiled:
        return x
    return (untilize if is_whole_tiles(x) else untilize_with_unpadding)(run, x, in_rows(x, memory))
