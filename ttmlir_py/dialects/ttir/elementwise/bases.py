"""The kinds of elementwise op, which passes ask about instead of listing names."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar

from ttmlir_py.dialects.op import Axis, TensorOp, format_shape, operand, require
from ttmlir_py.dialects.types import dtype_of, quantization_of, shape_of
from ttmlir_py.hardware.tensors import Shape


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that all of them broadcast to, aligned at their last dimensions."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape == result:
            continue
        pairs = list(zip_longest(reversed(result), reversed(shape), fillvalue=1))
        require(
            all(old == new or 1 in (old, new) for old, new in pairs),
            f"operand shape {format_shape(shape)} is not broadcast compatible "
            f"with {format_shape(result)}",
        )
        result = tuple(new if old == 1 else old for old, new in reversed(pairs))
    return result


class ElementwiseOp(TensorOp):
    """Each element of the result depends only on the operands' elements at the same place.

    Operands broadcast as in NumPy. Their element types may differ, from one another and from the
    result's: the op computes in a type that holds them all, and converts.
    """

    IS_PREDICATE: ClassVar[bool] = False
    """Every element of the result is 0 or 1."""
    IS_REAL: ClassVar[bool] = False
    """A function of real numbers, which takes integers as floats."""
    KEEPS_SCALE: ClassVar[bool] = False
    """To scale every operand by one positive number scales the result by it."""

    def verify_(self) -> None:
        super().verify_()
        self.check_scales()

    def check_scales(self) -> None:
        """The op computes on stored integers, which seldom gives what quantized ones stand for."""
        first, *others = map(quantization_of, (*self.operands, self.result))
        if first is not None or any(others):
            is_shared = first is not None and set(others) == {first} and not any(first.zero_points)
            require(
                self.KEEPS_SCALE and is_shared,
                "would ignore the scales and zero points of its quantized types; dequantize first",
            )

    def result_shapes(self) -> Sequence[Shape]:
        return [broadcast_shapes(*map(shape_of, self.operands))]

    def axes(self) -> Sequence[Axis]:
        result = shape_of(self.result)
        shapes = [shape_of(value) for value in self.operands]

        def along(shape: Shape, dim: int) -> int | None:
            own = dim - len(result) + len(shape)
            return own if own >= 0 and shape[own] == result[dim] else None

        return [
            Axis(size, tuple(along(shape, dim) for shape in shapes), (dim,))
            for dim, size in enumerate(result)
        ]


class UnaryOp(ElementwiseOp):
    IS_IDEMPOTENT: ClassVar[bool] = False
    """`f(f(x))` is exactly `f(x)`."""
    IS_INVOLUTION: ClassVar[bool] = False
    """`f(f(x))` is exactly `x`."""

    input = operand()


class RealUnaryOp(UnaryOp):
    IS_REAL = True


class BinaryOp(ElementwiseOp):
    IS_COMMUTATIVE: ClassVar[bool] = False

    lhs = operand()
    rhs = operand()


class ComparisonOp(BinaryOp):
    IS_PREDICATE = True


class LogicalOp(BinaryOp):
    IS_PREDICATE = True
    IS_COMMUTATIVE = True


class ShiftOp(BinaryOp):
    """Shifts by the type's width or more leave only the filling."""

    def check(self) -> None:
        for role, value in (("lhs", self.lhs), ("rhs", self.rhs), ("result", self.result)):
            dtype = dtype_of(value)
            require(not dtype.is_float, f"{role} must have an integer type, but has {dtype}")
