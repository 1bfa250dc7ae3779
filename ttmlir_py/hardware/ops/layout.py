"""Rules for changing a tensor's layout or its memory."""

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, rule
from ttmlir_py.hardware.formats import TILE, ceil_div, round_up
from ttmlir_py.hardware.launches import Launches, TracedRule
from ttmlir_py.hardware.ops.tilizing import (
    ROWS,
    Knobs,
    in_rows,
    is_whole_tiles,
    row_fits,
    tilize,
    tilize_with_padding,
    to_tiles,
    untilize,
    untilize_with_unpadding,
)
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, Layout, Memory, Space, TensorSpec

_LONGEST_COPIED_ROW = 256 * 1024
"""Bytes of a row that the vendor copies between memories at once."""
_SHARDING_READS = 4
"""Rows in flight while an interleaved tensor is sharded."""


@rule("to_device", "from_device")
class Transfer(Rule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        _check_shards(call.output, chip)
        return Footprint(programs=0)


@rule("to_memory_config")
class ToMemoryConfig(TracedRule):
    def trace(self, run: Launches, call: Call) -> TensorSpec:
        return copy(run, call.input(0), call.output.memory)


@rule("to_layout")
class ToLayout(TracedRule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        if any(spec.space is Space.HOST for spec in call.tensors):
            return Footprint(programs=0)
        return super().footprint(call, chip)

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        x, result = call.input(0), call.output
        if x.layout is result.layout:
            return x
        if x.dtype is not result.dtype and not (x.dtype.is_float and result.dtype.is_float):
            raise Refused(f"a change of layout does not convert {x.dtype} to {result.dtype}")
        if x.is_tiled:
            result = in_rows(x, result.memory)
        if x.sharding or result.sharding:
            return _sharded_to_layout(run, x, result)
        knobs = Knobs(call.plan.get("strategy", ""))
        if is_whole_tiles(x):
            return (untilize if x.is_tiled else tilize)(run, x, result, knobs)
        convert = untilize_with_unpadding if x.is_tiled else tilize_with_padding
        return convert(run, x, result, knobs)


def _sharded_to_layout(run: Launches, x: TensorSpec, result: TensorSpec) -> TensorSpec:
    """Shards of whole tiles are converted where they lie."""
    shard = x.sharding
    if shard is None or x.memory != result.memory or not is_whole_tiles(x):
        raise Refused("a sharded tensor changes layout only in whole tiles, and keeps its shards")
    _check_shards(x.with_layout(Layout.TILE), run.chip)
    if not x.is_tiled and not row_fits(run, x, result.with_memory(DRAM)):
        return copy(run, to_tiles(run, copy(run, x, DRAM), result.dtype), result.memory)
    run.program(result, 0, shard.core_count, ROWS)
    return result


def _check_shards(spec: TensorSpec, chip: Chip) -> None:
    if (shard := spec.sharding) is None:
        return
    if any(cores.x1 >= chip.grid.x or cores.y1 >= chip.grid.y for cores in shard.cores):
        raise Refused(f"shards lie outside the grid of {chip.grid.y}x{chip.grid.x} cores")
    if spec.is_tiled and (shard.rows % TILE or shard.columns % TILE):
        raise Refused(f"a shard of {shard.rows}x{shard.columns} is not whole tiles")
    rows = spec.tile_rows * TILE if spec.is_tiled else spec.pages
    shards = ceil_div(rows, shard.rows) * ceil_div(spec.width, shard.columns)
    if shards > shard.core_count:
        raise Refused(f"{spec} makes {shards} shards, but has {shard.core_count} cores")


def copy(run: Launches, x: TensorSpec, memory: Memory | None) -> TensorSpec:
    """`ttnn.to_memory_config`."""
    result = x.with_memory(memory)
    if result == x:
        return x
    _check_shards(result, run.chip)
    shard = result.sharding or x.sharding
    if shard is None:
        return run.paged(result, _copy_bytes(run, x, result))
    row_bytes, cb_bytes = shard.columns * x.dtype.element_bytes, 0
    if not x.is_tiled and x.sharding and result.sharding:
        raise Refused("shards of rows are dealt out anew only by way of an interleaved tensor")
    if not x.is_tiled and row_bytes % run.chip.noc_l1_address_align_bytes:
        cb_bytes = _copy_bytes(run, x, result)
    if not x.is_tiled and result.sharding:
        alignment = run.chip.noc_dram_address_align_bytes
        cb_bytes = max(cb_bytes, _SHARDING_READS * round_up(row_bytes + alignment, alignment))
    run.program(result, cb_bytes, shard.core_count)
    return result


def _copy_bytes(run: Launches, x: TensorSpec, result: TensorSpec) -> int:
    if x.is_tiled:
        return 2 * run.aligned_page(x, result)
    read = min(run.aligned_page(x, result), _LONGEST_COPIED_ROW)
    return read + 2 * min(run.aligned_page(result), _LONGEST_COPIED_ROW)
