"""Casts operands to the types that the user asked for: block-float weights, and overrides."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.passes.base import ConfiguredPass
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.rewriting import functions, replace
from ttmlir_py.passes.selection import require_matches, selected

WEIGHT_DTYPE = "ttcore.weight_dtype"
_WEIGHT_TYPES = (DataType.BFP8, DataType.BFP4, DataType.BF16)
_KEEP_THE_MARK = (ttir.MovementOp, ttir.TypecastOp, ttir.MultiplyOp, ttir.DivOp)


class ApplyDataTypes(ConfiguredPass):
    """Applies `ttcore.weight_dtype`, `experimental-weight-dtype` and `override-data-type`."""

    name = "ttir-apply-data-types"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        layouts = self.options.override_output_layout.items()
        table = Params({name: form["dtype"] for name, form in layouts if "dtype" in form})
        table = table.updated(**self.options.override_data_type)
        require_matches("override-data-type", self.options.override_data_type, op.walk())
        for function in functions(op):
            _convert_weights(function, self.options.experimental_weight_dtype)
            for inner in list(function.body.ops) if table else ():
                if isinstance(inner, TensorOp) and (dtype := selected(table, inner)):
                    _compute_in(inner, dtype)


def _convert_weights(function: FuncOp, default: DataType | None) -> None:
    """The op's own mark wins over that of the argument it reads, and that over the option."""
    constants = Constants(function) if default else set[SSAValue]()
    marks = ttcore.argument_attributes(function)
    for op in list(function.body.ops):
        if not isinstance(op, ttir.MatrixProduct) or not dtype_of(op.b).is_float:
            continue
        source = _origin(op.b)
        inherited = marks[source.index] if isinstance(source, BlockArgument) else {}
        mark = ttcore.discardable({**inherited, **op.attributes}, WEIGHT_DTYPE)
        if mark is not None and mark not in _WEIGHT_TYPES:
            choices = ", ".join(_WEIGHT_TYPES)
            raise op_error(op, f"has {WEIGHT_DTYPE} {mark}, which is not one of {choices}")
        op.attributes.pop(WEIGHT_DTYPE, None)
        if dtype := mark or (op.b in constants and default):
            op.operands[1] = Builder(op).cast(op.b, DataType(dtype))


def _origin(weight: SSAValue) -> SSAValue:
    """The tensor that a weight was moved, divided, cast or scaled from."""
    while isinstance(op := weight.owner, TensorOp) and (
        op.IS_COLLECTIVE or isinstance(op, _KEEP_THE_MARK)
    ):
        weight = op.operands[0]
    return weight


def _compute_in(op: TensorOp, dtype: DataType) -> None:
    """Its users still get their own type. Block floats are for operands only."""

    def is_affected(value: SSAValue) -> bool:
        return dtype_of(value).is_float == dtype.is_float

    if not op.operands or not op.results:
        return
    b = Builder(op)
    inputs = [b.cast(v, dtype) if v is not None and is_affected(v) else v for v in op.inputs]
    specs = [
        spec_of(v).with_dtype(dtype) if is_affected(v) and not dtype.is_block_float else spec_of(v)
        for v in op.results
    ]
    results = b.emit(type(op), inputs, op.params, specs).results
    replace(op, [b.cast(new, dtype_of(old)) for new, old in zip(results, op.results, strict=True)])
