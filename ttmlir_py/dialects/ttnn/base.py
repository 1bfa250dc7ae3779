"""The base of every TTNN op."""

from collections.abc import Sequence
from typing import Any, ClassVar

from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.hardware.calls import FAMILIES, Call
from ttmlir_py.hardware.tensors import TensorSpec

ONE_TO_ONE: dict[type[TensorOp], type["TTNNOp"]] = {}
"""For each TTIR op that is a single vendor call, the TTNN op that inherits from it."""


class TTNNOp(TensorOp):
    """A call that the vendor's library really has.

    `class ReluOp(TTNNOp, ttir.ReluOp)` takes the TTIR op's fields and rules, and is its lowering.
    """

    TAKES_DEVICE: ClassVar[bool] = False
    """In text, its last operand is the `!ttnn.device`. The planner adds that."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            FAMILIES[cls.name.partition(".")[2]] = cls.family()
        for base in cls.__bases__:
            if vars(base).get("name", "").startswith("ttir."):
                ONE_TO_ONE[base] = cls

    @classmethod
    def call(
        cls, inputs: Sequence[TensorSpec | None], outputs: Sequence[TensorSpec], /, **params: Any
    ) -> Call:
        """The record of such an op, to ask the hardware model about before any op is built."""
        mnemonic = cls.name.partition(".")[2]
        return Call(mnemonic, tuple(inputs), tuple(outputs), cls.with_defaults(params))
