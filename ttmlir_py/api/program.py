"""A compiled program, with the device that it runs on."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn, Self

from ttmlir_py.api.binaries import open_binary
from ttmlir_py.api.devices import Backend, check_backend, check_device, open_device
from ttmlir_py.api.tensor_files import argument_names
from ttmlir_py.api.updates import check_updatable, updates_of, write_back
from ttmlir_py.errors import InputError, MismatchError
from ttmlir_py.files import StrPath, atomic_write
from ttmlir_py.frontends.torch_tensors import from_torch, is_torch, to_torch
from ttmlir_py.hardware.system import System
from ttmlir_py.runtime.device import Device
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.resident import DeviceTensor
from ttmlir_py.runtime.tracing import executor_for
from ttmlir_py.schemas import fit
from ttmlir_py.schemas.binary import write_binary
from ttmlir_py.schemas.descriptors import load_system
from ttmlir_py.schemas.records import Binary, Function
from ttmlir_py.spelling import suggestion

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ttmlir_py.checking import Verdict

Keep = bool | Collection[int]
"""Which results stay on the device: all, none, or those of these indices."""
_LARGEST_SHOWN_CONSTANT = 1024


class Program:
    """What `compile` and `load` return. Call it with NumPy arrays or torch tensors.

    The device opens at the first call, and keeps the weights until `close`.
    """

    def __init__(
        self,
        binary: Binary,
        backend: Backend = "model",
        device: Device | None = None,
        source: "Callable[[], ModuleOp] | None" = None,
    ) -> None:
        """`source` gives the TTIR that the binary was compiled from."""
        self.binary = binary
        self.backend: Backend = check_backend(backend)
        self.functions = {each.name: each for each in binary.public_functions}
        """The public functions, by name."""
        self._source = source
        self._executor: Executor | None = None
        self._owns_device = False
        if device is not None:
            check_device(device)
            fit.check_fit(binary, device.system, device.l1_small_size)
            self._executor = executor_for(binary, device)

    def __call__(
        self,
        *arguments: Any,
        function: str | None = None,
        keep_on_device: Keep = False,
        **named: Any,
    ) -> Any:
        """Runs a function, by default the first, and gives its one result or a tuple of them.

        Arguments go by position or by name. Results are torch tensors if any argument is one.
        `keep_on_device` leaves all results, or those of these indices, as `DeviceTensor`s to pass
        to a later call.
        """
        entry = self.function(function)
        return self._call(entry, self._bind(entry, arguments, named), keep_on_device)

    def _bind(
        self, entry: Function, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> Sequence[Any]:
        """A call's arguments as the flat list that the function takes."""
        if not named:
            return arguments
        rest = argument_names(entry)[len(arguments) :]
        for name in named.keys() - rest:
            raise InputError(f"argument {_index_of(entry, name)} ({name}) is given twice")
        if missing := [name for name in rest if name not in named]:
            raise InputError(f"@{entry.name} lacks the argument '{missing[0]}'")
        return [*arguments, *(named[name] for name in rest)]

    def _call(self, entry: Function, values: Sequence[Any], keep: Keep) -> Any:
        """Runs on bound arguments, and gives the results in the form that the caller expects."""
        results = self._run_and_update(entry, values, keep, any(map(is_torch, values)))
        return results[0] if len(results) == 1 else tuple(results)

    def _run_and_update(
        self, entry: Function, values: Sequence[Any], keep: Keep, as_torch: bool
    ) -> list[Any]:
        """The results, less the new values of arguments, which are written back."""
        updates, arrays = updates_of(entry), _arrays(values)
        plain = [index for index in range(len(entry.outputs)) if index not in updates]
        check_updatable(entry, arrays, updates.values())
        kept = _kept(keep, plain)
        kept += [n for n, argument in updates.items() if isinstance(values[argument], DeviceTensor)]
        results = self.run(arrays, entry.name, kept)
        for index, argument in updates.items():
            write_back(values[argument], results[index])
        results = [results[index] for index in plain]
        return [r if isinstance(r, DeviceTensor) or not as_torch else to_torch(r) for r in results]

    def run(
        self,
        arguments: Sequence[Any],
        function: str | None = None,
        keep_on_device: Keep = False,
        per_chip: bool = False,
    ) -> list[Any]:
        """A call with the arguments in a list, and all the results in a list of NumPy arrays.

        With `per_chip` an array has every chip's result, along a new first dimension.
        """
        entry = self.function(function)
        if not isinstance(arguments, Sequence):
            raise InputError(f"run takes a list of arguments, not {type(arguments).__name__}")
        indices = range(len(entry.outputs))
        keep_on_device = _kept(keep_on_device, indices)
        if strays := [index for index in keep_on_device if index not in indices]:
            raise InputError(f"@{entry.name} has no result {strays[0]!r} to keep on the device")
        results = self.executor.run(_arrays(arguments), entry.name, bool(keep_on_device), per_chip)
        return [
            each.numpy(per_chip)
            if isinstance(each, DeviceTensor) and n not in keep_on_device
            else each
            for n, each in enumerate(results)
        ]

    def to_device(
        self, value: Any, argument: int | str, function: str | None = None
    ) -> DeviceTensor:
        """Uploads `value` as that argument wants it. A cache passed so is updated in place."""
        entry = self.function(function)
        index = _index_of(entry, argument)
        return self.executor.place(_arrays([value])[0], index, entry.name)

    def check(
        self,
        *arguments: Any,
        function: str | None = None,
        tolerance: float | None = None,
        **named: Any,
    ) -> "Verdict":
        """Compares a run with the TTIR at high precision; without arguments, on generated ones.

        Raises `MismatchError`, which names the first op to go wrong.
        """
        from ttmlir_py import checking
        from ttmlir_py.passes.reference import Reference

        if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
            raise InputError(f"the tolerance must be a number, zero or more, not {tolerance!r}")
        entry = self.function(function)
        values = self._bind(entry, arguments, named) if arguments or named else ()
        reference = Reference(self.ttir_module(), entry.name)
        inputs = _arrays(values) or checking.inputs_for(reference)
        verdict = checking.check(reference, self.binary, self.device, inputs, tolerance=tolerance)
        if not verdict.passed:
            raise MismatchError(str(verdict))
        return verdict

    def save(self, path: StrPath) -> None:
        _check_path(path)
        with atomic_write(path) as stream:
            write_binary(self.binary, stream)

    def function(self, name: str | None = None) -> Function:
        """The public function of that name; by default the first."""
        return self.binary.function(name)

    @property
    def has_ttir(self) -> bool:
        return self._source is not None

    def ttir_module(self) -> "ModuleOp":
        """A fresh copy of the program as it was before any pass."""
        if self._source is None:
            raise InputError("the program has no TTIR, since it was not compiled from it here")
        return self._source()

    @cached_property
    def ttir(self) -> str:
        """The TTIR text, without its large constants."""
        from ttmlir_py.dialects.printer import print_module

        return print_module(self.ttir_module(), elide_above=_LARGEST_SHOWN_CONSTANT)

    @property
    def ttnn(self) -> str:
        """The planned TTNN text, without its large constants."""
        return self.binary.mlir

    @property
    def system(self) -> System:
        """The open device's system, or else the one that the program was compiled for."""
        return self.binary.system if self._executor is None else self._executor.device.system

    def usage(self, function: str | None = None) -> fit.Usage:
        """Peak L1 and DRAM, and the ops on the device and the host. It runs nothing."""
        return fit.usage(self.binary, self.function(function), self.system)

    def open(
        self,
        system: StrPath | System | None = None,
        *,
        dry_run: bool = False,
        op_timeout: float | None = None,
        eth_dispatch: bool = True,
        check_fit: bool = True,
    ) -> Self:
        """Opens the device now, with other settings than a first call would.

        `system` is the one to model. A dry run allocates and checks, but computes nothing.
        `op_timeout` is the seconds after which an op on the `ttnn` backend counts as hung.
        """
        if system is not None and self.backend != "model":
            raise InputError("only the model's system can be chosen; ttnn runs on what is attached")
        self.close()
        device = open_device(
            self.backend,
            self.binary.system if system is None else load_system(system),
            self.binary.settings,
            dry_run=dry_run,
            op_timeout=op_timeout,
            eth_dispatch=eth_dispatch,
        )
        try:
            if check_fit:
                fit.check_fit(self.binary, device.system)
            self._executor, self._owns_device = executor_for(self.binary, device), True
        except BaseException:
            device.close()
            raise
        return self

    @property
    def executor(self) -> Executor:
        return self._executor or self.open().executor

    @property
    def device(self) -> Device:
        """Give it to `compile` or `load` for a second program that shares the weights."""
        return self.executor.device

    def close(self) -> None:
        """Frees the weights, and closes the device if this program opened it."""
        executor, self._executor = self._executor, None
        if executor is None:
            return
        try:
            executor.close()
        finally:
            if self._owns_device:
                executor.device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise InputError("a program cannot be pickled or copied; save it, and load the file")

    def __repr__(self) -> str:
        chip = self.system.chip
        return (
            f"<Program {', '.join(self.functions)} for {chip.arch} {chip.grid}, on {self.backend}>"
        )


