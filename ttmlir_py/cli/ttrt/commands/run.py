from pathlib import Path
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import numpy as np

from ttmlir_py.api.program import Program
from ttmlir_py.api.tensor_files import read_arguments
from ttmlir_py.cli.ttrt import judging
from ttmlir_py.cli.ttrt.artifacts import Artifact, name_within
from ttmlir_py.cli.ttrt.flags import RunFlags, flags_of
from ttmlir_py.cli.ttrt.programs import chosen_functions, open_device, program_in
from ttmlir_py.cli.ttrt.session import Session, files_in, subcommand
from ttmlir_py.errors import InputError, MismatchError
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.numerics.array_files import write_arrays
from ttmlir_py.numerics.arrays import freeze
from ttmlir_py.numerics.dtypes import Array, numpy_dtype
from ttmlir_py.reports import summary
from ttmlir_py.reports.upstream_files import write_memory
from ttmlir_py.schemas.fit import FitError
from ttmlir_py.schemas.records import Function

if TYPE_CHECKING:
    from ttmlir_py.passes.reference import Reference

_PATTERNS = {"zeros": np.zeros, "ones": np.ones, "arange": np.arange}


@subcommand
@flags_of(RunFlags)
def run(session: Session, **given: Any) -> None:
    """Run a binary, or compile a .mlir file and run that. A folder means each .ttnn in it.

    The exit code is 0 if all is well, 42 if results miss their reference, and otherwise 1.
    """
    flags = RunFlags(**given)
    flags.check()
    files = files_in(flags.path, ".ttnn")
    if len(files) > 1 and flags.outputs is not None:
        raise InputError(f"--outputs takes one binary, and this has {len(files)}", flags.path)
    settings = (flags.options, flags.system, flags.backend, not flags.disable_eth_dispatch)
    for file in files:
        with (
            session.case(file, program_index=flags.program_index) as result,
            program_in(file, *settings) as program,
        ):
            result["program_results"] = _Run(session, flags, file, program).all_functions()


def _shapes(function: Function) -> list[Shape]:
    return [port.spec.shape for port in function.inputs]


