"""Peak memory to compile, save, load and run a PyTorch model with over 2 GiB of weights.

    python tools/benchmarks/large_weights.py

Each figure is the growth of a process's peak resident size, which counts mapped files too.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import ttmlir_py

WIDTH, LAYERS = 4096, 66
WEIGHT_BYTES = 2 * WIDTH * WIDTH * LAYERS


class Meter:
    def __init__(self) -> None:
        self._peak, self._time = self._peak_bytes(), time.process_time()

    @staticmethod
    def _peak_bytes() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    def report(self, step: str) -> None:
        growth, start, self._time = self._peak_bytes() - self._peak, self._time, time.process_time()
        share = growth / WEIGHT_BYTES
        print(f"{step:18} {growth >> 20:6} MiB {share:5.2f}x {self._time - start:5.1f} s of CPU")


def save(path: Path) -> None:
    import torch

    layers = [torch.nn.Linear(WIDTH, WIDTH, False, "meta", torch.bfloat16) for _ in range(LAYERS)]
    model = torch.nn.Sequential(*layers).to_empty(device="cpu").requires_grad_(False)
    for index, weight in enumerate(model.parameters()):
        # Each layer moves the columns by another distance, so no two are stored as one.
        weight.zero_()[torch.arange(WIDTH), (torch.arange(WIDTH) + index) % WIDTH] = 1
    meter = Meter()
    example = torch.zeros(1, WIDTH, dtype=torch.bfloat16)
    ttmlir_py.compile(model, (example,), system="p150").save(path)
    meter.report("compile and save")


def load(path: Path) -> None:
    meter = Meter()
    program = ttmlir_py.load(path)
    meter.report("load")
    row = np.arange(WIDTH, dtype=np.float32)[None] % 251
    result = program(row)
    meter.report("and run, on model")
    np.testing.assert_array_equal(result.astype(np.float32), np.roll(row, -sum(range(LAYERS))))


def main() -> None:
    print(f"{WEIGHT_BYTES / 2**30:.2f} GiB of weights", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for step in (save, load):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                process.submit(step, Path(folder, "model.ttnn")).result()


if __name__ == "__main__":
    main()
