"""The rule of `reshape`: a view, a copy of rows, or a copy of tiles that follows a map."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Target, rule
from ttmlir_py.hardware.formats import FACE, TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.launches import Launches
from ttmlir_py.hardware.ops.layout import copy
from ttmlir_py.hardware.ops.movement import MovementRule
from ttmlir_py.hardware.ops.tilizing import is_whole_tiles
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Memory, Space, TensorSpec

_TYPES = (DataType.BF16, DataType.F32, DataType.I32, DataType.U32)
_UNALIGNED_WRITES = 8
"""Rows in flight when they are not multiples of 16 bytes."""
_ENTRY_BYTES = 16
_MOST_RUNS_FOLLOWED = 20_000
"""Bounds the time spent on one map. Beyond it, an upper bound stands in for its size."""
_RUNS_PER_LOOK = 8
"""What it costs to look at a tile at all, in runs."""
_MOST_ENTRIES = 4096
_LARGEST_MAP = 1 << 28
"""Bytes of DRAM. A map is built on the host at the first call, and is never freed."""


def _keeps_pages(x: TensorSpec, result: TensorSpec) -> bool:
    if x.width != result.width:
        return False
    return (
        not x.is_tiled or x.height == result.height or x.height % TILE == result.height % TILE == 0
    )


@rule("reshape")
class Reshape(MovementRule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        x = request.input(0)
        view = x.with_shape(request.output.shape)
        if _keeps_pages(x, view):
            yield request._replace(outputs=(view,))
        yield from super().candidates(request, target)

    def is_sound(self, call: Call) -> bool:
        x, result = call.input(0), call.output
        if not (x.is_tiled and x.volume) or _keeps_pages(x, result):
            return True
        return result.pages * _map_entries(x, result) * _ENTRY_BYTES <= _LARGEST_MAP

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        x, result = call.input(0), call.output
        if result == x.with_shape(result.shape) and _keeps_pages(x, result):
            return Launches(chip, ()).total()
        return super().footprint(call, chip)

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        return reshape(run, call.input(0), call.output.shape, call.output.memory)


def reshape(
    run: Launches, x: TensorSpec, shape: tuple[int, ...], memory: Memory | None = None
) -> TensorSpec:
    result = TensorSpec(shape, x.dtype, x.layout, memory or x.memory)
    if result.volume != x.volume:
        raise Refused(f"{x} and {result} differ in their number of elements")
    if shape == x.shape == x.padded_shape:
        return copy(run, x, result.memory)
    if x.memory == result.memory and _keeps_pages(x, result):
        return result
    if x.dtype.is_block_float:
        widened = reshape(run, run.typecast(x, DataType.BF16), shape, memory)
        fill_padding(run, widened)
        return run.typecast(widened, x.dtype)
    if x.dtype not in _TYPES:
        raise Refused(f"{x.dtype} is reshaped only as a view")
    if not x.is_tiled:
        if not (x.rank and shape):
            raise Refused("a scalar in rows is reshaped only as a view")
        return run.paged(result, _row_copy_bytes(run, x, result))
    entries = _map_entries(x, result)
    map_bytes = (entries + entries % run.chip.noc_l1_address_align_bytes) * _ENTRY_BYTES
    rows = round_up(result.pages, run.chip.num_dram_channels)
    run.dram_retained += rows * round_up(map_bytes, run.chip.noc_dram_address_align_bytes)
    return run.paged(result, map_bytes + 2 * x.page_bytes)


def fill_padding(run: Launches, x: TensorSpec) -> TensorSpec:
    """`ttnn.fill_implicit_tile_padding`, which works in place but for block floats."""
    if is_whole_tiles(x):
        return x
    widened = run.typecast(x, DataType.BF16 if x.dtype.is_block_float else x.dtype)
    masks = (x.height % TILE > 0) + (x.width % TILE > 0)
    run.program(None, (4 + masks) * widened.page_bytes, x.tile_rows)
    return run.typecast(widened, x.dtype)


def _row_copy_bytes(run: Launches, x: TensorSpec, result: TensorSpec) -> int:
    source, target = x.page_bytes, result.page_bytes
    reads, write = 2 * (round_up(source, 64) + 64), round_up(target, 64) + 16
    divides = source % target == 0 or target % source == 0
    kernels = 2 if divides and (target % 16 == 0 or result.space is not Space.DRAM) else 1
    writes = 1
    if source % 16 or target % 16:
        writes = min((run.first_room // kernels - reads) // write, _UNALIGNED_WRITES)
    needed = kernels * (reads + max(writes, 1) * write)
    # The second kernel's buffers start aligned, a gap that matters only when L1 is that full.
    gap = run.chip.noc_dram_address_align_bytes * (kernels - 1)
    return needed + gap if needed + gap > run.room_beside(result) else needed


class _Window(NamedTuple):
    """One tile of the result: its first element's place in row order, and its size."""

    start: int
    rows: int
    columns: int


