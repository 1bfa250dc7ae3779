"""Program records to and from the tables of program.fbs, where each distinct value is kept once."""

import struct
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Any

from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Dense, Params
from ttmlir_py.hardware.tensors import (
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)
from ttmlir_py.schemas.records import Binary, Function, Instruction, Port, Role
from ttmlir_py.schemas.system_files import Document, from_document, to_document
from ttmlir_py.schemas.validation import MAX_EXPANSION, MAX_NESTING, check_spec, require

_ABSENT = -1


class _Pool(dict[Any, int]):
    """Numbers keys in the order in which they are first looked up."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = index = len(self)
        return index


class Packer:
    def __init__(self) -> None:
        self.constants = _Pool()
        self._specs = _Pool()
        self._values = _Pool()
        self._calls = _Pool()
        self._locations = _Pool()
        # By identity: equal `Params` may still differ in type, as 1, 1.0 and True do.
        self._params: dict[int, int] = {}

    def program(self, binary: Binary) -> Document:
        """The `Program` table, but for where its constants lie."""
        return {
            "system": to_document(binary.system),
            "functions": [self._function(function) for function in binary.functions],
            "settings": self._value(binary.settings),
            "mlir": binary.mlir,
            "constants": [{"spec": self._specs[dense.spec]} for dense in self.constants],
            "specs": [_spec_table(spec) for spec in self._specs],
            "values": [_value_table(*value) for value in self._values],
            "calls": [dict(zip(Call._fields, call, strict=True)) for call in self._calls],
            "locations": list(self._locations),
        }

    def _function(self, function: Function) -> Document:
        instructions = function.instructions
        return {
            "name": function.name,
            "is_public": function.is_public,
            "inputs": [self._port(port) for port in function.inputs],
            "outputs": [self._port(port) for port in function.outputs],
            "calls": [self._call(instruction.call) for instruction in instructions],
            "tensors": [
                _ABSENT if tensor is None else tensor
                for instruction in instructions
                for tensor in (*instruction.operands, *instruction.results)
            ],
            "locations": [self._locations[instruction.location] for instruction in instructions],
        }

    def _port(self, port: Port) -> Document:
        indices = {"spec": self._specs[port.spec], "attributes": self._value(port.attributes)}
        return port._asdict() | indices

    def _call(self, call: Call) -> int:
        inputs = tuple(_ABSENT if spec is None else self._specs[spec] for spec in call.inputs)
        outputs = tuple(self._specs[spec] for spec in call.outputs)
        return self._calls[
            call.op, inputs, outputs, self._value(call.params), self._value(call.plan)
        ]

    def _value(self, value: Any) -> int:
        match value:
            case Params():
                if id(value) not in self._params:
                    items = tuple(self._value(part) for item in value.items() for part in item)
                    kind = "Config" if isinstance(value, Config) else "Params"
                    self._params[id(value)] = self._values[kind, "items", items]
                return self._params[id(value)]
            case str():
                key = "Text", "text", value
            case bool():
                key = "Bool", "integer", int(value)
            case int() if value >= 1 << 63:
                key = "Unsigned", "integer", value - (1 << 64)
            case int():
                key = "Integer", "integer", value
            case float():
                key = "Real", "real", struct.pack("d", value)  # as bits, for -0.0 and NaN
            case tuple():
                key = "Tuple", "items", tuple(map(self._value, value))
            case Dense():
                key = "Constant", "integer", self.constants[value]
            case None:
                key = "Null", "integer", None
            case _:
                raise TypeError(f"{value!r} is not an attribute value")
        return self._values[key]


def _value_table(kind: str, field: str, payload: Any) -> Document:
    return {"kind": kind, field: struct.unpack("d", payload)[0] if kind == "Real" else payload}


def _spec_table(spec: TensorSpec) -> Document:
    table = {"shape": spec.shape, "dtype": spec.dtype, "layout": spec.layout, "space": spec.space}
    if (sharding := spec.sharding) is not None:
        table["sharding"] = sharding._asdict() | {"cores": [c._asdict() for c in sharding.cores]}
    return table


def unpack(program: Document, constant: Callable[[TensorSpec, Document], Dense]) -> Binary:
    """The records of a `Program` table; `constant` makes a value of each `Constant` table."""
    specs = [_spec(table) for table in program["specs"]]
    for spec in specs:
        check_spec(spec)
    constants = [constant(specs[table["spec"]], table) for table in program["constants"]]
    values: list[Any] = []
    _check_expansion(program["values"])
    for table in program["values"]:
        values.append(_value(table, values, constants))
    calls = [
        Call(
            table["op"],
            tuple(None if index == _ABSENT else specs[index] for index in table["inputs"]),
            tuple(specs[index] for index in table["outputs"]),
            values[table["params"]],
            values[table["plan"]],
        )
        for table in program["calls"]
    ]

    def port(table: Document) -> Port:
        spec, attributes = specs[table["spec"]], values[table["attributes"]]
        declared, role = DataType(table["declared"]), Role(table["role"])
        return Port(table["tensor"], spec, declared, table["name"], role, attributes)

    def function(table: Document) -> Function:
        tensors = (None if tensor == _ABSENT else tensor for tensor in table["tensors"])
        instructions = tuple(
            Instruction(
                call := calls[index],
                tuple(islice(tensors, len(call.inputs))),
                tuple(islice(tensors, len(call.outputs))),  # pyright: ignore[reportArgumentType]
                program["locations"][location],
            )
            for index, location in zip(table["calls"], table["locations"], strict=True)
        )
        inputs, outputs = (tuple(map(port, table[side])) for side in ("inputs", "outputs"))
        return Function(table["name"], table["is_public"], inputs, outputs, instructions)

    return Binary(
        from_document(program["system"]),
        tuple(map(function, program["functions"])),
        values[program["settings"]],
        program["mlir"],
    )


def _check_expansion(tables: list[Document]) -> None:
    """Values share their items, so a small file could hold one that takes for ever to hash."""
    sizes: list[int] = []
    depths: list[int] = []
    for table in tables:
        sizes.append(1 + sum(sizes[index] for index in table["items"]))
        depths.append(1 + max((depths[index] for index in table["items"]), default=0))
        require(sizes[-1] <= MAX_EXPANSION, "an attribute is too large")
        require(depths[-1] <= MAX_NESTING, "an attribute is nested too deeply")


def _spec(table: Document) -> TensorSpec:
    sharding = None
    if (shards := table["sharding"]) is not None:
        cores = tuple(CoreRange(**corners) for corners in shards["cores"])
        sharding = Sharding(Scheme(shards["scheme"]), cores, shards["rows"], shards["columns"])
    memory = Memory(Space(table["space"]), sharding) if table["space"] else None
    return TensorSpec(
        tuple(table["shape"]), DataType(table["dtype"]), Layout(table["layout"]), memory
    )


def _value(table: Document, earlier: list[Any], constants: list[Dense]) -> Any:
    items = [earlier[index] for index in table["items"]]
    if table["kind"] in ("Params", "Config"):
        require(all(isinstance(name, str) for name in items[::2]), "a name is not text")
    match table["kind"]:
        case "Null":
            return None
        case "Bool":
            return bool(table["integer"])
        case "Integer":
            return table["integer"]
        case "Unsigned":
            return table["integer"] + (1 << 64)
        case "Real":
            return table["real"]
        case "Text":
            return table["text"]
        case "Constant":
            return constants[table["integer"]]
        case "Tuple":
            return tuple(items)
        case "Params":
            return Params(zip(items[::2], items[1::2], strict=True))
        case "Config":
            fields = dict(zip(items[::2], items[1::2], strict=True))
            return Config(fields.pop("kind"), **fields)
        case kind:
            raise ValueError(f"a value of the unknown kind {kind}")
