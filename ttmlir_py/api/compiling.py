"""From a model to a program: a front end, the backend pipeline, and translation."""

import gc
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ttmlir_py.api.devices import Backend, attached_system, check_backend, check_device
from ttmlir_py.api.program import Program
from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.parser import parse_module, read_text
from ttmlir_py.errors import InputError
from ttmlir_py.frontends.torch_tensors import is_torch
from ttmlir_py.passes.options import DEFAULTS, Options
from ttmlir_py.passes.pipelines import backend_passes
from ttmlir_py.passes.registry import run_passes
from ttmlir_py.passes.translate import translate
from ttmlir_py.runtime.device import Device
from ttmlir_py.schemas.records import Binary

Source = Callable[[], ModuleOp]
"""Gives a fresh module each time, since passes change the one that they are given."""


def compile(
    model: Any,
    examples: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    backend: Backend = "model",
    device: Device | None = None,
    parameters: Collection[int | str] = (),
    frozen_weights: bool = False,
    **options: Any,
) -> Program:
    """Compiles a model into a program that is planned to fit its system.

    Args:
        model: a PyTorch module, function or `ExportedProgram`, a JAX function, MLIR text (TTIR or
            StableHLO), or the path of a file of it. TTNN that is already planned is taken as is.
        examples: arguments, in order or by name, that give a framework's model its shapes.
        backend: `model` needs no card; `ttnn` is the vendor's stack, on a card, simulator or mock.
        device: another program's `device`, to share it and its weights.
        parameters: a JAX function's arguments, by position or name, that seldom change.
        frozen_weights: a promise that a PyTorch model's weights stay as they are, which saves
            hashing them at each call.
        options: the pipeline's, with underscores: `system="n300"`, `optimization_level=1`. With no
            system named, it is that of `device`, or on the `ttnn` backend the attached one.
    """
    chosen, backend = Options.of(**options), check_backend(backend)
    check_device(device)
    model, examples = _unpack_exported(model, examples)
    is_pytorch = _is_pytorch(model, examples)
    if frozen_weights and not is_pytorch:
        raise InputError("frozen_weights is only for a PyTorch model")
    if callable(model) and not is_pytorch:
        from ttmlir_py.api.jax_programs import JaxProgram
        from ttmlir_py.frontends.stablehlo.tracing import trace as trace_jax

        with collector_paused():
            return JaxProgram(trace_jax(model, examples, parameters), chosen, backend, device)
    if parameters:
        raise InputError("only a JAX function needs to be told its parameters")
    if is_pytorch:
        from ttmlir_py.api.torch_programs import TorchProgram
        from ttmlir_py.frontends.pytorch.tracing import trace

        with collector_paused():
            return TorchProgram(trace(model, examples), chosen, backend, device, frozen_weights)
    return build(import_model(model, examples), chosen, backend, device)


def _unpack_exported(model: Any, examples: Any) -> tuple[Any, Any]:
    """An `ExportedProgram` as a module, by default with the examples that it was exported on."""
    export = sys.modules.get("torch.export")
    if export is None or not isinstance(model, export.ExportedProgram):
        return model, examples
    module = model.module()
    if examples is None and model.example_inputs is not None:
        from ttmlir_py.frontends.pytorch.signatures import Signature

        arguments, named = model.example_inputs
        examples = Signature.of(module).by_name(arguments) | named if named else arguments
    return module, examples


def _is_pytorch(model: Any, examples: Any) -> bool:
    """A module, a method of one, or a function that is given a torch tensor."""
    if sys.modules.get("torch") is None or not callable(model):
        return False
    from ttmlir_py.frontends.pytorch.owners import owner_of
    from ttmlir_py.frontends.pytorch.trees import leaves

    if owner_of(model) is not None:
        return True
    with suppress(InputError):  # JAX takes an object that holds itself as one leaf.
        return any(is_torch(leaf) for _, leaf in leaves(examples))
    return False


def import_model(model: Any, examples: Any = None) -> Source:
    """MLIR text, or a file of it."""
    if isinstance(model, str | os.PathLike):
        if examples is not None:
            raise InputError("MLIR states its own shapes and types, so it takes no examples")
        return _import_text(model)
    raise InputError(
        f"a model must be a module, a function, MLIR text or a path, not {type(model).__name__}"
    )


def _import_text(model: str | os.PathLike[str]) -> Source:
    if isinstance(model, str) and ("{" in model or "\n" in model) and not os.path.isfile(model):
        return partial(_parser_for(model), model)
    text = read_text(model)
    return partial(_parser_for(text), text, os.fspath(model))


def _parser_for(text: str) -> Callable[..., ModuleOp]:
    if "hlo." not in text:
        return parse_module
    from ttmlir_py.frontends.stablehlo import import_stablehlo

    return import_stablehlo


@contextmanager
def collector_paused() -> Iterator[None]:
    """A compile frees little, so collecting during it would only add a fifth to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def build(
    source: Source,
    options: Options,
    backend: Backend = "model",
    device: Device | None = None,
    eth_dispatch: bool = True,
) -> Program:
    module = source()
    if ttcore.is_planned(module):
        if options != DEFAULTS._replace(system=options.system):
            raise InputError("the program is already TTNN, so the pipeline's options cannot apply")
        program = Program(translate(module), backend, device)
        is_modelled = options.system and backend == "model" and device is None
        return program.open(options.system) if is_modelled else program
    return Program(plan(module, options, backend, device, eth_dispatch), backend, device, source)


def plan(
    module: ModuleOp,
    options: Options,
    backend: Backend,
    device: Device | None,
    eth_dispatch: bool = True,
) -> Binary:
    if not names_a_system(options):
        if device is not None:
            options = options._replace(system=device.system)
        elif backend == "ttnn":
            options = options._replace(system=attached_system(eth_dispatch))
    run_passes(module, backend_passes(options))
    return translate(module)


def names_a_system(options: Options) -> bool:
    return bool(options.system or options.system_desc_path or options.mock_system_desc_arch)