def load(
    path: StrPath,
    *,
    backend: Backend = "model",
    system: StrPath | System | None = None,
    device: Device | None = None,
) -> Program:
    """A program from a `.ttnn` file, ours or upstream tt-mlir's.

    Args:
        backend: `model` needs no card; `ttnn` is the vendor's stack, on a card, simulator or mock.
        system: a preset or a descriptor to model, in place of the one in the binary.
        device: another program's `device`, to share it and its weights.
    """
    if system is not None and device is not None:
        raise InputError("give a system to model or a device to share, not both")
    _check_path(path)
    program = Program(open_binary(path), backend, device)
    return program if system is None else program.open(system)


def _arrays(values: Sequence[Any]) -> list[Any]:
    return [from_torch(value) if is_torch(value) else value for value in values]


def _kept(keep: Keep, every: Iterable[int]) -> list[int]:
    if isinstance(keep, bool):
        return list(every if keep else ())
    if isinstance(keep, Collection):
        return list(keep)
    raise InputError(f"keep_on_device must be True, False or a list of indices, not {keep!r}")


def _check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a program's file must be given by its path, not {type(path).__name__}")


def _index_of(function: Function, argument: int | str) -> int:
    names = argument_names(function)
    if isinstance(argument, str) and argument in names:
        return names.index(argument)
    if isinstance(argument, int) and 0 <= argument < len(names):
        return argument
    hint = suggestion(str(argument), names)
    raise InputError(f"@{function.name} has no argument {argument!r}{hint}")
