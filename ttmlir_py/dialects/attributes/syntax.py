"""Small syntaxes that read and write plain values, and the one attribute class built on them."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from xdsl.dialects.builtin import FloatAttr, f32
from xdsl.ir import BuiltinAttribute, Data
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ttmlir_py.spelling import suggestion


class Syntax(NamedTuple):
    parse: Callable[[AttrParser], Any]
    text: Callable[[Any], str]
    is_optional: bool = False
    """As a field of a struct, it may be left out."""

    @property
    def optional(self) -> "Syntax":
        return self._replace(is_optional=True)


SYNTAXES: dict[str, Syntax] = {}
"""What follows each attribute's name, by its full name, such as `ttnn.shape`."""

SPACED = {"ttnn.mesh_shape", "ttnn.mesh_offset", "ttcore.local_shape", "ttir.flattened_compat"}
"""Attributes written `#dialect<name body>` instead of `#dialect.name<body>`."""


class WholeText(BuiltinAttribute):
    """An attribute or type that writes all of its own text; our parser reads it back."""

    # Those of `BuiltinAttribute`, a dataclass without fields, would find any two alike.
    __eq__ = Data.__eq__  # pyright: ignore[reportAssignmentType]
    __hash__ = Data.__hash__  # pyright: ignore[reportAssignmentType]

    def text(self) -> str:
        raise NotImplementedError

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(self.text())

    def print_parameter(self, printer: Printer) -> None:
        self.print_builtin(printer)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        parser.raise_error("use `ttmlir_py.dialects.parser` to read Tenstorrent's dialects")


class TTAttr(WholeText, Data[tuple[str, Any]]):
    """A full name from `SYNTAXES`, and a plain value."""

    name = "tt.attribute"

    @property
    def kind(self) -> str:
        return self.data[0]

    @property
    def value(self) -> Any:
        return self.data[1]

    def text(self) -> str:
        return qualified_text(*self.data)


def qualified_text(name: str, value: Any) -> str:
    body = SYNTAXES[name].text(value)
    return f"#{name.replace('.', '<')} {body}>" if name in SPACED else f"#{name}<{body}>"


