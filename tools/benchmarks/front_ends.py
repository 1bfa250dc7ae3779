"""Times the way from a PyTorch or a JAX model to a program, and a call, beside the framework's own.

python tools/benchmarks/front_ends.py
"""

import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from timeit import repeat

import numpy as np
from processes import print_table

import ttmlir_py

LAYERS = (20, 200)
ROWS, WIDTH = 64, 128

Work = Callable[[], object]


def pytorch(layers: int) -> dict[str, Work]:
    import torch
    from torch import nn

    blocks = ((nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.LayerNorm(WIDTH)) for _ in range(layers))
    model = nn.Sequential(*(layer for block in blocks for layer in block))
    model, x = model.eval().requires_grad_(False), torch.randn(ROWS, WIDTH)
    program = ttmlir_py.compile(model, (x,))
    return {
        "`compile(module)`": lambda: ttmlir_py.compile(model, (x,)),
        "`torch.export` alone": lambda: torch.export.export(model, (x,)),
        "`program(x)`, on the model device": lambda: program(x),
        "`module(x)`": lambda: model(x),
    }


def jax(layers: int) -> dict[str, Work]:
    import jax

    def model(weights: list[jax.Array], x: jax.Array) -> jax.Array:
        for weight in weights:
            x = jax.nn.standardize(jax.nn.gelu(x @ weight))
        return x

    def jitted() -> jax.stages.Wrapped:
        """A new function each time, which JAX has not cached."""
        return jax.jit(lambda *arguments: model(*arguments))

    example = [np.eye(WIDTH, dtype=np.float32)] * layers, np.ones((ROWS, WIDTH), np.float32)
    return {
        "`compile(jitted)`": lambda: ttmlir_py.compile(jitted(), example),
        "XLA's compile for the CPU": lambda: jitted().lower(*example).compile(),
    }


def measure(framework: Callable[[int], dict[str, Work]], layers: int) -> dict[str, str]:
    cells = {
        name: f"{min(repeat(work, number=1, repeat=3)) * 1e3:,.0f} ms"
        for name, work in framework(layers).items()
    }
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {**cells, f"Peak memory, {framework.__name__} included": f"{peak} MB"}


def main() -> None:
    for framework in (pytorch, jax):
        columns = []
        for layers in LAYERS:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                columns.append(process.submit(measure, framework, layers).result())
        rows = ([name, *(column[name] for column in columns)] for name in columns[0])
        print_table(["In a process that is warm", *(f"{n} layers" for n in LAYERS)], rows)


if __name__ == "__main__":
    main()
