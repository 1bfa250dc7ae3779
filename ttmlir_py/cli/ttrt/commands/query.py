import click

from ttmlir_py.api.devices import Backend, attached_system
from ttmlir_py.cli.ttrt.artifacts import DESCRIPTORS
from ttmlir_py.cli.ttrt.session import Session, backend_option, dispatch_option, subcommand
from ttmlir_py.hardware.presets import DEFAULT_PRESET, PRESET_NAMES
from ttmlir_py.reports.summary import system_lines
from ttmlir_py.schemas.descriptors import load_system, save_system
from ttmlir_py.schemas.system_files import to_json


@subcommand
@backend_option
@click.option("--system", metavar="NAME|FILE", help=f"{', '.join(PRESET_NAMES)}, or a descriptor.")
@click.option("--system-desc", is_flag=True, help="Print the whole descriptor, as JSON.")
@click.option("--quiet", is_flag=True, help="Print nothing.")
@dispatch_option
def query(
    session: Session,
    backend: Backend,
    system: str | None,
    system_desc: bool,
    quiet: bool,
    disable_eth_dispatch: bool,
) -> None:
    """Describe a system: its chips, their memory, and the links between them.

    With --save-artifacts, write it as system_desc.ttsys and system_desc.json.
    """
    if backend == "ttnn" and system is not None:
        raise click.UsageError("--backend ttnn asks the attached device, so it takes no --system")
    with session.case(system or ""):
        if backend == "ttnn":
            found = attached_system(eth_dispatch=not disable_eth_dispatch)
        else:
            found = load_system(system or DEFAULT_PRESET)
        if session.save_artifacts:
            for name in DESCRIPTORS:
                save_system(found, session.folder() / name)
        if quiet:
            return
        session.show(to_json(found).rstrip() if system_desc else "\n".join(system_lines(found)))
        if backend == "model" and system is None:
            session.warn("note: this is the default preset; --backend ttnn asks an attached card")