@lru_cache(maxsize=1 << 10)
def _map_entries(x: TensorSpec, result: TensorSpec) -> int:
    """Entries of the map for its fullest tile of the result.

    A tile is copied in runs that are contiguous on both sides. Every source tile that it reads
    gets as many entries as the one with the most runs.
    """
    # The source's tiles lie in the same way again after this many elements.
    period = x.width * (x.height if x.height % TILE else TILE)
    if x.width % (result.height * result.width) == 0:
        phase = TILE if x.width % TILE == 0 else x.width
    else:
        phase = period
    rows_are_alike = result.width % period == 0
    seen: set[_Window] = set()
    most = followed = 0
    for start, rows, columns in _windows(x, result, phase):
        followed += _RUNS_PER_LOOK
        if followed > _MOST_RUNS_FOLLOWED:
            return _most_map_entries(x, result)
        if (window := _Window(start % phase, rows, columns)) in seen:
            continue
        seen.add(window)
        runs = _runs_by_tile(x, result.width, window._replace(rows=1) if rows_are_alike else window)
        followed += runs.total()
        most = max(most, len(runs) * max(runs.values()) * (rows if rows_are_alike else 1))
    return most


def _most_map_entries(x: TensorSpec, result: TensorSpec) -> int:
    """At least `_map_entries`, from the most source tiles and the most runs in one of them."""
    rows, columns = min(result.height, TILE), min(result.width, TILE)
    tile_lines, tile_width = min(x.height, TILE), min(x.width, TILE)

    def crossed(length: int, unit: int) -> int:
        """The most units that `length` elements in a row can touch."""
        return ceil_div(length - 1, unit) + 1

    def bands_under(lines: int) -> int:
        return min(lines, crossed(lines, TILE) + crossed(lines, x.height) - 1)

    def tiles_under(length: int) -> int:
        lines = crossed(length, x.width)
        return min(bands_under(lines) * x.tile_columns, crossed(length, TILE) + lines - 1)

    if x.width == result.width or x.width % TILE == result.width % TILE == 0:
        # Columns line up, so each row is one run in each face, from one source tile.
        tiles = bands_under(rows) if x.width == result.width else rows
        most_rows = max(count * min(rows - count + 1, tile_lines) for count in range(1, tiles + 1))
        return most_rows * (1 + (columns > FACE))
    span = (rows - 1) * result.width + columns
    tiles = min(rows * tiles_under(columns), tiles_under(span), x.pages)
    # A piece is where a row of the result meets a line of the source tile. Faces cut it further.
    rows_met = min(rows, crossed(tile_lines * x.width, result.width))
    lines_met = min(tile_lines, crossed(span, x.width))
    pieces = min(
        rows_met * crossed(columns, x.width),
        lines_met * crossed(tile_width, result.width),
        rows_met + lines_met - 1,
    )
    return min(tiles * pieces * (1 + (columns > FACE) + (tile_width > FACE)), _MOST_ENTRIES)


def _windows(x: TensorSpec, result: TensorSpec, phase: int) -> Iterator[_Window]:
    """The result's tiles, until their places in the source start to repeat."""

    def distinct(size: int, unit: int, stride: int) -> list[tuple[int, int]]:
        whole = min(size // unit, phase // gcd(phase, unit * stride))
        last = [(size // unit * unit * stride, size % unit)] if size % unit else []
        return [(index * unit * stride, unit) for index in range(min(whole, limit))] + last

    limit = _MOST_RUNS_FOLLOWED // _RUNS_PER_LOOK + 1
    columns = distinct(result.width, TILE, 1)
    # Where the tiles of both line up, a column of tiles is copied as the one before it is.
    common = gcd(x.width, result.width)
    if common % TILE == 0 or x.width == result.width:
        columns = [(start, size) for start, size in columns if start % common == 0 or size < TILE]
    bands = distinct(result.height, TILE, result.width)
    for matrix, _ in distinct(result.batch, 1, result.height * result.width):
        for band, rows in bands:
            for column, width in columns:
                yield _Window(matrix + band + column, rows, width)


def _runs_by_tile(x: TensorSpec, stride: int, window: _Window) -> Counter[tuple[int, int, int]]:
    height, width = x.height, x.width
    tiles = []
    previous = None
    for row in range(window.rows):
        column = 0
        while column < window.columns:
            line, j = divmod(window.start + row * stride + column, width)
            matrix, i = divmod(line, height)
            length = min(window.columns - column, FACE - column % FACE, width - j, FACE - j % FACE)
            tile, source, target = (matrix, i >> 5, j >> 5), _offset(i, j), _offset(row, column)
            if previous != (tile, source, target):
                tiles.append(tile)
            previous = (tile, source + length, target + length)
            column += length
    return Counter(tiles)


def _offset(row: int, column: int) -> int:
    """Of an element in its tile, whose four faces each lie in row order."""
    return (row & 16) << 5 | (column & 16) << 4 | (row & 15) << 4 | column & 15
