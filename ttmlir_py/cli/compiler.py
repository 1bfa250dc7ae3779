"""What `ttmlir-opt` and `ttmlir-translate` share: MLIR's spelling of flags, and piping."""

import re
import sys

import click

from ttmlir_py.cli.output import STANDARD_STREAM
from ttmlir_py.dialects.parser import read_stream, read_text

_SINGLE_DASH = re.compile(r"-(?=[a-z][\w-]{2,}(=|$))")


class MLIRCommand(click.Command):
    """As in LLVM's tools, a long flag may have one dash, and `-o` may be followed by `=`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(map(_respelt, args)))


def _respelt(argument: str) -> str:
    if argument == "-h":
        return "--help"
    if argument.startswith("-o="):
        return "--output" + argument.removeprefix("-o")
    return f"-{argument}" if _SINGLE_DASH.match(argument) else argument


output_option = click.option(
    "-o",
    "--output",
    default=STANDARD_STREAM,
    metavar="FILE",
    help="Write here, not to standard output.",
)


def read_input(path: str) -> tuple[str, str]:
    """The text, and its name for messages."""
    if path != STANDARD_STREAM:
        return read_text(path), path
    return read_stream(sys.stdin.buffer, "<stdin>"), "<stdin>"
