"""Matrix products."""

from collections.abc import Sequence

from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects.codecs import BOOL, I64_ARRAY, STRING
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    format_shape,
    operand,
    optional_operand,
    param,
    require,
)
from ttmlir_py.dialects.ttir.elementwise.bases import broadcast_shapes
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape

ACTIVATIONS = ("relu", "relu6", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh", "hardsigmoid")
"""The unary ops that a product can apply to its result."""


def _broadcast(left: Shape, right: Shape, what: str) -> Shape:
    try:
        return broadcast_shapes(left, right)
    except VerifyException:
        shapes = f"{format_shape(left)} and {format_shape(right)}"
        raise VerifyException(f"{what} must be broadcast compatible, but are {shapes}") from None


def _dim_from_back(shape: Shape, offset: int) -> int | None:
    """The dimension at `offset` (negative), unless the tensor is broadcast along it."""
    return len(shape) + offset if -offset <= len(shape) and shape[offset] != 1 else None


class MatrixProduct(TensorOp):
    """As NumPy's `matmul`, except that the product of two vectors has shape 1."""

    a = operand()
    b = operand()
    transpose_a = param(BOOL, False)
    transpose_b = param(BOOL, False)
    activation = param(STRING, None)

    def product_shape(self) -> Shape:
        a, b = shape_of(self.a), shape_of(self.b)
        require(a, "input A must be at least a 1D tensor, but is a scalar")
        require(b, "input B must be at least a 1D tensor, but is a scalar")
        (m, ka), (kb, n) = self._matrix_dims()
        require(
            a[ka] == b[kb],
            f"inputs A and B must have matching inner dimensions, but have {a[ka]} and {b[kb]}",
        )
        batch = _broadcast(a[:-2], b[:-2], "the batch dimensions of A and B")
        rows = () if m is None else (a[m],)
        columns = () if n is None else (b[n],)
        return (*batch, *rows, *columns) or (1,)

    def _matrix_dims(self) -> tuple[tuple[int | None, int], tuple[int, int | None]]:
        """A's rows and contraction, and B's contraction and columns. A vector has only one."""
        a, b = len(shape_of(self.a)), len(shape_of(self.b))
        left = (None, 0) if a == 1 else (a - 1, a - 2) if self.transpose_a else (a - 2, a - 1)
        right = (0, None) if b == 1 else (b - 1, b - 2) if self.transpose_b else (b - 2, b - 1)
        return left, right

    def result_shapes(self) -> Sequence[Shape]:
        return [self.product_shape()]

    def check(self) -> None:
        require(
            self.activation is None or self.activation in ACTIVATIONS,
            f"activation must be one of {', '.join(ACTIVATIONS)}, but is '{self.activation}'",
        )

    def axes(self) -> Sequence[Axis]:
        a, b, result = shape_of(self.a), shape_of(self.b), shape_of(self.result)
        if result != self.product_shape():
            return ()
        (m, ka), (kb, n) = self._matrix_dims()
        batch = range(-max(len(a), len(b)), -2)
        dims = [(_dim_from_back(a, offset), _dim_from_back(b, offset)) for offset in batch]
        dims += [pair for pair in [(m, None), (None, n)] if pair != (None, None)]
        biases = [() if bias is None else shape_of(bias) for bias in self.inputs[2:]]
        axes = [
            Axis(
                result[dim],
                (*pair, *(_dim_from_back(bias, dim - len(result)) for bias in biases)),
                (dim,),
            )
            for dim, pair in enumerate(dims)
        ]
        if self.activation is None:
            inputs = (ka, kb, *[None] * len(biases))
            axes.append(Axis(a[ka], inputs, combine="ttir.add", first_only=(2,) if biases else ()))
        return [axis for axis in axes if axis.size > 1]


class MatmulOp(MatrixProduct):
    """`activation(a @ b)`, broadcast over the batch dimensions."""

    name = "ttir.matmul"


class LinearOp(MatrixProduct):
    """`activation(a @ b + bias)`, broadcast over the batch dimensions."""

    name = "ttir.linear"
    bias = optional_operand()

    def result_shapes(self) -> Sequence[Shape]:
        product = self.product_shape()
        if self.bias is None:
            return [product]
        require(shape_of(self.bias), "bias must be at least a 1D tensor, but is a scalar")
        return [_broadcast(product, shape_of(self.bias), "the product and the bias")]


class DotGeneralOp(TensorOp):
    """StableHLO's general contraction.

    The result has the batch dimensions, then the free ones of `lhs`, then those of `rhs`.
    """

    name = "ttir.dot_general"
    lhs = operand()
    rhs = operand()
    batch_dims_lhs = param(I64_ARRAY)
    contract_dims_lhs = param(I64_ARRAY)
    batch_dims_rhs = param(I64_ARRAY)
    contract_dims_rhs = param(I64_ARRAY)

    @property
    def free_dims_lhs(self) -> tuple[int, ...]:
        named = self.batch_dims_lhs + self.contract_dims_lhs
        return tuple(dim for dim in range(len(shape_of(self.lhs))) if dim not in named)

    @property
    def free_dims_rhs(self) -> tuple[int, ...]:
        named = self.batch_dims_rhs + self.contract_dims_rhs
        return tuple(dim for dim in range(len(shape_of(self.rhs))) if dim not in named)

    def result_shapes(self) -> Sequence[Shape]:
        lhs, rhs = shape_of(self.lhs), shape_of(self.rhs)
        for side, shape, dims in [
            ("lhs", lhs, self.batch_dims_lhs + self.contract_dims_lhs),
            ("rhs", rhs, self.batch_dims_rhs + self.contract_dims_rhs),
        ]:
            require(
                len(set(dims) & set(range(len(shape)))) == len(dims),
                f"the batch and contracting dimensions of {side} must be distinct and below its "
                f"rank {len(shape)}, but are {list(dims)}",
            )
        for kind, left_dims, right_dims in [
            ("batch", self.batch_dims_lhs, self.batch_dims_rhs),
            ("contracting", self.contract_dims_lhs, self.contract_dims_rhs),
        ]:
            left, right = [lhs[dim] for dim in left_dims], [rhs[dim] for dim in right_dims]
            require(
                left == right, f"{kind} dimensions must match, but have sizes {left} and {right}"
            )
        kept = [lhs[dim] for dim in self.batch_dims_lhs + self.free_dims_lhs]
        return [(*kept, *(rhs[dim] for dim in self.free_dims_rhs))]

    def axes(self) -> Sequence[Axis]:
        lhs, result = shape_of(self.lhs), shape_of(self.result)
        kept = [
            *zip(self.batch_dims_lhs, self.batch_dims_rhs, strict=True),
            *((dim, None) for dim in self.free_dims_lhs),
            *((None, dim) for dim in self.free_dims_rhs),
        ]
        contracted = zip(self.contract_dims_lhs, self.contract_dims_rhs, strict=True)
        return [
            *(Axis(result[dim], pair, (dim,)) for dim, pair in enumerate(kept)),
            *(Axis(lhs[pair[0]], pair, combine="ttir.add") for pair in contracted),
        ]
