"""TTIR says what to compute and not where, so layouts in its types are dropped as it is read."""

import warnings

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import Note, location_text
from ttmlir_py.dialects.types import is_tensor, quantization_of, spec_of, tensor_type
from ttmlir_py.hardware.tensors import TensorSpec


def drop_layouts_from_ttir(module: ModuleOp) -> None:
    if not ttcore.is_planned(module) or any(op.name.startswith("ttnn.") for op in module.walk()):
        return
    ops = list(module.walk())
    first = next((op for op in ops if op.name.startswith("ttir.")), None)
    if first is None:
        return
    note = "the layouts in TTIR types are ignored, since the planner chooses them"
    warnings.warn(f"{location_text(first)}: {note}", Note, stacklevel=1)
    functions = [op for op in ops if isinstance(op, FuncOp) and not op.is_declaration]
    values = [*(v for op in ops for v in op.results), *(v for f in functions for v in f.args)]
    for value in filter(is_tensor, values):
        value._type = tensor_type(TensorSpec(*spec_of(value)[:2]), quantization_of(value))
    for function in functions:
        function.update_function_type()
