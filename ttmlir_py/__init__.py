"""Tenstorrent's MLIR toolchain in Python: compile, check and run TTIR without a card.

    program = ttmlir_py.compile("model.mlir", system="n300")
    result = program(x, weights)
    program.save("model.ttnn")
    program = ttmlir_py.load("model.ttnn", backend="ttnn")

Each name is imported when it is first used, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ttmlir_py.errors import CompileError, DeviceError, Error, InputError, MismatchError

if TYPE_CHECKING:
    from ttmlir_py.api.compiling import compile
    from ttmlir_py.api.program import Program, load
    from ttmlir_py.numerics.tilizer import tilize, untilize
    from ttmlir_py.runtime.resident import DeviceTensor
    from ttmlir_py.schemas.descriptors import load_system, save_system

__all__ = [
    "CompileError",
    "DeviceError",
    "DeviceTensor",
    "Error",
    "InputError",
    "MismatchError",
    "Program",
    "compile",
    "load",
    "load_system",
    "save_system",
    "tilize",
    "untilize",
]

_MODULES = {
    "DeviceTensor": "runtime.resident",
    "Program": "api.program",
    "compile": "api.compiling",
    "load": "api.program",
    "load_system": "schemas.descriptors",
    "save_system": "schemas.descriptors",
    "tilize": "numerics.tilizer",
    "untilize": "numerics.tilizer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
