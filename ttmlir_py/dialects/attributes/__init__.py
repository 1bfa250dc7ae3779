"""The attributes of TTCore, TTIR and TTNN: plain values, each with upstream's syntax."""

from ttmlir_py.dialects.attributes import configs, enums, system
from ttmlir_py.dialects.attributes.syntax import SYNTAXES, TTAttr

__all__ = ["SYNTAXES", "TTAttr", "configs", "enums", "system"]
