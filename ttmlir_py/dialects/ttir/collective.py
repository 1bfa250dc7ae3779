"""Ops between the chips of a mesh. Every chip runs the program, each on tensors of its own.

`ttir-check-mesh` holds their result shapes against the mesh, which is not known before.
"""

from collections.abc import Sequence

from xdsl.ir import Attribute

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.attributes.dense import pack, unpack
from ttmlir_py.dialects.op import (
    TensorOp,
    checked_dim,
    format_shape,
    operand,
    optional_operand,
    param,
    require,
)
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.system import MOST_CHIPS
from ttmlir_py.hardware.tensors import Shape, TensorSpec

Groups = tuple[tuple[int, ...], ...]


def _decode_groups(attribute: Attribute) -> Groups:
    dense = codecs.DENSE.decode(attribute)
    spec = dense.spec
    if spec.rank != 2 or spec.dtype.is_float or max(spec.volume, *spec.shape) > 2 * MOST_CHIPS:
        raise TypeError
    chips = [*map(int, unpack(dense.data, spec.dtype))] * (spec.volume if dense.is_splat else 1)
    return tuple(tuple(chips[row * spec.width :][: spec.width]) for row in range(spec.height))


def _encode_groups(groups: Groups) -> Attribute:
    spec = TensorSpec((len(groups), len(groups[0]) if groups else 2), DataType.I64)
    chips = [chip for group in groups for chip in group]
    return codecs.DENSE.encode(Dense(spec, pack(chips, spec.dtype)))


_GROUPS = codecs.Codec("a dense array of chips, of rank 2", _decode_groups, _encode_groups)


def _check_distinct(chips: Sequence[int], what: str) -> None:
    require(min(chips, default=0) >= 0, f"{what} must not be negative, but are {list(chips)}")
    require(len(set(chips)) == len(chips), f"{what} must have no duplicates, but are {list(chips)}")


class CollectiveOp(TensorOp):
    """An op whose result on one chip depends on other chips, or on which chip it is."""

    IS_COLLECTIVE = True
    input = operand()

    def check(self) -> None:
        given, declared = dtype_of(self.input), dtype_of(self.result)
        require(given is declared, f"result must have element type {given}, but has {declared}")
        axis = self.params.get("cluster_axis")
        require(axis in (None, 0, 1), f"cluster_axis must be 0 or 1, but is {axis}")


class ResizingOp(CollectiveOp):
    """A collective whose result grows or shrinks with the mesh, so the builder must be told it."""

    def result_shapes(self) -> Sequence[Shape]:
        given, declared = shape_of(self.input), shape_of(self.result)
        for name, dim in self.params.items():
            if name.endswith("dim"):
                checked_dim(dim, len(given), name)
        require(
            len(given) == len(declared),
            f"result must have rank {len(given)}, but is declared as {format_shape(declared)}",
        )
        return [declared]


class MeshShardOp(ResizingOp):
    """Gives each chip its part of a whole tensor, or joins the parts into the whole.

    `shard_dims` names the dimension that is cut along each axis of the mesh, or -1 for none.
    """

    name = "ttir.mesh_shard"
    shard_type = param(codecs.named("ttcore.shard_type"))
    shard_direction = param(codecs.named("ttcore.shard_direction"))
    shard_shape = param(codecs.I64_ARRAY)
    shard_dims = param(codecs.I64_ARRAY)

    def check(self) -> None:
        super().check()
        require(self.shard_type != "maximal", "shard_type must be devices, replicate or identity")
        dims = self.shard_dims
        require(
            len(dims) <= 2 and min(dims, default=0) >= -1,
            f"shard_dims must have a dimension or -1 for each axis, but is {list(dims)}",
        )


class MeshPartitionOp(ResizingOp):
    """Each chip keeps its own part of `dim`. Without `cluster_axis`, all the chips share it."""

    name = "ttir.mesh_partition"
    dim = param(codecs.SI32)
    cluster_axis = param(codecs.UI32, None)


class AllGatherOp(ResizingOp):
    """Joins along `all_gather_dim` the tensors of the chips along `cluster_axis`."""

    name = "ttir.all_gather"
    all_gather_dim = param(codecs.SI32)
    cluster_axis = param(codecs.UI32)


