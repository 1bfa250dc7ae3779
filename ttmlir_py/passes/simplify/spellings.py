"""One op for each meaning, so that later rules need know only that one."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import unpack
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.passes.rewriting import LOWERINGS, Replacement
from ttmlir_py.passes.rules import Rewriter, Rules, producer
from ttmlir_py.passes.simplify.movement import inverse_of, merge_permutes

SPELLINGS = Rules()


@SPELLINGS.on(ttir.ReshapingOp)
def as_reshape(op: ttir.ReshapingOp, b: Rewriter) -> SSAValue | None:
    if op.params.get("shape") == shape_of(op.result):
        return None
    return b.reshape(op.input, shape_of(op.result))


@SPELLINGS.on(ttir.TransposeOp)
def as_permute(op: ttir.TransposeOp, b: Rewriter) -> SSAValue:
    return merge_permutes(op, b) or b.permute(op.input, op.order)


@SPELLINGS.on(ttir.RepeatOp)
def as_broadcast(op: ttir.RepeatOp, b: Rewriter) -> SSAValue | None:
    stretches = all(1 in pair for pair in zip(op.input_shape, op.factors, strict=True))
    return b.broadcast(op.input, shape_of(op.result)) if stretches else None


@SPELLINGS.on(ttir.ZerosOp, ttir.OnesOp)
def as_full(op: ttir.ZerosOp | ttir.OnesOp, b: Rewriter) -> SSAValue:
    return b.full(op.shape, op.fill_value, dtype_of(op.result))


@SPELLINGS.on(ttir.ConstantOp)
def splat_as_full(op: ttir.ConstantOp, b: Rewriter) -> SSAValue | None:
    if not op.value.is_splat:
        return None
    (number,) = unpack(op.value.data, op.value.spec.dtype)
    return b.full(shape_of(op.result), number, dtype_of(op.result))


@SPELLINGS.on(ttir.ReductionOp)
def keeping_dims(op: ttir.ReductionOp, b: Rewriter) -> SSAValue | None:
    """With its dimensions kept, a reduction broadcasts against its input with no reshape."""
    dims = tuple(dim for dim in op.dims if shape_of(op.input)[dim] != 1) or op.dims
    if op.keep_dim and op.dim_arg == dims:
        return None
    kept = b.rebuild(op, op.inputs, dim_arg=dims, keep_dim=True)
    return b.reshape(kept, shape_of(op.result))


@SPELLINGS.on(ttir.Conv2dOp, ttir.ConvTranspose2dOp)
def channels_last(op: ttir.Conv2dOp | ttir.ConvTranspose2dOp, b: Rewriter) -> SSAValue | None:
    """The permutes between two such convolutions then cancel."""
    order = op.order
    if order == (0, 1, 2, 3):
        return None
    bias = None if op.bias is None else b.permute(op.bias, order)
    result = spec_of(op.result).with_shape(tuple(shape_of(op.result)[dim] for dim in order))
    inputs = [b.permute(op.input, order), op.weight, bias]
    image = b.rebuild(op, inputs, result, batch_dim=0, height_dim=1, width_dim=2, channel_dim=3)
    return b.permute(image, inverse_of(order))


@SPELLINGS.on(ttir.DotGeneralOp)
def as_matmul(op: ttir.DotGeneralOp, b: Rewriter) -> Replacement:
    replacement = decomposed(op, b)
    built = b.first
    while built is not None and built is not op:
        if isinstance(built, ttir.MatrixProduct):
            built.attributes.update(op.attributes)
        built = built.next_op
    return replacement


@SPELLINGS.on(ttir.BatchNormInferenceOp, ttir.IndexOp, ttir.GetDimensionSizeOp)
def decomposed(op: TensorOp, b: Rewriter) -> Replacement:
    return LOWERINGS.entries[type(op)](op, b)


@SPELLINGS.on(ttir.MatrixProduct)
def transposes(op: ttir.MatrixProduct, b: Rewriter) -> SSAValue | None:
    """A constant is transposed once, so it is the one operand that should not carry the flag."""
    rank = len(shape_of(op.b))
    if not (op.transpose_b and rank > 1 and op.b in b.constants):
        return None
    weight = b.permute(op.b, (*range(rank - 2), rank - 1, rank - 2))
    return b.rebuild(op, [op.a, weight, *op.inputs[2:]], spec_of(op.result), transpose_b=False)


@SPELLINGS.on(ttir.MaxPool2dOp, ttir.Conv2dOp)
def own_padding(op: ttir.MaxPool2dOp | ttir.Conv2dOp, b: Rewriter) -> SSAValue | None:
    """Takes over a pad of the images, if it pads with what the op would."""
    pad = producer(op.input, ttir.PadOp)
    neutral = 0.0 if isinstance(op, ttir.Conv2dOp) else float("-inf")
    if pad is None or pad.value != neutral or op.is_flattened or op.params.get("ceil_mode"):
        return None
    batch, *margins, channels = pad.margins
    slides = op.window.slides
    before = [low + slide.before for (low, _), slide in zip(margins, slides, strict=True)]
    after = [high + slide.after for (_, high), slide in zip(margins, slides, strict=True)]
    # The vendor's pools take no more than half a window of padding.
    is_small = all(
        max(n) <= slide.span // 2 for *n, slide in zip(before, after, slides, strict=True)
    )
    if not is_small or min(pad.padding) < 0 or any((*batch, *channels)):
        return None
    return b.rebuild(op, [pad.input, *op.inputs[1:]], spec_of(op.result), padding=(*before, *after))
