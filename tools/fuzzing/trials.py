"""One trial: a seed's program is compiled with the seed's options, and run."""

import re
import traceback
from random import Random
from typing import Any, NamedTuple

import ttmlir_py
from tools.fuzzing.crowding import CrowdedDevice
from tools.fuzzing.graphs import LARGE, SMALL, random_program
from tools.fuzzing.steps import STEPS
from tools.fuzzing.systems import random_system
from tools.shared_device import SharedDevice
from ttmlir_py import checking
from ttmlir_py.hardware.system import System
from ttmlir_py.passes.reference import Reference
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.inputs import generate_inputs
from ttmlir_py.runtime.model import ModelDevice
from ttmlir_py.runtime.vendor.device import VendorDevice

_VENDOR = SharedDevice()
_INDIVISIBLE = re.compile(r"parallelism=\w+ (cannot|to) divide")


class Trial(NamedTuple):
    seed: int
    is_large: bool = False
    """Tensors of real models' sizes, which get only a dry run."""
    is_crowded: bool = False
    """On the mock, each call is also made in the least free L1 that it is allowed."""

    def text(self) -> str:
        return random_program(self.seed, STEPS, LARGE if self.is_large else SMALL)

    def system(self) -> System:
        return random_system(Random(f"system {self.seed}"))

    def options(self, on_vendor: bool) -> dict[str, Any]:
        random = Random(f"options {self.seed}")
        options = {"optimization_level": random.choice("0122")}
        if random.random() < 0.1:
            options["experimental_weight_dtype"] = random.choice(["bfp_bf8", "bfp_bf8", "bfp_bf4"])
        # The vendor's kind of dispatch is fixed for the life of its process.
        if random.random() < 0.15 and not on_vendor:
            options["dispatch"] = "slow"
        if random.random() < 0.1:
            options["float_dtype"] = "bf16"
        if not on_vendor and len(self.system().chips) > 1:
            options["parallelism"] = random.choice(["data", "tensor"])
        return options


def fault(trial: Trial, vendor: SharedDevice | None = None) -> str:
    """What went wrong on the model device, or on the vendor's; empty if nothing did."""
    try:
        return _fault(trial, vendor)
    except ttmlir_py.Error as error:
        return f"{error.location}: {error.message}"
    except Exception:  # A crash is a finding like any other.
        return traceback.format_exc(limit=-2)


def vendor_fault(trial: Trial) -> str:
    return fault(trial, _VENDOR)


def _compiled(text: str, system: System, options: dict[str, Any]) -> ttmlir_py.Program:
    """A program that the chips cannot divide is compiled for one."""
    try:
        return ttmlir_py.compile(text, system=system, **options)
    except ttmlir_py.CompileError as error:
        if not (options.pop("parallelism", None) and _INDIVISIBLE.search(error.message)):
            raise
    return ttmlir_py.compile(text, system=system, **options)


def _fault(trial: Trial, vendor: SharedDevice | None) -> str:
    system = trial.system() if vendor is None else vendor.system
    program = _compiled(trial.text(), system, trial.options(vendor is not None))
    binary = program.binary
    for step in program.usage().host_ops:
        if step.call.input(0).dtype.is_float:
            return f"{step.call.op} of {step.call.input(0)} runs on the host"
    if vendor is None:
        device = ModelDevice(system, settings=binary.settings, dry_run=trial.is_large)
    else:
        cls = CrowdedDevice if trial.is_crowded else VendorDevice
        device = vendor.for_binary(binary, trial.is_large, cls)
    if trial.is_large or not device.has_values:
        with Executor(binary, device) as executor:
            function = program.function()
            no_values = [None] * len(function.inputs)
            executor.run(no_values if trial.is_large else generate_inputs(binary, function.name))
        return ""
    reference = Reference(program.ttir_module(), program.function().name)
    verdict = checking.check(reference, binary, device, checking.inputs_for(reference, trial.seed))
    return "" if verdict.passed else str(verdict)
