"""StableHLO, as JAX prints it, to TTIR. Only `tracing` needs JAX."""

from xdsl.dialects.builtin import ModuleOp

from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.frontends.stablehlo.importer import convert_module
from ttmlir_py.frontends.stablehlo.parser import StableHLOParser


def import_stablehlo(text: str, name: str = "<input>") -> ModuleOp:
    """The TTIR for StableHLO text. A module that holds no StableHLO is returned as it is."""
    return convert_module(parse_module(text, name, StableHLOParser))
