"""The `.ttsys` and JSON forms of a descriptor: one document, in two encodings."""

import json
import struct
from typing import Any

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.presets import TYPICAL_CHIPS
from ttmlir_py.hardware.system import (
    DATA_TYPES,
    Arch,
    Capability,
    Channel,
    Chip,
    ChipCoord,
    Cpu,
    Dim2d,
    System,
    check_system,
)
from ttmlir_py.schemas import flat
from ttmlir_py.schemas.generated import system_desc as schema

Document = dict[str, Any]

# Upstream's tools refuse a descriptor that does not carry the hash of their schema.
_HEADER = {
    "version": {"major": 0, "minor": 0, "patch": 0},
    "schema_hash": "f0b54f1568f8f39c9910f4e652cd40fa551fdb1bf4172fab3710429031c23159",
    "ttmlir_git_hash": "unknown",
    "product_identifier": "unknown",
}
_REQUIRED = ("grid_size", "l1_size")
_RETIRED = {"chip_physical_cores", "chip_physical_helper_cores", "dst_register_size_tiles"}
_ARCHES = {arch.capitalize(): arch for arch in Arch}
_DATA_TYPES = dict(zip(schema.DataType.codes, DATA_TYPES, strict=True))
_DATA_TYPE_NAMES = dict(zip(DATA_TYPES, schema.DataType.codes, strict=True))
_OLD_HOST_MMIO = 2


def is_ttsys(data: bytes) -> bool:
    return data[flat.IDENTIFIER] == schema.IDENTIFIER


def to_ttsys(system: System) -> bytes:
    return flat.encode(schema.SystemDescRoot, schema.IDENTIFIER, to_root(system))


def from_ttsys(data: bytes) -> System:
    root = {}
    try:
        root = flat.decode(schema.SystemDescRoot, data)
        return from_document(root["system_desc"])
    except flat.Malformed as error:
        problem = f"the descriptor is damaged: {error}"
    except InputError as error:
        problem = error.message
    if root.get("schema_hash") not in (None, _HEADER["schema_hash"]):
        problem += "; the file has another version's schema, so query the system again or use JSON"
    raise InputError(problem)


def to_json(system: System) -> str:
    return json.dumps(to_root(system), indent=2) + "\n"


def from_json(data: bytes) -> System:
    """Reads upstream's JSON: a whole root or only its `system_desc`, of today or older."""
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        place = f":{error.lineno}:{error.colno}"
        raise InputError(f"neither a .ttsys nor JSON: {error.msg}", place) from None
    except (ValueError, RecursionError):
        raise InputError("the file is neither a .ttsys nor a descriptor in JSON") from None
    if isinstance(document, dict):
        document = document.get("system_desc", document)
    return from_document(document)


def to_root(system: System) -> Document:
    return {**_HEADER, "system_desc": to_document(system)}


def to_document(system: System) -> Document:
    """The `SystemDesc` table. Its structs and `ChipDesc` have their records' order of fields."""
    chips = [
        chip._replace(
            arch=chip.arch.capitalize(),
            supported_data_types=[_DATA_TYPE_NAMES[name] for name in chip.supported_data_types],
        )
        for chip in system.chip_descs
    ]
    cpus = [cpu._replace(role=cpu.role.capitalize()) for cpu in system.cpus]
    capabilities = ["HostMMIO" if capability else 0 for capability in system.capabilities]
    spelt = system._replace(cpus=cpus, chip_descs=chips, capabilities=capabilities)
    return _labelled(schema.SystemDesc, spelt)


def _labelled(kind: flat.Type, value: Any) -> Any:
    if isinstance(kind, flat.Table | flat.Struct):
        fields = zip(kind.fields.items(), value, strict=True)
        return {name: _labelled(field, item) for (name, field), item in fields}
    if isinstance(kind, flat.Vector):
        return [_labelled(kind.item, item) for item in value]
    return value


