"""`ttrt`: runs and inspects binaries. Each subcommand is a module, imported only when chosen."""

import pkgutil
from importlib import import_module

import click

_PACKAGE = f"{__name__}.commands"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(import_module(_PACKAGE).__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"{_PACKAGE}.{cmd_name}"), cmd_name)


@click.group("ttrt", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ttmlir-py")
def main() -> None:
    """Run and inspect compiled programs, on the device model or on Tenstorrent's stack."""
