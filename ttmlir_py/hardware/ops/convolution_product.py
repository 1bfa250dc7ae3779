"""Convolutions that the vendor hands to its matmul. Our own plans call the matmul directly."""

from math import prod

from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Call, Footprint, footprint
from ttmlir_py.hardware.formats import TILE, round_up
from ttmlir_py.hardware.ops.convolution_program import Convolution
from ttmlir_py.hardware.ops.window_shards import shard_of
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import DRAM, Layout, Scheme, Space, TensorSpec


def product_footprint(convolution: Convolution) -> Footprint | None:
    """None unless the convolution is pointwise, or the vendor folds its patches into channels."""
    call, chip, x, window, _ = convolution
    config, pixels = convolution.config, prod(window.kernel)
    folds = config.get(
        "enable_kernel_stride_folding", x.space is Space.DRAM and call.op == "conv2d"
    )
    folds = folds and pixels > 1 and all(slide.is_partition for slide in window.slides)
    if not folds and (not window.is_pointwise or config.get("shard_layout") == Scheme.WIDTH):
        return None
    weight = TensorSpec(
        (pixels * x.width, call.output.width), convolution.weight_dtype, Layout.TILE, DRAM
    )
    if x.sharding is not None or config.get("shard_layout") is not None:
        needs = _sharded_product(convolution)
    else:
        needs = _interleaved_product(convolution, weight)
    if folds:
        # The patches pass through the fold twice as aligned pixels, and once packed.
        pixel = x.width * x.dtype.element_bytes
        fold = pixels * (2 * round_up(pixel, chip.noc_dram_address_align_bytes) + pixel)
        needs = needs._replace(cb_bytes=max(needs.cb_bytes, fold))
    bias = weight.with_shape((convolution.has_bias, weight.width))
    retained = weight.nbytes + bias.nbytes if call.input(1).space is Space.HOST else 0
    return needs._replace(dram_retained=retained)


def _interleaved_product(convolution: Convolution, weight: TensorSpec) -> Footprint:
    call, chip, x, window, _ = convolution
    rows = x.with_shape((1, 1, window.output_rows, weight.height))
    tiles = rows.with_layout(Layout.TILE)
    bias = weight.with_shape((1, weight.width)) if convolution.has_bias else None
    params = Params(
        transpose_a=False,
        transpose_b=False,
        activation=None,
        matmul_program_config=None,
        compute_config=convolution.compute,
    )
    needs = footprint(Call("linear", (tiles, weight, bias), call.outputs, params), chip)
    if x == tiles:
        return needs
    tilize = footprint(Call("to_layout", (rows,), (tiles,)), chip)
    copy = 2 * bank_bytes(tiles, chip)
    return needs._replace(
        cb_bytes=max(needs.cb_bytes, tilize.cb_bytes),
        l1_scratch=needs.l1_scratch + (copy if x.space is Space.L1 else 0),
        dram_scratch=needs.dram_scratch + 2 * tiles.nbytes,
        programs=needs.programs + tilize.programs,
    )


def _sharded_product(convolution: Convolution) -> Footprint:
    call, chip, x, _, _ = convolution
    run = convolution.run()
    shard, depth = shard_of(run.result), convolution.block_depth(run.shards)
    rows, columns = shard.rows // TILE, shard.columns // TILE
    weight = convolution.weight_dtype.tile_bytes
    if run.split.scheme is Scheme.HEIGHT:
        cb_bytes = depth * columns * weight
    else:
        cb_bytes = 2 * depth * (columns * weight + rows * x.dtype.tile_bytes)
    cb_bytes += columns * (convolution.has_bias * weight + rows * convolution.partial_bytes)
    copies = (run.shards != x) + (not x.is_tiled)
    result = 0 if run.result == call.output else bank_bytes(run.result, chip)
    return Footprint(
        cb_bytes=cb_bytes,
        cores=shard.core_count,
        strategy="sharded matmul",
        l1_scratch=copies * bank_bytes(run.shards, chip) + result,
        programs=1 + copies + bool(result),
        tile_products=convolution.products(run),
    )
