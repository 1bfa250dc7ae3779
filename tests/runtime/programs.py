"""Programs written directly as records, so that the runtime is tested without the compiler."""

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import DRAM, HOST, Layout, TensorSpec
from ttmlir_py.schemas.records import Binary, Function, Instruction, Port, Role


def tiles(*shape, dtype="bf16", memory=DRAM):
    return TensorSpec(shape, DataType(dtype), Layout.TILE, memory)


def rows(*shape, dtype="bf16", memory=DRAM):
    return TensorSpec(shape, DataType(dtype), Layout.ROW_MAJOR, memory)


def host(*shape, dtype="bf16"):
    return rows(*shape, dtype=dtype, memory=HOST)


def call(op, inputs, outputs, plan=(), **params):
    return Call(op, tuple(inputs), tuple(outputs), Params(params), Params(plan))


def run_call(device, call, *arrays):
    """The one result of a call on uploaded arrays."""
    operands = [
        None if spec is None else device.upload(array, spec)
        for array, spec in zip(arrays, call.inputs, strict=True)
    ]
    return device.bind(call)(*operands)


class Writer:
    def __init__(self, name="main"):
        self.name = name
        self.specs, self.inputs, self.instructions = [], [], []

    def _define(self, spec):
        self.specs.append(spec)
        return len(self.specs) - 1

    def input(self, spec, role=Role.INPUT, declared=None):
        self.inputs.append(Port(self._define(spec), spec, declared or spec.dtype, role=role))
        return self.inputs[-1].tensor

    def parameter(self, spec):
        return self.input(spec, Role.PARAMETER)

    def op(self, op, operands, spec=None, **params):
        outputs = [] if spec is None else [spec]
        made = call(op, [None if t is None else self.specs[t] for t in operands], outputs, **params)
        results = tuple(map(self._define, outputs))
        location = f"{self.name}.mlir:{len(self.instructions) + 1}:1"
        self.instructions.append(Instruction(made, tuple(operands), results, location))
        return results[0] if results else None

    def free(self, *tensors):
        for tensor in tensors:
            self.op("deallocate", [tensor], force=False)

    def returning(self, *tensors, declared=None):
        ports = [Port(t, self.specs[t], declared or self.specs[t].dtype) for t in tensors]
        return Function(
            self.name,
            self.name == "main",
            tuple(self.inputs),
            tuple(ports),
            tuple(self.instructions),
        )


def binary(*functions):
    return Binary(preset("n150"), functions)
