"""Where an op came from, and errors that show the place."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Data, Operation

from ttmlir_py.dialects.attributes.syntax import WholeText, quoted
from ttmlir_py.errors import CompileError, terminal_safe

MAX_SHOWN_ERRORS = 20
_EXCERPT_WIDTH = 160


class Note(UserWarning):
    """Something in the input that was accepted, but has no effect."""


class Position(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def text(self) -> str:
        return f"{quoted(self.file)}:{self.line}:{self.column}"


class Source:
    """The text of a file being read."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> Position:
        line = bisect_right(self._line_starts, offset)
        return Position(self.name, line, offset - self._line_starts[line - 1] + 1)

    def excerpt(self, offset: int) -> str:
        """The line around `offset`, clipped, over a caret."""
        line_start = self.text.rfind("\n", 0, offset) + 1
        start = max(line_start, offset - _EXCERPT_WIDTH // 2)
        line = self.text[start : start + _EXCERPT_WIDTH + 1].partition("\n")[0]
        before = "..." if start > line_start else ""
        after = "..." if len(line) > _EXCERPT_WIDTH else ""
        caret = " " * (len(before) + offset - start) + "^"
        return f"{before}{line[:_EXCERPT_WIDTH]}{after}\n{caret}"


class Origin(NamedTuple):
    """What matters of a `loc(...)`."""

    name: str = ""
    positions: tuple[Position, ...] = ()
    """At most two: the op in its TTIR file, then the line of the model that it stands for."""
    source: Source | None = None
    offset: int = 0
    """The op's place in `source`, the file being read."""

    def __str__(self) -> str:
        first, *rest = [*map(str, self.positions[:1]), self.name, *map(str, self.positions[1:])]
        details = ", ".join(filter(None, rest))
        return f"{first} ({details})" if details else first


NOWHERE = Origin()


class OriginAttr(WholeText, Data[Origin]):
    name = "tt.location"

    def text(self) -> str:
        name, positions = self.data[:2]
        text = positions[0].text() if positions else "unknown"
        if name:
            text = f"{quoted(name)}({text})"
        return (
            f"loc(callsite({text} at {positions[1].text()}))" if positions[1:] else f"loc({text})"
        )


def location(origin: Origin) -> LocationAttr:
    """What to give an op or a builder as its location."""
    return cast(LocationAttr, OriginAttr(origin))


def origin_in(attribute: Attribute | None) -> Origin:
    return attribute.data if type(attribute) is OriginAttr else NOWHERE


def origin_of(op: Operation) -> Origin:
    return origin_in(op.location)


def location_text(op: Operation) -> str:
    """Such as `in.mlir:12:8 (conv1, model.py:40:11)`; empty if nothing is known."""
    return terminal_safe(str(origin_of(op)).replace("\n", " "))


def location_name(op: Operation) -> str:
    """The name in the op's `loc("...")`, by which overrides select it."""
    return origin_of(op).name


class Diagnostic(NamedTuple):
    message: str
    origin: Origin

    @property
    def position(self) -> Position | None:
        source = self.origin.source
        return None if source is None else source.position(self.origin.offset)

    @property
    def place(self) -> str:
        return str(self.position or self.origin)

    def __str__(self) -> str:
        lines = [f"{self.place}: error: {self.message}" if self.place else self.message]
        if self.origin.source is not None:
            lines.append(self.origin.source.excerpt(self.origin.offset))
            others = tuple(p for p in self.origin.positions if p != self.position)
            if others or self.origin.name:
                lines.append(f"note: from {Origin(self.origin.name, others)}")
        return terminal_safe("\n".join(lines))


class SourceError(CompileError):
    """One or more errors in a program. `message` and `location` are those of the first."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics[0].message, diagnostics[0].place)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        shown = list(map(str, self.diagnostics[:MAX_SHOWN_ERRORS]))
        hidden = len(self.diagnostics) - len(shown)
        return "\n".join([*shown, f"and {hidden} more errors"] if hidden else shown)


def op_diagnostic(op: Operation, message: str) -> Diagnostic:
    return Diagnostic(f"'{op.name}' op {message}", origin_of(op))


def op_error(op: Operation, message: str) -> SourceError:
    """`message` continues the sentence "'ttir.add' op ..."."""
    return SourceError([op_diagnostic(op, message)])
