"""Pools and upsampling."""

from collections.abc import Callable, Iterator
from math import gcd, prod
from typing import NamedTuple

from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.formats import FACE, TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.ops.common import largest_divisor
from ttmlir_py.hardware.ops.window_shards import (
    ROW_ALIGNMENT,
    Run,
    Split,
    busy_cores,
    halo_dtype,
    index_bytes,
    is_evenly_sharded,
    result_memory,
    shard_of,
)
from ttmlir_py.hardware.ops.window_slices import choose_slices, may_slice, sliced_footprint
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, L1, Layout, Scheme, Space, TensorSpec
from ttmlir_py.hardware.windows import Window, window_of

_TILE_BYTES = DataType.BF16.tile_bytes
_DIVISOR_BYTES = 6
"""Of the table of divisors, for each output pixel."""
_VENDORS_CAUTION = 1.03
"""In recorded calls it slices what would fit by our count, up to this much."""
_MODEST_SHARE = 2
"""A pool that is sharded by height within this fraction of L1 is sharded no other way."""


class _Pool(NamedTuple):
    """A call, or one slice of it."""

    call: Call
    chip: Chip
    window: Window

    @staticmethod
    def of(call: Call, chip: Chip) -> "_Pool":
        return _Pool(call, chip, window_of(call.params, call.input(0).shape))

    @property
    def has_many_divisors(self) -> bool:
        """Whether the windows of an average differ in size."""
        if self.call.op != "avg_pool2d":
            return False
        uncounted = not self.call.params["count_include_pad"]
        return any(s.overhang or (uncounted and s.padded > s.size) for s in self.window.slides)

    def block_tiles(self, across: int) -> int:
        """Channel tiles that one reduction takes. A long sum is accumulated in f32."""
        ends_in_a_face = 0 < self.call.output.width // across % TILE <= FACE
        is_long = prod(self.window.kernel) > (FACE if ends_in_a_face else TILE)
        return self.chip.dst_tiles(fp32=is_long and self.call.op == "avg_pool2d")

    def blocks(self, across: int) -> tuple[int, ...]:
        """The reductions over one pixel's channel tiles, on one core after another."""
        tiles, most = self.call.output.tile_columns, self.block_tiles(across)
        share = ceil_div(tiles, across)
        shares = [min(share, tiles - start) for start in range(0, tiles, share)]
        return tuple(min(most, n - start) for n in shares for start in range(0, n, most))

    def run(self) -> Run:
        """As the operand is sharded, or as the call asks, or else to need the least L1."""
        x, asked = self.call.input(0), self.call.params.get("applied_shard_scheme")
        if x.sharding is not None:
            return self._run_on(x, x)
        if asked is not None:
            return self.run_as(Scheme(asked))
        runs = [self.run_as(scheme, TILE) for scheme in Scheme]
        return min(runs, key=lambda run: run.program_bytes + self._estimated_result_bytes(run))

    def _estimated_result_bytes(self, run: Run) -> int:
        columns = round_up(ceil_div(run.result.width, run.split.across), self._channel_unit)
        rows = shard_of(run.result).rows
        rows = rows if run.split.scheme is Scheme.WIDTH else round_up(rows, TILE)
        return rows * columns * DataType.BF16.element_bytes

    @property
    def _channel_unit(self) -> int:
        return TILE if self.call.output.is_tiled else FACE

    def run_as(self, scheme: Scheme, block_alignment: int = ROW_ALIGNMENT) -> Run:
        x, output = self.call.input(0), self.call.output
        x = x.with_shape((1, 1, self.window.input_rows, x.width))
        alignment = TILE if x.is_tiled else ROW_ALIGNMENT
        units = ceil_div(x.width, max(alignment, self._channel_unit))
        if scheme is Scheme.BLOCK:
            units = gcd(units, ceil_div(x.width, max(alignment, block_alignment)))
        limits = Split.limits(scheme, self.chip)
        rows = ceil_div(self.window.output_rows, TILE if output.is_tiled else 1)
        split = Split(scheme, busy_cores(rows, limits.down), largest_divisor(units, limits.across))
        row_unit = TILE if x.is_tiled or output.is_tiled else 1
        return self._run_on(x, split.shard(x, self.chip, alignment, row_unit))

    def _run_on(self, operand: TensorSpec, shards: TensorSpec) -> Run:
        split, output = Split.of(shard_of(shards)), self.call.output
        pixels = output.with_shape((1, 1, self.window.output_rows, output.width))
        unit = TILE if split.across == 1 and output.width > FACE else self._channel_unit
        result = split.shard(pixels, self.chip, unit, TILE if output.is_tiled else 1)

        tiles, area = ceil_div(output.width, split.across * TILE), prod(self.window.kernel)
        block = min(tiles, self.block_tiles(split.across))
        windows = ceil_div(block * (area if area <= FACE else TILE), TILE)
        tables = 1 + self.has_many_divisors
        # Scalars and the two readers' windows are double-buffered; one tile clears.
        buffers = 2 * tables + 1 + 4 * windows + tiles * output.is_tiled
        rows = shard_of(result).rows
        table_bytes = index_bytes(self.window, rows) + (tables - 1) * _DIVISOR_BYTES * rows
        return Run(operand, shards, result, self.window, buffers * _TILE_BYTES, table_bytes)

    def demand(self, run: Run, results: float = 2) -> int:
        """The L1 that the vendor expects to need. It counts the result twice, at most."""
        shards = run.shards.with_dtype(halo_dtype(run.shards.dtype))
        gathering = bank_bytes(shards, self.chip) + run.halo_program_bytes
        pooling = run.program_bytes + int(results * bank_bytes(run.result, self.chip))
        return run.halo_bytes + max(gathering, pooling)


