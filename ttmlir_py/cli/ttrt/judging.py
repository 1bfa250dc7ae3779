"""What `ttrt run` requires of a function's results."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ttmlir_py.api.program import Program
from ttmlir_py.cli.ttrt.artifacts import Artifact
from ttmlir_py.cli.ttrt.flags import RunFlags
from ttmlir_py.cli.ttrt.session import Session
from ttmlir_py.errors import DeviceError, Error, MismatchError
from ttmlir_py.hardware.tensors import Space
from ttmlir_py.numerics.array_files import write_arrays
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.schemas.records import DEALLOCATE, LOAD_CACHED, Function

if TYPE_CHECKING:
    from ttmlir_py.passes.reference import Reference

# Upstream's defaults, for whichever of the two is not given.
_RTOL_ALLCLOSE = 0.05
_ATOL_ALLCLOSE = 0.001


def check_plain_requirements(
    flags: RunFlags, program: Program, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    if not flags.identity and not flags.non_zero:
        return
    if not program.device.has_values:
        raise DeviceError("this device computes no values, so there is nothing to compare")
    for index, output in enumerate(outputs):
        if flags.non_zero and not output.any():
            raise Error(f"--non-zero: result {index} is all zero")
        if flags.identity and not (index < len(inputs) and _same(output, inputs[index], flags)):
            raise Error(f"--identity: result {index} differs from argument {index}")


def check_no_leak(function: Function) -> None:
    """Each tensor that a run makes on the device must be freed or returned. Weights stay."""
    settled: set[int | None] = {port.tensor for port in function.outputs}
    settled.update(step.operands[0] for step in function.instructions if step.call.op == DEALLOCATE)
    for call, _, results, location in function.instructions:
        for tensor, spec in zip(results, call.outputs, strict=True):
            if tensor not in settled and spec.space is not Space.HOST and call.op != LOAD_CACHED:
                message = f"the {spec} that ttnn.{call.op} leaves in {spec.space} is never freed"
                raise Error(f"--check-memory-leak: {message}", location)


def _same(output: Array, given: Array, flags: RunFlags) -> bool:
    if output.shape != given.shape or output.dtype.kind in "biu":
        return np.array_equal(output, given)
    actual, expected = (each.astype(np.float64) for each in (output, given.astype(output.dtype)))
    return np.allclose(actual, expected, flags.rtol, flags.atol, equal_nan=True)


def compare_with_reference(
    session: Session,
    flags: RunFlags,
    program: Program,
    reference: "Reference",
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    artifacts: Path,
) -> None:
    """Raises `MismatchError` on a miss. `artifacts` is this function's folder among them."""
    from ttmlir_py.checking import check

    def folder(given: str | None) -> Path | None:
        """Each file of a folder, and each function of several, has a subfolder."""
        file = artifacts.parents[1] if os.path.isdir(flags.path) else ""
        is_shared = flags.program_index == "all" and len(program.functions) > 1
        return None if given is None else Path(given, file, artifacts.name if is_shared else "")

    verdict = check(
        reference,
        program.binary,
        program.device,
        inputs,
        outputs,
        tolerance=flags.tolerance,
        dump=folder(flags.dump_intermediates),
    )
    misses = [] if verdict.passed else [str(verdict)]
    for index, comparison in enumerate(verdict.comparisons):
        session.say(f"  reference  result {index}: {comparison}")
    if verdict.fault is not None and (reproducer := folder(flags.reproducer)):
        source, operands = verdict.fault.write_reproducer(reproducer)
        session.say(f"  reproduce  {_command_for(source, operands, flags)}")
    criteria = (flags.pcc, flags.rtol_allclose, flags.atol_allclose)
    saves = session.save_artifacts or flags.save_golden_tensors
    if saves or flags.golden_diff_topk or criteria != (None, None, None):
        expected = reference.on_mesh(program.device.mesh, inputs).evaluate(inputs)
        figures = [_upstream_figures(flags, *pair) for pair in zip(outputs, expected, strict=True)]
        for index, each in enumerate(figures):
            misses += [f"result {index}: {miss}" for miss in _upstream_misses(flags, each)]
            for line in each.pop("worst"):
                session.show(f"  worst      result {index}{line}")
        if saves:
            text = json.dumps({f"result_{n}": each for n, each in enumerate(figures)}, indent=2)
            session.write(session.folder(artifacts) / Artifact.GOLDEN_RESULTS, "", text)
        if flags.save_golden_tensors:
            write_arrays(session.folder(artifacts) / Artifact.GOLDEN_OUTPUTS, expected)
    if misses:
        raise MismatchError("\n".join(["the results miss the reference", *misses]))


def _command_for(source: Path, operands: Path, flags: RunFlags) -> str:
    """It repeats the flags that the miss may depend on."""
    words = ["ttrt", "run", source, "--inputs", operands, "--enable-golden"]
    for name in ("system", "options", "backend", "tolerance"):
        if (value := getattr(flags, name)) not in (None, "model"):
            words += [f"--{name}", value]
    return shlex.join(map(str, words))


def _upstream_figures(flags: RunFlags, output: Array, golden: Array) -> dict[str, Any]:
    """The measures of upstream's golden_results.json. They only ever add to our own comparison."""
    actual, expected = (array.astype(np.float64).ravel() for array in (output, golden))
    rtol = _RTOL_ALLCLOSE if flags.rtol_allclose is None else flags.rtol_allclose
    atol = _ATOL_ALLCLOSE if flags.atol_allclose is None else flags.atol_allclose
    with np.errstate(all="ignore"):
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        errors = np.where(same, 0, np.abs(actual - expected))
        kept = ~same | np.isfinite(expected)
        pcc = 1.0 if same.all() else _correlation(actual[kept], expected[kept])
    worst = np.argsort(errors)[::-1][: flags.golden_diff_topk] if flags.golden_diff_topk else ()
    return {
        "expected_pcc": flags.pcc,
        "actual_pcc": pcc,
        "atol": atol,
        "rtol": rtol,
        "allclose": bool(np.allclose(actual, expected, rtol, atol, equal_nan=True)),
        "max": float(errors.max(initial=0)),
        "mean_absolute_error": float(errors.sum() / max(errors.size, 1)),
        "root_mean_square_error": float(np.linalg.norm(errors) / max(errors.size, 1) ** 0.5),
        "worst": [
            f"{list(map(int, np.unravel_index(at, output.shape)))} is {actual[at]:.6g}, "
            f"for {expected[at]:.6g}"
            for at in worst
        ],
    }


def _correlation(actual: Array, expected: Array) -> float:
    """A constant has no correlation; two of them count as correlated, and the error judges them."""
    actual, expected = actual - actual.mean(), expected - expected.mean()
    if not actual.any() and not expected.any():
        return 1.0
    return float(actual @ expected / (np.linalg.norm(actual) * np.linalg.norm(expected)))


def _upstream_misses(flags: RunFlags, figures: dict[str, Any]) -> list[str]:
    misses = []
    if flags.pcc is not None and not figures["actual_pcc"] >= flags.pcc:
        misses.append(f"the correlation is {figures['actual_pcc']:.9g}, below {flags.pcc}")
    if (flags.rtol_allclose, flags.atol_allclose) != (None, None) and not figures["allclose"]:
        misses.append(f"elements differ beyond the tolerances, by up to {figures['max']:.4g}")
    return misses
