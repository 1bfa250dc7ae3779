"""xDSL's lexer, quicker for common tokens, with strings of any characters read in linear time."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

STRING = r'"(?:[^"\\\n]++|\\["nt\\]|\\[0-9A-Fa-f]{2})*+"'
BLANK = re.compile(r"(?:\s++|//[^\n]*+)*+", re.ASCII)

_STRING = re.compile(STRING)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}

_COMMON = re.compile(
    rf"{BLANK.pattern}(?:([:,()\[\]<>=}}]|->)|([A-Za-z_][\w$.]*+)|(%[A-Za-z]\w*+|%\d++)(?![$.-]))",
    re.ASCII,
)
_PUNCTUATION = {kind.value: kind for kind in MLIRTokenKind}
_NAMES = {2: MLIRTokenKind.BARE_IDENT, 3: MLIRTokenKind.PERCENT_IDENT}


class Lexer(MLIRLexer):
    _whitespace_regex = BLANK

    def lex(self) -> MLIRToken:
        match = _COMMON.match(self.input.content, self.pos)
        if match is None:
            return super().lex()
        group = match.lastindex or 0
        start, self.pos = match.span(group)
        return Token(_NAMES.get(group) or _PUNCTUATION[match[1]], Span(start, self.pos, self.input))

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        match = _STRING.match(self.input.content, start_pos)
        if match is None:
            span = Span(start_pos, self.pos, self.input)
            raise ParseError(span, "the string has a bad escape, or does not end on its line")
        self.pos = match.end()
        return Token(MLIRTokenKind.STRING_LIT, StringLiteral(start_pos, self.pos, self.input))


def next_token(text: str, offset: int) -> int:
    """The offset after any space and comments."""
    blank = BLANK.match(text, offset)
    return offset if blank is None else blank.end()


def unquoted(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    data = literal[1:-1].encode(errors="replace")
    data = _ESCAPE.sub(lambda match: _ESCAPES.get(match[1]) or bytes([int(match[1], 16)]), data)
    return data.decode(errors="replace")
