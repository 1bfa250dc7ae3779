"""Times the model device beside the vendor's simulator, on the same binaries.

Run it in the vendor's environment, with TT_METAL_SIMULATOR set.
"""

from collections.abc import Iterator
from time import perf_counter

from processes import SHARED, print_table

import ttmlir_py
from ttmlir_py.runtime.inputs import generate_inputs
from ttmlir_py.runtime.vendor.device import VendorDevice

_SQUARE = "tensor<1024x1024xbf16>"
PROGRAMS = {
    "1024-cubed matmul": f"""
        func.func @main(%a: {_SQUARE}, %b: {_SQUARE}) -> {_SQUARE} {{
          %0 = "ttir.matmul"(%a, %b) : ({_SQUARE}, {_SQUARE}) -> {_SQUARE}
          return %0 : {_SQUARE}
        }}""",
    "resnet_small": SHARED / "cases/goldens/resnet_small/ttir.mlir",
}


def warm_seconds(program: ttmlir_py.Program, repeats: int) -> float:
    """The first run, which uploads weights and compiles kernels, is not timed."""
    inputs = generate_inputs(program.binary, program.function().name)
    times = []
    with program:
        for _ in range(1 + repeats):
            start = perf_counter()
            program.run(inputs)
            times.append(perf_counter() - start)
    return min(times[1:])


def rows() -> Iterator[list[object]]:
    with VendorDevice() as device:
        system = device.system
    for name, source in PROGRAMS.items():
        program = ttmlir_py.compile(source, system=system, float_dtype="bf16")
        ours = warm_seconds(program, 5)
        theirs = warm_seconds(ttmlir_py.Program(program.binary, "ttnn"), 1)
        yield [name, f"{ours * 1e3:.1f} ms", f"{theirs:.1f} s", f"{theirs / ours:,.0f}x"]


if __name__ == "__main__":
    print_table(["Warm run", "Model device", "Simulator", "Lead"], rows())
