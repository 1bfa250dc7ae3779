"""Convolutions: which of the vendor's settings to ask for, and what a call then takes."""

from collections.abc import Iterator

from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, Target, rule
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.ops.common import compute_config, exact_activation, largest_divisor
from ttmlir_py.hardware.ops.convolution_product import product_footprint
from ttmlir_py.hardware.ops.convolution_program import Convolution, window_of_call
from ttmlir_py.hardware.ops.window_shards import (
    ROW_ALIGNMENT,
    Run,
    is_evenly_sharded,
    result_memory,
    shard_of,
)
from ttmlir_py.hardware.ops.window_slices import choose_slices, may_slice, sliced_footprint
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import DRAM, HOST, L1, Layout, Scheme, Space, TensorSpec
from ttmlir_py.hardware.windows import Window

_WHOLLY_IN_L1 = Config("conv2d_slice_config", slice_type="l1_full", num_slices=0)
_BLOCK_SHARE = 16
"""A block of activations is given this fraction of L1, so that tensors can stay there too."""


def _outgrows_index_buffer(window: Window) -> bool:
    """The reader's table has an entry for each run of evenly spaced windows, and its buffer has
    room for one entry in two pixels, less one for a header."""
    down, across = window.slides
    lines_join = across.padded * down.stride == across.outputs * across.stride
    run = across.outputs * (down.outputs if lines_join else 1)
    return run <= 2 and window.output_rows >= run * TILE // 2


def _line_exceeds_l1(window: Window, dtype: DataType, chip: Chip) -> bool:
    """One line of the kernel is held as pixels, as tiles and as weights, whatever is cut."""
    return 3 * window.kernel[1] * ROW_ALIGNMENT // TILE * dtype.tile_bytes > chip.usable_l1


@rule("conv2d", "conv_transpose2d")
class ConvolutionRule(Rule):
    def candidates(self, request: Call, target: Target) -> Iterator[Call]:
        if not all(spec.dtype.is_float and spec.volume for spec in request.tensors):
            return
        call, window = _with_settings(request, target), window_of_call(request)
        # The vendor gives these to other programs; our fallback makes its own matrix product.
        if (
            window.is_pointwise
            or Convolution.of(call, target.chip).is_depthwise_line
            or _line_exceeds_l1(window, call.output.dtype, target.chip)
        ):
            return
        for is_frugal in (False, True):
            for operand, scheme in _operands(call.input(0), target.chip):
                placed = call._replace(inputs=(operand, *call.inputs[1:]))
                yield _sharded_as(placed, scheme, is_frugal, target)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        convolution = Convolution.of(call, chip)
        config, window = convolution.config, convolution.window
        if call.input(0).dtype is DataType.U8:
            raise Refused("a convolution sizes its buffers for two bytes a value, which u8 lacks")
        if any(min(slide.before, slide.after) < 0 for slide in window.slides):
            raise Refused("the padding of a transposed convolution must be less than its kernel")
        if (product := product_footprint(convolution)) is not None:
            return product
        if config.get("output_layout", Layout.TILE) != call.output.layout:
            raise Refused(f"output_layout does not give the result's layout, {call.output.layout}")
        if config.get("transpose_shards") and convolution.run().split.scheme is Scheme.BLOCK:
            raise Refused("blocks that are sharded by columns have no known footprint")
        if _outgrows_index_buffer(window):
            raise Refused("the indices of a result under 3 pixels wide outgrow their buffer")
        tables_in_dram = config.get("config_tensors_in_dram", False)
        slicing, slices = call.params.get("conv2d_slice_config"), [window]
        if may_slice(call, slicing):

            def demand(part: Window) -> int:
                return (convolution if part is window else convolution.sliced(part)).demand()

            _, slices = choose_slices(window, slicing, call.output.is_tiled, demand, chip)
        if len(slices) > 1:
            runs = [convolution.sliced(part).run() for part in slices]
            needs = sliced_footprint(call, runs, chip, tables_in_dram)
        else:
            runs = [convolution.run()]
            convolution.check_block_height(runs[0])
            moves = config.get("reallocate_halo_output", True) and call.op == "conv2d"
            needs = runs[0].footprint(call.output, chip, tables_in_dram, moves)
        prepared = _prepared_bytes(convolution, runs[0])
        return needs._replace(
            dram_retained=needs.dram_retained + prepared,
            dram_wasted=prepared - prepared // call.params["groups"],
            tile_products=sum(convolution.products(run) for run in runs),
        )


