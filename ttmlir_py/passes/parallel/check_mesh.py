"""Holds each collective against the mesh."""

import warnings

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.diagnostics import Note, location_text, op_error
from ttmlir_py.dialects.op import format_shape
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.exchanges import EXCHANGES, MeshError
from ttmlir_py.hardware.topology import Mesh, mesh_text
from ttmlir_py.passes.rewriting import functions
from ttmlir_py.passes.translate import call_of


class CheckMesh(ModulePass):
    """Refuses a collective whose chips or shapes do not agree with the mesh."""

    name = "ttir-check-mesh"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        mesh = ttcore.mesh_shape_of(op)
        for function in functions(op):
            collectives = [
                each for each in function.body.ops if isinstance(each, ttir.CollectiveOp)
            ]
            for collective in collectives:
                _check(collective, mesh)
            if collectives:
                function.update_function_type()


def _check(op: ttir.CollectiveOp, mesh: Mesh) -> None:
    try:
        shape = EXCHANGES[op.mnemonic].result_shape(call_of(op), mesh)
    except MeshError as error:
        raise op_error(op, str(error)) from None
    if shape == shape_of(op.result):
        return
    message = (
        f"gives {format_shape(shape)} on a {mesh_text(mesh)} mesh, "
        f"but is declared as {format_shape(shape_of(op.result))}"
    )
    if not (_is_loosely_typed(op) and mesh != (1, 1) and _only_leaves(op.result)):
        raise op_error(op, f"{message}; check the option mesh-shape")
    note = f"{location_text(op)}: '{op.name}' op {message}; it is taken to give the former"
    warnings.warn(note, Note, stacklevel=1)
    op.retype_results([spec_of(op.result).with_shape(shape)])


def _is_loosely_typed(op: object) -> bool:
    """Upstream takes any result type for these, and its own tests have wrong ones."""
    return type(op) in (ttir.MeshShardOp, ttir.ReduceScatterOp)


def _only_leaves(value: SSAValue) -> bool:
    users = (use.operation for use in value.uses)
    return all(isinstance(user, ReturnOp) or _is_loosely_typed(user) for user in users)
