"""Runs a function's steps: exactly, or beside runs that show how far a correct device may stray."""

from collections.abc import Callable, Sequence
from copy import copy
from math import sqrt
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.errors import Error, InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.numerics.arrays import as_argument
from ttmlir_py.numerics.comparison import Expectation, finite_rms, is_mostly_rounding, tolerance_for
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import only_moves
from ttmlir_py.numerics.meshes import has_chips_in_front
from ttmlir_py.numerics.rounding import round_to
from ttmlir_py.passes.merge_modules import merge_modules
from ttmlir_py.passes.reference import cancellation, near_ties
from ttmlir_py.passes.reference.spreading import spread
from ttmlir_py.passes.reference.steps import Flattener, Step
from ttmlir_py.spelling import suggestion

Value = TypeVar("Value")

_F32_SHORTFALL = 7e-4
"""The matrix unit keeps only ten fraction bits of each f32 operand."""
_PRODUCTS = (*cancellation.PRODUCTS, ttir.Attention)
_TERM_ERROR = 1 / 4
"""The share of its type's tolerance by which each term of a sum may be off."""


class Precision(NamedTuple):
    """What a program was compiled to lose, beyond rounding to its own types."""

    product_error: float = 0.0
    """Relative RMS error of each matrix product or convolution, from the formats that it uses."""
    product_shortfall: float = 0.0
    """The share that each loses at low fidelity. Bits are cut off, so this adds up over layers."""
    widest_float: DataType = DataType.F32

    def stored(self, dtype: DataType) -> DataType:
        is_wider = dtype.is_float and dtype.bits > self.widest_float.bits
        return self.widest_float if is_wider else dtype


def _functions(module: ModuleOp) -> dict[str, FuncOp]:
    merge_modules(module)
    ops = ttcore.device_module(module).ops
    return {op.sym_name.data: op for op in ops if isinstance(op, FuncOp) and op.body.blocks}


class Reference:
    """One function of a TTIR module. It keeps nothing of the module, which may then be compiled."""

    def __init__(self, module: ModuleOp, name: str) -> None:
        functions = _functions(module)
        if name not in functions:
            raise InputError(f"the reference has no function '{name}'{suggestion(name, functions)}")
        if len(functions[name].body.blocks) > 1:
            raise op_error(functions[name], "has several blocks, so it cannot be a reference")
        flattener = Flattener(functions)
        self.function = flattener.flatten(functions[name])
        self.steps = flattener.steps
        self.mesh = ttcore.mesh_shape_of(module)
        self.results = [(index, 0) for index in range(len(self.function.outputs))]
        """For each of the function's results, that of the source and the chip that has it."""
        self.source = self.function, self.steps
        self._own: set[int] = set()

    def on_mesh(self, mesh: Mesh, inputs: Sequence[ArrayLike]) -> "Reference":
        """With each chip's work spelt out, for inputs of these shapes.

        Results that differ on later chips follow the first chip's.
        """
        function, steps = self.source
        shapes = (
            (np.shape(x), port.spec.shape) for x, port in zip(inputs, function.inputs, strict=False)
        )
        other = copy(self)
        other.mesh = mesh
        other._own = {n for n, pair in enumerate(shapes) if has_chips_in_front(*pair, mesh)}
        if other._own or any(step.op_class.IS_COLLECTIVE for step in steps):
            other.function, other.steps, other.results = spread(function, steps, mesh, other._own)
        return other

    def arguments(self, inputs: Sequence[ArrayLike]) -> list[Array]:
        ports = self.source[0].inputs
        if len(inputs) != len(ports):
            raise InputError(
                f"the reference's @{self.function.name} takes {len(ports)} argument(s), "
                f"but {len(inputs)} were given"
            )
        return [
            as_argument(each, port.spec, f"argument {index} of the reference")
            for index, (value, port) in enumerate(zip(inputs, ports, strict=True))
            for each in (np.asarray(value) if index in self._own else [value])
        ]

    def walk(
        self,
        arguments: Sequence[Value],
        visit: Callable[[Step, list[Value | None]], Sequence[Value]],
    ) -> list[Value]:
        """Passes values of any kind through the steps, and drops each after its last use."""
        function = self.function
        values = {
            port.tensor: value for port, value in zip(function.inputs, arguments, strict=True)
        }
        last_use = {
            tensor: step
            for step in self.steps
            for tensor in (*step.instruction.operands, *step.instruction.results)
        }
        for port in function.outputs:
            last_use.pop(port.tensor, None)
        for step in self.steps:
            _, operands, results, location = step.instruction
            try:
                made = visit(step, [None if each is None else values[each] for each in operands])
            except Error as error:
                message = f"in the reference, '{step.op_class.name}': {error.message}"
                raise type(error)(message, location) from None
            values.update(zip(results, made, strict=True))
            for tensor in (*operands, *results):
                if tensor is not None and last_use.get(tensor) is step:
                    values.pop(tensor, None)
        return [values[port.tensor] for port in function.outputs]

    def evaluate(self, inputs: Sequence[ArrayLike]) -> list[Array]:
        """The first chip's results, with floats at the precision in which they were computed."""
        other = self.on_mesh(self.mesh, inputs)
        results = other.walk(other.arguments(inputs), Step.compute)
        return results[: len(self.source[0].outputs)]

    def expect(self, inputs: Sequence[ArrayLike], precision: Precision) -> list[Expectation]:
        """The results, each with the measure of how far a correct device may stray from it."""
        return self.walk(
            self.expected_arguments(inputs, precision),
            lambda step, operands: expect_step(step, operands, precision),
        )

    def expected_arguments(
        self, inputs: Sequence[ArrayLike], precision: Precision
    ) -> list[Expectation]:
        dtypes = [port.declared for port in self.function.inputs]
        return [
            Expectation(array, array if stored is dtype else round_to(array, stored))
            for array, dtype, stored in zip(
                self.arguments(inputs), dtypes, map(precision.stored, dtypes), strict=True
            )
        ]


