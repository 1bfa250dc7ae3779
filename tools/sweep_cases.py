"""What the sweep does with one file: compile it, run it, or see that it is refused."""

import re
import traceback
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ttmlir_py
from tools.shared_device import SharedDevice
from ttmlir_py import checking
from ttmlir_py.dialects.diagnostics import SourceError
from ttmlir_py.dialects.parser import parse_module, read_text
from ttmlir_py.passes.options import REFUSED, split_options
from ttmlir_py.passes.reference import Reference
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice

_SEPARATOR = re.compile(r"^// -----$", re.MULTILINE)
_OP = re.compile(r'^[^/\n]*"(ttir\.\w+)"', re.MULTILINE)
_EXPECTED_ERROR = re.compile(r"//\s*(?:CHECK:|expected-error\S*)\s*(.*)")
_RUN_OPTIONS = re.compile(r'RUN:.*?(?:ttir-to-ttnn-\w+-pipeline|register-device)="([^"]*)"')
_NOT_TAKEN = ("system-desc-path", "mock-system-desc-arch", "override-conv2d-config", *REFUSED)
"""Options on a RUN line that choose the system, or ask for other results than the TTIR's."""
_DISABLED = re.compile(r"^// (UNSUPPORTED: true|XFAIL: \*)", re.MULTILINE)
_TOO_FEW_CHIPS = re.compile(r"mesh needs \d+ chips")
_LEFT_OUT = "op is not supported: "

_VENDOR = SharedDevice()


class Status(StrEnum):
    MATCHES = "match the reference"
    DISPATCHES = "dispatch"
    COMPILES = "compile and fit"
    REFUSED = "refused"
    CHIPS = "set aside for more chips than the system has"
    LEFT_OUT = "set aside for an op that is left out"
    DISABLED = "set aside since upstream has disabled them"
    NOT_SIMULATED = "have a kernel that the simulator lacks"
    SHORT = "fall short"


class Outcome(NamedTuple):
    status: Status
    detail: str = ""


class Settings(NamedTuple):
    system: str | None = None
    options: tuple[tuple[str, str], ...] = ()
    """These override the options on the file's own RUN line."""
    on_vendor: bool = False
    largest: float = float("inf")
    """Bytes of arguments above which a function gets only a dry run."""
    seed: int = 0


def is_ttir(path: Path) -> bool:
    return _OP.search(read_text(path)) is not None


def run_case(path: Path, settings: Settings) -> Outcome:
    """The worst outcome over the parts of a split file."""
    text = read_text(path)
    is_invalid = "invalid" in path.name or "RUN: not " in text or "expected-error" in text
    expects_errors = _EXPECTED_ERROR.search(text) is not None
    written = _RUN_OPTIONS.search(text)
    options = dict(split_options(written[1] if written else ""))
    options = {name: value for name, value in options.items() if name not in _NOT_TAKEN}
    options |= dict(settings.options)
    outcomes, start = [], 0
    for part in _SEPARATOR.split(text):
        # Blank lines in front keep the line numbers of the whole file.
        padded, start = "\n" * start + part, start + part.count("\n")
        if "func.func" not in part:
            continue
        try:
            if not is_invalid:
                outcomes.append(_run_valid(padded, settings, options))
            elif _EXPECTED_ERROR.search(part) or not expects_errors:
                outcomes.append(_run_invalid(padded))
        except ttmlir_py.Error as error:
            outcomes.append(_failure(text, error))
        except Exception as error:  # A crash is a finding like any other.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{'/'.join(Path(place.filename).parts[-3:])}:{place.lineno}"
            outcomes.append(Outcome(Status.SHORT, f"crash at {where}: {error!r}"))
    worst = max((each.status for each in outcomes), key=list(Status).index, default=Status.SHORT)
    details = [each.detail for each in outcomes if each.status is worst and each.detail]
    return Outcome(worst, "\n".join(dict.fromkeys(details)))


def _failure(text: str, error: ttmlir_py.Error) -> Outcome:
    if _DISABLED.search(text):
        return Outcome(Status.DISABLED, error.message)
    if _TOO_FEW_CHIPS.search(error.message):
        return Outcome(Status.CHIPS, error.message)
    status = Status.LEFT_OUT if _LEFT_OUT in error.message else Status.SHORT
    return Outcome(status, f"{error.location}: {error.message}".removeprefix(": "))


def _run_valid(text: str, settings: Settings, options: dict[str, str]) -> Outcome:
    system = _VENDOR.system if settings.on_vendor else settings.system
    keywords: dict[str, Any] = {name.replace("-", "_"): value for name, value in options.items()}
    binary = ttmlir_py.compile(text, system=system, **keywords).binary
    status, details = Status.MATCHES, []
    module = parse_module(text)
    for name in [function.name for function in binary.functions if function.is_public]:
        reference = Reference(module, name)
        is_dry = sum(port.spec.nbytes for port in reference.function.inputs) > settings.largest
        if settings.on_vendor:
            device = _VENDOR.for_binary(binary, is_dry)
        else:
            device = ModelDevice(binary.system, settings=binary.settings, dry_run=is_dry)
        if is_dry:
            inputs = [None] * len(reference.function.inputs)
        else:
            inputs = checking.inputs_for(reference, settings.seed)
        with Executor(binary, device) as executor:
            outputs = executor.run(inputs, name)
        if not device.has_values:
            status = Status.DISPATCHES if settings.on_vendor else Status.COMPILES
            continue
        verdict = checking.check(reference, binary, device, inputs, outputs)  # pyright: ignore
        if not verdict.passed:
            misses = [f"@{name}: {each}" for each in verdict.comparisons if not each.passed]
            return Outcome(Status.SHORT, "\n".join([*misses[:2], str(verdict.fault)]))
        if any(each.size and np.all(each != each) for each in outputs):
            return Outcome(Status.SHORT, f"@{name}: a result is all NaN, so a match means nothing")
        worst = max(verdict.comparisons, key=lambda each: each.error, default=None)
        details += [f"@{name}: {worst}"] * (worst is not None)
    return Outcome(status, "\n".join(details))


def _run_invalid(text: str) -> Outcome:
    """Each expected error must come from the verifier of the op that it is written over."""
    try:
        ttmlir_py.compile(text)
    except SourceError as error:
        messages = [diagnostic.message for diagnostic in error.diagnostics]
        if re.search(f"unknown op|{_LEFT_OUT}", error.message):
            raise
    else:
        return Outcome(Status.SHORT, f"accepted: {_EXPECTED_ERROR.findall(text)}")
    details = []
    for expected in _EXPECTED_ERROR.finditer(text):
        op = re.search(r"(ttir\.\w+)'", expected[1]) or _OP.search(text, expected.end())
        # The parser refuses an unknown element type before the op's verifier can.
        subject = (f"'{op[1]}'" if op else "") + "|^element type" * ("type" in expected[1])
        found = next((each for each in messages if re.search(subject, each)), None)
        if found is None:
            return Outcome(Status.SHORT, f"expected {expected[1]}\n     got {messages}")
        messages.remove(found)
        details.append(f"expected {expected[1]}\n     got {found}")
    return Outcome(Status.REFUSED, "\n".join(details or messages))
