"""What the ops that slide a window over images have in common."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from ttmlir_py.dialects.op import TensorOp, format_shape, operand, require
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.hardware.windows import Window, dimension_order, spread, window_of


class WindowOp(TensorOp):
    """Its input is images, or their pixels flattened to [1, 1, NHW, C]."""

    SPATIAL: ClassVar[int] = 2

    input = operand()

    @cached_property
    def window(self) -> Window:
        weight = shape_of(self.operands[1]) if "weight" in self.OPERANDS else ()
        return window_of(self.params, shape_of(self.input), weight)

    @property
    def order(self) -> tuple[int, ...]:
        """The dimensions of the input and the result that hold batch, space and channels."""
        return dimension_order(self.params)

    @property
    def is_flattened(self) -> bool:
        return self.params.get("flattened_compat_info") is not None

    def check_ranks(self) -> None:
        rank = self.SPATIAL + 2
        named = {name: self.inputs[index] for name, (index, _) in self.OPERANDS.items()}
        for name, value in {**named, "output": self.results[0]}.items():
            found = rank if value is None else len(shape_of(value))
            # A result that the builder has yet to infer has rank 0.
            inferred = name == "output" and found == 0
            require(found == rank or inferred, f"{name} must be a {rank}D tensor, not {found}D")
        require(
            sorted(self.order) == list(range(rank)),
            f"dimension attributes {list(self.order)} must name each of {rank} dimensions once",
        )

    def check_steps(self) -> None:
        """The attributes that have a value for each spatial dimension."""
        for name in ("kernel", "kernel_size", "stride", "dilation", "padding", "output_padding"):
            if name not in self.params:
                continue
            value = self.params[name]
            counts = [self.SPATIAL, 2 * self.SPATIAL] if name == "padding" else [self.SPATIAL]
            if not isinstance(value, int):
                require(
                    len(value) in counts,
                    f"{name} must be an integer or a tuple of size "
                    f"{' or '.join(map(str, counts))}, but is a tuple of size {len(value)}",
                )
            values = list(spread(value, counts[-1]))
            if name.endswith("padding"):
                require(min(values) >= 0, f"{name} values must be >= 0, but are {values}")
            else:
                require(min(values) > 0, f"{name} values must be > 0, but are {values}")

    def check_pixels(self) -> None:
        window, shape = self.window, shape_of(self.input)
        require(
            not self.is_flattened or shape[:3] == (1, 1, window.input_rows),
            f"the flattened input {format_shape(shape)} must be 1x1x{window.input_rows}xC, "
            f"for {window.batch} image(s) of {format_shape(window.sizes)}",
        )

    def check_window_fits(self) -> None:
        spans = [slide.span for slide in self.window.slides]
        padded = [slide.padded for slide in self.window.slides]
        require(
            all(span <= size for span, size in zip(spans, padded, strict=True)),
            f"effective kernel size {format_shape(spans)} cannot be greater than "
            f"the padded input size {format_shape(padded)}",
        )

    def image_shape(self, window: Window, channels: int) -> Shape:
        """The shape of a result that has the window's outputs."""
        if self.is_flattened:
            return (1, 1, window.output_rows, channels)
        return in_order((window.batch, *window.outputs, channels), self.order)


def in_order(values: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """`values`, given as batch, space and channels, each moved to its dimension in `order`."""
    return tuple(values[order.index(dim)] for dim in range(len(order)))
