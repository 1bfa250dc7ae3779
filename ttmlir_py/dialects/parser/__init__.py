"""Reads MLIR text into a verified module. All use of xDSL's parser internals is in this package."""

import os
import struct
from typing import BinaryIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException, ParseError

from ttmlir_py.dialects.diagnostics import Diagnostic, Origin, Source, SourceError
from ttmlir_py.dialects.parser.layouts import drop_layouts_from_ttir
from ttmlir_py.dialects.parser.lexer import next_token
from ttmlir_py.dialects.parser.operations import ModuleParser
from ttmlir_py.dialects.verifier import find_errors
from ttmlir_py.files import StrPath, read_all, reported

MAX_TEXT_BYTES = 1 << 32

_BAD_VALUES = (
    ArithmeticError,
    DiagnosticException,
    NotImplementedError,
    RecursionError,
    ValueError,
    struct.error,
)
"""How xDSL reports text that is well formed but impossible, such as `300 : i8`."""
_PLAINER = {"Could not parse entire input!": "expected a module, a function or an alias"}


def parse_module(
    text: str, name: str = "<input>", parser_type: type[ModuleParser] = ModuleParser
) -> ModuleOp:
    """Raises `SourceError` with every error found. `name` is the file's, for locations."""
    source = Source(name, normalized(text))
    if is_blank(source.text):
        raise SourceError([Diagnostic("the input is empty", Origin(source=source))])
    if "\0" in source.text:
        message = "the input is not MLIR text in UTF-8: it is a binary file, or UTF-16"
        raise SourceError([Diagnostic(message, Origin(positions=(source.position(0),)))])
    parser = None
    try:
        parser = parser_type(source)
        module = parser.parse_module()
    except ParseError as error:
        message, offset = _PLAINER.get(error.msg, error.msg), error.span.start
    except _BAD_VALUES as error:
        message, offset = f"invalid value: {error}", 0 if parser is None else parser.pos
    else:
        if errors := [*parser.unknown_ops.values(), *find_errors(module)]:
            raise SourceError(sorted(errors, key=lambda error: error.origin.offset))
        drop_layouts_from_ttir(module)
        return module
    earlier = () if parser is None else parser.unknown_ops.values()
    raise SourceError([*earlier, Diagnostic(message, Origin(source=source, offset=offset))])


def normalized(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_blank(text: str) -> bool:
    return next_token(text, 0) == len(text)


def read_text(path: StrPath) -> str:
    with reported(path, "read the file"), open(path, "rb") as stream:
        return read_stream(stream, os.fspath(path))


def read_stream(stream: BinaryIO, name: str) -> str:
    return read_all(stream, name, MAX_TEXT_BYTES).decode(errors="replace")


def read_module(path: StrPath) -> ModuleOp:
    return parse_module(read_text(path), os.fspath(path))
