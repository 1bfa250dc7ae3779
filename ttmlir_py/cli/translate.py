"""`ttmlir-translate`: TTNN text to a binary, or to a Python script."""

import sys

import click

from ttmlir_py.cli.compiler import MLIRCommand, output_option, read_input
from ttmlir_py.cli.output import STANDARD_STREAM, open_output
from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.passes.translate import translate
from ttmlir_py.passes.verify_memory import verify_memory


@click.command(cls=MLIRCommand)
@click.argument("file", default=STANDARD_STREAM)
@output_option
@click.option("--ttnn-to-flatbuffer", is_flag=True, help="Write a .ttnn binary for ttrt.")
@click.option("--ttnn-to-python", is_flag=True, help="Write a standalone script that calls ttnn.")
@click.option("--no-verify-memory", is_flag=True, help="Accept a program that does not fit.")
@click.version_option(package_name="ttmlir-py")
def main(
    file: str, output: str, ttnn_to_flatbuffer: bool, ttnn_to_python: bool, no_verify_memory: bool
) -> None:
    """Translate the TTNN program in FILE, or on standard input, after checking that it fits.

    \b
    ttmlir-translate --ttnn-to-flatbuffer ttnn.mlir -o out.ttnn
    """
    if ttnn_to_flatbuffer == ttnn_to_python:
        raise click.UsageError("give one of --ttnn-to-flatbuffer and --ttnn-to-python")
    if ttnn_to_flatbuffer and output == STANDARD_STREAM and sys.stdout.isatty():
        raise click.UsageError("a binary is not written to a terminal; give -o FILE")
    binary = translate(parse_module(*read_input(file)))
    if not no_verify_memory:
        verify_memory(binary)
    with open_output(output) as stream:
        if ttnn_to_python:
            from ttmlir_py.runtime.vendor.script import python_script

            stream.write(python_script(binary).encode())
        else:
            from ttmlir_py.schemas.binary import write_binary

            write_binary(binary, stream)
