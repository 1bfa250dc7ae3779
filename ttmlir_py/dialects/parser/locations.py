"""Reads `loc(...)` in every form, keeping its first name and its first two positions."""

import re

from ttmlir_py.dialects.diagnostics import Diagnostic, Origin, Position, Source, SourceError
from ttmlir_py.dialects.parser.lexer import STRING, next_token, unquoted

_DEFINITION = re.compile(r"\n[ \t]*+(#[\w$.-]++)[ \t]*=[ \t]*loc\(")
_ALIAS = re.compile(r"(#\w++)\)")
_PART = re.compile(
    rf'[^"#()]*+(?:({STRING})(?:\s*:(\d{{1,9}})(?::(\d{{1,9}}))?)?|(#[\w$.-]+)|([()]))'
)
_STANDARD_INPUT = ("-", "<stdin>")


class Locations:
    """MLIR defines location aliases at the end of the file, so they are all read first."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._aliases: dict[str, Origin] = {}
        self._definition_ends: dict[int, int] = {}
        for match in _DEFINITION.finditer("\n" + source.text):
            self._aliases[match[1]], end = self.read(match.end() - 1)
            self._definition_ends[match.start(1) - 1] = end

    def skip_definitions(self, offset: int) -> int:
        """The offset of the first token from here on that does not define a location alias."""
        while offset in self._definition_ends:
            offset = next_token(self._source.text, self._definition_ends[offset])
        return offset

    def read(self, start: int) -> tuple[Origin, int]:
        """The location that follows `loc(` at `start`, and the offset after its parenthesis."""
        simple = _ALIAS.match(self._source.text, start)
        if simple is not None and simple[1] in self._aliases:
            return self._aliases[simple[1]], simple.end()
        name, positions, depth, end = "", (), 1, start
        while depth:
            part = _PART.match(self._source.text, end)
            if part is None:
                raise self._error("the location is malformed, or does not end", start)
            string, line, column, alias, parenthesis = part.groups()
            end = part.end()
            if parenthesis:
                depth += 1 if parenthesis == "(" else -1
            elif alias:
                if alias not in self._aliases:
                    raise self._error(f"undefined location alias '{alias}'", part.start(4))
                name = name or self._aliases[alias].name
                positions = (positions + self._aliases[alias].positions)[:2]
            elif not line:
                name = name or unquoted(string)
            elif (file := unquoted(string)) not in _STANDARD_INPUT:
                positions = (*positions, Position(file, int(line), int(column or 0)))[:2]
        return Origin(name, positions), end

    def _error(self, message: str, offset: int) -> SourceError:
        return SourceError([Diagnostic(message, Origin(source=self._source, offset=offset))])