class CollectiveReductionOp(CollectiveOp):
    reduce_type = param(codecs.REDUCE_TYPE)
    cluster_axis = param(codecs.UI32)

    def check(self) -> None:
        super().check()
        kind = self.reduce_type
        require(kind in ("sum", "max", "min"), f"reduce_type must be sum, max or min, not {kind}")


class AllReduceOp(CollectiveReductionOp):
    """Reduces the tensors of the chips along `cluster_axis`. Each of them gets the result."""

    name = "ttir.all_reduce"


class AllReduceAsyncOp(CollectiveReductionOp):
    """The same as `all_reduce`."""

    name = "ttir.all_reduce_async"


class ReduceScatterOp(ResizingOp, CollectiveReductionOp):
    """Reduces along `cluster_axis`. Each chip gets its own part of `scatter_dim`."""

    name = "ttir.reduce_scatter"
    scatter_dim = param(codecs.SI32)


class CollectivePermuteOp(CollectiveOp):
    """Each target chip gets its source's tensor. A chip that is no target gets zeros."""

    name = "ttir.collective_permute"
    source_target_pairs = param(_GROUPS)

    def check(self) -> None:
        super().check()
        pairs = self.source_target_pairs
        require(all(len(pair) == 2 for pair in pairs), "source_target_pairs must have two columns")
        _check_distinct([source for source, _ in pairs], "the sources")
        _check_distinct([target for _, target in pairs], "the targets")


class GroupedOp(CollectiveOp):
    replica_groups = param(_GROUPS)

    def check(self) -> None:
        super().check()
        chips = [chip for group in self.replica_groups for chip in group]
        _check_distinct(chips, "the chips of replica_groups")
        last, count = max(chips, default=-1), len(chips)
        require(last < count, f"replica_groups must name chips 0 to {count - 1}, but has {last}")


class CollectiveBroadcastOp(GroupedOp):
    """Every chip of a group gets the tensor of the group's first."""

    name = "ttir.collective_broadcast"


class AllToAllOp(GroupedOp):
    """Each chip of a group gets its own part of `split_dim` from all, joined along `concat_dim`."""

    name = "ttir.all_to_all"
    split_dim = param(codecs.SI32)
    concat_dim = param(codecs.SI32)
    split_count = param(codecs.SI32)

    def result_shapes(self) -> Sequence[Shape]:
        shape, count = shape_of(self.input), self.split_count
        for name in ("split_dim", "concat_dim"):
            dim = self.params[name]
            require(0 <= dim < len(shape), f"{name} must be 0 to {len(shape) - 1}, but is {dim}")
        require(count > 0, f"split_count must be positive, but is {count}")
        size = shape[self.split_dim]
        require(size % count == 0, f"split_count {count} must divide split_dim, of {size}")
        shape = with_entry(shape, self.split_dim, size // count)
        return [with_entry(shape, self.concat_dim, shape[self.concat_dim] * count)]

    def check(self) -> None:
        super().check()
        require(
            all(len(group) == self.split_count for group in self.replica_groups),
            f"each of replica_groups must have split_count, {self.split_count}, chips",
        )


class DistributedNormOp(CollectiveOp):
    """Normalises `input + residual` over rows whose parts lie along `cluster_axis`."""

    weight = optional_operand()
    cluster_axis = param(codecs.UI32)
    epsilon = param(codecs.F32, 1e-5)

    def check(self) -> None:
        shape, axis = shape_of(self.input), self.cluster_axis
        require(shape, "input must have at least one dimension")
        require(axis in (0, 1), f"cluster_axis must be 0 or 1, but is {axis}")
        require(self.epsilon > 0, f"epsilon must be positive, but is {self.epsilon}")
        for name, value in list(zip(self.OPERANDS, self.inputs, strict=True))[1:]:
            if value is None:
                continue
            given = shape_of(value)
            wanted = shape if name == "residual" else (*[1] * (len(given) - 1), shape[-1])
            message = f"{name} must have shape {format_shape(wanted)}, not {format_shape(given)}"
            require(given == wanted, message)


class DistributedRMSNormOp(DistributedNormOp):
    """`rms_norm` of `input + residual`, over rows whose parts lie along `cluster_axis`."""

    name = "ttir.distributed_rms_norm"
    residual = optional_operand()


class DistributedLayerNormOp(DistributedNormOp):
    """`layer_norm` of `input + residual`, over rows whose parts lie along `cluster_axis`."""

    name = "ttir.distributed_layer_norm"
    bias = optional_operand()
    residual = optional_operand()
