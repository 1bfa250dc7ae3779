"""Times each command and its Python counterpart, on a program and on one ten times its size.

python tools/benchmarks/commands.py
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import PIPELINE, SHARED, command, print_table, run

LAYERS = (200, 2000)
_OPS_IN_A_LAYER = 5
_BARE_IMPORT = "import xdsl.parser, xdsl.printer"


def residual_layers(count: int) -> str:
    """Layers of several widths, so that not every call is planned from a cache."""
    rows = "tensor<64x128xbf16>"
    mark = "{ttcore.argument_type = #ttcore.argument_type<parameter>}"
    arguments, body = [f"%x0: {rows}"], []
    for n in range(count):
        width = 32 * (1 + n % 16)
        up, wide, down = (
            f"tensor<{s}xbf16>" for s in (f"128x{width}", f"64x{width}", f"{width}x128")
        )
        arguments += [f"%up{n}: {up} {mark}", f"%down{n}: {down} {mark}"]
        body += [
            f'%a{n} = "ttir.matmul"(%x{n}, %up{n}) : ({rows}, {up}) -> {wide}',
            f'%b{n} = "ttir.gelu"(%a{n}) : ({wide}) -> {wide}',
            f'%c{n} = "ttir.matmul"(%b{n}, %down{n}) : ({wide}, {down}) -> {rows}',
            f'%d{n} = "ttir.add"(%c{n}, %x{n}) : ({rows}, {rows}) -> {rows}',
            f'%x{n + 1} = "ttir.rms_norm"(%d{n}) <{{normalized_shape = array<i64: 128>}}>'
            f" : ({rows}) -> {rows}",
        ]
    head = f"func.func @main({', '.join(arguments)}) -> {rows} {{"
    return "\n".join([head, *body, f"return %x{count} : {rows}", "}"])


def features() -> dict[str, list[str]]:
    """In order: each may read what one before it wrote."""
    opt, translate, ttrt = map(command, ("ttmlir-opt", "ttmlir-translate", "ttrt"))

    def python(code: str) -> list[str]:
        return [sys.executable, "-c", f"import ttmlir_py; {code}"]

    return {
        "`ttmlir-opt`, no passes": [opt, "in.mlir", "-o", "same.mlir"],
        "`ttmlir-opt`, the pipeline": [opt, PIPELINE, "in.mlir", "-o", "ttnn.mlir"],
        "`--ttnn-to-flatbuffer`": [
            translate,
            "--ttnn-to-flatbuffer",
            "ttnn.mlir",
            "-o",
            "out.ttnn",
        ],
        "`--ttnn-to-python`": [translate, "--ttnn-to-python", "ttnn.mlir", "-o", "out.py"],
        "`ttrt read`": [ttrt, "read", "out.ttnn"],
        "`ttrt check`": [ttrt, "check", "out.ttnn", "--system-desc", "n150"],
        "`ttrt run --dry-run`": [ttrt, "run", "out.ttnn", "--dry-run"],
        "`ttrt run`": [ttrt, "run", "out.ttnn"],
        "`ttrt run --reference`": [ttrt, "run", "out.ttnn", "--reference", "in.mlir"],
        "`ttrt perf`": [ttrt, "perf", "out.ttnn"],
        "`ttrt report`": [ttrt, "report", "out.ttnn", "-o", "report.html"],
        "`compile(path).save()`": python("ttmlir_py.compile('in.mlir').save('api.ttnn')"),
        "`load(path).usage()`": python("ttmlir_py.load('api.ttnn').usage()"),
    }


def scaling_rows(scratch: Path) -> Iterator[list[object]]:
    folders = [scratch / str(count) for count in LAYERS]
    for folder, count in zip(folders, LAYERS, strict=True):
        folder.mkdir()
        (folder / "in.mlir").write_text(residual_layers(count))
    for name, arguments in features().items():
        runs = [run(*arguments, folder=folder, repeats=2) for folder in folders]
        yield [name, *(f"{each.seconds:.2f} s, {each.megabytes:.0f} MB" for each in runs)]


def start_rows(scratch: Path) -> Iterator[list[object]]:
    commands = {"Importing xDSL's parser and printer": [sys.executable, "-c", _BARE_IMPORT]}
    for name in ("seeds/simple_subtract", "seeds/matmul_2048", "upstream/models/yolo_v8"):
        source = SHARED / "cases" / f"{name}.mlir"
        commands[f"`ttmlir-opt` on `{source.name}`"] = [command("ttmlir-opt"), PIPELINE, source]
    # In turns, so that a change in the machine's speed meets them all alike.
    rounds = [[run(*words).seconds for words in commands.values()] for _ in range(15)]
    best = list(map(min, zip(*rounds, strict=True)))
    for name, seconds in zip(commands, best, strict=True):
        yield [name, f"{seconds:.3f} s", f"{seconds / best[0]:.2f}x"]
    example, ttrt = Path(__file__).resolve().parents[2] / "examples/mlp.mlir", command("ttrt")
    cold = {"NUMBA_CACHE_DIR": str(scratch / "numba")}
    first = run(ttrt, "run", example, folder=scratch, env=cold).seconds
    yield ["`ttrt run examples/mlp.mlir`, nothing cached", f"{first:.2f} s", ""]
    save = "import sys, ttmlir_py; ttmlir_py.compile(sys.argv[1]).save('mlp.ttnn')"
    run(sys.executable, "-c", save, example, folder=scratch)
    later = run(ttrt, "run", "mlp.ttnn", folder=scratch, repeats=5).seconds
    yield ["`ttrt run` on its binary", f"{later:.2f} s", ""]


def main() -> None:
    with TemporaryDirectory() as scratch:
        print_table(["Start-up", "Time", "Of the import"], start_rows(Path(scratch)))
        sizes = [f"{count * _OPS_IN_A_LAYER:,} ops" for count in LAYERS]
        print_table(["Whole process", *sizes], scaling_rows(Path(scratch)))


if __name__ == "__main__":
    main()
