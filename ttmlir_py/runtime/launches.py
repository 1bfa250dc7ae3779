"""Binds any call: constants, transfers and host ops are the same for every device."""

import numpy as np

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.exchanges import dividing_call, joining_call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Space, TensorSpec
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.numerics.arrays import evaluator, freeze, is_frozen, placeholder, to_array
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import BFLOAT16, Array
from ttmlir_py.numerics.meshes import Arrays, Compute, on_each, over_chips
from ttmlir_py.numerics.rounding import narrow, round_to
from ttmlir_py.runtime.device import Buffer, Device, Launch
from ttmlir_py.schemas.parts import cuts_of, part_of
from ttmlir_py.schemas.records import Port

CONVERSIONS = frozenset({"to_device", "from_device", "to_layout", "to_memory_config", "typecast"})
"""The ops that change only how a tensor is stored, as their result's type says."""


def on_host(spec: TensorSpec) -> bool:
    return spec.space is Space.HOST


def bind(call: Call, device: Device) -> Launch:
    """As `Device.bind`, except that an in-place op on the host returns its operand's new value."""
    if call.op == "constant":
        value = call.params["value"]
        if device.dry_run:
            return lambda: _store(placeholder(value.spec.shape, DataType.F32), call.output, device)
        return lambda: transfer(to_array(value), value.spec, call.output, device)
    if call.op in CONVERSIONS and any(map(on_host, call.tensors)):
        source = call.input(0)
        is_cast = source.dtype is not call.output.dtype and not call.output.dtype.is_float
        if not (is_cast and call.on_host):
            return lambda tensor: transfer(tensor, source, call.output, device)
        call = call._replace(op="typecast")
    if call.on_host:
        return _bind_on_host(call, device)
    return device.bind(call)


def transfer(tensor: Buffer, source: TensorSpec, target: TensorSpec, device: Device) -> Buffer:
    """Converts a tensor by way of the host. A source that is not placed is an array."""
    if device.dry_run:
        return _store(placeholder(target.shape, target.dtype), target, device)
    array = tensor if source.space in (None, Space.HOST) else device.download(tensor, source)
    if source.dtype is not target.dtype:
        array = on_each(lambda each: _retyped(each, source, target.dtype), array)
    return _store(array, target, device)


def read(tensor: Buffer, spec: TensorSpec, device: Device) -> Arrays:
    """A tensor's values, wherever it lies."""
    if on_host(spec):
        return on_each(lambda array: settled(array, spec), tensor)
    return device.download(tensor, spec)


def divided(arrays: Arrays, port: Port, mesh: Mesh) -> Arrays:
    """The caller's tensor as the chips hold it."""
    if not (dims := cuts_of(port)):
        return arrays
    return _regrouped(arrays, dividing_call(port.spec, part_of(port), dims), mesh)


def joined(arrays: Arrays, port: Port, mesh: Mesh) -> Arrays:
    """The inverse of `divided`."""
    if not (dims := cuts_of(port)):
        return arrays
    return _regrouped(arrays, joining_call(part_of(port), port.spec, dims), mesh)


def _regrouped(arrays: Arrays, call: Call, mesh: Mesh) -> Arrays:
    return over_chips(call, mesh, _bind_kernel)(arrays)[0]


def settled(array: Array, spec: TensorSpec) -> Array:
    """The values of a host tensor.

    Block floats are not rounded until they are read, since packing them for upload rounds them.
    """
    return round_to(array, spec.dtype) if spec.dtype.is_block_float else array


def _retyped(array: Array, source: TensorSpec, dtype: DataType) -> Array:
    converted = _converted(settled(array, source), dtype)
    return freeze(converted) if is_frozen(array) else converted


def _converted(array: Array, dtype: DataType) -> Array:
    if dtype is DataType.BF16:
        return narrow(array, dtype, Rounding.HOST, BFLOAT16)
    return array if dtype.is_block_float else round_to(array, dtype)


def _store(array: Arrays, spec: TensorSpec, device: Device) -> Buffer:
    return array if on_host(spec) else device.upload(array, spec)


def _bind_on_host(call: Call, device: Device) -> Launch:
    outputs = call.outputs or (call.input(0),)
    if device.dry_run:
        compute: Compute = lambda *_: [placeholder(*spec[:2]) for spec in outputs]  # noqa: E731
    else:
        compute = over_chips(call, device.mesh, _bind_kernel)
    return compute if len(outputs) > 1 else lambda *operands: compute(*operands)[0]


def _bind_kernel(call: Call) -> Compute:
    evaluate = evaluator(call)

    def compute(*operands: Array | None) -> list[Array]:
        pairs = zip(operands, call.inputs, strict=True)
        results = evaluate(*(None if a is None or s is None else settled(a, s) for a, s in pairs))
        # A result may be a view of an operand that its owner can still change.
        is_private = all(array is None or is_frozen(array) for array in operands)
        return [freeze(np.asarray(array)) if is_private else array for array in results]

    return compute
