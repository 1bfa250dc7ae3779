"""Activation functions that were written out as formulas."""

from math import pi, sqrt

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.passes.fusion.patterns import Node, Pattern, Tensor, function, product, working_type
from ttmlir_py.passes.rules import Rewriter, Rules

ACTIVATIONS = Rules()

exp, tanh, erf, erfc = map(function, (ttir.ExpOp, ttir.TanhOp, ttir.ErfOp, ttir.ErfcOp))
sigmoid, reciprocal, relu = map(function, (ttir.SigmoidOp, ttir.ReciprocalOp, ttir.ReluOp))
relu6, x = function(ttir.Relu6Op), Tensor("x")

_CUBIC = (x + product(0.044715, x, x, x)) * sqrt(2 / pi) | product(
    sqrt(2 / pi), x, 1 + product(0.044715, x, x)
)
_TWICE_NORMAL = (1 + erf(x * sqrt(0.5) | x / sqrt(2))) | erfc(-x * sqrt(0.5) | x * -sqrt(0.5))

_FORMULAS: dict[type[TensorOp], Pattern] = {
    ttir.SigmoidOp: 1 / (1 + exp(-x)) | reciprocal(1 + exp(-x)),
    ttir.SiluOp: x * sigmoid(x) | x / (1 + exp(-x)),
    ttir.GeluOp: product(_TWICE_NORMAL, x, 0.5) | _TWICE_NORMAL * x / 2,
    ttir.GeluTanhOp: product(1 + tanh(_CUBIC), x, 0.5),
    ttir.Relu6Op: Node(ttir.MinimumOp, relu(x), 6)
    | Node(ttir.ClampTensorOp, x, 0, 6)
    | Node(ttir.ClampScalarOp, x, where=lambda op: (op.min, op.max) == (0, 6)),
    ttir.HardsigmoidOp: relu6(x + 3) / 6 | relu6(x + 3) * (1 / 6),
}


@ACTIVATIONS.on(
    ttir.MultiplyOp,
    ttir.DivOp,
    ttir.ReciprocalOp,
    ttir.MinimumOp,
    ttir.ClampTensorOp,
    ttir.ClampScalarOp,
)
def activation(op: TensorOp, b: Rewriter) -> SSAValue | None:
    for cls, formula in _FORMULAS.items():
        for match in formula.match(op.result, {}):
            if shape_of(source := match["x"]) == shape_of(op.result):
                result = b(cls, b.cast(source, working_type(op, source)))
                return b.cast(result, dtype_of(op.result))
    return None
