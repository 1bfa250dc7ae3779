"""Whether a binary's results match the reference, at the precision that it was compiled for."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from ttmlir_py.checking.faults import Fault, Tracer
from ttmlir_py.errors import DeviceError, InputError
from ttmlir_py.files import StrPath
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.comparison import Comparison, compare, tolerance_for
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.passes.reference import Precision, Reference
from ttmlir_py.runtime import inputs as generated
from ttmlir_py.runtime.device import Device
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.schemas.records import Binary, Function

# Relative RMS errors of one matrix product, from the vendor's simulator.
_BEST_PRODUCT_ERROR = 1.2e-3
_FIDELITY_ERRORS = {"lofi": 2.6e-2, "hifi2": 4.3e-3}
_HALF_ACCUMULATION_ERROR = 8.8e-3
_FORMAT_ERRORS = {DataType.BFP8: 1e-2, DataType.BFP4: 0.2}


class Verdict(NamedTuple):
    function: str
    comparisons: tuple[Comparison, ...]
    """One for each result: on a mesh, that of the worst chip."""
    fault: Fault | None = None

    @property
    def passed(self) -> bool:
        return all(comparison.passed for comparison in self.comparisons)

    def __str__(self) -> str:
        lines = [f"@{self.function} result {n}: {each}" for n, each in enumerate(self.comparisons)]
        return "\n".join(lines if self.fault is None else [*lines, str(self.fault)])


def inputs_for(reference: Reference, seed: int = 0) -> list[Array]:
    return generated.inputs_for(reference.function, seed)


def precision_of(binary: Binary) -> Precision:
    errors, shortfalls = {_BEST_PRODUCT_ERROR}, {0.0}
    widest = DataType.F32
    for function in binary.functions:
        for port in (*function.inputs, *function.outputs):
            if port.declared.is_float and port.declared.bits > port.spec.dtype.bits == 16:
                widest = DataType.BF16
        for call in {instruction.call for instruction in function.instructions}:
            errors |= {_FORMAT_ERRORS.get(spec.dtype, 0) for spec in call.tensors}
            if config := call.params.get("compute_config"):
                shortfalls.add(_FIDELITY_ERRORS.get(config.get("math_fidelity"), 0))
                if config.get("fp32_dest_acc_en") is False:
                    errors.add(_HALF_ACCUMULATION_ERROR)
    return Precision(max(errors), max(shortfalls), widest)


def _compiled_function(reference: Reference, binary: Binary) -> Function:
    source = reference.source[0]
    source = source._replace(outputs=reference.function.outputs[: len(source.outputs)])
    compiled = next((each for each in binary.functions if each.name == source.name), None)
    if compiled is None:
        raise InputError(f"the binary has no function '{source.name}', which the reference has")
    for kind, ours, theirs in (
        ("arguments", compiled.inputs, source.inputs),
        ("results", compiled.outputs, source.outputs),
    ):
        got, wanted = ([port.spec.shape for port in ports] for ports in (ours, theirs))
        if got != wanted:
            raise InputError(
                f"the {kind} of @{source.name} have shapes {got} in the binary, "
                f"but {wanted} in the reference"
            )
    return compiled


def check(
    reference: Reference,
    binary: Binary,
    device: Device,
    inputs: Sequence[ArrayLike],
    outputs: Sequence[Array] | None = None,
    *,
    tolerance: float | None = None,
    dump: StrPath | None = None,
) -> Verdict:
    """Compares `outputs`, or a run's results. On a miss, a second run finds the op at fault.

    `tolerance` replaces the relative RMS error that floats are allowed. `dump` is a folder for
    every intermediate tensor.
    """
    if not device.has_values:
        raise DeviceError("this device computes no values, so there is nothing to compare")
    reference = reference.on_mesh(device.mesh, inputs)
    compiled = _compiled_function(reference, binary)
    outputs = list(outputs or ())
    if missing := reference.results[len(outputs) :]:
        with Executor(binary, device) as executor:
            per_chip = any(chip for _, chip in missing)
            given = executor.run(inputs, compiled.name, per_chip=per_chip)
        outputs += [
            given[index][chip, ...] if per_chip else given[index] for index, chip in missing
        ]
    precision = precision_of(binary)
    comparisons = []
    for actual, expected, (index, _), source in zip(
        outputs,
        reference.expect(inputs, precision),
        reference.results,
        reference.function.outputs,
        strict=True,
    ):
        if tolerance is None:
            port = compiled.outputs[index]
            allowed = max(map(tolerance_for, (precision.stored(source.declared), port.spec.dtype)))
            comparisons.append(compare(actual, expected, allowed))
        else:
            comparisons.append(compare(actual, expected._replace(rounded=None), tolerance))
    by_result: list[list[Comparison]] = [[] for _ in compiled.outputs]
    for (index, _), comparison in zip(reference.results, comparisons, strict=True):
        by_result[index].append(comparison)
    worst = (max(chips, key=lambda each: (not each.passed, each.error)) for chips in by_result)
    verdict = Verdict(compiled.name, tuple(worst))
    if verdict.passed and dump is None:
        return verdict
    tracer = Tracer(reference, precision, tolerance, dump)
    tracer.record(binary, device, inputs)
    return verdict._replace(fault=tracer.first_fault(inputs, outputs, comparisons))
