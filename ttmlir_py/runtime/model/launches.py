"""What each kind of call computes on one chip."""

from collections.abc import Sequence

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Call, Footprint, Target
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.system import Chip
from ttmlir_py.numerics.arrays import evaluator
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import only_moves
from ttmlir_py.runtime.launches import CONVERSIONS
from ttmlir_py.runtime.model.blocks import check_blocks, in_blocks
from ttmlir_py.runtime.model.layouts import bind_conversion
from ttmlir_py.runtime.model.products import Compute, bind_product
from ttmlir_py.runtime.model.tensor import Tensor, reinterpret


def check_plan(call: Call, needs: Footprint, chip: Chip) -> None:
    for erratum in violations(call, Target(chip)):
        raise DeviceError(f"a chip would give wrong values: {erratum}")
    blocks = _blocks(call, needs)
    if not blocks:
        return
    if call.op in CONVERSIONS:
        pair = call.input(0).dtype.tile_bytes + call.output.dtype.tile_bytes
        most = max(needs.blocks, default=needs.cb_bytes // pair)
        check_blocks(call, blocks, most, "the circular buffers")
    else:
        check_blocks(call, blocks, chip.dst_tiles(), "the destination register")


def bind_compute(call: Call, needs: Footprint, chip: Chip, eager: bool) -> Compute:
    blocks = _blocks(call, needs)
    if call.op in CONVERSIONS:
        convert = bind_conversion(call, chip.arch)
        # Blocks that make up a row convert to the same values as the row does.
        blocks = blocks if eager else ()
        return lambda tensor: in_blocks(lambda block: [convert(block)], blocks, tensor.values)
    if needs.is_view and call.input(0).volume == call.output.volume:
        return lambda tensor, *_: [reinterpret(tensor, call.output)]
    if needs.tile_products and len(call.inputs) > 1:
        return bind_product(call)
    evaluate = evaluator(call, Rounding.PACKER_TWICE)
    if blocks:
        rest = [None] * (len(call.inputs) - 1)
        return lambda x, *_: in_blocks(lambda block: evaluate(block, *rest), blocks, x.widened())
    is_moved = only_moves(call.op)

    def compute(*operands: Tensor | None) -> Sequence[Array]:
        return evaluate(*[t and (t.values if is_moved else t.widened()) for t in operands])

    return compute


def _blocks(call: Call, needs: Footprint) -> tuple[int, ...]:
    """The blocks of a layout op or of pooling, whose columns are independent."""
    if call.op not in CONVERSIONS and "pool2d" not in call.op:
        return ()
    return tuple(call.plan.get("blocks", needs.blocks))
