"""Fused attention, and the ops on heads that surround it."""

from collections.abc import Iterable
from math import gcd
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call, Footprint, Rule, Target, rule
from ttmlir_py.hardware.costs import RereadingRule, Traffic
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.common import (
    check_interleaved_tiles,
    compute_config,
    divisors,
    index_bytes,
    index_rows,
    interleaved_tiles,
    largest_divisor,
    refuse_unless,
)
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.system import Arch, Chip
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec

_BF16_TILE = DataType.BF16.tile_bytes
_NARROW = (DataType.BF16, DataType.BFP8, DataType.BFP4)
_LONGEST_CHUNK = 8
_LONGEST_DEFAULT_CHUNK = 16
_DEFAULT_CORES_PER_HEAD = 16
_CHAIN_ENTRY_BYTES = 32


def _all_interleaved(request: Call) -> Call:
    inputs = tuple(spec and interleaved_tiles(spec) for spec in request.inputs)
    return request._replace(inputs=inputs, outputs=tuple(map(interleaved_tiles, request.outputs)))


def _bias(spec: TensorSpec | None) -> TensorSpec | None:
    """A mask or a sink, in the type of the scores that it joins."""
    return spec and TensorSpec(spec.shape, DataType.BF16, Layout.TILE, DRAM)


def _configured(call: Call, target: Target, query_chunk: int, key_chunk: int) -> Call:
    grid = target.chip.grid
    config = Config(
        "sdpa_program_config",
        compute_with_storage_grid_size=Config("core_coord", x=grid.x, y=grid.y),
        q_chunk_size=query_chunk * TILE,
        k_chunk_size=key_chunk * TILE,
        exp_approx_mode=False,
    )
    return call.with_params(program_config=config, compute_config=compute_config(target))


