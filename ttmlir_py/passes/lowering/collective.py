"""Collectives become the vendor's all-gather, reductions and partition, or cuts on the host.

Those that name chips one by one gather what any chip needs, and each chip then picks its own.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ttmlir_py.dialects import ttcore, ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.exchanges import WHOLE, line_through, shard_dims_of, shares_of
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.ops.collective import REDUCED_TYPES, cuts_no_tile
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.topology import Mesh, lines_of
from ttmlir_py.passes.rewriting import lowers
from ttmlir_py.passes.translate import call_of
from ttmlir_py.schemas.records import Role

_REDUCTIONS = {"sum": ttir.SumOp, "max": ttir.MaxOp, "min": ttir.MinOp}


def _module(op: Operation) -> ModuleOp:
    module = op.get_toplevel_object()
    assert isinstance(module, ModuleOp)
    return module


def _mesh(op: Operation) -> Mesh:
    return ttcore.mesh_shape_of(_module(op))


def _fabric(op: Operation, axis: int) -> dict[str, Any]:
    is_ring, links = lines_of(ttcore.system_of(_module(op)), _mesh(op))[axis]
    return {"cluster_axis": axis, "num_links": links, "topology": "ring" if is_ring else "linear"}


def _resized(x: SSAValue, dim: int, size: int) -> TensorSpec:
    return spec_of(x).with_shape(with_entry(shape_of(x), dim, size))


def gather(b: Builder, x: SSAValue, dim: int, axes: Sequence[int], mesh: Mesh) -> SSAValue:
    """Joins along `dim` the parts that lie along `axes` of the mesh."""
    for axis in reversed(axes):
        whole = _resized(x, dim, shape_of(x)[dim] * mesh[axis])
        x = b(ttir.AllGatherOp, x, all_gather_dim=dim, cluster_axis=axis, result=whole)
    return x


def partition(b: Builder, x: SSAValue, dim: int, axes: Sequence[int], mesh: Mesh) -> SSAValue:
    """The inverse of `gather`."""
    for axis in axes:
        part = _resized(x, dim, shape_of(x)[dim] // mesh[axis])
        x = b(ttir.MeshPartitionOp, x, dim=dim, cluster_axis=axis, result=part)
    return x


def _stacked(b: Builder, x: SSAValue, axes: Sequence[int], mesh: Mesh) -> SSAValue:
    """The chips' tensors along a new first dimension. Each stays a matrix, so no tile is cut."""
    shape = shape_of(x)
    return gather(b, b.reshape(x, (1,) * max(3 - len(shape), 1) + shape), 0, axes, mesh)


def _is_host_constant(value: SSAValue) -> bool:
    """Whether it follows from parameters and constants, with no exchange between chips."""
    pending, seen = [value], {value}
    while pending:
        value = pending.pop()
        if isinstance(value, BlockArgument):
            function = value.block.parent_op()
            assert isinstance(function, FuncOp)
            marks = ttcore.argument_attributes(function)[value.index]
            if ttcore.discardable(marks, ttcore.ARGUMENT_TYPE) not in (
                Role.PARAMETER,
                Role.CONSTANT,
            ):
                return False
        elif isinstance(op := value.owner, TensorOp):
            if op.IS_RANDOM or (op.IS_COLLECTIVE and not isinstance(op, ttnn.DistributeTensorOp)):
                return False
            pending += [operand for operand in op.operands if operand not in seen]
            seen.update(op.operands)
    return True


