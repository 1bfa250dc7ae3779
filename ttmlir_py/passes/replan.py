"""Plans single ops again, inside a program that another compiler planned."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import is_tensor, quantization_of, spec_of, tensor_type
from ttmlir_py.hardware.calls import Target
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.convert_to_ttnn import ConvertTTIRToTTNN
from ttmlir_py.passes.deallocate import Deallocate
from ttmlir_py.passes.element_types import NormalizeElementTypes
from ttmlir_py.passes.narrow_types import ExpandNarrowTypes
from ttmlir_py.passes.options import DEFAULTS
from ttmlir_py.passes.planning.limits import Limits
from ttmlir_py.passes.planning.overrides import Overrides
from ttmlir_py.passes.planning.planner import Planner, Signature
from ttmlir_py.passes.rewriting import replace


def replan(op: TensorOp, chip: Chip) -> None:
    """Replaces `op` by calls that take its operands, and give its results, as they are placed."""
    function = _alone(op)
    module = ModuleOp([function])
    try:
        for step in (ExpandNarrowTypes(), NormalizeElementTypes(), ConvertTTIRToTTNN()):
            step.apply(Context(), module)
    except VerifyException as error:
        raise op_error(op, str(error)) from None
    operands = list(filter(is_tensor, op.operands))
    signature = Signature(list(map(spec_of, operands)), list(map(spec_of, op.results)))
    overrides = Overrides(DEFAULTS, module)
    body = Planner(function, Limits(Target(chip)), overrides, signature=signature).run()
    function.body.detach_block(0)
    function.body.add_block(body)
    Deallocate().run(function)

    *steps, returned = body.ops
    if op.IN_PLACE and returned.operands[0] is not body.args[0]:
        raise op_error(op, "can write in place only to tiles in DRAM")
    values = dict(zip(body.args, operands, strict=True))
    b = Builder(op)
    for step in steps:
        # The program around it frees the operands.
        if not (isinstance(step, ttnn.DeallocateOp) and isinstance(step.input, BlockArgument)):
            b.insert(step.clone_without_regions(values))  # pyright: ignore[reportArgumentType]
    results = [values[value] for value in returned.operands[op.IN_PLACE :]]  # pyright: ignore
    replace(op, [_view_of(value, b) if value in operands else value for value in results])


def _view_of(value: SSAValue, b: Builder) -> SSAValue:
    """An operand that is also a result would be freed twice."""
    return b(ttnn.ReshapeOp, value, shape=spec_of(value).shape, result=spec_of(value))


def _alone(op: TensorOp) -> FuncOp:
    """A function of this op, with no tensor placed. It returns what the op gives or writes."""

    def unplaced(values: list[SSAValue]) -> list:
        return [tensor_type(TensorSpec(*spec_of(v)[:2]), quantization_of(v)) for v in values]

    function = FuncOp("alone", (unplaced([v for v in op.operands if is_tensor(v)]), []))
    copy = type(op).create(
        operands=function.args,
        result_types=unplaced(list(op.results)),
        properties=op.properties,
        location=op.location,
    )
    returned = ReturnOp.create(operands=copy.results or function.args[:1], location=op.location)
    function.body.block.add_ops([copy, returned])
    function.update_function_type()
    return function
