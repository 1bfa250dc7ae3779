"""What each collective means on a mesh: its result's shape, and which chips each chip reads.

Chips are numbered in row order. A TTIR op and a TTNN op of one name share an entry.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.hardware.topology import Mesh, mesh_text

WHOLE = -1
"""In place of a dimension: the chips along that axis of the mesh hold the same part."""


class MeshError(Exception):
    """A collective that makes no sense on the mesh."""


class Share(NamedTuple):
    """One chip's part in a collective."""

    peers: tuple[int, ...]
    """The chips whose operands it reads, in order."""
    params: Params = NO_PARAMS
    """What its kernel must know besides: `block` is the part that it keeps of each dimension."""

    def call(self, collective: Call) -> Call:
        """A call on one chip that takes the operands of each peer in turn."""
        inputs = collective.inputs * len(self.peers)
        return collective._replace(inputs=inputs).with_params(**self.params)


def line_through(chip: int, axis: int | None, mesh: Mesh) -> tuple[int, ...]:
    """The chips that differ from `chip` only along `axis`; without an axis, all."""
    if axis is None:
        return tuple(range(prod(mesh)))
    row, column = divmod(chip, mesh[1])
    first, stride = (row * mesh[1], 1) if axis else (column, mesh[1])
    return tuple(range(first, first + stride * mesh[axis], stride))


def shard_dims_of(call: Call) -> tuple[int, ...]:
    """For an op that divides or joins a tensor: the dimension cut along each axis of the mesh."""
    params = call.params
    if call.op == "mesh_partition":
        dim = params["dim"] % call.input(0).rank
        return tuple(dim if params["cluster_axis"] in (axis, None) else WHOLE for axis in (0, 1))
    if call.op == "mesh_shard":
        is_cut = params["shard_type"] != "replicate" and prod(params["shard_shape"]) > 1
        is_cut &= params["shard_type"] == "devices" or call.input(0).shape != call.output.shape
        dims = params["shard_dims"] if is_cut else ()
    elif call.op == "distribute_tensor":
        dims = params["mapper_config"]["placements"]
    else:
        config = params["composer_config"]
        sizes = config.get("mesh_shape_override") or [0] * len(config["dims"])
        dims = [WHOLE if size == 1 else d for d, size in zip(config["dims"], sizes, strict=False)]
    return (WHOLE, WHOLE, *dims)[-2:]


def dividing_call(whole: TensorSpec, part: TensorSpec, dims: tuple[int, ...]) -> Call:
    return Call(
        "distribute_tensor", (whole,), (part,), Params(mapper_config=Params(placements=dims))
    )


def joining_call(part: TensorSpec, whole: TensorSpec, dims: tuple[int, ...]) -> Call:
    return Call("aggregate_tensor", (part,), (whole,), Params(composer_config=Params(dims=dims)))


def _part_counts(dims: Sequence[int], rank: int, mesh: Mesh) -> Shape:
    if max(dims) >= rank:
        raise MeshError(f"cuts dimension {max(dims)} of a tensor of rank {rank}")
    return tuple(prod(n for n, d in zip(mesh, dims, strict=True) if d == at) for at in range(rank))


def _block(dims: Sequence[int], rank: int, mesh: Mesh, chip: int) -> Shape:
    block = [0] * rank
    for dim, size, position in zip(dims, mesh, divmod(chip, mesh[1]), strict=True):
        if dim != WHOLE:
            block[dim] = block[dim] * size + position
    return tuple(block)


