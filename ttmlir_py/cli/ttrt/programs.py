"""The program that a command's argument names, and the functions chosen from it."""

from pathlib import Path

import click

from ttmlir_py.api.devices import Backend
from ttmlir_py.api.program import Program, load
from ttmlir_py.errors import InputError
from ttmlir_py.schemas.records import Function

options_option = click.option(
    "--options", metavar='"KEY=VALUE ..."', help="Pipeline options for a .mlir file."
)
system_option = click.option(
    "--system", metavar="NAME|FILE", help="The system to model, and to compile for."
)
function_option = click.option(
    "--program-index",
    "--function",
    metavar="N|NAME",
    default="all",
    help="One public function. [default: all]",
)


def program_in(
    file: Path,
    options: str | None,
    system: str | None,
    backend: Backend = "model",
    eth_dispatch: bool = True,
) -> Program:
    """A binary as it is, or a `.mlir` file compiled for `system` unless `options` name another."""
    if file.suffix != ".mlir":
        if options is not None:
            raise InputError("--options is for a .mlir file; this one is already compiled")
        return load(file, backend=backend)
    from ttmlir_py.api.compiling import build, import_model, names_a_system
    from ttmlir_py.passes.options import Options

    parsed = Options.parse(options or "")
    if system is not None and not names_a_system(parsed):
        parsed = parsed._replace(system=system)
    return build(import_model(file), parsed, backend, eth_dispatch=eth_dispatch)


def system_to_model(file: Path, system: str | None, backend: Backend) -> str | None:
    """On the `ttnn` backend, the system named for a `.mlir` file is only compiled for."""
    return None if backend != "model" and file.suffix == ".mlir" else system


def chosen_functions(program: Program, choice: str) -> dict[int, Function]:
    functions = dict(enumerate(program.functions.values()))
    chosen = {n: each for n, each in functions.items() if choice in ("all", str(n), each.name)}
    if not chosen:
        listed = ", ".join(f"{n} ({each.name})" for n, each in functions.items())
        raise InputError(f"there is no program '{choice}', only {listed}")
    return chosen
