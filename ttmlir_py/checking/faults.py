"""Finds the first op that went wrong, by matching a run's tensors to the reference's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp

from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import tensor_type
from ttmlir_py.errors import InputError
from ttmlir_py.files import StrPath, atomic_write, make_folder
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.numerics.array_files import write_arrays
from ttmlir_py.numerics.comparison import (
    Comparison,
    Expectation,
    compare,
    relative_error,
    tolerance_for,
)
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.rounding import round_to
from ttmlir_py.passes.reference import Precision, Reference
from ttmlir_py.passes.reference.evaluator import expect_step
from ttmlir_py.passes.reference.steps import Step
from ttmlir_py.runtime import frames
from ttmlir_py.runtime.device import Device
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.schemas.records import DEALLOCATE, Binary, Instruction

_LARGEST_TRACED = 1 << 26
"""Elements. Larger tensors are weights, whose faults show in the ops that use them."""
_SAMPLE = 1 << 12
_FILE_NAME = re.compile(r"^.*?(?=:\d+:\d+)")


class Fault(NamedTuple):
    step: Step
    operands: tuple[Array | None, ...]
    """As the device had them."""
    own_error: float
    """Against the reference's result for those operands."""
    accumulated_error: float
    """Against the reference's result for the function's inputs."""

    @property
    def op(self) -> str:
        return self.step.op_class.name

    @property
    def location(self) -> str:
        return self.step.instruction.location

    def __str__(self) -> str:
        return (
            f"{self.location}: error: '{self.op}' is the first op to go wrong: its own error is "
            f"{self.own_error:.2g}, and the accumulated error is {self.accumulated_error:.2g}"
        )

    def write_reproducer(self, folder: StrPath) -> tuple[Path, Path]:
        """Writes the op as a program of its own, and its operands. Returns the two paths."""
        call = self.step.instruction.call
        if self.step.op_class.IS_COLLECTIVE:
            raise InputError(f"'{self.op}' needs a mesh, so it has no reproducer", self.location)
        present = [
            (spec, array)
            for spec, array in zip(call.inputs, self.operands, strict=True)
            if spec is not None and array is not None
        ]
        types = [tensor_type(spec) for spec, _ in present], list(map(tensor_type, self.step.specs))
        function = FuncOp("main", types)
        arguments = iter(function.args)
        inputs = [None if spec is None else next(arguments) for spec in call.inputs]
        op_class = self.step.op_class
        params = {name: call.params[name] for name in op_class.PARAMS}
        op = Builder(function.body.block).emit(op_class, inputs, params, call.outputs)
        function.body.block.add_op(ReturnOp(*(op.operands[:1] if op.IN_PLACE else op.results)))
        make_folder(folder)
        program, arrays = Path(folder, "reproducer.mlir"), Path(folder, "inputs.npz")
        with atomic_write(program) as stream:
            stream.write(print_module(ModuleOp([function])).encode())
        write_arrays(arrays, [round_to(array, spec.dtype) for spec, array in present])
        return program, arrays


class _Suspect(NamedTuple):
    order: int
    fault: Fault
    tensor: Array
    """The device's tensor that missed."""


class _Traced(NamedTuple):
    expected: Expectation
    followed: Array
    """The device's tensor if it is right, else what the reference makes of the operands' own."""
    suspect: _Suspect | None = None
    """If the tensor may be wrong, the earliest op that is to blame."""


def _earliest(suspects: Iterable[_Suspect | None]) -> _Suspect | None:
    return min(filter(None, suspects), key=lambda suspect: suspect.order, default=None)


def _place(instruction: Instruction) -> str:
    """The location without its file, which may have moved since the binary was compiled."""
    return _FILE_NAME.sub("", instruction.location)


def _op_name(instruction: Instruction) -> str:
    return instruction.call.op


def _as_fused(
    suspect: _Suspect, expected: Expectation, own: Array, allowed: float
) -> _Suspect | None:
    """A fused op has its first op's location but a later one's result, and is judged by that."""
    if suspect.tensor.size != own.size:
        return suspect
    tensor = suspect.tensor.reshape(own.shape)
    error = relative_error(tensor, expected.exact)
    if not error < suspect.fault.accumulated_error / 2:
        return suspect
    if compare(tensor, expected, allowed).passed:
        return None
    fault = suspect.fault._replace(own_error=relative_error(tensor, own), accumulated_error=error)
    return suspect._replace(fault=fault)


