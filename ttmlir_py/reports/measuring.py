"""Each op's time on the vendor's device, as the host sees it."""

from math import inf
from time import perf_counter

from ttmlir_py.numerics.arrays import freeze
from ttmlir_py.reports.profile import Profile
from ttmlir_py.runtime.device import Device
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.frames import Step
from ttmlir_py.runtime.inputs import inputs_for
from ttmlir_py.runtime.vendor.device import VendorDevice


def measure(profile: Profile, device: Device, loops: int) -> dict[int, float]:
    """Seconds from each op's launch until the device is idle again, by the op's index.

    It is the best of `loops` runs and one more, since the first also compiles the kernels.
    """
    assert isinstance(device, VendorDevice)
    best: dict[int, float] = {}

    def observe(step: Step) -> None:
        start = perf_counter()
        device.synchronize()
        seconds = step.seconds + perf_counter() - start
        best[id(step.instruction)] = min(seconds, best.get(id(step.instruction), inf))

    binary, function = profile.binary, profile.function
    inputs = list(map(freeze, inputs_for(function, 0, binary.functions)))
    with Executor(binary, device, observe) as executor:
        for _ in range(loops + 1):
            executor.run(inputs, function.name)
    keys = (id(op.instruction) for op in profile.ops)
    return {index: best[key] for index, key in enumerate(keys) if key in best}
