"""A binary from a file, whether ours or upstream's."""

import os

from ttmlir_py.files import StrPath
from ttmlir_py.schemas.binary import decode_binary, map_file
from ttmlir_py.schemas.records import Binary
from ttmlir_py.schemas.upstream import embedded_mlir, is_upstream_binary


def open_binary(path: StrPath, check_constants: bool = False) -> Binary:
    """`check_constants` reads them all now, and not each at its first use."""
    data, name = map_file(path), os.fspath(path)
    if not is_upstream_binary(data):
        return decode_binary(data, name, check_constants)
    from ttmlir_py.dialects.parser import parse_module
    from ttmlir_py.passes.translate import translate

    text = embedded_mlir(data, name).decode(errors="replace")
    return translate(parse_module(text, f"{name}[mlir]"))
