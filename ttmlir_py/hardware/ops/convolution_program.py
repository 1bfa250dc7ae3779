"""The vendor's convolution program: its cores, its blocks and its circular buffers."""

from math import gcd, prod
from typing import NamedTuple

from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Call, Refused
from ttmlir_py.hardware.formats import TILE, DataType, ceil_div
from ttmlir_py.hardware.ops.common import largest_divisor
from ttmlir_py.hardware.ops.window_shards import (
    ROW_ALIGNMENT,
    Run,
    Split,
    busy_cores,
    halo_dtype,
    index_bytes,
    shard_of,
)
from ttmlir_py.hardware.params import NO_PARAMS, Config, Params
from ttmlir_py.hardware.system import Arch, Chip
from ttmlir_py.hardware.tensors import Layout, Scheme, TensorSpec
from ttmlir_py.hardware.windows import Window, window_of

_SCRATCHPAD_BYTES = 64
_LONGEST_READ = {Arch.WORMHOLE: 8192, Arch.BLACKHOLE: 16384}
_NEAR_TIE = 1.005
"""The vendor's own estimates may rank schemes this close either way, so the larger is assumed."""


def window_of_call(call: Call) -> Window:
    """A transposed convolution is a plain one, over a halo in which zeros spread the pixels."""
    window = window_of(call.params, call.input(0).shape)
    return window if call.op == "conv2d" else window.transposed(call.params["output_padding"])


