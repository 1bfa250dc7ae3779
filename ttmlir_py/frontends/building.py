"""The movements that both front ends build."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.passes.simplify.movement import inverse_of

Margins = Sequence[tuple[int, int]]
"""For each dimension, the number of elements to add before it and after it."""

LARGEST_INTEGER_PAD = 1 << 24
"""The value of `ttir.pad` is an f32, which holds no more integers than that."""


class MovementBuilder(Builder):
    def unpermute(self, value: SSAValue, places: Sequence[int]) -> SSAValue:
        """Moves dimension `i` to `places[i]`."""
        return self.permute(value, inverse_of(places))

    def reverse(self, value: SSAValue, dims: Sequence[int]) -> SSAValue:
        return self(ttir.ReverseOp, value, dimensions=tuple(dims)) if dims else value

    def pad(self, value: SSAValue, margins: Margins, fill: float) -> SSAValue:
        """A negative margin crops."""
        padding = tuple(count for pair in margins for count in pair)
        if not any(padding):
            return value
        return self(ttir.PadOp, value, padding=padding, value=float(fill))

    def dilate(self, value: SSAValue, factors: Sequence[int], fill: float) -> SSAValue:
        """Sets the elements `factors[i]` apart along each dimension, with `fill` between them."""
        for dim, (size, factor) in enumerate(zip(shape_of(value), factors, strict=True)):
            require(factor > 0, f"dilations must be positive, but are {list(factors)}")
            if factor > 1 and size > 1:
                shape = shape_of(value)
                runs = self.reshape(value, (prod(shape[: dim + 1]), prod(shape[dim + 1 :])))
                runs = self.pad(runs, [(0, 0), (0, (factor - 1) * shape_of(runs)[1])], fill)
                value = self.reshape(runs, with_entry(shape, dim, size * factor))
                value = self.slice(value, dim, 0, (size - 1) * factor + 1)
        return value
