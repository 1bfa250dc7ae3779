"""xDSL's lexer, with strings that may hold any character and are read in linear time."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

STRING = r'"(?:[^"\\\n]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"'
BLANK = re.compile(r"(?:\s++|//[^\n]*+)*+", re.ASCII)

_STRING = re.compile(STRING)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


class Lexer(MLIRLexer):
    _whitespace_regex = BLANK

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        match = _STRING.match(self.input.content, start_pos)
        if match is None:
            span = Span(start_pos, self.pos, self.input)
            raise ParseError(span, "the string has a bad escape, or does not end on its line")
        self.pos = match.end()
        return Token(MLIRTokenKind.STRING_LIT, StringLiteral(start_pos, self.pos, self.input))


def unquoted(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    data = literal[1:-1].encode(errors="replace")
    data = _ESCAPE.sub(lambda match: _ESCAPES.get(match[1]) or bytes([int(match[1], 16)]), data)
    return data.decode(errors="replace")
