"""A TTIR function as a straight list of steps, which later passes on the module cannot change."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import location_text, op_error
from ttmlir_py.dialects.op import Axis, TensorOp
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import Array, numpy_dtype
from ttmlir_py.numerics.kernels import KERNELS, bind_kernel, only_moves
from ttmlir_py.numerics.rounding import round_to
from ttmlir_py.passes.pieces import narrowed
from ttmlir_py.schemas.records import Function, Instruction, Port

_FLOAT64_ELEMENTS = 1 << 20
"""An op with a larger tensor is computed in float32."""
_PIECE_ELEMENTS = 1 << 22
"""A weight many times larger is widened a piece at a time."""


class Step(NamedTuple):
    """One op. An op that writes in place has one result here: its first operand's new value."""

    instruction: Instruction
    op_class: type[TensorOp]
    axis: Axis | None = None
    """The direction in which to cut the op, if it has a huge operand."""

    @property
    def specs(self) -> tuple[TensorSpec, ...]:
        call = self.instruction.call
        return (call.input(0),) if self.op_class.IN_PLACE else call.outputs

    def compute(self, operands: Sequence[Array | None]) -> tuple[Array, ...]:
        """The results, in which floats are rounded only where the op itself asks for it."""
        if self.axis is None:
            return self._compute_whole(operands, self.specs)
        axis, call = self.axis, self.instruction.call
        length = max(1, axis.size * _PIECE_ELEMENTS // max(spec.volume for spec in call.tensors))
        pieces = []
        for start in range(0, axis.size, length):
            span = slice(start, start + length)
            parts = [
                array if array is None or dim is None else array[(slice(None),) * dim + (span,)]
                for array, dim in zip(operands, axis.inputs, strict=True)
            ]
            spec = narrowed(call.output, axis.outputs[0], axis, min(length, axis.size - start))
            pieces.append(self._compute_whole(parts, (spec,))[0])
        return (np.concatenate(pieces, axis.outputs[0]),)

    def _compute_whole(
        self, operands: Sequence[Array | None], specs: tuple[TensorSpec, ...]
    ) -> tuple[Array, ...]:
        call = self.instruction.call
        is_small = all(spec.volume <= _FLOAT64_ELEMENTS for spec in call.tensors)
        wide = np.float64 if is_small else np.float32
        floats = {a.dtype for a in operands if a is not None and a.dtype.kind not in "biu"}
        if len(floats) > 1 or not only_moves(call.op):
            operands = [
                a.astype(wide, copy=False) if a is not None and a.dtype in floats else a
                for a in operands
            ]
        with np.errstate(all="ignore"):
            results = bind_kernel(call.op, call.params, specs)(*operands)
        results = results if isinstance(results, tuple | list) else (results,)
        is_cast = call.op == "typecast" or not call.inputs
        return tuple(
            _typed(np.asarray(array), spec.dtype, is_cast)
            for array, spec in zip(results, specs, strict=True)
        )


def _typed(array: Array, dtype: DataType, is_cast: bool) -> Array:
    if not dtype.is_float:
        with np.errstate(all="ignore"):
            return array.astype(numpy_dtype(dtype), copy=False)
    if is_cast:
        return round_to(array, dtype)
    return array.astype(np.float64) if array.dtype.kind in "biu" else array


def _cutting_axis(op: TensorOp, call: Call) -> Axis | None:
    """Only matrix products have huge operands that must be widened."""
    if call.op not in ("matmul", "linear", "dot_general"):
        return None
    if call.input(1).volume < 8 * _PIECE_ELEMENTS:
        return None
    usable = (axis for axis in op.axes() if axis.outputs and axis.inputs[1] is not None)
    return max(usable, key=lambda axis: axis.size, default=None)


class Flattener:
    """Follows calls and composites, and gives every value a tensor id of its own."""

    def __init__(self, functions: dict[str, FuncOp]) -> None:
        self._functions = functions
        self._ids = count()
        self._newest: dict[int, int] = {}
        """For a tensor that has been written in place, the id of its present value."""
        self.steps: list[Step] = []

    def flatten(self, function: FuncOp) -> Function:
        entries = ttcore.argument_attributes(function)
        names = [entry.get("ttir.name") for entry in entries]
        inputs = tuple(
            _port(next(self._ids), value)._replace(
                name=name.data if isinstance(name, StringAttr) else "", role=role
            )
            for value, name, role in zip(
                function.args, names, ttcore.roles_of(function), strict=True
            )
        )
        results = self._follow(function, [port.tensor for port in inputs], ())
        returned = function.body.block.last_op
        assert returned is not None
        outputs = tuple(map(_port, map(self._present, results), returned.operands))
        instructions = tuple(step.instruction for step in self.steps)
        return Function(function.sym_name.data, True, inputs, outputs, instructions)

    def _present(self, tensor: int) -> int:
        return self._newest.get(tensor, tensor)

    def _follow(
        self, function: FuncOp, arguments: Sequence[int], callers: tuple[FuncOp, ...]
    ) -> list[int]:
        tensors: dict[SSAValue, int] = dict(zip(function.args, arguments, strict=True))
        for op in function.body.block.ops:
            operands = [tensors[value] for value in op.operands if is_tensor(value)]
            if isinstance(op, ReturnOp):
                return operands
            if isinstance(op, TensorOp) and op.name.startswith("ttir."):
                results = self._add(op, [None if v is None else tensors[v] for v in op.inputs])
            else:
                stack = (*callers, function)
                results = self._follow(self._callee(op, stack), operands, stack)
            tensors.update(zip(op.results, results, strict=True))
        return []

    def _callee(self, op: Operation, callers: tuple[FuncOp, ...]) -> FuncOp:
        if isinstance(op, CallOp | ttcore.LoadCachedOp):
            symbol = op.callee
        elif isinstance(op, ttcore.CompositeOp):
            symbol = op.decomposition
        else:
            raise op_error(op, "is not TTIR, so it cannot be part of a reference")
        callee = self._functions.get(symbol.string_value())
        if callee is None or callee in callers:
            raise op_error(op, f"calls {symbol}, which is recursive or has no body")
        return callee

    def _add(self, op: TensorOp, tensors: list[int | None]) -> list[int]:
        if op.mnemonic not in KERNELS.entries:
            raise op_error(op, "has no reference")
        specs = tuple(None if value is None else spec_of(value) for value in op.inputs)
        call = Call(op.mnemonic, specs, tuple(map(spec_of, op.results)), op.params)
        operands = tuple(None if tensor is None else self._present(tensor) for tensor in tensors)
        results = [next(self._ids) for _ in range(len(op.results) + op.IN_PLACE)]
        instruction = Instruction(call, operands, tuple(results), location_text(op))
        self.steps.append(Step(instruction, type(op), _cutting_axis(op, call)))
        if op.IN_PLACE:
            assert tensors[0] is not None
            self._newest[tensors[0]] = results.pop()
        return results


def _port(tensor: int, value: SSAValue) -> Port:
    spec = spec_of(value)
    return Port(tensor, spec, spec.dtype)
