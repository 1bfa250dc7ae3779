"""The program that a command's argument names, and the functions chosen from it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ttmlir_py.api.devices import Backend
from ttmlir_py.api.program import Program, load
from ttmlir_py.errors import InputError
from ttmlir_py.schemas.records import Function

if TYPE_CHECKING:
    from ttmlir_py.cli.ttrt.flags import PerfFlags, RunFlags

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


def _is_source(file: Path) -> bool:
    return file.suffix.lower() == ".mlir"


def program_in(
    file: Path,
    options: str | None,
    system: str | None,
    backend: Backend = "model",
    eth_dispatch: bool = True,
) -> Program:
    """A binary as it is, or a `.mlir` file compiled for `system` unless `options` name another."""
    if not _is_source(file):
        if options is not None:
            raise InputError("--options is for a .mlir file; this one is already compiled")
        return load(file, backend=backend)
    from ttmlir_py.api.compiling import build, import_model, names_a_system
    from ttmlir_py.passes.options import Options

    parsed = Options.parse(options or "")
    if system is not None and not names_a_system(parsed):
        parsed = parsed._replace(system=system)
    return build(import_model(file), parsed, backend, eth_dispatch=eth_dispatch)


def open_device(
    program: Program,
    file: Path,
    flags: "RunFlags | PerfFlags",
    dry_run: bool,
    op_timeout: float | None = None,
) -> None:
    if flags.trace_region_size:
        settings = program.binary.settings.updated(trace_region_size=flags.trace_region_size)
        program.binary = program.binary._replace(settings=settings)
    # On the `ttnn` backend, the system named for a `.mlir` file is only compiled for.
    is_only_target = flags.backend != "model" and _is_source(file)
    program.open(
        None if is_only_target else flags.system,
        dry_run=dry_run,
        op_timeout=op_timeout,
        eth_dispatch=not flags.disable_eth_dispatch,
        check_fit=not flags.ignore_version,
    )


def chosen_functions(program: Program, choice: str) -> dict[int, Function]:
    functions = dict(enumerate(program.functions.values()))
    chosen = {n: each for n, each in functions.items() if choice in ("all", str(n), each.name)}
    if not chosen:
        listed = ", ".join(f"{n} ({each.name})" for n, each in functions.items())
        raise InputError(f"there is no program '{choice}', only {listed}")
    return chosen
