"""Writes to key-value caches. A cache stays tiled in DRAM."""

from collections.abc import Iterable

from ttmlir_py.hardware.calls import Call, Footprint, Rule, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.ops.common import (
    check_interleaved_tiles,
    first_cores,
    index_bytes,
    index_rows,
    interleaved_tiles,
    refuse_unless,
)
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Layout, Memory, Scheme, Sharding, Space

_CACHE_TYPES = (DataType.F32, DataType.BF16, DataType.BFP8)
_POSITIONS_BYTES = DataType.I32.tile_bytes


def _in_tiles(request: Call) -> Call:
    cache, input = (interleaved_tiles(request.input(index)) for index in (0, 1))
    return request._replace(
        inputs=(cache, input, *(s and index_rows(s) for s in request.inputs[2:]))
    )


@rule("copy", "clone")
class CopyRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        yield request._replace(inputs=tuple(s and interleaved_tiles(s) for s in request.inputs))

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        destination = call.input(0)
        check_interleaved_tiles(call.tensors, [destination.dtype])
        return Footprint(2 * destination.page_bytes, min(chip.cores, destination.pages), "tiles")


@rule("fill_cache", "paged_fill_cache")
class FillRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        # Whole tiles are written, so padding may land only on the cache's own padding.
        length = request.input(1).height
        if length % TILE == 0 or length == request.input(0).height:
            yield _in_tiles(request)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        cache, input = call.input(0), call.input(1)
        check_interleaved_tiles(
            (cache, input), [cache.dtype] if cache.dtype in _CACHE_TYPES else []
        )
        if call.op == "fill_cache":
            refuse_unless(input.shape[0] == 1, "one user is filled at a time")
            cb_bytes = 2 * input.page_bytes
        else:
            rows = sum(index_bytes(spec, chip) for spec in call.inputs[2:])
            cb_bytes = 2 * input.tile_columns * input.page_bytes + rows
        return Footprint(cb_bytes, min(chip.cores, input.tile_rows), "rows")


@rule("paged_update_cache")
class UpdateRule(Rule):
    """Each user's core untilizes a row of the cache's tiles, changes it, and tilizes it again."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        call = _in_tiles(request)
        cache, input = call.input(0), call.input(1)
        # An f32 would not survive that, and only one tile of heads is known to.
        if cache.dtype is DataType.BF16 and cache.shape[1] == input.height <= TILE:
            cores = first_cores(input.shape[1], target.chip.grid.x)
            shards = Sharding(Scheme.HEIGHT, cores, *input.padded_shape[2:])
            input = input.with_dtype(cache.dtype).with_memory(Memory(Space.L1, shards))
            yield call._replace(inputs=(cache, input, *call.inputs[2:]))

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        cache, input, index, table = call.input(0), call.input(1), call.input(2), call.inputs[3]
        users, shards = input.shape[1], input.sharding
        check_interleaved_tiles([cache], _CACHE_TYPES)
        refuse_unless(
            input.layout is Layout.TILE and shards and shards.core_count == users <= chip.cores,
            "the input must be sharded, one user to a core",
        )
        refuse_unless(index_bytes(index, chip) <= _POSITIONS_BYTES, "there are too many positions")
        refuse_unless(
            not call.params["share_cache"]
            if table
            else cache.shape[0] == (1 if call.params["share_cache"] else users),
            "the cache must have the input's users",
        )
        row = cache.tile_columns * max(cache.page_bytes, DataType.BF16.tile_bytes)
        cb_bytes = (6 + users) * row + _POSITIONS_BYTES + index_bytes(table, chip)
        return Footprint(cb_bytes, users, "users")
