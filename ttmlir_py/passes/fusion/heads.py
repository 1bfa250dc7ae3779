"""One product for the query, key and value, and one op each to split and to merge their heads."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.fusion.head_spellings import SWAP_HEADS
from ttmlir_py.passes.rules import Rewriter, Rules, producer, replace_and_sweep, sole_producer
from ttmlir_py.passes.simplify.padding import tiles

HEADS = Rules()

_NOTATION = (ttir.TypecastOp, ttir.MultiplyOp, ttir.DivOp)


@HEADS.on(ttir.ReshapeOp)
def merge_heads(op: ttir.ReshapeOp, b: Rewriter) -> SSAValue | None:
    permute = sole_producer(op.input, ttir.PermuteOp)
    if permute is None or permute.order != SWAP_HEADS or not dtype_of(op.result).is_float:
        return None
    _, heads, _, size = permute.input_shape
    if shape_of(op.result)[-1] != heads * size or size % TILE:
        return None
    return b.reshape(b(ttir.ConcatenateHeadsOp, permute.input), shape_of(op.result))


@HEADS.on(ttir.PermuteOp)
def rows_first(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    """Rows are permuted before a layer, where the inverse is if a model puts its tokens first."""
    reshape = sole_producer(op.input, ttir.ReshapeOp)
    layer = sole_producer(op.input if reshape is None else reshape.input, ttir.MatrixProduct)
    *rows, width = op.input_shape
    if layer is None or op.order[-1] != len(rows) or not _is_row_wise(layer):
        return None
    depth = shape_of(layer.a)[-1]
    if shape_of(layer.result)[-1] != width or depth > width:
        return None
    regrouping = producer(layer.a, ttir.ReshapeOp)
    earlier = producer(layer.a if regrouping is None else regrouping.input, ttir.PermuteOp)
    undoes = earlier is not None and earlier.input_shape[:-1] == shape_of(op.result)[:-1]
    if not undoes and tiles(shape_of(op.result)) > tiles(shape_of(layer.result)):
        return None
    bias = [b.reshape(value, (width,)) for value in layer.operands[2:]]
    permuted = b.permute(b.reshape(layer.a, (*rows, depth)), op.order)
    b.location = layer.location
    return b.rebuild(layer, [permuted, layer.b, *bias])


def _is_row_wise(product: ttir.MatrixProduct) -> bool:
    """Whether it does the same to every row: one matrix, and a bias for each column."""
    weight, *bias = map(spec_of, product.operands[1:])
    is_row = all(spec.volume == spec.width == weight.width for spec in bias)
    return weight.rank == 2 and is_row and not (product.transpose_a or product.transpose_b)


@HEADS.on(ttir.PermuteOp)
def split_first(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    """Work on each head may as well follow the split, which can then be shared."""
    inner = sole_producer(op.input, TensorOp)
    if inner is None or op.order != SWAP_HEADS or not _is_work_on_heads(inner.result):
        return None
    inputs = [
        value if value is None or len(shape_of(value)) < 4 else b.permute(value, SWAP_HEADS)
        for value in inner.inputs
    ]
    return b.rebuild(inner, inputs)


def _is_work_on_heads(value: SSAValue) -> bool:
    """Whether it is a norm or a rotation of each head, perhaps cast or scaled since."""
    while isinstance(op := sole_producer(value, TensorOp), _NOTATION):
        if any(spec_of(other).volume > 1 for other in op.operands[1:]):
            return False
        value = op.operands[0]
    if isinstance(op, ttir.LayerNormOp | ttir.RMSNormOp):
        return len(op.normalized_shape) == 1 and len(shape_of(value)) == 4
    if not isinstance(op, ttir.RotaryEmbeddingOp) or op.token_index is not None:
        return False
    # The vendor's tables have a row for each token, and serve all heads.
    return shape_of(op.cos_cache)[2] == shape_of(op.sin_cache)[2] == 1


class Split(NamedTuple):
    """`source`, a projection or a slice of columns, cut into heads by `permute`."""

    source: TensorOp
    permute: ttir.PermuteOp

    @property
    def heads(self) -> int:
        return shape_of(self.permute.result)[1]


def fuse_projections(function: FuncOp) -> None:
    block, constants = function.body.block, Constants(function)
    groups: dict[object, list[Split]] = defaultdict(list)
    for op in block.ops:
        if isinstance(op, ttir.PermuteOp) and (split := _as_split(op, constants)) is not None:
            batch, rows, _, size = op.input_shape
            kind = (isinstance(split.source, ttir.MatrixProduct), dtype_of(op.result))
            groups[split.source.operands[0], kind, batch, rows, size].append(split)
    triples = [splits for splits in groups.values() if len(splits) == 3]
    if not triples:
        return
    # The merged weights are needed at the first of the three products.
    once = [op for op in block.ops if op.results and op.results[0] in constants]
    for op in once:
        op.detach()
    assert block.first_op is not None
    block.insert_ops_before(once, block.first_op)
    positions = {op: index for index, op in enumerate(block.ops)}
    for splits in triples:
        _fuse(splits, Builder(min((split.source for split in splits), key=positions.__getitem__)))


def _as_split(permute: ttir.PermuteOp, constants: Constants) -> Split | None:
    reshape = sole_producer(permute.input, ttir.ReshapeOp)
    if reshape is None or permute.order != SWAP_HEADS or permute.result in constants:
        return None
    if not spec_of(permute.result).volume:
        return None
    *_, heads, size = permute.input_shape
    if (
        reshape.input_shape[-1] != heads * size
        or size % TILE
        or not dtype_of(reshape.input).is_float
    ):
        return None
    if (columns := sole_producer(reshape.input, ttir.SliceStaticOp)) is not None:
        keeps_rows = columns.input_shape[:-1] == reshape.input_shape[:-1]
        return Split(columns, permute) if keeps_rows and set(columns.step) == {1} else None
    product = sole_producer(reshape.input, ttir.MatrixProduct)
    if product is None or product.activation or not _is_row_wise(product):
        return None
    return Split(product, permute) if constants.issuperset(product.operands[1:]) else None


def _fuse(splits: Sequence[Split], b: Builder) -> None:
    is_sliced = isinstance(splits[0].source, ttir.SliceStaticOp)
    if is_sliced:
        splits = sorted(splits, key=lambda split: _columns(split.source).start)
    else:
        splits = sorted(splits, key=lambda split: -split.heads)
    query, key, value = splits
    if key.heads != value.heads or query.heads % key.heads:
        return
    sources = [split.source for split in splits]
    whole = _joined_slices(sources, b) if is_sliced else _merged_product(sources, b)
    if whole is None:
        return
    batch, rows, _, _ = query.permute.input_shape
    params = {
        "num_heads": query.heads,
        "num_kv_heads": None if key.heads == query.heads else key.heads,
        "transpose_key": False,
    }
    tokens = b.reshape(whole, (batch, rows, shape_of(whole)[-1]))
    fused = b.emit(ttir.SplitQueryKeyValueAndSplitHeadsOp, [tokens], params)
    for split, result in zip(splits, fused.results, strict=True):
        replace_and_sweep(split.permute, result)


def _joined_slices(slices: Sequence[TensorOp], b: Builder) -> SSAValue | None:
    """The columns that the slices cover, if they lie side by side."""
    runs = list(map(_columns, slices))
    if any(left.stop != right.start for left, right in pairwise(runs)):
        return None
    return b.slice(slices[0].operands[0], -1, runs[0].start, runs[-1].stop)


def _columns(op: TensorOp) -> range:
    assert isinstance(op, ttir.SliceStaticOp)
    return op.ranges[-1]


def _merged_product(products: Sequence[TensorOp], b: Builder) -> SSAValue | None:
    """A product without a bias gets zeros, if another has one."""
    weights = [product.operands[1] for product in products]
    biases = [bias for product in products for bias in product.operands[2:]]
    if any(len(set(map(dtype_of, parts))) > 1 for parts in (weights, biases)):
        return None

    def bias_of(product: TensorOp) -> SSAValue:
        row = shape_of(product.result)[-1:]
        own = product.operands[2:]
        return b.reshape(own[0], row) if own else b.full(row, 0, dtype_of(biases[0]))

    bias = [b.concat(list(map(bias_of, products)), 0)] if biases else []
    like = max(products, key=lambda product: len(product.operands))
    return b.rebuild(like, [like.operands[0], b.concat(weights, 1), *bias])
