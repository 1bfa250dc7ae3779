"""Where a tensor lies and how it is cut into pages."""

from enum import StrEnum
from math import prod
from typing import NamedTuple

from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up

Shape = tuple[int, ...]

MAX_RANK = 32
MAX_ELEMENTS = 1 << 40


class Layout(StrEnum):
    ROW_MAJOR = "row_major"
    TILE = "tile"


class Space(StrEnum):
    HOST = "system_memory"
    DRAM = "dram"
    L1 = "l1"


class Scheme(StrEnum):
    HEIGHT = "height_sharded"
    WIDTH = "width_sharded"
    BLOCK = "block_sharded"


class CoreRange(NamedTuple):
    """A rectangle of cores; both corners belong to it."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def size(self) -> int:
        return (self.x1 - self.x0 + 1) * (self.y1 - self.y0 + 1)


class Sharding(NamedTuple):
    """One shard of `rows` by `columns` elements on each core, dealt out in row order."""

    scheme: Scheme
    cores: tuple[CoreRange, ...]
    rows: int
    columns: int

    @property
    def core_count(self) -> int:
        return sum(cores.size for cores in self.cores)


class Memory(NamedTuple):
    """Without `sharding`, pages on a device are interleaved over all the banks of `space`."""

    space: Space
    sharding: Sharding | None = None


HOST = Memory(Space.HOST)
DRAM = Memory(Space.DRAM)
L1 = Memory(Space.L1)


class TensorSpec(NamedTuple):
    """A tensor without its values. `memory` is None until the planner has placed it."""

    shape: Shape
    dtype: DataType
    layout: Layout = Layout.ROW_MAJOR
    memory: Memory | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def volume(self) -> int:
        return prod(self.shape)

    @property
    def is_tiled(self) -> bool:
        return self.layout is Layout.TILE

    @property
    def space(self) -> Space | None:
        return None if self.memory is None else self.memory.space

    @property
    def sharding(self) -> Sharding | None:
        return None if self.memory is None else self.memory.sharding

    @property
    def width(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def height(self) -> int:
        return self.shape[-2] if len(self.shape) > 1 else 1

    @property
    def batch(self) -> int:
        """The number of matrices: the product of all dimensions but the last two."""
        return prod(self.shape[:-2])

    @property
    def tile_rows(self) -> int:
        """Rows of tiles, over all matrices."""
        return self.batch * ceil_div(self.height, TILE)

    @property
    def tile_columns(self) -> int:
        return ceil_div(self.width, TILE)

    @property
    def padded_shape(self) -> Shape:
        if not self.is_tiled:
            return self.shape
        return (*self.shape[:-2], round_up(self.height, TILE), round_up(self.width, TILE))

    @property
    def pages(self) -> int:
        """Tiles, or rows, of the tensor when it is interleaved."""
        return self.tile_rows * self.tile_columns if self.is_tiled else prod(self.shape[:-1])

    @property
    def page_bytes(self) -> int:
        return self.dtype.tile_bytes if self.is_tiled else self.width * self.dtype.element_bytes

    @property
    def nbytes(self) -> int:
        """Bytes with tile padding, before any alignment in a bank."""
        return self.pages * self.page_bytes

    def with_shape(self, shape: Shape) -> "TensorSpec":
        return TensorSpec(shape, self.dtype, self.layout, self.memory)

    def with_dtype(self, dtype: DataType) -> "TensorSpec":
        return TensorSpec(self.shape, dtype, self.layout, self.memory)

    def with_layout(self, layout: Layout) -> "TensorSpec":
        return TensorSpec(self.shape, self.dtype, layout, self.memory)

    def with_memory(self, memory: Memory | None) -> "TensorSpec":
        return TensorSpec(self.shape, self.dtype, self.layout, memory)

    def __str__(self) -> str:
        return "x".join([*map(str, self.shape), self.dtype])
