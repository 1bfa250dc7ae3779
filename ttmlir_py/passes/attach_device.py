"""Gives the ops that make a tensor on the device their `!ttnn.device` operand."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttmlir_py.dialects import ttcore, ttnn
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import is_tensor, spec_of
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.passes.rewriting import functions


class AttachDevice(ModulePass):
    """Adds `ttnn.get_device` and its uses, which upstream's text has and no other pass needs."""

    name = "ttnn-attach-device"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        mesh_shape = ttcore.mesh_shape_of(op)
        for function in functions(op):
            block = function.body.block
            users = [other for other in block.ops if isinstance(other, TTNNOp) and _lacks(other)]
            if not users or block.first_op is None:
                continue
            device = ttnn.GetDeviceOp.of(mesh_shape)
            device.location = function.location
            block.insert_op_before(device, block.first_op)
            for user in users:
                user.operands = [*user.operands, device.result]


def _lacks(op: TTNNOp) -> bool:
    if not op.TAKES_DEVICE or not all(map(is_tensor, op.operands)):
        return False
    return any(spec_of(result).space is not Space.HOST for result in op.results)
