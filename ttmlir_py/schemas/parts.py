"""Arguments and results that the caller sees whole, while each chip holds a part."""

from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.schemas.records import Port


def in_parts(port: Port, whole: Params | None) -> Port:
    """`port` as the caller sees it, if it is a part of `whole`: a `shape` and its `shard_dims`."""
    if whole is None:
        return port
    attributes = port.attributes.updated(part=port.spec.shape, shard_dims=whole["shard_dims"])
    return port._replace(spec=port.spec.with_shape(whole["shape"]), attributes=attributes)


def part_of(port: Port) -> TensorSpec:
    """The tensor on each chip."""
    return port.spec.with_shape(port.attributes.get("part", port.spec.shape))


def cuts_of(port: Port) -> tuple[int, ...]:
    """The dimension that is cut along each axis of the mesh; empty if the tensor is whole."""
    return port.attributes.get("shard_dims", ())