def references(module: ModuleOp) -> dict[str, Reference]:
    """One for each public function."""
    return {
        name: Reference(module, name)
        for name, function in _functions(module).items()
        if function.sym_visibility is None or function.sym_visibility.data == "public"
    }


def expect_step(
    step: Step, operands: Sequence[Expectation | None], precision: Precision
) -> list[Expectation]:
    computed: dict[tuple[int, ...], tuple[Array, ...]] = {}

    def run(arrays: Sequence[Array | None]) -> tuple[Array, ...]:
        """Runs mostly share their operands, and then their results too."""
        key = tuple(map(id, arrays))
        if key not in computed:
            computed[key] = step.compute(arrays)
        return computed[key]

    exact = run([each and each.exact for each in operands])
    rounded = _as_on_device(step, run([each and each.rounded for each in operands]), precision)
    present = [each for each in operands if each is not None]
    has_cancelled = any(each.is_residue for each in present)
    if len(exact) == 1 and step.specs[0].dtype.is_float:
        terms = cancellation.size_of_terms(step, [e and e.exact for e in operands], exact[0])
        if terms:
            error = terms * _TERM_ERROR * tolerance_for(precision.stored(step.specs[0].dtype))
            rounded, has_cancelled = [_further(rounded[0], exact[0], error)], True
    slacks = None
    if near_ties.decides(step):
        slacks = [
            near_ties.slack(each.exact, each.rounded, precision.stored(spec.dtype))
            for each, spec in zip(present, step.instruction.call.tensors, strict=False)
            if each.rounded is not None
        ]
    sides = []
    for side in range(2):
        arrays = [
            each and (each.extremes[side] if each.extremes else each.exact) for each in operands
        ]
        given = [array for array in arrays if array is not None]
        decided = slacks and near_ties.extreme(step, given, slacks, greatest=bool(side))
        sides.append(decided or run(arrays))
    draws = [each.samples for each in present if each.samples]
    samples = step.specs[0].volume if step.op_class.IS_RANDOM else min(draws, default=0)
    return [
        Expectation(
            value,
            device,
            None if _same(value, low, high) else (low, high),
            samples,
            has_cancelled and is_mostly_rounding(device, value),
        )
        for value, device, low, high in zip(exact, rounded, *sides, strict=True)
    ]


def _further(rounded: Array, exact: Array, error: float) -> Array:
    """Away from `exact`, so that the two errors never hide each other."""
    with np.errstate(invalid="ignore"):
        return np.asarray(rounded + np.copysign(error, rounded - exact, dtype=np.float32))


def _same(value: Array, *others: Array) -> bool:
    return all(other is value or np.array_equal(other, value) for other in others)


def _as_on_device(step: Step, results: Sequence[Array], precision: Precision) -> list[Array]:
    if only_moves(step.instruction.call.op):
        return list(results)
    if issubclass(step.op_class, _PRODUCTS) and step.specs[0].dtype.is_float:
        [result] = results
        noise = np.random.default_rng(step.instruction.results).standard_normal(
            result.shape, np.float32
        )
        is_f32 = precision.stored(step.instruction.call.input(0).dtype) is DataType.F32
        kept = 1 - max(precision.product_shortfall, _F32_SHORTFALL * is_f32)
        # A few results are a poor sample, of their own size and of the noise.
        error = precision.product_error * (1 + 3 / sqrt(max(result.size, 1)))
        results = [result * kept + noise * np.float32(error * finite_rms(result))]
    return [
        round_to(array, precision.stored(spec.dtype)) if spec.dtype.is_float else array
        for array, spec in zip(results, step.specs, strict=True)
    ]