class _Chunks(NamedTuple):
    """Tiles of queries and of keys that a core takes at a time."""

    query: int
    key: int
    cores: int

    @staticmethod
    def of(call: Call, chip: Chip, default_key: int = 1) -> "_Chunks":
        if (config := call.params.get("program_config")) is None:
            return _Chunks(1, default_key, chip.cores)
        grid, query, key = (
            config[name]
            for name in ("compute_with_storage_grid_size", "q_chunk_size", "k_chunk_size")
        )
        refuse_unless(
            grid["x"] <= chip.grid.x and grid["y"] <= chip.grid.y, "the grid is too large"
        )
        refuse_unless(query % TILE == key % TILE == 0, "chunks must be whole tiles")
        return _Chunks(query // TILE or 1, key // TILE or default_key, grid["x"] * grid["y"])


def _accumulates_in_f32(call: Call) -> bool:
    return bool((call.params.get("compute_config") or {}).get("fp32_dest_acc_en"))


@rule("scaled_dot_product_attention")
class AttentionRule(RereadingRule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        call = _all_interleaved(request)
        call = call._replace(inputs=(*call.inputs[:3], *map(_bias, call.inputs[3:])))
        query, keys = call.input(0), ceil_div(call.input(1).height, TILE)
        queries = ceil_div(query.height, TILE)
        # Longer chunks of queries read the keys fewer times, but must not leave cores idle.
        share = ceil_div(query.tile_rows, target.chip.cores)
        longest = (_LONGEST_CHUNK, _LONGEST_CHUNK // 2, 1) if queries and keys else ()
        chunks = [
            (largest_divisor(queries, min(share, n)), largest_divisor(keys, n)) for n in longest
        ]
        return [_configured(call, target, *pair) for pair in dict.fromkeys(chunks)]

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        query, key, mask = call.input(0), call.input(1), call.inputs[3]
        check_interleaved_tiles(call.tensors, _NARROW)
        refuse_unless(query.width % TILE == 0, "the head size must be whole tiles")
        if mask is not None:
            refuse_unless(mask.memory == DRAM, "the mask must be in DRAM")
            refuse_unless(mask.height == query.height, "the mask needs a row for each query")
            refuse_unless(not call.params.get("sliding_window_size"), "a mask excludes a window")
        rows, _, cores = chunks = _Chunks.of(call, chip)
        size, per_head = query.tile_columns, ceil_div(query.height, rows * TILE)
        pairs = call.params["is_causal"] and per_head % 2 == 0
        query_depth = 2 if pairs or query.batch * per_head > cores else 1
        cb_bytes = (
            query_depth * rows * size * query.dtype.tile_bytes
            + _key_bytes(call, chunks, chip, pairs)
            + _mask_bytes(call, chunks)
            + _softmax_bytes(call, chunks)
        )
        # The library first divides a mask by the scale; our call first fills the keys' padding.
        scales_mask = mask is not None and call.params.get("scale") != 1
        fills = (2 + (mask is not None)) * (key.height % TILE > 0)
        busiest = ceil_div(query.batch * per_head, cores) * rows
        return Footprint(
            cb_bytes,
            cores,
            "flash",
            dram_scratch=mask.nbytes if mask and scales_mask else 0,
            programs=1 + scales_mask + fills,
            tile_products=int(
                2 * cores * busiest * _seen(call) * ceil_div(key.height, TILE) * size
            ),
        )

    def traffic(self, call: Call, chip: Chip) -> Traffic:
        query, mask = call.input(0), call.inputs[3]
        per_head = ceil_div(query.height, _Chunks.of(call, chip).query * TILE)
        reads = per_head * _seen(call) * query.batch / call.input(1).batch
        return Traffic((1, reads, reads, query.batch / mask.batch if mask else 1))


def _seen(call: Call) -> float:
    """The share of the keys that a query looks at."""
    return 0.5 if call.params["is_causal"] else 1.0


def _key_bytes(call: Call, chunks: _Chunks, chip: Chip, pairs: bool) -> int:
    """On Blackhole, the kernel may pass causal keys and values on from core to core."""
    key, value = call.input(1), call.input(2)
    slot = chunks.key * key.tile_columns * (key.dtype.tile_bytes + value.dtype.tile_bytes)
    if chip.arch is not Arch.BLACKHOLE or not pairs or chunks.query > 4:
        return 2 * slot
    is_deep = key.dtype is DataType.BF16 and key.tile_columns > 2 and not _accumulates_in_f32(call)
    slots = 3 if is_deep and chunks.query > 2 and chunks.key <= 8 else 2
    return slots * slot + (slots + 1) * _CHAIN_ENTRY_BYTES


def _mask_bytes(call: Call, chunks: _Chunks) -> int:
    """A whole chunk of the mask twice, or a few tiles from which the kernel makes its own."""
    query, key, mask = call.input(0), call.input(1), call.inputs[3]
    whole, has_window = 2 * chunks.query * chunks.key, call.params.get("sliding_window_size")
    if mask is not None:
        return whole * mask.dtype.tile_bytes
    if call.params["is_causal"] and not has_window:
        return 2 * _BF16_TILE
    if not (has_window or query.height % (chunks.query * TILE) or key.height % (chunks.key * TILE)):
        return 0
    if _accumulates_in_f32(call):
        return whole * DataType.BFP4.tile_bytes
    return ((5 if has_window else 1) + (key.height % TILE > 0)) * _BF16_TILE


def _softmax_bytes(call: Call, chunks: _Chunks) -> int:
    """Scores, running maxima and sums, two partial results, constants, and the result."""
    rows, size, has_sink = chunks.query, call.input(0).tile_columns, call.inputs[4] is not None
    is_f32 = _accumulates_in_f32(call)
    sums = rows * (chunks.key + 2) * (DataType.F32.tile_bytes if is_f32 else _BF16_TILE)
    tiles = rows * (2 * size + 3) + 2
    if is_f32:
        tiles, result_rows = tiles + has_sink * rows, rows
    else:
        # The streaming kernel writes out a row or two of tiles at a time.
        two_rows_fit = size % 4 == 0 or (size % 3 == 0 and size % 7 != 0)
        in_pairs = rows > 1 and (largest_divisor(size, 8) <= 4 or (two_rows_fit and rows % 2 == 0))
        tiles, result_rows = tiles + has_sink + 1, 4 if in_pairs else 2
    return sums + tiles * _BF16_TILE + result_rows * size * call.output.dtype.tile_bytes


@rule("scaled_dot_product_attention_decode", "paged_scaled_dot_product_attention_decode")
class DecodeRule(Rule):
    """The operands are query, key, value, a page table if paged, mask, positions and sinks."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        query, key, value = (
            interleaved_tiles(request.input(i)).with_memory(DRAM) for i in range(3)
        )
        *table, mask, at, sinks = request.inputs[3:]
        if query.width % TILE or key.height % TILE or not key.volume:
            return []  # The kernel would read the padding.
        if request.params.get("sliding_window_size") and not request.params["is_causal"]:
            return []  # The kernel would place the window at the end of the cache.
        inputs = (query, key, value, *(spec and index_rows(spec) for spec in table))
        call = request._replace(
            inputs=(*inputs, _bias(mask), at and index_rows(at), _bias(sinks)),
            outputs=(interleaved_tiles(request.output),),
        )
        chunks = [n for n in divisors(_LONGEST_CHUNK) if _key_tiles(call) % n == 0]
        return [_configured(call, target, 1, n) for n in dict.fromkeys([chunks[0], 1])]

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        query, key, value = call.input(0), call.input(1), call.input(2)
        *table, mask, at, sinks = call.inputs[3:]
        check_interleaved_tiles((query, key, value, mask, sinks, call.output), _NARROW)
        refuse_unless((at if call.params["is_causal"] else mask), "needs positions, or a mask")
        refuse_unless(not mask or mask.height == query.height, "the mask needs a row for each head")
        refuse_unless(not sinks or sinks.width == TILE, "sinks must be one tile wide")
        keys, users = _key_tiles(call), query.shape[1]
        default = next(n for n in divisors(_LONGEST_DEFAULT_CHUNK) if table or keys % n == 0)
        _, columns, cores = _Chunks.of(call, chip, default)
        refuse_unless(users <= cores, f"{users} users need as many cores, but there are {cores}")
        rows, size, heads = ceil_div(query.height, TILE), query.tile_columns, users * key.shape[1]
        step = min(rows * columns, chip.dst_tiles(_accumulates_in_f32(call)))
        refuse_unless(
            step.bit_count() == 1 and rows * columns % step == 0,
            "a chunk's tiles of scores must be a power of two, or fill whole registers",
        )
        most = (call.params.get("program_config") or {}).get("max_cores_per_head_batch")
        helpers = max(1, min(most or _DEFAULT_CORES_PER_HEAD, cores // heads)) - 1
        # With at most 16 heads the library may use half tiles, which this does not count on.
        chunks = 2 + bool(call.params.get("sliding_window_size"))
        tiles = rows * (7 * size + chunks * columns + 11 + bool(sinks) + helpers * (size + 2)) + 3
        cb_bytes = (
            tiles * _BF16_TILE
            + 2 * columns * size * (key.dtype.tile_bytes + value.dtype.tile_bytes)
            + sum(index_bytes(spec, chip) for spec in (at, at, *table))
        )
        cores = min(cores, heads * (helpers + 1))
        return Footprint(
            cb_bytes, cores, "flash decode", tile_products=2 * heads * rows * keys * size
        )


def _key_tiles(call: Call) -> int:
    """Rows of tiles in one user's keys."""
    pages = call.input(3).width if call.op.startswith("paged") else 1
    return pages * ceil_div(call.input(1).height, TILE)


_FLOATS = (DataType.F32, DataType.BF16, DataType.BFP8)
_LONGEST_HEAD_BLOCK = 8
"""Tiles of a head that are split off at once."""


@rule("concatenate_heads")
class ConcatenateHeadsRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        yield _all_interleaved(request)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        result = call.output
        check_interleaved_tiles(call.tensors, _FLOATS)
        refuse_unless(call.input(0).width % TILE == 0, "the head size must be whole tiles")
        cb_bytes = 2 * result.tile_columns * result.dtype.tile_bytes
        return Footprint(cb_bytes, min(chip.cores, result.tile_rows), "rows")


@rule("split_query_key_value_and_split_heads")
class SplitHeadsRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        # The transposition goes through registers that are narrower than f32.
        if not (request.params["transpose_key"] and request.output.dtype is DataType.F32):
            yield _all_interleaved(request)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        input, (query, _, value) = call.input(0), call.outputs
        check_interleaved_tiles(call.tensors, [input.dtype] if input.dtype in _FLOATS else [])
        refuse_unless(query.width % TILE == 0, "the head size must be whole tiles")
        refuse_unless(
            (query.shape[0], *query.shape[2:]) == (value.shape[0], *value.shape[2:]),
            "queries and keys must have the same batch, length and head size",
        )
        block = max(gcd(query.tile_columns, _LONGEST_HEAD_BLOCK), 2)
        tiles = 12 if call.params["transpose_key"] else 2 * block
        return Footprint(tiles * input.dtype.tile_bytes, min(chip.cores, input.tile_rows), "rows")


@rule("rotary_embedding")
class RotaryEmbeddingRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        # It multiplies in the matrix unit, which would round an f32.
        if all(spec.dtype is DataType.BF16 for spec in request.tensors):
            yield _all_interleaved(request).with_params(compute_config=compute_config(target))

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        input, cos, sin = call.input(0), call.input(1), call.input(2)
        check_interleaved_tiles(call.tensors, _FLOATS)
        refuse_unless(input.width == TILE or input.width % (2 * TILE) == 0, "halves must be tiles")
        refuse_unless(
            cos.shape == sin.shape and cos.batch == 1 and cos.width == input.width,
            "the tables must be 1 x 1 x rows x head size",
        )
        has_token = call.params.get("token_index") is not None
        refuse_unless(input.shape[0] == 1 or not has_token, "a token index needs a single token")
        refuse_unless(has_token or cos.height >= input.height, "the tables need a row a token")
        size, tile_bytes = input.tile_columns, max(spec.dtype.tile_bytes for spec in call.tensors)
        cb_bytes = ((12 if has_token else 10) * size + 3) * tile_bytes + _BF16_TILE
        return Footprint(cb_bytes, min(chip.cores, input.tile_rows), "rows")
