"""Our programs and compile times beside upstream tt-mlir's, for a P150.

python tools/benchmarks/optimizer.py [VENDOR_DIR]

Upstream's programs are in ../shared/cases/benchmarks. Its compile times need the folder that
../shared/vendor/setup made, and take ten minutes or more.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from processes import PIPELINE, SHARED, command, print_table, run

MODELS = ("resnet50", "bert_base", "llama_1b")
FIGURES = {"device_ops": "Device ops", "activation_mb": "Activation MB", "dram_mb": "DRAM MB"}
CASES = SHARED / "cases/benchmarks"
LEVELS = (0, 1, 2)


def compile_seconds(model: str, folder: Path) -> float:
    """Of `ttmlir-opt` and `ttmlir-translate` together. The TTNN text stays in `folder`."""
    text, options = folder / f"{model}.mlir", f"{PIPELINE}=system=p150"
    planned = run(
        command("ttmlir-opt"), options, CASES / model / "ttir.mlir", "-o", text, repeats=3
    )
    flags = ["--ttnn-to-flatbuffer", text, "-o", text.with_suffix(".ttnn")]
    return planned.seconds + run(command("ttmlir-translate"), *flags, repeats=3).seconds


def traffic(*programs: Path) -> list[dict[str, float]]:
    output = run(sys.executable, SHARED / "tools/traffic.py", *programs).output
    return list(map(json.loads, output.splitlines()))


def program_rows(folder: Path) -> Iterator[list[object]]:
    ratios: dict[str, list[float]] = {name: [] for name in FIGURES}
    for model in MODELS:
        peers = (CASES / model / f"upstream_O{level}.mlir" for level in LEVELS)
        ours, *theirs = traffic(folder / f"{model}.mlir", *peers)
        cells = []
        for name in FIGURES:
            best = min(counts[name] for counts in theirs)
            ratios[name].append(ours[name] / best)
            cells.append(f"{ours[name]:,.0f} / {best:,.0f} = {ours[name] / best:.2f}")
        yield [model, *cells, ours["host_ops"]]
    yield ["Geometric mean", *(f"{geometric_mean(each):.2f}" for each in ratios.values()), ""]


def upstream_seconds(vendor: Path, model: str, level: int) -> float:
    """From TTIR to the binary, without its start-up, and once its kernels are cached."""
    script, source = SHARED / "vendor/upstream_compile.py", CASES / model / "stablehlo.mlir"
    arguments = [vendor / "upstream/bin/python", script, source, "--level", level]
    marker = vendor / f"upstream/{model}-{level}.cached"
    output = run(*arguments, repeats=1 if marker.exists() else 2).output
    marker.touch()
    return json.loads(output.splitlines()[-1])["ttir_to_binary_s"]


def time_rows(seconds: dict[str, float], vendor: Path) -> Iterator[list[object]]:
    for model, ours in seconds.items():
        theirs = [upstream_seconds(vendor, model, level) for level in LEVELS]
        yield [
            model,
            f"{ours:.2f} s",
            *(f"{each:.2f} s" for each in theirs),
            f"{theirs[-1] / ours:.0f}x",
        ]


def main(vendor: Path | None = None) -> None:
    with TemporaryDirectory() as scratch:
        seconds = {model: compile_seconds(model, Path(scratch)) for model in MODELS}
        print("Ours / upstream's best level for that figure:\n")
        print_table(["Model", *FIGURES.values(), "Host ops"], program_rows(Path(scratch)))
    if vendor is None:
        print_table(["Model", "Compile"], ([name, f"{s:.2f} s"] for name, s in seconds.items()))
    else:
        header = [
            "Model",
            "Ours",
            *(f"Upstream level {level}" for level in LEVELS),
            "Lead on level 2",
        ]
        print_table(header, time_rows(seconds, vendor))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
