"""TTNN: work that the device has no type for."""

from collections.abc import Sequence

from ttmlir_py.dialects.codecs import I32, PLAIN, STRING
from ttmlir_py.dialects.op import OPS, param, require, variadic_operands
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape


class OnHostOp(TTNNOp):
    """One result of a TTIR op, which NumPy computes in that op's own types, such as `i64`."""

    name = "ttnn.on_host"

    tensors = variadic_operands()
    op = param(STRING)
    op_attributes = param(PLAIN)
    """Pairs of a name and a value."""
    op_inputs = param(PLAIN)
    """The element type of each operand; `unit` for an absent one."""
    op_results = param(PLAIN)
    """The shape and element type of each result."""
    result_index = param(I32, 0)

    def result_shapes(self) -> Sequence[Shape]:
        require(f"ttir.{self.op}" in OPS, f"names 'ttir.{self.op}', which is not an op")
        return [shape_of(self.result)]

    def _verify_operand_count(self) -> None:
        """A creation op has none."""
