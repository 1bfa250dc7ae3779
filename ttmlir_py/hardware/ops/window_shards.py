"""How the vendor shards images for a convolution or a pool, and what gathering them takes.

Both ops run in the same steps. The input is sharded; the halo program copies to each core the
padded pixels that its share of the outputs reads; the op's own program leaves a sharded result;
and that is converted if the caller asked for another memory.
"""

from functools import lru_cache
from typing import NamedTuple

from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Footprint, Refused, Target
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.ops.common import first_cores
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import CoreRange, Memory, Scheme, Sharding, Space, TensorSpec
from ttmlir_py.hardware.windows import Window

ROW_ALIGNMENT = 8
"""Channels to which a row-major shard is rounded: 16 bytes of bf16."""
_MOST_HALO_ROWS = (1 << 16) - 1
"""The tables of the halo and of the readers hold 16-bit indices."""


class Split(NamedTuple):
    """The cores that share the pixels, `down`, and those that share the channels, `across`."""

    scheme: Scheme
    down: int
    across: int

    @staticmethod
    def of(sharding: Sharding) -> "Split":
        count = sharding.core_count
        if sharding.scheme == Scheme.BLOCK:
            across = sharding.cores[0].x1 - sharding.cores[0].x0 + 1
            return Split(Scheme.BLOCK, count // across, across)
        if sharding.scheme == Scheme.HEIGHT:
            return Split(Scheme.HEIGHT, count, 1)
        return Split(Scheme.WIDTH, 1, count)

    @staticmethod
    def limits(scheme: Scheme, chip: Chip) -> "Split":
        if scheme == Scheme.BLOCK:
            return Split(Scheme.BLOCK, chip.grid.y, chip.grid.x)
        if scheme == Scheme.HEIGHT:
            return Split(Scheme.HEIGHT, chip.cores, 1)
        return Split(Scheme.WIDTH, 1, chip.cores)

    @property
    def cores(self) -> int:
        return self.down * self.across

    def shard(self, spec: TensorSpec, chip: Chip, alignment: int, row_unit: int) -> TensorSpec:
        """`spec` in equal shards, rounded up to `alignment` channels and `row_unit` pixels."""
        if self.scheme is Scheme.BLOCK:
            cores = (CoreRange(0, 0, self.across - 1, self.down - 1),)
        else:
            cores = first_cores(self.cores, chip.grid.x)
        rows = round_up(ceil_div(spec.height, self.down), row_unit)
        columns = round_up(ceil_div(spec.width, self.across), alignment)
        return spec.with_memory(Memory(Space.L1, Sharding(self.scheme, cores, rows, columns)))


def busy_cores(units: int, limit: int, granule: int = 1) -> int:
    """The most cores, up to `limit`, that all get work when each takes equally many granules."""
    return ceil_div(units, round_up(ceil_div(units, limit), granule)) if units else 1


def shard_of(spec: TensorSpec) -> Sharding:
    assert spec.sharding is not None
    return spec.sharding


def is_evenly_sharded(spec: TensorSpec, chip: Chip) -> bool:
    """Whether it lies as these ops leave their own results: in whole tiles, with no idle core."""
    if spec.sharding is None or spec.space is not Space.L1 or not spec.is_tiled:
        return False
    split = Split.of(spec.sharding)
    needed = ceil_div(spec.height, spec.sharding.rows), ceil_div(spec.width, spec.sharding.columns)
    return needed == split[1:] and spec == split.shard(spec, chip, TILE, TILE)


def result_memory(wish: TensorSpec, sharded: TensorSpec, target: Target) -> Memory | None:
    """Where a call leaves its result: as its program wrote it, if that is wanted and regular."""
    stays = target.sharding and wish.space is Space.L1 and is_evenly_sharded(sharded, target.chip)
    return sharded.memory if stays else wish.memory


def index_bytes(window: Window, outputs_per_core: int) -> int:
    """Of a reader's table, at most: an entry for each line of outputs, and each block of them."""
    return 8 * (outputs_per_core // window.outputs[1] + outputs_per_core // TILE + 4)


def halo_dtype(dtype: DataType) -> DataType:
    return DataType.F32 if dtype is DataType.F32 else DataType.BF16


@lru_cache(maxsize=4096)
def halo_rows(window: Window, outputs_per_core: int) -> int:
    """The longest run of padded pixels that one core's outputs read."""
    down, across = window.slides
    height, width = down.padded + down.overhang, across.padded + across.overhang
    lines, columns, total = down.outputs, across.outputs, window.output_rows

    def corner(output: int) -> int:
        line, column = divmod(output, columns)
        image, line = divmod(line, lines)
        return (image * height + line * down.stride) * width + column * across.stride

    starts = range(0, total, outputs_per_core)
    travel = max(
        corner(min(start + outputs_per_core, total) - 1) - corner(start) for start in starts
    )
    return travel + (down.span - 1) * width + across.span


class Run(NamedTuple):
    """One call that works wholly in L1. Sizes are bytes a core."""

    operand: TensorSpec
    shards: TensorSpec
    """The operand as the halo program reads it."""
    result: TensorSpec
    """As the op's own program writes it."""
    window: Window
    program_bytes: int
    """The circular buffers of the op's own program, without its tables."""
    table_bytes: int
    """Its tables of indices and divisors, at most."""
    gaps: int = 1
    """Pixels of the padded input for each real one, where a transposed convolution spreads them."""

    @property
    def split(self) -> Split:
        return Split.of(shard_of(self.result))

    @property
    def halo_rows(self) -> int:
        return halo_rows(self.window, shard_of(self.result).rows)

    @property
    def halo_row_bytes(self) -> int:
        return shard_of(self.shards).columns * halo_dtype(self.shards.dtype).element_bytes

    @property
    def halo_bytes(self) -> int:
        return self.halo_rows * self.halo_row_bytes

    @property
    def halo_program_bytes(self) -> int:
        """Each of two readers has a row of padding, and two rows of tiles to untilize into."""
        return 2 * self.halo_row_bytes * (1 + 2 * TILE * self.shards.is_tiled)

    @property
    def halo_table_bytes(self) -> int:
        """At most: an entry for each run of pixels and of padding, and for each core read."""
        # A core with no outputs is sent what the last busy one is.
        idle = self.split.down - ceil_div(self.window.output_rows, shard_of(self.result).rows)
        shard = shard_of(self.shards)
        rows = self.halo_rows + idle * shard.rows * self.gaps
        runs = rows // self.window.slides[1].padded + rows // min(TILE, shard.rows) + idle + 4
        return 24 * (runs + (rows // self.gaps if self.gaps > 1 else 0)) + 128

    def sharding_program_bytes(self, chip: Chip) -> int:
        """Rows that are not aligned pass through four of their own length."""
        if self.operand.is_tiled or self.operand.sharding is not None:
            return 0
        alignment = chip.noc_dram_address_align_bytes
        row = shard_of(self.shards).columns * self.operand.dtype.element_bytes
        return 4 * (round_up(row, alignment) + alignment)

    def footprint(
        self, output: TensorSpec, chip: Chip, tables_in_dram: bool, reuses_shards: bool
    ) -> Footprint:
        """With `reuses_shards`, the halo moves into the place of the input's shards."""
        if self.halo_rows > _MOST_HALO_ROWS:
            raise Refused(f"a core's halo has {self.halo_rows} pixels, past {_MOST_HALO_ROWS}")
        tables = self.table_bytes + self.halo_table_bytes
        halo_program = self.halo_program_bytes + self.halo_table_bytes * tables_in_dram
        program = self.program_bytes + self.table_bytes * tables_in_dram
        cb_bytes = max(self.sharding_program_bytes(chip), halo_program, program)
        shards = 0 if self.shards == self.operand else bank_bytes(self.shards, chip)
        result = 0 if self.result.memory == output.memory else bank_bytes(self.result, chip)
        beside = max(result, shards + halo_program - cb_bytes) if reuses_shards else shards + result
        cores = max(self.split.cores, shard_of(self.shards).core_count)
        return Footprint(
            cb_bytes=cb_bytes,
            cores=cores,
            strategy=self.split.scheme.replace("_", " "),
            l1_scratch=round_up(self.halo_bytes, chip.noc_dram_address_align_bytes) + beside,
            l1_small=0 if tables_in_dram else tables,
            dram_retained=tables * cores if tables_in_dram else 0,
            programs=2 + bool(shards) + bool(result) + reuses_shards,
        )
