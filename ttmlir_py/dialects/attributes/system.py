"""`#ttcore.system_desc` as a `System`, and the attributes that describe meshes."""

from typing import Any

from xdsl.parser import AttrParser

from ttmlir_py.dialects.attributes.syntax import (
    COUNT,
    STRING,
    SYNTAXES,
    WORD,
    Syntax,
    dimensions,
    enclosed,
    list_of,
    nested,
    sequence,
    struct,
)
from ttmlir_py.errors import InputError
from ttmlir_py.hardware.system import (
    Capability,
    Channel,
    Chip,
    ChipCoord,
    Cpu,
    Dim2d,
    System,
    check_system,
)


def _parse_capability(parser: AttrParser) -> Capability:
    capability = Capability(COUNT.parse(parser))
    if parser.parse_optional_punctuation(":") is not None:
        parser.parse_type()
    return capability


def _channel(first: tuple[int, ...], second: tuple[int, ...]) -> Channel:
    return Channel(first[0], Dim2d(*first[1:]), second[0], Dim2d(*second[1:]))


def _system(*fields: Any) -> System:
    return System(*fields[:5], channels=fields[5] if fields[5:] else ())


def _parse_system(parser: AttrParser) -> System:
    start = parser.pos
    system: System = _SYSTEM.parse(parser)
    try:
        check_system(system)
    except InputError as error:
        parser.raise_error(error.message, start)
    return system


_SIZE = dimensions(2, Dim2d)
_CORES = list_of(enclosed("(", sequence(COUNT, COUNT, build=Dim2d), ")"))
_CPU = struct({"role": WORD, "target_triple": STRING}, Cpu)
_CHIP = struct(
    dict.fromkeys(Chip._fields, COUNT)
    | dict.fromkeys(["grid", "coord_translation_offsets", "dram_grid"], _SIZE)
    | {
        "arch": nested("ttcore.arch"),
        "supported_data_types": list_of(enclosed("<", WORD, ">")),
        "supported_tile_sizes": list_of(_SIZE),
        "dram_bank_to_logical_worker_noc0": _CORES,
        "dram_bank_to_logical_worker_noc1": _CORES,
    },
    Chip,
)
_END = enclosed("[", sequence(COUNT, COUNT, COUNT), "]")
_ENDS = enclosed("<", sequence(_END, _END, build=_channel), ">")
_CHANNEL = Syntax(_ENDS.parse, lambda c: _ENDS.text([(c.chip0, *c.core0), (c.chip1, *c.core1)]))
_SYSTEM = sequence(
    list_of(enclosed("{", _CPU, "}")),
    list_of(enclosed("{", _CHIP, "}")),
    list_of(COUNT),
    list_of(Syntax(_parse_capability, lambda capability: f"{int(capability)} : i32")),
    list_of(dimensions(4, ChipCoord)),
    list_of(_CHANNEL).optional,
    build=_system,
)

SYNTAXES["ttcore.system_desc"] = Syntax(
    _parse_system, lambda system: _SYSTEM.text(system if system.channels else system[:-1])
)
SYNTAXES["ttcore.mesh"] = sequence(STRING, dimensions(), separator=" = ")
SYNTAXES["ttcore.meshes"] = list_of(nested("ttcore.mesh"))
SYNTAXES["ttcore.local_shape"] = enclosed("local_shape = ", Syntax(AttrParser.parse_type, str), "")
