from pathlib import Path

import click

from ttmlir_py.cli.output import STANDARD_STREAM, open_output
from ttmlir_py.cli.ttrt.programs import (
    chosen_functions,
    function_option,
    options_option,
    program_in,
    system_option,
)
from ttmlir_py.reports.page import render_page
from ttmlir_py.reports.profile import profile


@click.command()
@click.argument("path", metavar="BINARY|MLIR", type=Path)
@click.option("-o", "--output", metavar="FILE", default="report.html", show_default=True)
@options_option
@system_option
@function_option
def report(
    path: Path, output: str, options: str | None, system: str | None, program_index: str
) -> None:
    """Write a page that shows memory, time and strategy for each op. It runs nothing."""
    with program_in(path, options, system) as program:
        functions = chosen_functions(program, program_index).values()
        program.open(system, dry_run=True)
        profiles = [profile(program.binary, each, program.system) for each in functions]
    page = render_page(path.name, profiles)
    with open_output(output) as stream:
        stream.write(page.encode(errors="replace"))
    if output != STANDARD_STREAM:
        click.echo(f"wrote {click.format_filename(output)}")
