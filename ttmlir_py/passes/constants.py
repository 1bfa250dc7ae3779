"""Which values of a function are the same in every call."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.ttcore import roles_of
from ttmlir_py.passes.effects import is_written
from ttmlir_py.schemas.records import Role


class Constants(set[SSAValue]):
    """Parameters, constants, and what is computed from those alone."""

    def __init__(self, function: FuncOp) -> None:
        ops = [op for op in function.body.block.ops if isinstance(op, TensorOp)]
        self._has_writes = any(op.IN_PLACE for op in ops)
        super().__init__(
            argument
            for argument, role in zip(function.args, roles_of(function), strict=True)
            if role != Role.INPUT and not (self._has_writes and is_written(argument))
        )
        for op in ops:
            self.include(op)

    def include(self, op: Operation) -> None:
        """Adds the op's results if they are constant. Call it for ops built since."""
        if (
            isinstance(op, TensorOp)
            and not op.IS_RANDOM
            and self.issuperset(op.operands)
            and not (self._has_writes and any(map(is_written, op.results)))
        ):
            self.update(op.results)
