"""Reads StableHLO's attributes as plain values, with one grammar for all of them.

Brackets of any kind give a tuple, or a dictionary if their entries have keys. Parts joined by
`x`, `:` or `->` give a tuple too. Types and the names of attribute kinds are dropped.
"""

from typing import Any

from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttmlir_py.dialects.attributes.dense import DenseAttr
from ttmlir_py.dialects.parser.operations import ModuleParser

_CLOSERS = {"[": "]", "<": ">", "{": "}", "(": ")"}
_WORDS = {"true": True, "false": False}
_NAMES = (MLIRTokenKind.BARE_IDENT, MLIRTokenKind.AT_IDENT, MLIRTokenKind.QUESTION)


class ValueParser(ModuleParser):
    @property
    def word(self) -> str:
        return self._current_token.text

    def accept(self, *words: str) -> bool:
        if found := self.word in words:
            self._consume_token()
        return found

    def parse_entry(self, joiners: tuple[str, ...] = ("x", "->", ":")) -> tuple[Any, Any]:
        """`key = value`, or a value alone, whose key is None."""
        key, parts = None, [self._parse_part()]
        if isinstance(parts[0], str) and self.accept("="):
            key, parts = parts[0], [self._parse_part()]
        while self.accept(*joiners):
            part = self._parse_part()
            if not isinstance(part, str):
                parts.append(part)
        return key, parts[0] if len(parts) == 1 else tuple(parts)

    def _parse_part(self) -> Any:
        if self.word in ("dense", "dense_resource"):
            constant = self.parse_attribute()
            return constant.data if isinstance(constant, DenseAttr) else None
        if self.word in _CLOSERS:
            return self.nested(self._parse_group)
        if self.word == "tensor":
            return str(self.parse_type())
        if self.word == "array" or self._current_token.kind is MLIRTokenKind.HASH_IDENT:
            return self._parse_wrapped()
        if self._current_token.kind in _NAMES:
            word = self._consume_token().text
            return _WORDS.get(word, word.removeprefix("@").strip('"'))
        text = self.parse_optional_str_literal()
        return self.parse_number() if text is None else text

    def _parse_wrapped(self) -> Any:
        """Such as `array<i64: 1, 2>`, `#stablehlo<precision HIGH>` or `#stablehlo.dot<...>`."""
        kind = self._consume_token().text
        self.parse_punctuation("<")
        if kind == "array":
            self.parse_identifier()
            self.accept(":")
            return self._parse_entries(">")
        if "." not in kind:
            self.parse_identifier()
        entries = self.nested(lambda: self._parse_entries(">"))
        return entries[0] if isinstance(entries, tuple) and len(entries) == 1 else entries

    def _parse_group(self) -> Any:
        return self._parse_entries(_CLOSERS[self._consume_token().text])

    def _parse_entries(self, closer: str) -> Any:
        entries = []
        while not self.accept(closer):
            entries.append(self.parse_entry())
            self.accept(",")
        is_keyed = any(key is not None for key, _ in entries)
        return dict(entries) if is_keyed else tuple(value for _, value in entries)
