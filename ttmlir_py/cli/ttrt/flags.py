"""The flags of `ttrt run` and `ttrt perf`, declared once as the fields of a record."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, get_type_hints

import click

from ttmlir_py.api.devices import Backend
from ttmlir_py.cli.ttrt.programs import function_option, options_option, system_option
from ttmlir_py.cli.ttrt.session import backend_option, dispatch_option
from ttmlir_py.reports.upstream_files import FILTERS


def _file(name: str, help: str, metavar: str = "FILE") -> Any:
    return click.option(name, metavar=metavar, help=help)


def _switch(name: str, help: str) -> Any:
    return click.option(name, is_flag=True, help=help)


def _not_negative(text: str) -> float:
    if not float(text) >= 0:  # NaN too, with which no comparison could fail
        raise ValueError(f"{text} is not a number from 0 up")
    return float(text)


def _number(name: str, help: str, default: float | None = None) -> Any:
    return click.option(name, type=_not_negative, metavar="X", default=default, help=help)


def _count(name: str, help: str, default: int | None = None, least: int = 0) -> Any:
    return click.option(name, type=click.IntRange(least), metavar="N", default=default, help=help)


def _filters(text: str) -> list[str]:
    names = text.split(",") if text else []
    if not FILTERS.keys() >= set(names):
        raise ValueError(f"only {' and '.join(FILTERS)} can be left out")
    return names


_PATH = click.argument("path", metavar="BINARY|MLIR|DIR")
_IGNORE_VERSION = _switch("--ignore-version", "Go on without the fit check.")
_MEMORY = _switch("--memory", "Write the allocators' state after each op, as an artifact.")
_TRACE_REGION_SIZE = _count("--trace-region-size", "Bytes of DRAM set aside for traces (ttnn).", 0)


class PerfFlags(NamedTuple):
    path: Annotated[str, _PATH]
    options: Annotated[str | None, options_option]
    system: Annotated[str | None, system_option]
    program_index: Annotated[str, function_option]
    show_once: Annotated[bool, _switch("--show-once", "List the work that runs once, too.")]
    filter: Annotated[
        list[str],
        click.option(
            "--filter",
            type=_filters,
            default="",
            metavar="KIND,...",
            help=f"Leave out of the CSV: {', '.join(FILTERS)}.",
        ),
    ]
    memory: Annotated[bool, _MEMORY]
    backend: Annotated[Backend, backend_option]
    loops: Annotated[int, _count("--loops", "Timed runs (ttnn).", default=1, least=1)]
    disable_eth_dispatch: Annotated[bool, dispatch_option]
    ignore_version: Annotated[bool, _IGNORE_VERSION]
    host_only: Annotated[bool, _switch("--host-only", "Accepted: all times are the host's.")]
    benchmark: Annotated[bool, _switch("--benchmark", "Accepted: timed runs always warm up.")]
    trace_region_size: Annotated[int, _TRACE_REGION_SIZE]
    enable_golden: Annotated[bool, click.option("--enable-golden", is_flag=True, hidden=True)]

    def check(self) -> None:
        if self.enable_golden:
            raise click.UsageError("perf compares no values; use ttrt run --enable-golden")


class RunFlags(NamedTuple):
    path: Annotated[str, _PATH]
    inputs: Annotated[
        str | None, _file("--inputs", "Arguments: an .npz in order, or .safetensors by name.")
    ]
    outputs: Annotated[str | None, _file("--outputs", "An .npz for the results, bf16 as float32.")]
    options: Annotated[str | None, options_option]
    system: Annotated[str | None, system_option]
    backend: Annotated[Backend, backend_option]
    dry_run: Annotated[bool, _switch("--dry-run", "Allocate and check, but compute nothing.")]
    op_timeout: Annotated[
        float | None,
        _number("--op-timeout", "Seconds until an op counts as hung (ttnn)."),
    ]
    disable_eth_dispatch: Annotated[bool, dispatch_option]
    ignore_version: Annotated[bool, _IGNORE_VERSION]
    memory: Annotated[bool, _MEMORY]
    check_memory_leak: Annotated[
        bool, _switch("--check-memory-leak", "Require that each tensor is freed or returned.")
    ]
    trace_region_size: Annotated[int, _TRACE_REGION_SIZE]

    program_index: Annotated[str, function_option]
    loops: Annotated[int, _count("--loops", "Runs of each function.", default=1, least=1)]
    benchmark: Annotated[bool, _switch("--benchmark", "Warm up with one more run.")]
    init: Annotated[
        str | None,
        click.option(
            "--init",
            type=click.Choice(["randn", "arange", "zeros", "ones"]),
            help="Generated arguments. [default: randn]",
        ),
    ]
    seed: Annotated[int, _count("--seed", "Seed of the generated arguments.", default=0)]
    print_input_output_tensors: Annotated[
        bool, _switch("--print-input-output-tensors", "Print the arguments and the results.")
    ]

    reference: Annotated[str | None, _file("--reference", "TTIR to compare the results with.")]
    enable_golden: Annotated[
        bool, _switch("--enable-golden", "Compare with the .mlir file itself.")
    ]
    tolerance: Annotated[
        float | None, _number("--tolerance", "Relative RMS error allowed. [default: by type]")
    ]
    reproducer: Annotated[
        str | None, _file("--reproducer", "Write the first wrong op and its operands.", "DIR")
    ]
    dump_intermediates: Annotated[
        str | None, _file("--dump-intermediates", "Write every op's result.", "DIR")
    ]
    pcc: Annotated[float | None, _number("--pcc", "Also require this correlation.")]
    rtol_allclose: Annotated[
        float | None, _number("--rtol-allclose", "Also compare each element: relative tolerance.")
    ]
    atol_allclose: Annotated[
        float | None, _number("--atol-allclose", "Also compare each element: absolute tolerance.")
    ]
    golden_diff_topk: Annotated[
        int | None, _count("--golden-diff-topk", "Show the worst elements of each result.")
    ]
    save_golden_tensors: Annotated[
        bool, _switch("--save-golden-tensors", "Save the reference's results as artifacts.")
    ]
    identity: Annotated[bool, _switch("--identity", "Require results equal to the arguments.")]
    rtol: Annotated[float, _number("--rtol", "Relative tolerance of --identity.", default=1e-5)]
    atol: Annotated[float, _number("--atol", "Absolute tolerance of --identity.", default=1e-8)]
    non_zero: Annotated[bool, _switch("--non-zero", "Require results that are not all zero.")]

    @property
    def compares(self) -> bool:
        return self.enable_golden or self.reference is not None

    def check(self) -> None:
        """Refuses flags that contradict each other, or that would be silently ignored."""
        if self.outputs is not None and self.outputs.endswith(_OTHER_FORMATS):
            raise click.UsageError(f"--outputs writes an .npz, so cannot be named {self.outputs}")
        for holds, others, reason in (
            (self.dry_run, _NEED_VALUES, "needs values, which --dry-run does not compute"),
            (not self.compares, _NEED_REFERENCE, "needs --reference or --enable-golden"),
            (self.inputs is not None, ["init"], "cannot be given with --inputs"),
        ):
            for name in others:
                if holds and (value := getattr(self, name)) is not None and value is not False:
                    raise click.UsageError(f"--{name.replace('_', '-')} {reason}")


_OTHER_FORMATS = (".npy", ".pt", ".safetensors", ".ttnn", ".mlir")
_NEED_VALUES = ("outputs", "reference", "enable_golden", "identity", "non_zero")
_NEED_REFERENCE = (
    *("tolerance", "reproducer", "dump_intermediates", "save_golden_tensors"),
    *("pcc", "rtol_allclose", "atol_allclose", "golden_diff_topk"),
)


def flags_of(record: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Decorator that gives a command a parameter for each field of the record."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        for hint in reversed(get_type_hints(record, include_extras=True).values()):
            function = hint.__metadata__[0](function)
        return function

    return decorate