class Tracer:
    """A device's tensor stands for the result of the source op that has its location and shape.

    Fusion and decomposition blur that, so an op is blamed only if no later tensor on the way from
    it to a wrong result is right.
    """

    def __init__(
        self,
        reference: Reference,
        precision: Precision,
        tolerance: float | None,
        dump: StrPath | None,
    ) -> None:
        """`tolerance` is the user's, which then holds for every tensor."""
        self._reference = reference
        self._precision = precision
        self._tolerance = tolerance
        self._dump = dump
        if dump is not None:
            make_folder(dump)
        self._key = _place
        self._seen: dict[tuple[str, Shape], list[Array]] = defaultdict(list)
        self._returned: dict[int, tuple[Array, Comparison]] = {}
        self._order = count()

    def record(self, binary: Binary, device: Device, inputs: Sequence[ArrayLike]) -> None:
        source = self._reference.function
        compiled = {_place(each) for function in binary.functions for each in function.instructions}
        if compiled.isdisjoint(map(_place, source.instructions)):
            self._key = _op_name
        wanted = {
            (self._key(step.instruction), spec.shape)
            for step in self._reference.steps
            for spec in step.specs
            if spec.volume <= _LARGEST_TRACED
        }

        is_spread = source is not self._reference.source[0]
        chips = prod(device.mesh) if is_spread else 1

        def observe(step: frames.Step) -> None:
            call = step.instruction.call
            in_place = not call.outputs and call.op != DEALLOCATE
            for index, spec in enumerate([call.input(0)] if in_place else call.outputs):
                if (key := (self._key(step.instruction), spec.shape)) in wanted:
                    read = step.operand if in_place else step.result
                    self._seen[key] += [np.array(read(index, chip)) for chip in range(chips)]

        with Executor(binary, device, observer=observe) as running:
            running.run(inputs, source.name, per_chip=is_spread)

    def first_fault(
        self, inputs: Sequence[ArrayLike], outputs: Sequence[Array], verdicts: Sequence[Comparison]
    ) -> Fault | None:
        tensors = [port.tensor for port in self._reference.function.outputs]
        self._returned = dict(zip(tensors, zip(outputs, verdicts, strict=True), strict=True))
        arguments = self._reference.expected_arguments(inputs, self._precision)
        results = self._reference.walk(
            [_Traced(each, each.exact) for each in arguments], self._visit
        )
        suspect = _earliest(each.suspect for each in results)
        return suspect and suspect.fault

    def _visit(self, step: Step, operands: Sequence[_Traced | None]) -> list[_Traced]:
        order = next(self._order)
        followed = tuple(each and each.followed for each in operands)
        expectations = expect_step(
            step, [each and each.expected for each in operands], self._precision
        )
        traced = []
        for index, (expected, own) in enumerate(
            zip(expectations, step.compute(followed), strict=True)
        ):
            judged, allowed = expected._replace(rounded=None), self._tolerance
            if allowed is None:
                stored = self._precision.stored(step.specs[index].dtype)
                judged, allowed = expected, tolerance_for(stored)
            actual, is_right = self._on_device(step, index, judged, allowed)
            self._write(order, step, index, expected.exact, actual)
            suspect = _earliest(
                _as_fused(each.suspect, judged, own, allowed)
                for each in operands
                if each and each.suspect
            )
            if actual is None:
                traced.append(_Traced(expected, own, suspect))
            elif is_right:
                traced.append(_Traced(expected, actual.astype(own.dtype, copy=False)))
            else:
                errors = relative_error(actual, own), relative_error(actual, expected.exact)
                first = suspect or _Suspect(order, Fault(step, followed, *errors), actual)
                traced.append(_Traced(expected, own, first))
        return traced

    def _on_device(
        self, step: Step, index: int, expected: Expectation, allowed: float
    ) -> tuple[Array | None, bool]:
        """The device's tensor for one of the step's results, and whether it is right."""
        if returned := self._returned.get(step.instruction.results[index]):
            return returned[0], returned[1].passed
        spec = step.specs[index]
        candidates = self._seen.get((self._key(step.instruction), spec.shape))
        if not candidates:
            return None, True
        sample = np.s_[:: max(1, spec.volume // _SAMPLE) | 1]
        wanted = expected.exact.flat[sample]
        actual = min(
            reversed(candidates), key=lambda each: relative_error(each.flat[sample], wanted)
        )
        return actual, compare(actual, expected, allowed).passed

    def _write(
        self, order: int, step: Step, index: int, exact: Array, actual: Array | None
    ) -> None:
        if self._dump is None or exact.size > _LARGEST_TRACED:
            return
        arrays = {"reference": exact} if actual is None else {"reference": exact, "device": actual}
        path = Path(self._dump, f"{order:05}_{step.instruction.call.op}_{index}.npz")
        write_arrays(path, {"location": np.array(step.instruction.location), **arrays})