@lowers(ttir.MeshShardOp, ttir.MeshPartitionOp)
def lower_shard(op: ttir.MeshShardOp | ttir.MeshPartitionOp, b: Builder) -> SSAValue:
    """What comes from the host is cut there, so that each chip is sent only its part."""
    mesh, x, result = _mesh(op), op.input, spec_of(op.result)
    dims = [d if n > 1 else WHOLE for d, n in zip(shard_dims_of(call_of(op)), mesh, strict=True)]
    is_shard = isinstance(op, ttir.MeshShardOp)
    if is_shard and op.shard_direction == "shard_to_full":
        if prod(mesh) == 1 or (op.shard_type == "identity" and max(dims) == WHOLE):
            return x
        sizes = tuple(1 if dim == WHOLE else size for dim, size in zip(dims, mesh, strict=True))
        config = Params(dims=tuple(max(dim, 0) for dim in dims), mesh_shape_override=sizes)
        return b(ttnn.AggregateTensorOp, x, composer_config=config, result=result)
    if max(dims) == WHOLE:
        return x
    if (is_shard and isinstance(x, BlockArgument)) or _is_host_constant(x):
        config = Params(placements=tuple(dims))
        return b(ttnn.DistributeTensorOp, x, mapper_config=config, result=result)
    for axis, dim in enumerate(dims):
        if dim != WHOLE:
            part = _resized(x, dim, shape_of(x)[dim] // mesh[axis])
            x = b(ttnn.MeshPartitionOp, x, dim=dim, cluster_axis=axis, result=part)
    return x


@lowers(ttir.AllGatherOp)
def lower_all_gather(op: ttir.AllGatherOp, b: Builder) -> SSAValue:
    mesh, x, axis, result = _mesh(op), op.input, op.cluster_axis, spec_of(op.result)
    shape, dim = shape_of(x), op.all_gather_dim % result.rank
    if mesh[axis] == 1 or not result.volume:
        return b.reshape(x, result.shape)
    if cuts_no_tile(shape, dim):
        return b(ttnn.AllGatherOp, x, all_gather_dim=dim, result=result, **_fabric(op, axis))
    stack = _stacked(b, x, [axis], mesh)
    parts = [b.reshape(b.slice(stack, 0, at, at + 1), shape) for at in range(mesh[axis])]
    return b.concat(parts, dim)


def _scatter_dims(op: ttir.CollectiveReductionOp, chips: int) -> list[int]:
    """The dimensions along which the vendor can reduce and scatter the operand exactly."""
    spec = spec_of(op.input)
    if op.reduce_type != "sum" or spec.dtype not in REDUCED_TYPES or spec.rank < 2:
        return []
    return [
        dim
        for dim, size in enumerate(spec.shape)
        if size % (chips * (TILE if dim >= spec.rank - 2 else 1)) == 0
    ]


@lowers(ttir.AllReduceOp, ttir.AllReduceAsyncOp)
def lower_all_reduce(op: ttir.CollectiveReductionOp, b: Builder) -> SSAValue:
    mesh, x, axis, spec = _mesh(op), op.input, op.cluster_axis, spec_of(op.input)
    if mesh[axis] == 1 or not spec.volume:
        return x
    dims = _scatter_dims(op, mesh[axis])
    if spec.rank - 1 in dims:
        return b(ttnn.AllReduceOp, x, reduce_type="sum", **_fabric(op, axis))
    if dims:
        part = _resized(x, dims[0], spec.shape[dims[0]] // mesh[axis])
        reduced = b(ttir.ReduceScatterOp, x, **op.params, scatter_dim=dims[0], result=part)
        return gather(b, reduced, dims[0], [axis], mesh)
    stack = _stacked(b, x, [axis], mesh)
    return b.reshape(b(_REDUCTIONS[op.reduce_type], stack, dim_arg=(0,), keep_dim=True), spec.shape)


@lowers(ttir.ReduceScatterOp)
def lower_reduce_scatter(op: ttir.ReduceScatterOp, b: Builder) -> SSAValue:
    mesh, x, axis, result = _mesh(op), op.input, op.cluster_axis, spec_of(op.result)
    dim = op.scatter_dim % result.rank
    if mesh[axis] > 1 and result.volume and dim in _scatter_dims(op, mesh[axis]):
        fabric = _fabric(op, axis)
        return b(
            ttnn.ReduceScatterOp, x, reduce_type="sum", scatter_dim=dim, result=result, **fabric
        )
    whole = b(ttir.AllReduceOp, x, reduce_type=op.reduce_type, cluster_axis=axis)
    return partition(b, whole, dim, [axis], mesh)


_AXES = ((), (1,), (0,), (0, 1))


def _chips_along(axes: Sequence[int], chip: int, mesh: Mesh) -> tuple[int, ...]:
    return line_through(chip, None if len(axes) > 1 else axes[0], mesh) if axes else (chip,)


def _choose(b: Builder, choices: Sequence[SSAValue], mesh: Mesh) -> SSAValue:
    """Each chip's own of `choices`, which have a first dimension of 1."""
    for axes in _AXES:
        first = [choices[chip] for chip in _chips_along(axes, 0, mesh)]
        lines = (_chips_along(axes, chip, mesh) for chip in range(len(choices)))
        if all([choices[chip] for chip in line] == first for line in lines):
            return partition(b, b.concat(first, 0), 0, axes, mesh)
    raise AssertionError("every chip lies along both axes")


def _received(b: Builder, op: ttir.CollectiveOp, mesh: Mesh) -> list[SSAValue]:
    """On each chip, the operand of each of its peers in turn; zeros where it has none."""
    peers = [share.peers for share in shares_of(call_of(op), mesh)]
    axes = next(
        axes
        for axes in _AXES
        if all({*own} <= {*_chips_along(axes, chip, mesh)} for chip, own in enumerate(peers))
    )
    stack = _stacked(b, op.input, axes, mesh)
    sent = [b.slice(stack, 0, at, at + 1) for at in range(shape_of(stack)[0])]
    nothing = b.full(shape_of(sent[0]), 0, dtype_of(stack))
    received = []
    for turn in range(max(1, *map(len, peers))):
        choices = [
            sent[_chips_along(axes, chip, mesh).index(own[turn])] if own else nothing
            for chip, own in enumerate(peers)
        ]
        received.append(_choose(b, choices, mesh))
    return received


@lowers(ttir.CollectivePermuteOp, ttir.CollectiveBroadcastOp)
def lower_send(op: ttir.CollectiveOp, b: Builder) -> SSAValue:
    return b.reshape(_received(b, op, _mesh(op))[0], shape_of(op.result))


@lowers(ttir.AllToAllOp)
def lower_all_to_all(op: ttir.AllToAllOp, b: Builder) -> SSAValue:
    mesh, groups, split, concat = _mesh(op), op.replica_groups, op.split_dim, op.concat_dim
    for axes in _AXES if split != concat else ():
        if all(group == _chips_along(axes, group[0], mesh) for group in groups):
            return partition(b, gather(b, op.input, concat, axes, mesh), split, axes, mesh)
    positions = [share.params["position"] for share in shares_of(call_of(op), mesh)]
    shape = shape_of(op.input)
    size, own = shape[split] // op.split_count, []
    for received in _received(b, op, mesh):
        dim = split - len(shape)
        parts = [b.slice(received, dim, at * size, (at + 1) * size) for at in range(op.split_count)]
        part = _choose(b, [parts[position] for position in positions], mesh)
        own.append(b.reshape(part, with_entry(shape, split, size)))
    return b.concat(own, concat)


@lowers(ttir.DistributedRMSNormOp, ttir.DistributedLayerNormOp)
def lower_norm(op: ttir.DistributedRMSNormOp | ttir.DistributedLayerNormOp, b: Builder) -> SSAValue:
    """In f32. Only one number for each row crosses the links, or two for a layer norm."""
    x, chips = b.cast(op.input, DataType.F32), _mesh(op)[op.cluster_axis]
    shape = shape_of(x)

    def row_mean(values: SSAValue) -> SSAValue:
        own = b(ttir.SumOp, values, dim_arg=(len(shape) - 1,), keep_dim=True)
        total = b(ttir.AllReduceOp, own, reduce_type="sum", cluster_axis=op.cluster_axis)
        return b(ttir.MultiplyOp, total, b.scalar(1 / max(shape[-1] * chips, 1), total))

    if op.residual is not None:
        x = b(ttir.AddOp, x, b.cast(op.residual, DataType.F32))
    bias = None
    if isinstance(op, ttir.DistributedLayerNormOp):
        x, bias = b(ttir.SubtractOp, x, row_mean(x)), op.bias
    variance = row_mean(b(ttir.MultiplyOp, x, x))
    inverse = b(ttir.RsqrtOp, b(ttir.AddOp, variance, b.scalar(op.epsilon, variance)))
    x = b(ttir.MultiplyOp, x, inverse)
    for apply, values in ((ttir.MultiplyOp, op.weight), (ttir.AddOp, bias)):
        if values is not None:
            row = b.reshape(values, (*[1] * (len(shape) - 1), shape[-1]))
            x = b(apply, x, b.cast(row, DataType.F32))
    return b.cast(x, dtype_of(op.result))
