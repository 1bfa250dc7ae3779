"""What the executor and the ttnn device add to each vendor call. Run it on the vendor's mock.

A second run replaces the vendor's functions with ones that do nothing, so what is left is ours.
"""

from time import process_time
from types import SimpleNamespace
from unittest.mock import patch

import ttmlir_py
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.vendor import library
from ttmlir_py.runtime.vendor.device import VendorDevice

OPS = 1000
REPEATS = 10


def chain() -> str:
    tensor = "tensor<32x32xbf16>"
    signature = f"({tensor}, {tensor}) -> {tensor}"
    body = "".join(f'%v{n + 1} = "ttir.add"(%v{n}, %x) : {signature}\n' for n in range(OPS))
    head = f"func.func @main(%v0: {tensor}, %x: {tensor}) -> {tensor}"
    return f"{head} {{\n{body}return %v{OPS} : {tensor}\n}}"


def microseconds_an_op(executor: Executor) -> float:
    times = []
    for _ in range(REPEATS):
        start = process_time()
        executor.run([None, None])
        times.append(process_time() - start)
    return min(times) / OPS * 1e6


def main() -> None:
    with VendorDevice() as device:
        binary = ttmlir_py.compile(chain(), system=device.system).binary
    with VendorDevice(binary.system, binary.settings, dry_run=True) as device:
        whole = microseconds_an_op(Executor(binary, device))
        result = SimpleNamespace(deallocate=bool)
        with patch.object(library.load(), "add", lambda *_, **__: result):
            ours = microseconds_an_op(Executor(binary, device))
    print(f"An add and its deallocation take {whole:.1f} µs, of which ours is {ours:.1f} µs.")


if __name__ == "__main__":
    main()
