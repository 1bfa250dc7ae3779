"""Passes and pipelines by name. Passes are found in this package, so no list of them is kept."""

import importlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects import ttcore
from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.passes.options import DEFAULTS, Options, split_options
from ttmlir_py.spelling import suggestion

LOAD_SYSTEM = "ttir-load-system-desc"
STABLEHLO_PIPELINES = ("stablehlo-pipeline", "stablehlo-to-ttir-pipeline")
_REGISTER_DEVICE = "ttcore-register-device"
_TAKE_TTIR = ("ttir-", "convert-ttir-", "canonicalize", "ttnn-fusing")
"""How the names of the passes that work before planning begin."""


class Request(NamedTuple):
    """A pass or a pipeline, and its options as text."""

    name: str
    options: str = ""


def _backend(options: Options) -> Sequence[ModulePass]:
    """Compiles TTIR to TTNN that is planned to fit the system."""
    from ttmlir_py.passes.pipelines import backend_passes

    return backend_passes(options)


def _nothing(options: Options) -> Sequence[ModulePass]:
    """Does nothing: upstream's scripts name this step, which is not needed here."""
    return ()


def _from_stablehlo(options: Options) -> Sequence[ModulePass]:
    """Converts StableHLO to TTIR as the input is read, before any pass runs."""
    from ttmlir_py.passes.devices import PopulateArgumentTypes

    plain = DEFAULTS._replace(argument_types=options.argument_types)
    if options not in (plain, plain._replace(mesh_shape=(1, 1))):
        raise InputError(
            "the StableHLO pipelines take only argument-types; "
            "give the other options to --ttir-to-ttnn-backend-pipeline"
        )
    return [PopulateArgumentTypes(options)]


PIPELINES: dict[str, Callable[[Options], Sequence[ModulePass]]] = {
    **dict.fromkeys(STABLEHLO_PIPELINES, _from_stablehlo),
    "ttir-to-ttnn-backend-pipeline": _backend,
    "ttir-to-ttnn-runtime-pipeline": _backend,
    "ttir-to-ttnn-common-pipeline": _backend,
    "ttnn-common-to-runtime-pipeline": _nothing,
    "ttcore-mark-functions-as-forward": _nothing,
}

_ABSENT = {
    ("emitc-pipeline",): "there is no C++ back end",
    ("emitpy-pipeline",): "use ttmlir-translate --ttnn-to-python",
    ("ttmetal-pipeline",): "there is no back end that generates kernels",
    ("ttnn-layout", "ttnn-workaround", "ttir-decomposition", "wrap-device-module"): (
        "its work is part of --ttir-to-ttnn-backend-pipeline"
    ),
}
"""Upstream's passes and pipelines that are not here, by how their names end."""


def pass_classes(name: str = "ttmlir_py.passes") -> Iterator[type[ModulePass]]:
    """Imports module by module, the larger subpackages last, so that a search may stop early."""
    import pkgutil

    module = importlib.import_module(name)
    for member in vars(module).values():
        is_own = isinstance(member, type) and member.__module__ == name
        if is_own and ModulePass in member.__mro__ and hasattr(member, "name"):
            yield member
    children = pkgutil.iter_modules(getattr(module, "__path__", []))
    for child in sorted(children, key=lambda child: child.ispkg):
        yield from pass_classes(f"{name}.{child.name}")


def summaries() -> dict[str, str]:
    """The first line of each pipeline's and each pass's description."""
    entries = PIPELINES | {cls.name: cls for cls in pass_classes()}
    lines = {
        name: (inspect.getdoc(entry) or "").partition("\n")[0] for name, entry in entries.items()
    }
    return lines | {LOAD_SYSTEM: "Loads the descriptor at path=FILE, for all the passes given."}


def build_passes(requests: Sequence[Request]) -> list[ModulePass]:
    """A descriptor that any request loads applies to all, so nothing is planned for another."""
    path = ""
    for request in requests:
        if request.name == LOAD_SYSTEM:
            path = _loaded_path(request.options)
    passes: list[ModulePass] = []
    for name, text in requests:
        if name == LOAD_SYSTEM:
            name, text = _REGISTER_DEVICE, ""
        takes_path = path and name not in STABLEHLO_PIPELINES
        passes += _build(name, text, {"system": "", "system_desc_path": path} if takes_path else {})
    return passes


def _loaded_path(text: str) -> str:
    pairs = dict(split_options(text))
    if pairs.keys() != {"path"} or not pairs["path"]:
        raise InputError(f"--{LOAD_SYSTEM} takes one option, path=FILE")
    return pairs["path"]


def _build(name: str, text: str, overrides: dict[str, str]) -> Sequence[ModulePass]:
    if name in PIPELINES:
        return PIPELINES[name](Options.parse(text)._replace(**overrides))
    cls = next((cls for cls in pass_classes() if cls.name == name), None)
    if cls is None:
        for endings, reason in _ABSENT.items():
            if name.endswith(endings):
                raise InputError(f"--{name} is not supported: {reason}")
        raise InputError(f"unknown pass or flag '{name}'{suggestion(name, summaries())}")
    if "options" in inspect.signature(cls).parameters:
        arguments = {"options": Options.parse(text)._replace(**overrides)}
        return [cls(**arguments)]
    if text.strip():
        raise InputError(f"--{name} takes no options")
    return [cls()]


def run_passes(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    after_each: Callable[[ModulePass], None] | None = None,
) -> None:
    context = Context()
    for step in passes:
        if step.name.startswith(_TAKE_TTIR) and ttcore.is_planned(module):
            raise CompileError(f"the program is TTNN already, but --{step.name} takes TTIR")
        try:
            step.apply(context, module)
        except VerifyException as error:
            raise CompileError(f"--{step.name} cannot rewrite the program: {error}") from None
        if after_each is not None:
            after_each(step)
