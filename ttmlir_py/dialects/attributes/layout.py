"""`#ttnn.ttnn_layout`, the encoding that says where a tensor lies and how it is cut."""

import re
from math import prod

from xdsl.ir import Data
from xdsl.parser import AttrParser

from ttmlir_py.dialects.attributes.enums import DATA_TYPE
from ttmlir_py.dialects.attributes.syntax import (
    FLAG,
    STRING,
    WholeText,
    dimensions,
    enclosed,
    nested,
    take,
)
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.system import Dim2d
from ttmlir_py.hardware.tensors import (
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)

_ONE_CORE = Dim2d(1, 1)
_GRID = enclosed("<", dimensions(2, Dim2d), ">")
_CORES = nested("ttnn.core_range_set")
_MAP = re.compile(r"\([\w, ]*\)\s*->\s*\([\w, +*]*\)")
_SHARD = re.compile(r"memref<\s*(?:(?:\d+x)*?(\d{1,19})x)?(\d{1,19})x(?!\d)")
_TILE = re.compile(rf"!ttcore\.tile<\s*{TILE}x{TILE}\s*,")
_SCALAR = re.compile(r"[a-z]+\d+\b")

SCALAR_NAMES = {dtype: dtype.replace("u", "ui") for dtype in DataType if not dtype.is_block_float}
"""MLIR's name for each element type, as a placed tensor has it."""
SCALAR_TYPES = {
    **{name: dtype for dtype, name in SCALAR_NAMES.items()},
    **{name[1:]: dtype for dtype, name in SCALAR_NAMES.items() if name.startswith("si")},
    "ui1": DataType.BOOL,
}


class LayoutAttr(WholeText, Data[TensorSpec]):
    """A placed tensor. Until it is put in a tensor type, its shape is that of one shard."""

    name = "ttnn.ttnn_layout"

    def text(self, workers: Dim2d = _ONE_CORE, space: str = "") -> str:
        """`workers` is the grid that L1 is interleaved over; `space` an alias for the buffer."""
        spec = self.data
        assert spec.memory is not None
        grid, rows, columns = _shards(spec, workers)
        element = tile_text(spec.dtype) if spec.is_tiled else SCALAR_NAMES[spec.dtype]
        space = space or f"#ttnn.buffer_type<{spec.memory.space}>"
        parts = [_map_text(spec), _GRID.text(grid), f"memref<{rows}x{columns}x{element}, {space}>"]
        if (sharding := spec.sharding) is not None:
            parts += [
                f"<{sharding.scheme}>",
                f"core_ranges = {_CORES.text(cores_config(sharding))}",
            ]
        elif spec.space is not Space.HOST:
            parts.append("<interleaved>")
        return f"#{self.name}<{', '.join(parts)}>"


def tile_text(dtype: DataType) -> str:
    return f"!ttcore.tile<{TILE}x{TILE}, {dtype}>"


def cores_config(sharding: Sharding) -> Config:
    ranges = (Config("core_range", start_coord=r[:2], end_coord=r[2:]) for r in sharding.cores)
    return Config("core_range_set", core_ranges=tuple(ranges))


def _map_text(spec: TensorSpec) -> str:
    """The map from a tensor's index to its row and column."""
    names = [f"d{index}" for index in range(spec.rank)]
    rows = spec.padded_shape[:-1]
    strides = [prod(rows[index + 1 :]) for index in range(spec.rank - 1)]
    terms = [d if n == 1 else f"{d} * {n}" for d, n in zip(names, strides, strict=False)]
    return f"({', '.join(names)}) -> ({' + '.join(terms) or 0}, {names[-1] if names else 0})"


def _shards(spec: TensorSpec, workers: Dim2d) -> tuple[Dim2d, int, int]:
    """The grid of shards, and the rows and columns of each in tiles or elements."""
    unit = TILE if spec.is_tiled else 1
    rows, columns = spec.batch * round_up(spec.height, unit), round_up(spec.width, unit)
    if (sharding := spec.sharding) is not None:
        first, last = sharding.cores[0], sharding.cores[-1]
        grid = {
            Scheme.HEIGHT: Dim2d(sharding.core_count, 1),
            Scheme.WIDTH: Dim2d(1, sharding.core_count),
            Scheme.BLOCK: Dim2d(last.y1 - first.y0 + 1, last.x1 - first.x0 + 1),
        }[sharding.scheme]
        return grid, ceil_div(sharding.rows, unit), ceil_div(sharding.columns, unit)
    if spec.space is Space.L1:
        return workers, 1, ceil_div(rows * columns // unit**2, workers.y * workers.x)
    return _ONE_CORE, rows // unit, columns // unit


def parse_tile(parser: AttrParser) -> DataType | None:
    if take(parser, _TILE) is None:
        return None
    dtype = DATA_TYPE.parse(parser)
    parser.parse_punctuation(">")
    return dtype


def parse_scalar(parser: AttrParser) -> DataType:
    start = parser.pos
    match = take(parser, _SCALAR)
    if match is None or match[0] not in SCALAR_TYPES:
        parser.raise_error(f"expected an element type: {', '.join(SCALAR_TYPES)}", start)
    return SCALAR_TYPES[match[0]]


def parse_layout(parser: AttrParser) -> LayoutAttr:
    """What lies between the attribute's angle brackets."""
    start = parser.pos
    if take(parser, _MAP) is None:
        parser.raise_error("expected the layout's affine map")
    parser.parse_punctuation(",")
    grid: Dim2d = _GRID.parse(parser)
    parser.parse_punctuation(",")
    if parser.parse_optional_keyword("mesh") is not None:
        parser.parse_punctuation("=")
        enclosed("<", STRING, ">").parse(parser)
        parser.parse_punctuation(",")
    if (shard := take(parser, _SHARD)) is None:
        parser.raise_error("expected the memref of one shard")
    tiled = parse_tile(parser)
    dtype, unit = (parse_scalar(parser), 1) if tiled is None else (tiled, TILE)
    rows, columns = int(shard[1] or 1) * unit, int(shard[2]) * unit
    parser.parse_punctuation(",")
    space: Space = nested("ttnn.buffer_type").parse(parser)
    parser.parse_punctuation(">")
    scheme, cores = _parse_placement(parser, grid)
    sharding = None
    if scheme != "interleaved":
        is_empty = not cores or any(r.x1 < r.x0 or r.y1 < r.y0 for r in cores)
        if is_empty or not rows * columns or space is Space.HOST:
            parser.raise_error("a sharded layout needs a device's cores and a shard", start)
        sharding = Sharding(Scheme(scheme), cores, rows, columns)
    layout = Layout.ROW_MAJOR if tiled is None else Layout.TILE
    return LayoutAttr(TensorSpec((rows, columns), dtype, layout, Memory(space, sharding)))


def _parse_placement(parser: AttrParser, grid: Dim2d) -> tuple[str, tuple[CoreRange, ...]]:
    scheme, cores = "interleaved", (CoreRange(0, 0, grid.x - 1, grid.y - 1),)
    while parser.parse_optional_punctuation(",") is not None:
        if parser.parse_optional_keyword("core_ranges") is not None:
            parser.parse_punctuation("=")
            ranges = _CORES.parse(parser)["core_ranges"]
            cores = tuple(CoreRange(*r["start_coord"], *r["end_coord"]) for r in ranges)
        elif parser.parse_optional_keyword("ignorePhysicalLayout") is not None:
            parser.parse_punctuation("=")
            FLAG.parse(parser)
        else:
            scheme = nested("ttnn.tensor_memory_layout").parse(parser)
    return scheme, cores
