"""One product for the query, key and value, and one op each to split and to merge their heads."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.rules import Rewriter, Rules, replace_and_sweep, sole_producer

HEADS = Rules()

_SWAP_HEADS = (0, 2, 1, 3)
"""Between `B x S x H x D` and `B x H x S x D`."""


@HEADS.on(ttir.ReshapeOp)
def merge_heads(op: ttir.ReshapeOp, b: Rewriter) -> SSAValue | None:
    permute = sole_producer(op.input, ttir.PermuteOp)
    if permute is None or permute.order != _SWAP_HEADS or not dtype_of(op.result).is_float:
        return None
    _, heads, _, size = permute.input_shape
    if shape_of(op.result)[-1] != heads * size or size % TILE:
        return None
    return b.reshape(b(ttir.ConcatenateHeadsOp, permute.input), shape_of(op.result))


@HEADS.on(ttir.PermuteOp)
def split_before_norm(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    """A norm of each head may as well follow the split, which can then be shared."""
    norm = sole_producer(op.input, ttir.RMSNormOp)
    if norm is None or op.order != _SWAP_HEADS or len(norm.normalized_shape) != 1:
        return None
    return b.rebuild(norm, [b.permute(norm.input, _SWAP_HEADS), *norm.inputs[1:]])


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
            kind = (type(split.source), len(split.source.operands), dtype_of(op.result))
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
    if reshape is None or permute.order != _SWAP_HEADS or permute.result in constants:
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
    if product is None or product.transpose_a or product.transpose_b or product.activation:
        return None
    weight, *bias = product.operands[1:]
    is_row = all(spec_of(v).volume == spec_of(v).width == heads * size for v in bias)
    is_dense = len(shape_of(weight)) == 2 and is_row
    return Split(product, permute) if is_dense and constants.issuperset([weight, *bias]) else None


def _fuse(splits: Sequence[Split], b: Builder) -> None:
    is_sliced = isinstance(splits[0].source, ttir.SliceStaticOp)
    if is_sliced:
        splits = sorted(splits, key=lambda split: split.source.params["begins"][-1])
    else:
        splits = sorted(splits, key=lambda split: -split.heads)
    query, key, value = splits
    if key.heads != value.heads or query.heads % key.heads:
        return
    sources = [split.source for split in splits]
    whole = _sliced_tensor(sources) if is_sliced else _merged_product(sources, b)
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


def _sliced_tensor(slices: Sequence[TensorOp]) -> SSAValue | None:
    """The tensor that the slices cover, side by side."""
    column = 0
    for columns in slices:
        if columns.params["begins"][-1] != column:
            return None
        column += shape_of(columns.result)[-1]
    whole = slices[0].operands[0]
    return whole if column == shape_of(whole)[-1] else None


def _merged_product(products: Sequence[TensorOp], b: Builder) -> SSAValue | None:
    first = products[0]
    columns = list(zip(*(product.operands for product in products), strict=True))[1:]
    if any(len({(dtype_of(v), len(shape_of(v))) for v in parts}) > 1 for parts in columns):
        return None
    merged = [b.concat(parts, len(shape_of(parts[0])) - 1) for parts in columns]
    return b.rebuild(first, [first.operands[0], *merged])
