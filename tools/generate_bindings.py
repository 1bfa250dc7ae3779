"""Writes ttmlir_py/schemas/generated/ from the `.fbs` files. Needs `flatc` on PATH.

flatc parses and checks each schema; its reflection data becomes a module of `schemas.flat` types.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ttmlir_py.schemas.flat import Reader, Scalar, String, Table, Vector

SCHEMAS = Path(__file__).resolve().parent.parent / "ttmlir_py" / "schemas"


class Index(Scalar):
    """A type's place in `objects` or `enums`, if it has one."""

    def absent(self) -> None:
        return None


# The leading fields of flatc's own reflection.fbs.
TYPE = Table(base=Scalar("b"), element=Scalar("b"), number=Index("i"))
FIELD = Table(name=String(), type=TYPE, id=Scalar("H"))
OBJECT = Table(name=String(), fields=Vector(FIELD), is_struct=Scalar("?"))
ENUM = Table(name=String(), values=Vector(Table(name=String(), value=Scalar("q"))))
SCHEMA = Table(objects=Vector(OBJECT), enums=Vector(ENUM), identifier=String())
SCALARS = dict(enumerate("?bBhHiIqQfd", start=2))
STRING, VECTOR, TABLE_OR_STRUCT = 13, 14, 15


def reflect(schema: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["flatc", "--binary", "--schema", "-o", folder, schema], check=True)
        return SCHEMA.read(Reader(Path(folder, f"{schema.stem}.bfbs").read_bytes()), 0)


def bindings(path: Path) -> str:
    """A module that defines each type after those that it uses."""
    schema = reflect(path)
    definitions: dict[str, str] = {}

    def define(entry: dict[str, Any], constructor: str, arguments: list[str]) -> str:
        name = entry["name"].rpartition(".")[2]
        lines = "".join(f"    {argument},\n" for argument in arguments)
        definitions.setdefault(name, f"{name} = flat.{constructor}(\n{lines})\n")
        return name

    def record(entry: dict[str, Any]) -> str:
        fields = sorted(entry["fields"], key=lambda field: field["id"])
        arguments = [f"{field['name']}={spell(**field['type'])}" for field in fields]
        return define(entry, "Struct" if entry["is_struct"] else "Table", arguments)

    def spell(base: int, element: int, number: int | None) -> str:
        if base == VECTOR:
            return f"flat.Vector({spell(element, 0, number)})"
        if base == STRING:
            return "flat.String()"
        if base == TABLE_OR_STRUCT:
            return record(schema["objects"][number])
        scalar = f'flat.Scalar("{SCALARS[base]}")'
        if number is None:
            return scalar
        enum = schema["enums"][number]
        return define(
            enum, "Enum", [scalar, *(f"{v['name']}={v['value']}" for v in enum["values"])]
        )

    for entry in schema["objects"]:
        record(entry)
    header = (
        f'"""Generated from {path.name} by tools/generate_bindings.py. Do not edit."""\n\n'
        f'from ttmlir_py.schemas import flat\n\nIDENTIFIER = b"{schema["identifier"]}"\n'
    )
    return "\n".join([header, *definitions.values()])


def main() -> None:
    if shutil.which("flatc") is None:
        sys.exit("flatc is not on PATH; conda-forge's `flatbuffers` package has it")
    for path in SCHEMAS.glob("*.fbs"):
        (SCHEMAS / "generated" / f"{path.stem}.py").write_text(bindings(path))


if __name__ == "__main__":
    main()
