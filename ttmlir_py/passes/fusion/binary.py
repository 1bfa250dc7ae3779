"""Activations on either side of a binary op, which the vendor's kernel applies on the way."""

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.params import Config
from ttmlir_py.passes.rules import Rewriter, Rules, sole_producer

BINARY = Rules(lowered=True)

_ARITHMETIC = (ttnn.AddOp, ttnn.SubtractOp, ttnn.MultiplyOp)
_OPERAND_ACTIVATIONS = ("input_tensor_a_activations", "input_tensor_b_activations")
_LONGEST_CHAIN = 4
"""Of activations in one place. Each is compiled into the kernel, whose size is limited."""


def _activation(op: ttir.UnaryOp | None) -> Config | None:
    if op is None or op.mnemonic not in ttir.ACTIVATIONS or not dtype_of(op.result).is_float:
        return None
    keeps_type = spec_of(op.input) == spec_of(op.result)
    return Config("unary_with_param", op_type=op.mnemonic) if keeps_type else None


@BINARY.on(ttir.UnaryOp)
def after(op: ttir.UnaryOp, b: Rewriter) -> SSAValue | None:
    binary, activation = sole_producer(op.input, ttnn.ActivatedBinaryOp), _activation(op)
    if activation is None or not isinstance(binary, _ARITHMETIC):
        return None
    if len(binary.activations) >= _LONGEST_CHAIN:
        return None
    return b.rebuild(binary, binary.inputs, activations=(*binary.activations, activation))


@BINARY.on(*_ARITHMETIC)
def before(op: ttnn.ActivatedBinaryOp, b: Rewriter) -> SSAValue | None:
    for index, name in enumerate(_OPERAND_ACTIVATIONS):
        unary = sole_producer(op.operands[index], ttir.UnaryOp)
        # An operand that is broadcast or constant is cheaper to activate apart.
        if unary is None or spec_of(unary.result) != spec_of(op.result):
            continue
        has_room = len(op.params[name]) < _LONGEST_CHAIN
        if has_room and unary.result not in b.constants and (activation := _activation(unary)):
            inputs = list(op.inputs)
            inputs[index] = unary.input
            return b.rebuild(
                op, inputs, spec_of(op.result), **{name: (activation, *op.params[name])}
            )
    return None
