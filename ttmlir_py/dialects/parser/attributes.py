"""Types and attributes. The same text is parsed once, however often a file repeats it."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import IndexType, TensorType
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import Parser, ParserState
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttmlir_py.dialects import types
from ttmlir_py.dialects.attributes import SYNTAXES, TTAttr, dense
from ttmlir_py.dialects.attributes.layout import LayoutAttr, parse_layout, parse_tile
from ttmlir_py.dialects.attributes.quantization import QuantizedType, parse_quantized
from ttmlir_py.dialects.attributes.syntax import take
from ttmlir_py.dialects.diagnostics import Source
from ttmlir_py.dialects.parser.lexer import STRING, Lexer, next_token, unquoted
from ttmlir_py.dialects.unsupported import OLD_SYNTAX, TRACED
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import MAX_ELEMENTS, MAX_RANK, TensorSpec
from ttmlir_py.spelling import suggestion

MAX_NESTING = 32
MAX_ALIAS_EXPANSION = 1 << 20
_LONGEST_AFFINE = 600

Parsed = TypeVar("Parsed")

_ALIAS_NAME = re.compile(r"[#!][\w.$]++")
_TENSOR = re.compile(r"tensor<[^<>\n]{0,200}+>")
_DICTIONARY = re.compile(r"\{[^{}\n]{0,1000}+\}")
_ANGLED = r"<(?:[^<>\n]{1,600}+|<[^<>\n]{0,200}+>){0,9}+>"
_ENTRY = re.compile(
    rf"[\w.]++ = (?:[^,{{}}<\[\n]|{_ANGLED}|\[[^\]\n]{{0,200}}+\]){{1,80}}+(?=[,}}])"
)
_SHAPE = re.compile(r"(?:(?:\d++|[?*])\s*+x\s*+)*+", re.ASCII)
_HUGE_INTEGER = re.compile(r"[su]?i\d{4,}")
_LITERAL = re.compile(r"<([^<>]*+)>")
_RESOURCE = re.compile(rf'\s([\w$.-]++|{STRING})\s*+:\s*+"(0x[^"]*+)"')
_ALIGNMENT_BYTES = 4


class AttributeParser(Parser):
    def __init__(self, source: Source) -> None:
        super().__init__(Context(allow_unregistered=True), "")
        self._parser_state = ParserState(Lexer(Input(source.text, source.name)))
        self.source = source
        self._memo: dict[tuple[str, str], Any] = {}
        self._alias_extents: dict[str, tuple[int, int]] = {}
        self._depth = 0

    def parse_span(
        self, kind: str, start: int, end: int, parse: Callable[[], Parsed]
    ) -> Parsed | None:
        """What `parse` makes of exactly this span, or None if it stops short of it or runs on."""
        key = kind, self.source.text[start:end]
        if key not in self._memo:
            self._resume_from(start)
            self._remember(key, parse(), end)
        return self._memo.get(key)

    def _memoized(self, pattern: re.Pattern[str], parse: Callable[[], Parsed]) -> Parsed:
        """Skips text that matches `pattern` and has been parsed before."""
        match = pattern.match(self.source.text, self.pos)
        if match is None:
            return parse()
        key = pattern.pattern, match[0]
        if key not in self._memo:
            return self._remember(key, parse(), match.end())
        self._resume_from(match.end())
        return self._memo[key]

    def _remember(self, key: tuple[str, str], parsed: Parsed, end: int) -> Parsed:
        if self.pos == next_token(self.source.text, end):
            self._memo[key] = parsed
        return parsed

    def nested(self, parse: Callable[[], Parsed]) -> Parsed:
        if self._depth >= MAX_NESTING:
            self.raise_error(f"nesting is deeper than the limit of {MAX_NESTING} levels")
        self._depth += 1
        try:
            return parse()
        finally:
            self._depth -= 1

    def measure_alias(self, name: str, start: int) -> None:
        """Refuses the alias just defined if, written out, it would be too long or too deep."""
        mentioned = _ALIAS_NAME.findall(self.source.text, start + len(name), self.pos)
        extents = [
            self._alias_extents[other] for other in mentioned if other in self._alias_extents
        ]
        added = sum(length for length, _ in extents)
        depth = 1 + max((depth for _, depth in extents), default=0)
        if added > MAX_ALIAS_EXPANSION or depth > MAX_NESTING:
            limits = f"{MAX_ALIAS_EXPANSION:,} characters or {MAX_NESTING} levels"
            self.raise_error(f"the aliases in {name} expand beyond the limit of {limits}", start)
        self._alias_extents[name] = self.pos - start + added, depth

    def parse_optional_str_literal(self) -> str | None:
        token = self._parse_optional_token(MLIRTokenKind.STRING_LIT)
        return None if token is None else unquoted(token.text)

    def parse_optional_dictionary_attr_dict(self) -> dict[str, Attribute]:
        return dict(self._memoized(_DICTIONARY, super().parse_optional_dictionary_attr_dict))

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        return self._memoized(_ENTRY, super()._parse_attribute_entry)

    def parse_optional_attribute(self) -> Attribute | None:
        token = self._current_token
        if token.kind is MLIRTokenKind.HASH_IDENT and token.text not in self.attribute_aliases:
            dialect = token.text[1:].partition(".")[0]
            if dialect == "tt":
                self.raise_error(f"unknown attribute '{token.text}': {OLD_SYNTAX}")
            if dialect in ("ttcore", "ttir", "ttnn"):
                return self.nested(self._parse_tt_attribute)
        if token.text == "sparse":
            self.raise_error("a constant's value must be dense or dense_resource, not sparse")
        attribute = self.nested(super().parse_optional_attribute)
        # Each term of an affine expression nests the others, and xDSL prints them recursively.
        if token.text.startswith("affine_") and self.pos - token.span.start > _LONGEST_AFFINE:
            message = f"an affine map may have {_LONGEST_AFFINE} characters at most"
            self.raise_error(message, token.span.start)
        return attribute

    def _parse_tt_attribute(self) -> Attribute:
        start = self.pos
        name = self._consume_token().text[1:]
        if name == "ttnn.trace_id":
            self.raise_error(f"this function is not supported: {TRACED}", start)
        self.parse_punctuation("<")
        if "." not in name:
            name += f".{self.parse_identifier()}"
        if name == LayoutAttr.name:
            attribute = parse_layout(self)
        elif name in SYNTAXES:
            attribute = TTAttr((name, SYNTAXES[name].parse(self)))
        else:
            self.raise_error(f"unknown attribute '#{name}'{suggestion(name, SYNTAXES)}", start)
        self.parse_punctuation(">")
        return attribute

    def parse_optional_type(self) -> TypeAttribute | None:
        return self.nested(partial(self._memoized, _TENSOR, self._parse_any_type))

    def _parse_any_type(self) -> TypeAttribute | None:
        word = self._current_token.text
        if word == f"!{QuantizedType.name}":
            self._consume_token()
            with self.in_angle_brackets():
                return parse_quantized(self)
        if word == types.DEVICE.text():
            self._consume_token()
            return types.DEVICE
        if word.startswith("!tt."):
            self.raise_error(f"unknown type '{word}': {OLD_SYNTAX}")
        if _HUGE_INTEGER.fullmatch(word):
            self.raise_error(f"type {word} is not supported")
        tiled = parse_tile(self)
        return super().parse_optional_type() if tiled is None else types.TileType(tiled)

    def _parse_tensor_attrs(self) -> TensorType[Any]:
        start = self.pos
        shape = self._parse_static_shape()
        element_start = self.pos
        element = self.parse_type()
        dtype = DataType.I64 if element == IndexType() else types.dtype_of_element(element)
        if dtype is None:
            self.raise_error(f"element type {element} is not supported", element_start)
        spec = TensorSpec(shape, dtype)
        if spec.volume > MAX_ELEMENTS or max(shape, default=0) > MAX_ELEMENTS:
            self.raise_error(f"the tensor exceeds the limit of {MAX_ELEMENTS:,} elements", start)
        if self.parse_optional_punctuation(",") is not None:
            spec = self._parse_encoding(spec)
        quantization = element.data if isinstance(element, QuantizedType) else None
        if quantization is not None and (axis := quantization.axis) is not None:
            count = len(quantization.scales)
            where = f"quantization axis {axis}"
            if axis >= len(shape):
                self.raise_error(
                    f"{where} is out of range for a tensor of rank {len(shape)}", start
                )
            if shape[axis] != count:
                self.raise_error(f"{where} has size {shape[axis]}, but {count} scales", start)
        return types.tensor_type(spec, quantization) if quantization else types.tensor_type(spec)

    def _parse_static_shape(self) -> tuple[int, ...]:
        start = self.pos
        match = take(self, _SHAPE)
        dims = [dim.strip() for dim in match[0].split("x")[:-1]] if match else []
        if "?" in dims or "*" in dims:
            message = "dynamic shapes are not supported; export the program with static shapes"
            self.raise_error(message, start)
        if len(dims) > MAX_RANK:
            self.raise_error(f"rank {len(dims)} exceeds the limit of {MAX_RANK}", start)
        return tuple(map(int, dims))

    def _parse_encoding(self, spec: TensorSpec) -> TensorSpec:
        start = self.pos
        encoding = self.parse_attribute()
        if not isinstance(encoding, LayoutAttr):
            self.raise_error("a tensor's encoding must be a #ttnn.ttnn_layout", start)
        placed = encoding.data.with_shape(spec.shape)
        if placed.dtype is not spec.dtype and not placed.dtype.is_block_float:
            self.raise_error(f"a tensor of {spec.dtype} has a layout of {placed.dtype}", start)
        return placed

    def _parse_builtin_dense_attr(self) -> Any:
        return self._parse_constant(dense.dense_from_literal)

    def _parse_builtin_dense_resource_attr(self) -> Any:
        def from_resource(key: str, spec: TensorSpec) -> Any:
            if key not in self._resources:
                raise ValueError(f"the file holds no data for the resource '{key}'")
            data = dense.bytes_from_hex(self.source.text[slice(*self._resources[key])])
            return dense.dense_from_bytes(memoryview(data)[_ALIGNMENT_BYTES:], spec)

        return self._parse_constant(from_resource)

    def _parse_constant(self, build: Callable[[str, TensorSpec], Any]) -> dense.DenseAttr:
        start = self.pos
        if (literal := take(self, _LITERAL)) is None:
            self.raise_error("expected the constant's elements in angle brackets")
        self.parse_punctuation(":")
        type = self.parse_type()
        if not isinstance(type, TensorType) or types.spec_of_type(type).dtype.is_block_float:
            self.raise_error("a constant must be a tensor of integers or floats", start)
        try:
            spec = TensorSpec(*types.spec_of_type(type)[:2])
            return dense.DenseAttr(build(literal[1].strip(), spec))
        except ValueError as error:
            self.raise_error(str(error), start)

    @cached_property
    def _resources(self) -> dict[str, tuple[int, int]]:
        """Where each resource's digits lie, in the section that ends the file."""
        start = self.source.text.rfind("{-#")
        matches = _RESOURCE.finditer(self.source.text, start) if start >= 0 else ()
        return {match[1]: match.span(2) for match in matches}

    def _parse_file_metadata_dictionary(self) -> None:
        """Skipped: `_resources` finds what the constants need."""
        end = self.source.text.find("#-}", self.pos)
        if end < 0:
            self.raise_error("the file's metadata has no closing '#-}'")
        self._resume_from(end + len("#-}"))