def from_document(document: Any) -> System:
    document = _checked(schema.SystemDesc, document, "system_desc")
    chips = document.get("chip_descs", ())
    system = System(
        cpus=tuple(
            Cpu(cpu.get("role", "Host").lower(), cpu.get("target_triple", ""))
            for cpu in document.get("cpu_descs", ())
        ),
        chip_descs=tuple(map(_chip, chips)),
        chip_desc_indices=document.get("chip_desc_indices", ()),
        capabilities=_capabilities(document.get("chip_capabilities", ()), chips),
        coords=document.get("chip_coords", ()),
        channels=document.get("chip_channels", ()),
    )
    check_system(system)
    return system


def _chip(given: Document) -> Chip:
    """A chip, with its architecture's usual figures for those that the older JSON lacks."""
    for name in _REQUIRED:
        if name not in given:
            raise InputError(f"a chip has no {name}")
    arch = given.get("arch", schema.Arch.absent())
    if arch not in _ARCHES:
        raise InputError(f"the architecture {arch} is not supported, only {' and '.join(_ARCHES)}")
    typical = TYPICAL_CHIPS[_ARCHES[arch]]
    typical = typical._replace(
        dram_unreserved_end=given.get("dram_channel_size", typical.dram_channel_size),
        dram_grid=Dim2d(1, given.get("num_dram_channels", typical.num_dram_channels)),
    )
    chip = Chip(*map(given.get, schema.ChipDesc.fields, typical))
    types = tuple(_DATA_TYPES[name] for name in given.get("supported_data_types", _DATA_TYPES))
    return chip._replace(arch=typical.arch, supported_data_types=types)


def _capabilities(given: tuple[int | str, ...], chips: list[Document]) -> tuple[Capability, ...]:
    """The older JSON has a bit for PCIe below the one for host MMIO."""
    is_older = any(flags in (2, 3) for flags in given) or any(
        "l1_unreserved_base" not in chip for chip in chips
    )
    mask = _OLD_HOST_MMIO if is_older else Capability.HOST_MMIO
    return tuple(
        Capability(bool("HostMMIO" in flags if isinstance(flags, str) else flags & mask))
        for flags in given
    )


_RECORDS: dict[flat.Type, Any] = {
    schema.Dim2d: Dim2d,
    schema.ChipCoord: ChipCoord,
    schema.ChipChannel: Channel,
}
_CAPABILITIES = (0, 1, 2, 3, "HostMMIO", "PCIE", "PCIE HostMMIO")


def _checked(kind: flat.Type, value: Any, path: str) -> Any:
    """`value` if it is of `kind`, with lists as tuples, structs as records and enums as names."""

    def require(holds: bool, expected: str) -> None:
        if not holds:
            found = "missing" if value is None else repr(value)[:40]
            raise InputError(f"{path} is {found}; it must be {expected}")

    if isinstance(kind, flat.Table | flat.Struct):
        require(isinstance(value, dict), "an object")
        if unknown := value.keys() - kind.fields.keys() - _RETIRED:
            raise InputError(f"{path} has the unknown field {min(unknown)[:40]!r}")
        fields = {
            name: _checked(field, value.get(name), f"{path}.{name}")
            for name, field in kind.fields.items()
            if name in value or kind in _RECORDS
        }
        return _RECORDS[kind](*fields.values()) if kind in _RECORDS else fields
    if isinstance(kind, flat.Vector):
        require(isinstance(value, list), "a list")
        return tuple(_checked(kind.item, item, f"{path}[{i}]") for i, item in enumerate(value))
    if kind is schema.ChipCapability:
        require(type(value) in (int, str) and value in _CAPABILITIES, '"HostMMIO" or 0')
    elif isinstance(kind, flat.Enum):
        name = kind.names.get(value) if type(value) is int else value
        require(isinstance(name, str) and name in kind.codes, f"one of {', '.join(kind.codes)}")
        return name
    elif isinstance(kind, flat.Scalar):
        require(type(value) is int and _fits(kind, value), f"an integer of {kind.size * 8} bits")
    else:
        require(isinstance(value, str) and value.isprintable(), "a line of text")
    return value


def _fits(kind: flat.Scalar, value: int) -> bool:
    try:
        kind.pack(value)
    except struct.error:
        return False
    return value >= 0