class Convolution(NamedTuple):
    """A call, or one slice of it, with the window that its program slides."""

    call: Call
    chip: Chip
    operand: TensorSpec
    window: Window
    gaps: int = 1

    @staticmethod
    def of(call: Call, chip: Chip) -> "Convolution":
        gaps = 1 if call.op == "conv2d" else prod(call.params["stride"])
        return Convolution(call, chip, call.input(0), window_of_call(call), gaps)

    @property
    def config(self) -> Params:
        return self.call.params.get("conv2d_config") or NO_PARAMS

    @property
    def weight_dtype(self) -> DataType:
        return DataType(self.config.get("weights_dtype") or self.call.input(1).dtype)

    @property
    def compute(self) -> Params:
        is_wide = self.operand.dtype is self.weight_dtype is DataType.F32
        default = Config("device_compute_kernel_config", fp32_dest_acc_en=is_wide)
        return self.call.params.get("compute_config") or default

    @property
    def has_bias(self) -> bool:
        return any(self.call.inputs[2:])

    @property
    def is_depthwise_line(self) -> bool:
        """The vendor has a program of its own for these, even with a single channel."""
        is_line = self.window.sizes[0] == self.window.kernel[0] == 1
        return is_line and self.call.params["groups"] == self.operand.width

    @property
    def block_override(self) -> int:
        """The asked height of a block of activations in tiles, or 0."""
        return self.config.get("act_block_h_override", 0) // TILE

    def sliced(self, window: Window) -> "Convolution":
        """Slices are read from DRAM as rows."""
        shape = (1, 1, window.input_rows // self.gaps, self.operand.width)
        dtype = halo_dtype(self.operand.dtype)
        operand = TensorSpec(shape, dtype, Layout.ROW_MAJOR, self.operand.memory)
        return self._replace(operand=operand, window=window)

    def run(self) -> Run:
        """As the operand is sharded, or as the call asks, or else to need the least L1."""
        sharding, asked = self.operand.sharding, self.config.get("shard_layout")
        if sharding is not None and not self.config.get("reshard_if_not_optimal"):
            return self._run_on(self.operand)
        if asked is not None or sharding is not None:
            return self.run_as(Scheme(asked or shard_of(self.operand).scheme))
        height, width, block = map(self.run_as, Scheme)
        spans_a_row = max(block.split.cores, shard_of(block.shards).core_count) >= self.chip.grid.x
        runs = [height, *[block] * spans_a_row, width]
        tie = min(map(self.program_demand, runs)) * _NEAR_TIE
        rivals = (run for run in runs if self.program_demand(run) <= tie)
        return max(rivals, key=lambda run: (run.program_bytes, -self.program_demand(run)))

    def program_demand(self, run: Run) -> int:
        return run.halo_bytes + run.program_bytes + bank_bytes(run.result, self.chip)

    def demand(self) -> int:
        """The L1 that the vendor expects to need."""
        run = self.run()
        return max(bank_bytes(run.shards, self.chip) + run.halo_bytes, self.program_demand(run))

    def run_as(self, scheme: Scheme) -> Run:
        x, limits = self.operand, Split.limits(scheme, self.chip)
        in_rows = not x.is_tiled and not self.window.is_pointwise
        alignment = ROW_ALIGNMENT if in_rows and scheme is not Scheme.WIDTH else TILE
        tile_rows = ceil_div(self.window.output_rows, TILE)
        split = Split(
            scheme,
            busy_cores(tile_rows, limits.down, self.block_override or 1),
            busy_cores(ceil_div(x.width, alignment), limits.across),
        )
        if self._is_block_product(scheme):
            channels = (ceil_div(spec.width, TILE) for spec in (x, self.call.output))
            split = split._replace(across=largest_divisor(gcd(*channels), limits.across))
        row_unit = 1 if in_rows and scheme is Scheme.WIDTH else TILE
        return self._run_on(split.shard(x, self.chip, alignment, row_unit))

    def _is_block_product(self, scheme: Scheme) -> bool:
        """The vendor's matmul pads no channels, so its operand and result share their cores."""
        return self.window.is_pointwise and scheme is Scheme.BLOCK and self.operand.sharding is None

    def _run_on(self, shards: TensorSpec) -> Run:
        split, output = Split.of(shard_of(shards)), self.call.output
        limit = Split.limits(split.scheme, self.chip).across
        if not self._is_block_product(split.scheme):
            split = split._replace(across=busy_cores(ceil_div(output.width, TILE), limit))
        pixels = output.with_shape((1, 1, self.window.output_rows, output.width))
        result = split.shard(pixels, self.chip, TILE, TILE)
        table_bytes = index_bytes(self.window, shard_of(result).rows)
        program_bytes = self._program_bytes(shards, result)
        return Run(self.operand, shards, result, self.window, program_bytes, table_bytes, self.gaps)

    def block_depth(self, shards: TensorSpec) -> int:
        """Tiles of one block along the contraction: a line of the kernel, or all of it."""
        sharding = shard_of(shards)
        height, width = self.window.kernel
        pixels = height * width if sharding.scheme == Scheme.WIDTH else width
        return ceil_div(sharding.columns * pixels, TILE)

    def depth(self, shards: TensorSpec) -> int:
        """Tiles along the whole contraction, padding included."""
        split = Split.of(shard_of(shards))
        lines = 1 if split.scheme is Scheme.WIDTH else self.window.kernel[0]
        return self.block_depth(shards) * lines * split.across

    def check_block_height(self, run: Run) -> None:
        """Sharded by width, the vendor fits a block to the whole tiles and forgets the last."""
        whole, rest = divmod(self.window.output_rows, TILE)
        if run.split.scheme is Scheme.WIDTH and rest and self.block_override:
            height = largest_divisor(whole, self.block_override) if whole else self.block_override
            if height > 1:
                raise Refused(f"blocks of {height} tiles do not divide {whole + 1} rows of tiles")

    def misreads_partial_sums(self) -> bool:
        """Whether the buffer of partial sums has another type than the kernel writes to it.

        `packer_l1_acc` takes effect only above two blocks of the contraction, or one with a bias.
        For block shards the vendor counts them once for the kernel, and for the buffer once more
        for each column of the result's cores.
        """
        compute = self.compute
        sums = DataType.F32 if compute.get("fp32_dest_acc_en") else DataType.BF16
        if not compute.get("packer_l1_acc") or sums is self.call.output.dtype:
            return False
        lines = 1 if self.config.get("full_inner_dim") else self.window.kernel[0]
        misread = 1 if self.has_bias else 2
        if lines > misread or self.window.is_pointwise:
            return False
        run = self.run()
        blocks = lines * Split.of(shard_of(run.shards)).across
        return run.split.scheme is Scheme.BLOCK and run.split.across > 1 and blocks == misread

    def products(self, run: Run) -> int:
        shard = shard_of(run.result)
        tiles = shard.core_count * (shard.rows // TILE) * (shard.columns // TILE)
        return tiles * self.depth(run.shards)

    def _program_bytes(self, shards: TensorSpec, result: TensorSpec) -> int:
        config, sharding = self.config, shard_of(result)
        rows, columns = sharding.rows // TILE, sharding.columns // TILE
        height = largest_divisor(rows, self.block_override or rows)
        if self.is_depthwise_line and sharding.scheme == Scheme.HEIGHT:
            tiles = columns * (height * self._line_blocks(height < rows) + self.has_bias)
            return tiles * max(result.dtype.tile_bytes, self.partial_bytes) + _SCRATCHPAD_BYTES
        depth = self.block_depth(shards)
        read, tilized = halo_dtype(shards.dtype).tile_bytes, result.dtype.tile_bytes

        weight_blocks = 2 if config.get("enable_weights_double_buffer") else 1
        blocks = 2 if config.get("enable_act_double_buffer") else 1
        if sharding.scheme == Scheme.HEIGHT:
            # With several blocks of activations, all the weights are kept.
            weight_blocks = self.window.kernel[0] if height < rows else weight_blocks
            activations = height * blocks * read
        else:
            has_multicast = max(Split.of(shard_of(spec)).across for spec in (shards, result)) > 1
            activations = height * blocks * tilized if has_multicast else 0
            if sharding.scheme == Scheme.WIDTH:
                activations += 2 * read
            elif not has_multicast or halo_dtype(shards.dtype) is not result.dtype:
                activations += height * blocks * read
        weights = (weight_blocks * depth + self.has_bias) * columns * self.weight_dtype.tile_bytes
        partials = self.partial_bytes * (height if result.is_tiled else rows) * columns
        return weights + depth * (activations + height * tilized) + partials + _SCRATCHPAD_BYTES

    def _line_blocks(self, has_several: bool) -> int:
        """At most. Pixels, their tiles and weights: of one tap, or of all that one read brings."""
        x, taps = self.operand, self.window.kernel[1]
        read = taps * x.width * halo_dtype(x.dtype).element_bytes
        at_once = taps if x.width % TILE == 0 and read <= _LONGEST_READ[self.chip.arch] else 1
        return 2 * at_once + (taps + 1 if has_several else at_once) + bool(self.partial_bytes)

    @property
    def partial_bytes(self) -> int:
        """Of a tile of partial sums. They share the result's buffer where they have its form."""
        compute, result = self.compute, self.call.output
        dtype = result.dtype
        if compute.get("fp32_dest_acc_en"):
            dtype = DataType.F32
        elif compute.get("packer_l1_acc"):
            dtype = DataType.BF16
        return 0 if dtype is result.dtype and result.is_tiled else dtype.tile_bytes
