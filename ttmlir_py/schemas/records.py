"""A compiled program as plain records: what a binary holds and what the runtime executes."""

from enum import StrEnum
from typing import NamedTuple

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.system import System
from ttmlir_py.hardware.tensors import TensorSpec

DEALLOCATE = "deallocate"
"""The instruction that drops one tensor. Its buffer goes with its last view."""
LOAD_CACHED = "load_cached"
"""The instruction that runs the function named by `callee` once, and keeps its results."""


class Instruction(NamedTuple):
    call: Call
    operands: tuple[int | None, ...]
    """Tensor ids, one for each of `call.inputs`."""
    results: tuple[int, ...]
    location: str = ""


class Role(StrEnum):
    INPUT = "input"
    PARAMETER = "parameter"
    CONSTANT = "constant"


class Port(NamedTuple):
    """An argument or a result of a function."""

    tensor: int
    spec: TensorSpec
    """How the function takes or leaves it."""
    declared: DataType
    """The type in the source, which the caller sees: `i1` and `i64` are not device types."""
    name: str = ""
    role: Role = Role.INPUT
    attributes: Params = NO_PARAMS
    """The `range` that its values must keep to, and how the chips hold it: see `schemas.parts`."""


class Function(NamedTuple):
    """Tensor ids count from 0 within a function, and each is defined once."""

    name: str
    is_public: bool
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    instructions: tuple[Instruction, ...]


class Binary(NamedTuple):
    system: System
    functions: tuple[Function, ...]
    settings: Params = NO_PARAMS
    """How to open and drive the device: `mesh_shape`, `l1_small_size`, `dispatch`, `trace`."""
    mlir: str = ""
    """The TTNN text, without large constants, for people to read."""

    @property
    def public_functions(self) -> list[Function]:
        return [function for function in self.functions if function.is_public]

    def function(self, name: str | None = None) -> Function:
        """The public function of that name; by default the first."""
        public = self.public_functions
        for function in public:
            if name in (None, function.name):
                return function
        if not public:
            raise InputError("the program has no public function")
        names = ", ".join(function.name for function in public)
        raise InputError(f"the program has no function '{name}', only {names}")
