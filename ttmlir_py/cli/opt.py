"""`ttmlir-opt`: reads MLIR, runs passes in the order given, and writes MLIR."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import click
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ttmlir_py.cli.compiler import MLIRCommand, output_option, read_input
from ttmlir_py.cli.output import STANDARD_STREAM, open_output
from ttmlir_py.dialects.diagnostics import Diagnostic, Source, SourceError
from ttmlir_py.dialects.parser import is_blank, normalized, parse_module
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.verifier import verify
from ttmlir_py.passes.registry import (
    STABLEHLO_PIPELINES,
    Request,
    build_passes,
    run_passes,
    summaries,
)

_SPLIT = "// -----"
_SPLIT_LINE = re.compile(rf"^[ \t]*{_SPLIT}[ \t]*$", re.MULTILINE)


class OptCommand(MLIRCommand):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Pipelines and passes"):
            formatter.write_dl([(f"--{name}", text) for name, text in summaries().items()])


@click.command(cls=OptCommand, context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--PASS[=OPTIONS]]... [FILE]"
)
@output_option
@click.option("--split-input-file", is_flag=True, help=f"Treat the parts between '{_SPLIT}' apart.")
@click.option("--verify-diagnostics", is_flag=True, help="Check 'expected-error' comments.")
@click.option("--verify-each", is_flag=True, help="Verify the module after each pass.")
@click.option("--mlir-print-ir-after-all", is_flag=True, help="Print to stderr after each pass.")
@click.option("--mlir-print-debuginfo", is_flag=True, help="Print every op's location.")
@click.option("--mlir-print-local-scope", is_flag=True, help="Print no aliases.")
@click.option("--mlir-elide-elementsattrs-if-larger", type=int, help="Omit longer constants.")
@click.version_option(package_name="ttmlir-py")
def main(
    arguments: Sequence[str],
    output: str,
    split_input_file: bool,
    verify_diagnostics: bool,
    verify_each: bool,
    mlir_print_ir_after_all: bool,
    mlir_print_debuginfo: bool,
    mlir_print_local_scope: bool,
    mlir_elide_elementsattrs_if_larger: int | None,
) -> None:
    """Run passes on FILE, or on standard input, in the order given.

    \b
    ttmlir-opt --ttir-to-ttnn-backend-pipeline="system=p150" in.mlir -o ttnn.mlir
    """
    requests, path = _read_arguments(arguments)
    passes = build_passes(requests)
    parse = _reader(requests)
    text, name = read_input(path)
    show = partial(
        print_module,
        all_locations=mlir_print_debuginfo,
        aliases=not mlir_print_local_scope,
        elide_above=mlir_elide_elementsattrs_if_larger,
    )

    def after_pass(module: ModuleOp, step: ModulePass) -> None:
        if mlir_print_ir_after_all:
            click.echo(f"{_SPLIT}// IR Dump After {step.name} //----- //\n{show(module)}", err=True)
        if verify_each:
            verify(module)

    results: list[str] = []
    failures: list[Diagnostic] = []
    for part in _split(text) if split_input_file else [text]:
        errors: Sequence[Diagnostic] = ()
        try:
            module = parse(part, name)
            run_passes(module, passes, partial(after_pass, module))
            results.append(show(module))
        except SourceError as error:
            errors = error.diagnostics
        if verify_diagnostics:
            from ttmlir_py.cli.expected import unmet_expectations

            errors = unmet_expectations(Source(name, part), errors)
        failures += errors
    if failures:
        raise SourceError(failures)
    with open_output(output) as stream:
        stream.write(f"{_SPLIT}\n".join(results).encode())


def _read_arguments(arguments: Sequence[str]) -> tuple[list[Request], str]:
    flags = [word for word in arguments if word.startswith("-") and word != STANDARD_STREAM]
    paths = [word for word in arguments if word not in flags]
    if len(paths) > 1:
        raise click.UsageError(
            f"expected one input file, but got {', '.join(paths)}. "
            'A pass takes its options in one string: --PASS="a=1 b=2".'
        )
    requests = [Request(*flag.lstrip("-").split("=", 1)) for flag in flags]
    return requests, paths[0] if paths else STANDARD_STREAM


def _reader(requests: Sequence[Request]) -> Callable[[str, str], ModuleOp]:
    if not any(request.name in STABLEHLO_PIPELINES for request in requests):
        return parse_module
    from ttmlir_py.frontends.stablehlo import import_stablehlo

    return import_stablehlo


def _split(text: str) -> Iterator[str]:
    """Each part starts with blank lines, so that its line numbers are the file's."""
    lines = 0
    for part in _SPLIT_LINE.split(normalized(text)):
        if not is_blank(part):
            yield "\n" * lines + part
        lines += part.count("\n")
