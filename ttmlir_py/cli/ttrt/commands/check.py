import click

from ttmlir_py.api.binaries import open_binary
from ttmlir_py.api.devices import Backend, attached_system
from ttmlir_py.cli.ttrt.session import Session, backend_option, files_in, subcommand
from ttmlir_py.hardware.system import System
from ttmlir_py.reports.summary import system_name
from ttmlir_py.schemas.descriptors import load_system
from ttmlir_py.schemas.fit import FitError, check_fit, usage
from ttmlir_py.schemas.records import Binary


@subcommand
@click.argument("path", metavar="BINARY|DIR")
@click.option(
    "--system-desc",
    "--system",
    metavar="NAME|FILE|DIR",
    help="A preset, a descriptor, or a folder of them. [default: the binary's own]",
)
@backend_option
def check(session: Session, path: str, system_desc: str | None, backend: Backend) -> None:
    """Check that a binary is undamaged and fits a system, without running it.

    It fits any system of its architecture that has the chips, cores and memory that it needs.
    """
    systems: dict[str, System | None] = {"": None}
    if system_desc is not None:
        systems = {str(file): load_system(str(file)) for file in files_in(system_desc, ".ttsys")}
    elif backend == "ttnn":
        systems = {"the attached device": attached_system()}
    for file in files_in(path, ".ttnn"):
        binary = None
        for name, system in systems.items():
            with session.case(file, system_desc=name):
                binary = binary or open_binary(file, check_constants=True)
                _check(binary, system or binary.system, name if len(systems) > 1 else "")
                name = name or f"{system_name(binary.system)}, for which it was compiled"
                session.say(f"PASS: {file} fits {name}")


def _check(binary: Binary, system: System, name: str) -> None:
    """`name` tells the system from others, if there are several."""
    try:
        check_fit(binary, system)
        for function in binary.public_functions:
            usage(binary, function, system)
    except FitError as error:
        raise FitError(f"on {name}, " * bool(name) + error.message, error.location) from None