def take(parser: AttrParser, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Consumes `pattern` at the parser's position, for text that MLIR's tokens cut badly."""
    match = pattern.match(parser.lexer.input.content, parser.pos)
    if match is not None:
        parser._resume_from(match.end())
    return match


@lru_cache(256)
def quoted(text: str) -> str:
    return f'"{_ESCAPED.sub(_escape, text)}"'


_ESCAPED = re.compile(r'[^ -~]|["\\]')


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\{byte:02X}" for byte in match[0].encode(errors="replace"))


_DIMENSIONS = re.compile(r"(?:\d{1,19}(?:x\d{1,19})*)?")


def dimensions(count: int | None = None, build: Callable[..., Any] = lambda *dims: dims) -> Syntax:
    """`4x8x2`"""

    def parse(parser: AttrParser) -> Any:
        start = parser.pos
        match = take(parser, _DIMENSIONS)
        dims = [int(dim) for dim in match[0].split("x") if dim] if match else []
        if count not in (None, len(dims)):
            parser.raise_error(f"expected {count} numbers joined by 'x'", start)
        return build(*dims)

    return Syntax(parse, lambda dims: "x".join(map(str, dims)))


def _parse_float(parser: AttrParser) -> float:
    start = parser.pos
    number = getattr(getattr(parser.parse_attribute(), "value", None), "data", None)
    if not isinstance(number, int | float):
        parser.raise_error("expected a number", start)
    return float(number)


def _float_text(value: float) -> str:
    return str(FloatAttr(float(value), f32))


COUNT = Syntax(lambda p: p.parse_integer(allow_boolean=False, allow_negative=False), str)
FLAG = Syntax(lambda p: p.parse_boolean(), lambda value: "true" if value else "false")
FLOAT = Syntax(_parse_float, _float_text)
WORD = Syntax(lambda p: p.parse_identifier(), str)
STRING = Syntax(lambda p: p.parse_str_literal(), quoted)


def one_of(words: Iterable[str], build: Callable[[str], Any] = str) -> Syntax:
    choices = list(words)

    def parse(parser: AttrParser) -> Any:
        start = parser.pos
        word = parser.parse_optional_identifier()
        if word is None or word not in choices:
            parser.raise_error(f"expected one of {', '.join(choices)}", start)
        return build(word)

    return Syntax(parse, str)


def enclosed(opening: str, inner: Syntax, closing: str) -> Syntax:
    def parse(parser: AttrParser) -> Any:
        for token in opening.split():
            parser.parse_characters(token)
        value = inner.parse(parser)
        for token in closing.split():
            parser.parse_characters(token)
        return value

    return Syntax(parse, lambda value: f"{opening}{inner.text(value)}{closing}")


def list_of(element: Syntax) -> Syntax:
    """`[a, b]`, as a tuple."""
    return Syntax(
        lambda p: tuple(p.parse_comma_separated_list(p.Delimiter.SQUARE, lambda: element.parse(p))),
        lambda values: f"[{', '.join(map(element.text, values))}]",
    )


def nested(name: str, qualified: bool = False) -> Syntax:
    """Another attribute. It may be written in full, by an alias, or as just `<body>`."""

    def parse(parser: AttrParser) -> Any:
        start = parser.pos
        if parser.lexer.input.content.startswith("<", start):
            return enclosed("<", SYNTAXES[name], ">").parse(parser)
        attribute = parser.parse_optional_attribute()
        if not isinstance(attribute, TTAttr) or attribute.kind != name:
            parser.raise_error(f"expected #{name}", start)
        return attribute.value

    def text(value: Any) -> str:
        return qualified_text(name, value) if qualified else f"<{SYNTAXES[name].text(value)}>"

    return Syntax(parse, text)


def sequence(
    *elements: Syntax, build: Callable[..., Any] = lambda *values: values, separator: str = ", "
) -> Syntax:
    """`a, b, c`, where optional elements may be missing from the end."""

    def parse(parser: AttrParser) -> Any:
        values = [elements[0].parse(parser)]
        for element in elements[1:]:
            if not element.is_optional:
                parser.parse_characters(separator.strip())
            elif parser.parse_optional_characters(separator.strip()) is None:
                break
            values.append(element.parse(parser))
        return build(*values)

    def text(values: Iterable[Any]) -> str:
        pairs = zip(elements, values, strict=False)
        return separator.join(e.text(value) for e, value in pairs if value is not None)

    return Syntax(parse, text)


def struct(fields: Mapping[str, Syntax], build: Callable[..., Any]) -> Syntax:
    """`key = value, ...` in any order. The value is a mapping or a named tuple."""

    def parse(parser: AttrParser) -> Any:
        values: dict[str, Any] = {}
        start = parser.pos
        while (key := parser.parse_optional_identifier()) is not None:
            if key not in fields:
                parser.raise_error(f"unknown field '{key}'{suggestion(key, fields)}", start)
            if key in values:
                parser.raise_error(f"field '{key}' is given twice", start)
            parser.parse_punctuation("=")
            values[key] = fields[key].parse(parser)
            if parser.parse_optional_punctuation(",") is None:
                break
            start = parser.pos
        for key, field in fields.items():
            if key not in values and not field.is_optional:
                parser.raise_error(f"field '{key}' is missing")
        return build(**values)

    def text(value: Any) -> str:
        given = value if isinstance(value, Mapping) else value._asdict()
        keys = [
            key for key in fields if not fields[key].is_optional or given.get(key) not in (None, ())
        ]
        return ", ".join(f"{key} = {fields[key].text(given[key])}" for key in keys)

    return Syntax(parse, text)
