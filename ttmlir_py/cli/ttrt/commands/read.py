import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ttmlir_py.api.binaries import open_binary
from ttmlir_py.cli.ttrt.session import Session, files_in, subcommand
from ttmlir_py.errors import InputError
from ttmlir_py.schemas.binary import FORMAT_VERSION
from ttmlir_py.schemas.descriptors import load_system
from ttmlir_py.schemas.records import Binary, Port
from ttmlir_py.schemas.system_files import to_document, to_root


def _port(port: Port) -> dict[str, Any]:
    shape, dtype, layout, _ = port.spec
    held = {"data_type": dtype, "layout": layout, "memory_space": port.spec.space}
    return {"name": port.name, "role": port.role, "shape": shape, "type": port.declared, **held}


def _ports(side: str) -> Callable[[Binary], Any]:
    return lambda binary: [
        {function.name: [_port(port) for port in getattr(function, side)]}
        for function in binary.public_functions
    ]


def _op_stats(binary: Binary) -> dict[str, dict[str, int]]:
    return {
        function.name: dict(Counter(step.call.op for step in function.instructions).most_common())
        for function in binary.functions
    }


SECTIONS: dict[str, Callable[[Binary], Any]] = {
    "version": lambda _: {"format_version": FORMAT_VERSION},
    "system_desc": lambda binary: to_document(binary.system),
    "settings": lambda binary: binary.settings,
    "inputs": _ports("inputs"),
    "outputs": _ports("outputs"),
    "op_stats": _op_stats,
    "mlir": lambda binary: {"name": "ttnn", "source": binary.mlir},
}
_DESCRIPTOR_SECTIONS = ("all", "version", "system_desc")


def _section(file: Path, section: str) -> Any:
    if file.suffix in (".ttsys", ".json"):
        if section not in _DESCRIPTOR_SECTIONS:
            raise InputError(f"a descriptor has no section {section}", str(file))
        root = to_root(load_system(file))
        return root if section == "all" else root[section]
    binary = open_binary(file)
    if section == "all":
        return {name: part(binary) for name, part in SECTIONS.items()}
    return SECTIONS[section](binary)


@subcommand
@click.argument("path", metavar="BINARY|DESCRIPTOR|DIR")
@click.option("--section", type=click.Choice(["all", *SECTIONS]), default="all", show_default=True)
@click.option("--read-file", metavar="FILE", help="[default: read_sections.json]")
@click.option("--ignore-version", is_flag=True, expose_value=False, hidden=True)
def read(session: Session, path: str, section: str, read_file: str | None) -> None:
    """Print a section of a binary or a descriptor as JSON; `mlir` is printed as text."""
    sections = []
    suffixes = [".ttnn", ".ttsys"] if section in _DESCRIPTOR_SECTIONS else [".ttnn"]
    for file in files_in(path, *suffixes):
        with session.case(file):
            part = _section(file, section)
            sections.append([part])  # nested as in upstream's file
            session.show(part["source"] if section == "mlir" else json.dumps(part, indent=2))
    if read_file != "":
        session.write(read_file, "read_sections.json", json.dumps(sections, indent=2) + "\n")