def _divided(shape: Shape, dim: int, parts: int) -> Shape:
    if shape[dim] % parts:
        raise MeshError(f"cannot divide dimension {dim}, of {shape[dim]}, among {parts} chips")
    return with_entry(shape, dim, shape[dim] // parts)


class Exchange:
    """By default each chip reads its line, and the result has the operand's shape."""

    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        """Raises `MeshError` unless the call suits the mesh."""
        return call.input(0).shape

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        return Share(line_through(chip, call.params["cluster_axis"], mesh))


class _AllGather(Exchange):
    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        shape, dim = call.input(0).shape, call.params["all_gather_dim"]
        return with_entry(shape, dim, shape[dim] * mesh[call.params["cluster_axis"]])


class _ReduceScatter(Exchange):
    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        params = call.params
        return _divided(call.input(0).shape, params["scatter_dim"], mesh[params["cluster_axis"]])

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        line = super().share(call, mesh, chip).peers
        block = with_entry([0] * call.input(0).rank, call.params["scatter_dim"], line.index(chip))
        return Share(line, Params(block=block))


class _Norm(Exchange):
    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        line = super().share(call, mesh, chip).peers
        return Share(line, Params(position=line.index(chip), peers=len(line)))


class _Divide(Exchange):
    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        shape = call.input(0).shape
        for dim, parts in enumerate(_part_counts(shard_dims_of(call), len(shape), mesh)):
            shape = _divided(shape, dim, parts)
        return shape

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        block = _block(shard_dims_of(call), call.input(0).rank, mesh, chip)
        return Share((chip,), Params(block=block))


class _Join(Exchange):
    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        shape = call.input(0).shape
        counts = _part_counts(shard_dims_of(call), len(shape), mesh)
        return tuple(size * count for size, count in zip(shape, counts, strict=True))

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        """The first chip that has each block, with the blocks in row order."""
        dims, rank = shard_dims_of(call), call.input(0).rank
        owners = {_block(dims, rank, mesh, peer): peer for peer in reversed(range(prod(mesh)))}
        return Share(tuple(owners[block] for block in sorted(owners)))


class _MeshShard(Exchange):
    def _direction(self, call: Call) -> Exchange:
        return _Divide() if call.params["shard_direction"] == "full_to_shard" else _Join()

    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        """As upstream, it goes by `shard_dims`; `shard_shape` tells a wrong mesh from a slip."""
        shape, stated = self._direction(call).result_shape(call, mesh), call.params["shard_shape"]
        counts = _part_counts(shard_dims_of(call), len(shape), mesh)
        if shape != call.output.shape and counts != stated:
            raise MeshError(
                f"has shard_shape {list(stated)}, but its shard_dims make {list(counts)} parts "
                f"on a {mesh_text(mesh)} mesh"
            )
        return shape

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        if call.params["shard_type"] == "identity" and max(shard_dims_of(call)) == WHOLE:
            return Share((chip,))
        return self._direction(call).share(call, mesh, chip)


class _AmongChips(Exchange):
    """An op whose attribute `field` lists chips, in groups or in pairs."""

    field = "replica_groups"

    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        last = max((chip for group in call.params[self.field] for chip in group), default=0)
        if last >= prod(mesh):
            raise MeshError(f"names chip {last}, which a {mesh_text(mesh)} mesh does not have")
        return call.output.shape

    def _group(self, call: Call, chip: int) -> tuple[int, ...]:
        return next((group for group in call.params[self.field] if chip in group), (chip,))


class _Permute(_AmongChips):
    field = "source_target_pairs"

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        return Share(tuple(source for source, target in call.params[self.field] if target == chip))


class _Broadcast(_AmongChips):
    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        return Share(self._group(call, chip)[:1])


class _AllToAll(_AmongChips):
    def result_shape(self, call: Call, mesh: Mesh) -> Shape:
        if (count := sum(map(len, call.params[self.field]))) < prod(mesh):
            raise MeshError(f"groups {count} chips, but a {mesh_text(mesh)} mesh has more")
        return super().result_shape(call, mesh)

    def share(self, call: Call, mesh: Mesh, chip: int) -> Share:
        group = self._group(call, chip)
        return Share(group, Params(position=group.index(chip)))


EXCHANGES: dict[str, Exchange] = {
    "all_gather": _AllGather(),
    "all_reduce": Exchange(),
    "all_reduce_async": Exchange(),
    "reduce_scatter": _ReduceScatter(),
    "distributed_rms_norm": _Norm(),
    "distributed_layer_norm": _Norm(),
    "mesh_shard": _MeshShard(),
    "mesh_partition": _Divide(),
    "distribute_tensor": _Divide(),
    "aggregate_tensor": _Join(),
    "collective_permute": _Permute(),
    "collective_broadcast": _Broadcast(),
    "all_to_all": _AllToAll(),
}


def shares_of(call: Call, mesh: Mesh) -> list[Share]:
    """For each chip. An op that is no collective reads only the chip's own operands."""
    chips = range(prod(mesh))
    if (exchange := EXCHANGES.get(call.op)) is None:
        return [Share((chip,)) for chip in chips]
    if (shape := exchange.result_shape(call, mesh)) != call.output.shape:
        raise MeshError(f"gives shape {shape} on a {mesh_text(mesh)} mesh, not {call.output}")
    return [exchange.share(call, mesh, chip) for chip in chips]
