"""Parses StableHLO ops, in custom or generic syntax, into one form with the generic names."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import TensorType, UnregisteredOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import UnresolvedOperand
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ttmlir_py.dialects.diagnostics import Source
from ttmlir_py.dialects.types import spec_of_type, tensor_type
from ttmlir_py.frontends.stablehlo.values import ValueParser
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import TensorSpec

_DIALECTS = ("stablehlo.", "chlo.", "sdy.")
_RETURNS = ("stablehlo.return", "sdy.return")
_PER_CHIP = "write the function for one chip, and divide it with the option 'parallelism'"
_LINE = re.compile(r"(.{1,1000}?)(?= loc\(|$)", re.MULTILINE)
_OPERAND = re.compile(r"%([\w$.-]++)(?:#(\d{1,9}))?")

_GENERIC_NAMES: dict[str, dict[str | int, str | tuple[str, ...]]] = {
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "compare": {0: "comparison_direction", 1: "compare_type"},
    "composite": {0: "name"},
    "concatenate": {"dim": "dimension"},
    "constant": {0: "value"},
    "convolution": {
        "dim_numbers": "dimension_numbers",
        "stride": "window_strides",
        "pad": "padding",
        "lhs_dilate": "lhs_dilation",
        "rhs_dilate": "rhs_dilation",
        "reverse": "window_reversal",
    },
    "custom_call": {0: "call_target_name"},
    "dot_general": {
        "batching_dims": ("lhs_batching_dimensions", "rhs_batching_dimensions"),
        "contracting_dims": ("lhs_contracting_dimensions", "rhs_contracting_dimensions"),
    },
    "dynamic_slice": {"sizes": "slice_sizes"},
    "iota": {"dim": "iota_dimension"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "reverse": {"dims": "dimensions"},
    "slice": {0: "ranges"},
    "transpose": {"dims": "permutation"},
}
"""What custom syntax calls an attribute, or where it puts one that has no key, and its name."""


class HloOp(UnregisteredOp):
    """An op of StableHLO, CHLO or Shardy. It is checked as it is converted."""

    params: dict[str, Any]
    """Its attributes as plain values. The fields of a structured one are among them."""

    @classmethod
    def named(cls, name: str, params: dict[str, Any], **fields: Any) -> "HloOp":
        op = cls.create(**fields)
        vars(op).update(name=name, params=params)
        return op

    @property
    def mnemonic(self) -> str:
        return self.name.removeprefix("stablehlo.")


class _Head(NamedTuple):
    """All of an op but its operands and regions, which lines that look alike share."""

    params: dict[str, Any]
    operand_types: Sequence[Attribute]
    result_types: Sequence[Attribute]


class StableHLOParser(ValueParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._heads: dict[str, _Head] = {}

    def _parse_generic(self, name: str, start: int) -> Operation:
        if not name.startswith(_DIALECTS):
            return super()._parse_generic(name, start)
        operands = self.parse_op_args_list()
        params: dict[Any, Any] = {}
        if self.accept("<"):
            _merge(params, self.parse_entry(joiners=())[1])
            self.parse_punctuation(">")
        regions = self.parse_region_list()
        if self.word == "{":
            _merge(params, self.parse_entry(joiners=())[1])
        self.parse_punctuation(":")
        head = _Head(params, *self._parse_op_type(name, len(operands)))
        return self._create(name, head, self._resolve(operands, head), regions)

    def _parse_custom(self) -> Operation:
        name = self.word
        if not name.startswith(_DIALECTS):
            return super()._parse_custom()
        if name == "stablehlo.while":
            return self._parse_while(name)
        if name == "sdy.manual_computation":
            self.raise_error(f"'{name}' op is not supported: {_PER_CHIP}")
        line = _LINE.match(self.source.text, self.pos)
        key = _OPERAND.sub("%", line[0]) if line else ""
        if line and key in self._heads:
            head = self._heads[key]
            if (operands := self._known_operands(line[0], head)) is not None:
                self._resume_from(line.end())
                return self._create(name, head, operands, self._parse_regions(name, head))
        self._consume_token()
        head, names = self._parse_head(name)
        is_whole_line = line and not self.source.text[line.end() : self.pos].strip()
        if is_whole_line and line and self.pos >= line.end() and key.count("%") == len(names):
            self._heads[key] = head
        return self._create(name, head, self._resolve(names, head), self._parse_regions(name, head))

    def _known_operands(self, line: str, head: _Head) -> list[SSAValue] | None:
        """None if anything is wrong with them, which the long way then reports."""
        operands: list[SSAValue] = []
        for name, index in _OPERAND.findall(line):
            operands += self.ssa_values.get(name, ())[int(index or 0) :][:1]
        return operands if [value.type for value in operands] == head.operand_types else None

    def _parse_head(self, name: str) -> tuple[_Head, list[UnresolvedOperand]]:
        if name in _RETURNS and self._current_token.kind is not MLIRTokenKind.PERCENT_IDENT:
            return _Head({}, [], []), []
        if name == "sdy.mesh":
            self.parse_entry(joiners=())
            self.parse_optional_attr_dict()
            return _Head({}, [], []), []
        operands: list[UnresolvedOperand] = []
        given: dict[Any, Any] = {}
        unkeyed = 0
        while not self.accept(":"):
            if (operand := self.parse_optional_unresolved_operand()) is not None:
                operands.append(operand)
            elif self.accept("init"):
                self.parse_punctuation(":")
            elif self.accept("applies"):
                given["applies"] = self.parse_identifier()
            elif not self.accept("(", ")", ",", "across"):
                key, value = self.parse_entry(joiners=("x", "->"))
                _merge(given, value if isinstance(value, dict) else {key or unkeyed: value})
                unkeyed += key is None and not isinstance(value, dict)
                if name.endswith(".constant") and unkeyed:
                    return _Head({"value": value}, [], [self._type_of_constant(value)]), []
        if name == "stablehlo.reduce":
            operands = operands[::2] + operands[1::2]
        params = _renamed(given, _GENERIC_NAMES.get(name.partition(".")[2], {}))
        return _Head(params, *self._parse_op_type(name, len(operands))), operands

    def _type_of_constant(self, value: Any) -> Attribute:
        if not isinstance(value, Dense):
            self.raise_error("expected the constant's elements")
        return tensor_type(value.spec)

    def _parse_op_type(self, name: str, count: int) -> tuple[list[Attribute], list[Attribute]]:
        """`(a, b) -> c`, `a -> c`, or a list whose last type stands for all that are left out."""
        types = self._parse_tensor_types()
        if self.accept("->"):
            return types, self._parse_tensor_types()
        if not types:
            self.raise_error("expected the op's types")
        each = name.endswith(("while", "optimization_barrier"))
        return (types + types[-1:] * count)[:count], types if each else types[-1:]

    def _parse_tensor_types(self) -> list[Attribute]:
        delimiter = self.Delimiter.PAREN if self.word == "(" else self.Delimiter.NONE
        return self.parse_comma_separated_list(delimiter, self._parse_tensor_type)

    def _parse_tensor_type(self) -> Attribute:
        start, type = self.pos, self.parse_type()
        if not isinstance(type, TensorType) or type is not tensor_type(_plain(type)):
            self.raise_error(f"type {type} is not supported: only plain tensors are", start)
        return type

    def _resolve(self, names: Sequence[UnresolvedOperand], head: _Head) -> Sequence[SSAValue]:
        return self.resolve_operands(names, head.operand_types, self.pos)

    def _parse_regions(self, name: str, head: _Head) -> list[Region]:
        if name != "stablehlo.reduce":
            return []
        if "applies" in head.params:
            return [_applying(head.params["applies"], head.operand_types[-1:])]
        self.parse_keyword("reducer")
        pairs = []
        while self.word == "(":
            pairs += self.parse_comma_separated_list(self.Delimiter.PAREN, self._parse_argument)
        return [self.parse_region(pairs[::2] + pairs[1::2])]

    def _parse_argument(self) -> Any:
        argument = self.parse_argument()
        self.parse_optional_location()
        return argument

    def _parse_while(self, name: str) -> Operation:
        def parse_carried() -> tuple[Any, UnresolvedOperand]:
            argument = self.parse_argument(expect_type=False)
            self.parse_punctuation("=")
            return argument, self.parse_unresolved_operand()

        self._consume_token()
        carried = self.parse_comma_separated_list(self.Delimiter.PAREN, parse_carried)
        self.parse_punctuation(":")
        head = _Head({}, *self._parse_op_type(name, len(carried)))
        operands = self._resolve([operand for _, operand in carried], head)
        self.parse_optional_attr_dict_with_keyword()
        pairs = zip(carried, operands, strict=True)
        arguments = [argument.resolve(value.type) for (argument, _), value in pairs]
        regions = []
        for keyword in ("cond", "do"):
            self.parse_keyword(keyword)
            regions.append(self.parse_region(arguments))
        return self._create(name, head, operands, regions)

    def _create(
        self, name: str, head: _Head, operands: Sequence[SSAValue], regions: Sequence[Region]
    ) -> Operation:
        if name in _RETURNS:
            return ReturnOp(*operands)
        return HloOp.named(
            name, head.params, operands=operands, result_types=head.result_types, regions=regions
        )


def _plain(type: Attribute) -> TensorSpec:
    return TensorSpec(*spec_of_type(type)[:2])


def _merge(params: dict[Any, Any], entries: Any) -> None:
    """Adds the entries of a dictionary, and those of the dictionaries within it."""
    for key, value in entries.items() if isinstance(entries, dict) else ():
        params[key] = value
        _merge(params, value)


def _renamed(given: dict[Any, Any], names: dict[Any, Any]) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for key, value in given.items():
        name = names.get(key, key)
        is_pair = isinstance(name, tuple) and isinstance(value, tuple)
        params.update(zip(name, value, strict=True) if is_pair else {name: value})
    return params


def _applying(name: str, types: Sequence[Attribute]) -> Region:
    """The region that `applies NAME` stands for."""
    block = Block(arg_types=[*types, *types])
    op = HloOp.named(name, {}, operands=block.args, result_types=types)
    block.add_ops([op, ReturnOp(*op.results)])
    return Region(block)
