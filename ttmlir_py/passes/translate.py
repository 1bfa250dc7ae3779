"""A TTNN module, ours or upstream's, as the plain records that a binary holds."""

from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import location_text, op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.params import Params
from ttmlir_py.passes.inlining import inline_calls
from ttmlir_py.passes.merge_modules import merge_modules
from ttmlir_py.passes.rewriting import functions
from ttmlir_py.schemas.parts import in_parts
from ttmlir_py.schemas.records import LOAD_CACHED, Binary, Function, Instruction, Port, Role

_SETTINGS = ("l1_small_size", "dispatch", "trace")
_SHOWN_ELEMENTS = 64
_COMPILE_FIRST = "run ttmlir-opt --ttir-to-ttnn-backend-pipeline first"


def translate(module: ModuleOp, with_text: bool = True) -> Binary:
    """It changes `module`: calls are inlined, and ops that cannot run as written planned again.

    `with_text` keeps its text for people to read.
    """
    from ttmlir_py.passes.foreign import adopt_foreign_ops  # It needs `call_of`.

    merge_modules(module)
    inline_calls(module)
    adopt_foreign_ops(module)
    inner = ttcore.device_module(module)
    records = tuple(map(function_record, functions(inner)))
    if not any(record.is_public for record in records):
        raise CompileError("the module has no public function")
    text = print_module(module, elide_above=_SHOWN_ELEMENTS) if with_text else ""
    return Binary(ttcore.system_of(module), records, settings_of(module), text)


def settings_of(module: ModuleOp) -> Params:
    attributes = module.attributes | ttcore.device_module(module).attributes
    settings = {name: ttcore.discardable(attributes, f"ttnn.{name}") for name in _SETTINGS}
    given = {name: value for name, value in settings.items() if value is not None}
    return Params(given, mesh_shape=ttcore.mesh_shape_of(module))


def call_of(op: TensorOp) -> Call:
    inputs = tuple([None if value is None else spec_of(value) for value in op.inputs])
    return Call(op.mnemonic, inputs, tuple(map(spec_of, op.results)), op.params, ttcore.plan_of(op))


def executed_ops(function: FuncOp) -> list[Operation]:
    """The op behind each of the function's instructions. The device itself is implicit in them."""
    ops = (op for op in function.body.ops if not isinstance(op, ReturnOp))
    return [op for op in ops if all(map(is_tensor, op.results))]


def function_record(function: FuncOp) -> Function:
    ids: dict[SSAValue, int] = {}
    for value in filter(is_tensor, function.args):
        ids[value] = len(ids)
    instructions = tuple(_instruction(op, ids) for op in executed_ops(function))
    returned = function.get_return_op()
    assert returned is not None
    if not all(map(is_tensor, returned.operands)):
        raise op_error(returned, "must return tensors")
    arguments = zip(
        function.args, ttcore.argument_attributes(function), ttcore.roles_of(function), strict=True
    )
    results = zip(returned.operands, ttcore.result_attributes(function), strict=True)
    inputs = tuple(_port(ids[v], v, entry, role) for v, entry, role in arguments if v in ids)
    outputs = tuple(_port(ids[value], value, entry) for value, entry in results)
    if any(port.spec.memory is None for port in inputs):
        raise op_error(function, f"has an argument without a layout; {_COMPILE_FIRST}")
    return Function(
        function.sym_name.data, ttcore.is_public(function), inputs, outputs, instructions
    )


def _instruction(op: Operation, ids: dict[SSAValue, int]) -> Instruction:
    if not ttcore.is_compiled(op.name):
        raise op_error(op, f"is not a TTNN op; {_COMPILE_FIRST}")
    if isinstance(op, TensorOp):
        operands, call = op.inputs, call_of(op)
    else:
        operands = tuple(filter(is_tensor, op.operands))
        inputs, outputs = tuple(map(spec_of, operands)), tuple(map(spec_of, op.results))
        call = Call(LOAD_CACHED, inputs, outputs, Params(callee=ttcore.callee_name(op)))
    if any(spec.memory is None for spec in call.outputs):
        raise op_error(op, f"has a result without a layout; {_COMPILE_FIRST}")
    operand_ids = tuple([None if value is None else ids[value] for value in operands])
    result_ids = tuple([ids.setdefault(result, len(ids)) for result in op.results])
    return Instruction(call, operand_ids, result_ids, location_text(op))


def _port(
    tensor: int, value: SSAValue, attributes: Mapping[str, Attribute], role: Role = Role.INPUT
) -> Port:
    spec = spec_of(value)
    declared = ttcore.discardable(attributes, ttcore.DECLARED_TYPE) or spec.dtype
    port = Port(tensor, spec, declared, ttcore.discardable(attributes, ttcore.NAME) or "", role)
    if limits := ttcore.discardable(attributes, ttcore.RANGE):
        port = port._replace(attributes=Params(range=limits))
    return in_parts(port, ttcore.discardable(attributes, ttcore.WHOLE))