@rule("max_pool2d", "avg_pool2d")
class PoolRule(Rule):
    """A call that names its scheme must fit whole, though the vendor might slice it."""

    def candidates(self, request: Call, target: Target) -> Iterator[Call]:
        x, chip = request.input(0), target.chip
        if not x.volume:
            return
        output = request.output.with_dtype(DataType.BF16).with_layout(Layout.TILE)
        call = request._replace(outputs=(output,)).with_params(
            config_tensors_in_dram=True, reallocate_halo_output=False, applied_shard_scheme=None
        )
        if is_evenly_sharded(x, chip):
            yield _with_result(call, target)
        x = x.with_memory(L1 if x.space is Space.L1 else DRAM)
        call = call._replace(inputs=(x,))
        yield _with_result(call.with_params(applied_shard_scheme=Scheme.HEIGHT.value), target)
        pool = _Pool.of(call, chip)
        if pool.demand(pool.run_as(Scheme.HEIGHT)) > chip.usable_l1 // _MODEST_SHARE:
            for scheme in Scheme:
                frugal = {"applied_shard_scheme": scheme.value, "reallocate_halo_output": True}
                yield _with_result(call.with_params(**frugal), target)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        pool, x, params = _Pool.of(call, chip), call.input(0), call.params
        if x.dtype in (DataType.F32, DataType.U16) or not call.output.dtype.is_float:
            raise Refused(f"pools take and give bf16, not {x.dtype} and {call.output.dtype}")
        if any(max(s.before, s.after) > s.kernel // 2 for s in pool.window.slides):
            raise Refused("a pool's padding must not exceed half of its kernel")
        if call.op == "avg_pool2d" and any(s.span > s.kernel for s in pool.window.slides):
            raise Refused("an average pool has no dilation")
        tables_in_dram, run = bool(params.get("config_tensors_in_dram")), pool.run()
        slicing = params.get("dram_slice_config")
        if params.get("applied_shard_scheme") is None and may_slice(call, slicing):
            runs = _sliced_runs(pool, run)
            if len(runs) > 1:
                needs = sliced_footprint(call, runs, chip, tables_in_dram)
                return needs._replace(blocks=pool.blocks(1))
        # The shards of an input in L1 are kept to the end.
        reuses_shards = params["reallocate_halo_output"] and x.space is Space.DRAM
        needs = run.footprint(call.output, chip, tables_in_dram, reuses_shards)
        return needs._replace(blocks=pool.blocks(run.split.across))


def _with_result(call: Call, target: Target) -> Call:
    memory = result_memory(call.output, _Pool.of(call, target.chip).run().result, target)
    return call._replace(outputs=(call.output.with_memory(memory),))


def _sliced_runs(pool: _Pool, whole: Run) -> list[Run]:
    def run_of(window: Window) -> Run:
        return pool._replace(window=window).run_as(whole.split.scheme)

    def slices_for(demand: Callable[[Run], float]) -> tuple[int, list[Window]]:
        config, is_tiled = pool.call.params.get("dram_slice_config"), pool.call.output.is_tiled
        return choose_slices(
            pool.window, config, is_tiled, lambda part: int(demand(run_of(part))), pool.chip
        )

    # The vendor's estimate may count the result of only one image, and so take too few slices.
    _, fewest = slices_for(lambda run: pool.demand(run, results=1 / pool.window.batch))
    if any(pool.demand(run_of(part), results=1) > pool.chip.usable_l1 for part in set(fewest)):
        raise Refused("the slices that the vendor takes of this batch may not fit L1")
    dim, slices = slices_for(lambda run: pool.demand(run) * _VENDORS_CAUTION)
    slide = pool.window.slides[dim]
    if len(slices) > 1 and slide.outputs // len(slices) * slide.stride < slide.span:
        raise Refused("the slices that would fit L1 are smaller than the pool's kernel")
    return list(map(run_of, slices))


@rule("upsample")
class UpsampleRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterator[Call]:
        x = request.input(0)
        dtype = DataType.BF16 if x.dtype.is_block_float else x.dtype
        # Pixels are read rounded up, which at the top of L1 runs past its end.
        is_aligned = x.width * dtype.element_bytes % target.chip.noc_dram_address_align_bytes == 0
        x = x.with_dtype(dtype).with_memory(L1 if x.space is Space.L1 and is_aligned else DRAM)
        output = request.output.with_dtype(dtype)
        yield request._replace(inputs=(x,), outputs=(output,)).with_layout(Layout.ROW_MAJOR)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        x = call.input(0)
        if call.params["mode"] != "nearest" or any(s.sharding or s.is_tiled for s in call.tensors):
            raise Refused("only nearest upsampling of interleaved rows has a known footprint")
        pixel = round_up(x.page_bytes, chip.noc_dram_address_align_bytes)
        return Footprint(cb_bytes=2 * pixel, cores=min(x.pages, chip.cores), strategy="pixels")