class _Run:
    """One program's functions, run and reported."""

    def __init__(self, session: Session, flags: RunFlags, file: Path, program: Program) -> None:
        self.session = session
        self.flags = flags
        self.file = file
        self.program = program

    def all_functions(self) -> dict[str, Any]:
        """Returns the times, as upstream's `program_results`."""
        flags, program = self.flags, self.program
        functions = chosen_functions(program, flags.program_index)
        references = self._references(functions)
        self._open()
        times, results, misses = {}, {}, []
        for index, function in functions.items():
            reference = references.get(index)
            figures = [*self._memory_lines(function), *summary.exchange_lines(function)]
            inputs = self._inputs(function, reference)
            outputs, durations = self._timed(function, inputs)
            self._report(function, inputs, outputs, [*figures, summary.time_line(durations)])
            times[f"program_index_{index}"] = {
                f"loop_{n}": {"total_duration_ns": each} for n, each in enumerate(durations)
            }
            if flags.outputs is not None:
                prefix = "arr" if len(functions) == 1 else function.name
                results |= {f"{prefix}_{n}": output for n, output in enumerate(outputs)}
            artifacts = name_within(self.file, flags.path) / "run" / f"program_{index}"
            if self.session.save_artifacts and not flags.dry_run:
                write_arrays(self.session.folder(artifacts) / Artifact.INPUTS, inputs)
                write_arrays(self.session.folder(artifacts) / Artifact.OUTPUTS, outputs)
            if flags.memory:
                path = self.session.folder(artifacts) / Artifact.MEMORY
                write_memory(path, program.binary, function, program.system)
                self.session.say(f"  memory     {path}")
            if flags.check_memory_leak:
                judging.check_no_leak(function)
            judging.check_plain_requirements(flags, program, inputs, outputs)
            if reference is not None:
                try:
                    judging.compare_with_reference(
                        self.session, flags, program, reference, inputs, outputs, artifacts
                    )
                except MismatchError as miss:
                    misses.append(miss.message)
        if flags.outputs is not None:
            write_arrays(flags.outputs, results)
        if misses:
            raise MismatchError("\n".join(misses))
        verdict = "PASS" if program.device.has_values else "PASS (dispatch only, no values)"
        self.session.say(f"{verdict}: {self.file}")
        return times

    def _references(self, functions: dict[int, Function]) -> "dict[int, Reference]":
        if not self.flags.compares:
            return {}
        from ttmlir_py.api.compiling import import_model
        from ttmlir_py.passes.reference import Reference

        if self.flags.reference is not None:
            module = import_model(Path(self.flags.reference))()
        elif self.program.has_ttir:
            module = self.program.ttir_module()
        else:
            raise InputError("a compiled program holds no reference; give its TTIR as --reference")
        return {index: Reference(module, function.name) for index, function in functions.items()}

    def _open(self) -> None:
        flags = self.flags
        open_device(self.program, self.file, flags, flags.dry_run, flags.op_timeout)
        if not flags.dry_run and not self.program.device.has_values:
            self.session.warn(
                "note: the vendor's mock computes nothing, so the values mean nothing"
            )

    def _memory_lines(self, function: Function) -> list[str]:
        """What overflows the model is refused here, before any argument is made for it."""
        try:
            return summary.usage_lines(self.program.usage(function.name))
        except FitError as error:
            if self.flags.backend == "model" and not self.flags.ignore_version:
                raise
            # Footprints err high, so the vendor may still run it.
            return [f"  memory     unknown: by the model, {error.message}"]

    def _inputs(self, function: Function, reference: "Reference | None") -> list[Any]:
        if self.flags.dry_run and self.flags.inputs is None:
            return [None] * len(function.inputs)
        # Nothing changes a frozen array, so the runtime need neither copy nor hash it.
        return [freeze(array) for array in self._arrays(function, reference)]

    def _arrays(self, function: Function, reference: "Reference | None") -> list[Array]:
        flags = self.flags
        if flags.inputs is not None:
            return read_arguments(flags.inputs, function)
        if flags.init in _PATTERNS:
            return [
                _PATTERNS[flags.init](port.spec.volume)
                .astype(numpy_dtype(port.declared))
                .reshape(port.spec.shape)
                for port in function.inputs
            ]
        from ttmlir_py.runtime.inputs import inputs_for

        # The source says more about which values make sense. The comparison reports a wrong one.
        if reference is not None and _shapes(reference.function) == _shapes(function):
            return inputs_for(reference.function, flags.seed)
        return inputs_for(function, flags.seed, self.program.binary.functions)

    def _timed(self, function: Function, inputs: list[Any]) -> tuple[list[Array], list[int]]:
        outputs, durations = [], []
        for _ in range(self.flags.loops + self.flags.benchmark):
            start = perf_counter_ns()
            outputs = self.program.run(inputs, function.name)
            durations.append(perf_counter_ns() - start)
        return outputs, durations

    def _report(
        self, function: Function, inputs: list[Any], outputs: list[Array], figures: list[str]
    ) -> None:
        program, has_values = self.program, self.program.device.has_values
        title = summary.heading(str(self.file), function.name, program.device)
        lines = [title + " (dry run)" * self.flags.dry_run]
        for index, (port, output) in enumerate(zip(function.outputs, outputs, strict=True)):
            values = f"  {summary.values_text(output)}" if has_values else ""
            lines.append(f"  result {index:<3} {summary.port_text(port)}{values}")
        self.session.say("\n".join([*lines, *figures]))
        if self.flags.print_input_output_tensors and not self.flags.dry_run:
            for kind, arrays in (("argument", inputs), ("result", outputs)):
                for index, array in enumerate(arrays):
                    self.session.show(f"{kind} {index}:\n{array}")