def _with_settings(request: Call, target: Target) -> Call:
    """Everything but the sharding. What the request's own configuration says is kept."""
    x, *filters = request.inputs
    assert x is not None
    dtypes = [spec.dtype for spec in filters if spec is not None]
    stored = DataType.F32 if DataType.F32 in dtypes else DataType.BF16
    # The bias is held in the weight's type.
    weights_dtype = dtypes[0] if dtypes[0].is_block_float else stored
    on_host = [spec and TensorSpec(spec.shape, stored, Layout.ROW_MAJOR, HOST) for spec in filters]
    settings = {
        "weights_dtype": weights_dtype,
        "enable_kernel_stride_folding": False,
        "config_tensors_in_dram": True,
    }
    given = request.params.get("conv2d_config") or Config("conv2d_config")
    if (activation := given.get("activation")) and not activation.get("params"):
        given = given.updated(activation=exact_activation(activation["op_type"]))
    layout = Layout(given.get("output_layout", Layout.TILE))
    # Activations are tilized into the result's type, so that must hold them.
    wide = DataType.F32 in (x.dtype, request.output.dtype)
    output = request.output.with_dtype(DataType.F32 if wide else DataType.BF16)
    if x.space is Space.HOST:
        x = x.with_memory(DRAM)
    return request._replace(
        inputs=(x.with_dtype(output.dtype), *on_host), outputs=(output.with_layout(layout),)
    ).with_params(
        conv2d_config=given.updated(**(settings | given)),
        conv2d_slice_config=_WHOLLY_IN_L1,
        compute_config=request.params.get("compute_config")
        or compute_config(target, packer_l1_acc=True),
    )


def _operands(x: TensorSpec, chip: Chip) -> Iterator[tuple[TensorSpec, Scheme]]:
    """The forms in which to take the input, each with a way to shard it."""
    if is_evenly_sharded(x, chip):
        yield x, Scheme(shard_of(x).scheme)
    if x.sharding is not None:
        x = x.with_memory(L1)
    yield x, Scheme.HEIGHT
    if x.is_tiled and x.width < TILE:
        yield x.with_layout(Layout.ROW_MAJOR), Scheme.HEIGHT
    yield x, Scheme.BLOCK
    if x.width >= TILE * chip.grid.x:
        yield x, Scheme.WIDTH


def _sharded_as(call: Call, scheme: Scheme, is_frugal: bool, target: Target) -> Call:
    def configured(**settings: object) -> Call:
        config = call.params["conv2d_config"]
        return call.with_params(conv2d_config=config.updated(**(settings | config)))

    chip = target.chip
    moves_halo = is_frugal and call.input(0).sharding is None
    call = configured(shard_layout=scheme.value, reallocate_halo_output=moves_halo)
    convolution = Convolution.of(call, chip)
    run = convolution.run()
    block_row = convolution.block_depth(run.shards) * call.output.dtype.tile_bytes
    partial_row = shard_of(run.result).columns // TILE * DataType.F32.tile_bytes
    most = 1 if is_frugal else max(1, chip.usable_l1 // _BLOCK_SHARE // max(block_row, partial_row))
    height = largest_divisor(shard_of(run.result).rows // TILE, most)
    if scheme is Scheme.WIDTH and run.window.output_rows % TILE:
        height = 1
    call = configured(act_block_h_override=height * TILE)
    convolution = Convolution.of(call, chip)
    if convolution.misreads_partial_sums():
        # The kernel would not have accumulated in L1, so this costs nothing.
        call = call.with_params(compute_config=convolution.compute.updated(packer_l1_acc=False))
    memory = result_memory(call.output, convolution.run().result, target)
    return call._replace(outputs=(call.output.with_memory(memory),))


def _prepared_bytes(convolution: Convolution, run: Run) -> int:
    """A grouped weight is prepared as a full one, with zeros between the groups."""
    if convolution.call.input(1).space is not Space.HOST:
        return 0
    columns = run.split.across * shard_of(run.result).columns // TILE
    rows = convolution.depth(run.shards) + convolution.has_bias
    return rows * columns * convolution.weight_dtype.tile_bytes


@rule("prepare_conv2d_weights", "prepare_conv2d_bias")
class PreparationRule(Rule):
    def footprint(self, call: Call, chip: Chip) -> Footprint:
        return Footprint(strategy="host", programs=0)
