"""For each reader, a maker of damaged input and of a command line that reads it."""

import io
import json
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from safetensors.numpy import save as to_safetensors

import ttmlir_py
from tools.bad_input.mutations import NUMBERS, corrupt, damage, mistype
from ttmlir_py.api.tensor_files import argument_names
from ttmlir_py.hardware.presets import preset
from ttmlir_py.passes.options import Options
from ttmlir_py.runtime.inputs import inputs_for
from ttmlir_py.schemas import flat, system_files
from ttmlir_py.schemas.binary import ALIGNMENT, write_binary
from ttmlir_py.schemas.generated import program as program_schema
from ttmlir_py.schemas.generated import system_desc as system_schema

SAMPLE = Path(__file__).with_name("sample.mlir")
OUTPUT = "output"
_PIPELINE = "--ttir-to-ttnn-backend-pipeline"
_BINARY_COMMANDS = (
    ("run", "--outputs", OUTPUT),
    ("run", "--memory", "--dry-run"),
    ("report", "-o", OUTPUT),
    ("perf",),
    ("check", "--system", "n300"),
    ("read",),
)
_OPTION_VALUES = (
    *(
        "",
        "0",
        "1",
        "true",
        "false",
        "0.01",
        "1,2",
        "2,4",
        "p150",
        "t3k",
        "bf16",
        "bfp_bf4",
        "lofi",
    ),
    *("blocks", "host", "pieces", "slow", "data", "tensor", "main=input,parameter,constant"),
    *("conv=l1:height_sharded:tile:8x1:bf16", "conv=f32", "conv=hifi2", "conv=row_major"),
    *("conv=act_block_h_override#64:shard_layout#block_sharded", "conv=activation#relu"),
)


class Case(NamedTuple):
    files: dict[str, bytes]
    command: tuple[str, ...]
    expected: np.ndarray | None = None
    """For a file that has a checksum: if it is accepted, the result must be the clean file's."""


class Sample:
    """A clean program, in each form that the commands read."""

    def __init__(self, path: Path = SAMPLE) -> None:
        self.text = path.read_text()
        self.program = ttmlir_py.compile(self.text)

    @cached_property
    def binary(self) -> bytes:
        write_binary(self.program.binary, stream := io.BytesIO())
        return stream.getvalue()

    @cached_property
    def arguments(self) -> dict[str, np.ndarray]:
        function = self.program.function()
        arrays = inputs_for(function, 0, self.program.binary.functions)
        plain = (a if a.dtype.kind in "biuf" else a.astype(np.float32) for a in arrays)
        return dict(zip(argument_names(function), plain, strict=True))

    @cached_property
    def result(self) -> np.ndarray:
        return self.program.run(list(self.arguments.values()))[0]


MAKERS: dict[str, Callable[[Sample, Random], Case]] = {}


def maker(function: Callable[[Sample, Random], Case]) -> None:
    MAKERS[function.__name__.replace("_", "-")] = function


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _on_binary(data: bytes, random: Random) -> Case:
    command, *flags = random.choice(_BINARY_COMMANDS)
    return Case({"in.ttnn": data}, ("ttrt", command, "in.ttnn", *flags))


def _run_with(sample: Sample, name: str, data: bytes, is_summed: bool = False) -> Case:
    command = ("ttrt", "run", "in.ttnn", "--inputs", name, "--outputs", OUTPUT)
    files = {"in.ttnn": sample.binary, name: data}
    return Case(files, command, sample.result if is_summed else None)


def _corrupted(root: flat.Table, identifier: bytes, data: bytes, random: Random) -> bytes:
    """A well-formed flatbuffer with nonsense in it."""
    while True:
        corrupt(tree := flat.decode(root, data), random, keep_types=True)
        with suppress(struct.error):  # The number does not fit the field.
            return flat.encode(root, identifier, tree)


def _npy(array: np.ndarray) -> bytes:
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def _zipped(members: dict[str, bytes], compression: int = ZIP_DEFLATED) -> bytes:
    with ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(f"{name}.npy", data)
    return stream.getvalue()


def _members(sample: Sample) -> dict[str, bytes]:
    return {name: _npy(array) for name, array in sample.arguments.items()}


@maker
def binary_bytes(sample: Sample, random: Random) -> Case:
    case = _run_with(sample, "in.npz", _zipped(_members(sample)), is_summed=True)
    return case._replace(files=case.files | {"in.ttnn": damage(sample.binary, random)})


@maker
def binary_records(sample: Sample, random: Random) -> Case:
    size = flat.encoded_size(sample.binary)
    data = _corrupted(
        program_schema.Program, program_schema.IDENTIFIER, sample.binary[:size], random
    )
    data += zlib.crc32(data).to_bytes(4, "little")
    constants = sample.binary[size + 4 + -(size + 4) % ALIGNMENT :]
    return _on_binary(data + bytes(-len(data) % ALIGNMENT) + constants, random)


@maker
def upstream_binary(sample: Sample, random: Random) -> Case:
    def embedding(text: str) -> bytes:
        value = {"mlir": _encoded(text).decode(errors="surrogateescape")}
        return flat.encode(flat.Table(mlir=flat.String()), b"TTNN", value)

    text = sample.program.ttnn
    data = random.choice([embedding(mistype(text, random)), damage(embedding(text), random)])
    return _on_binary(data, random)


def _on_descriptor(sample: Sample, name: str, data: bytes, random: Random) -> Case:
    commands = [
        ("ttrt", "query", "--system", name),
        ("ttrt", "check", "in.ttnn", "--system", name),
        ("ttrt", "report", "in.mlir", "--system", name, "-o", OUTPUT),
        ("ttrt", "run", "in.mlir", "--system", name, "--outputs", OUTPUT),
    ]
    files = {name: data, "in.mlir": _encoded(sample.text), "in.ttnn": sample.binary}
    return Case(files, random.choice(commands))


@maker
def ttsys(sample: Sample, random: Random) -> Case:
    data = system_files.to_ttsys(preset(random.choice(["n150", "n300", "p150"])))
    nonsense = _corrupted(system_schema.SystemDescRoot, system_schema.IDENTIFIER, data, random)
    data = random.choice([damage(data, random), nonsense, nonsense])
    return _on_descriptor(sample, "in.ttsys", data, random)


@maker
def descriptor_json(sample: Sample, random: Random) -> Case:
    text = system_files.to_json(preset(random.choice(["n150", "n300", "p150"])))
    corrupt(tree := json.loads(text), random, keep_types=False)
    text = random.choice([mistype(text, random), json.dumps(tree)])
    return _on_descriptor(sample, "in.json", _encoded(text), random)


@maker
def npz_bytes(sample: Sample, random: Random) -> Case:
    data = _zipped(_members(sample), random.choice([ZIP_STORED, ZIP_DEFLATED]))
    # Half the damage goes to the directory at the end, which no checksum covers.
    at = random.choice([0, len(data) - 200])
    return _run_with(sample, "in.npz", data[:at] + damage(data[at:], random), is_summed=True)


@maker
def npz_members(sample: Sample, random: Random) -> Case:
    members = _members(sample)
    name = random.choice(list(members))
    array = sample.arguments[name]
    header, _, body = members[name].partition(b"\n")
    start, fields = header[:10], header[10:].decode()
    lie = _encoded(mistype(fields, random))[: len(fields)].ljust(len(fields))
    kind = random.choice(["?", "i1", "u8", ">f4", "f8", "g", "c8", "U1", "V4", "M8[s]", "O"])
    choices: list[Callable[[], bytes]] = [
        lambda: start + lie + b"\n" + body,
        lambda: start + lie + b"\n" + body,
        lambda: _npy(np.zeros(array.shape, kind)),
        lambda: _npy(np.full(array.shape, random.choice([np.nan, np.inf, 1e300]))),
        lambda: members[name] + bytes(1 << 22),
    ]
    members[name] = random.choice(choices)()
    return _run_with(sample, "in.npz", _zipped(members))


@maker
def safetensors(sample: Sample, random: Random) -> Case:
    data = to_safetensors(sample.arguments)
    end = 8 + int.from_bytes(data[:8], "little")
    header: Any = json.loads(data[8:end])
    corrupt(header, random, keep_types=False)
    text = json.dumps(header).encode()
    size = random.choice([len(text), len(text), random.choice(NUMBERS)])
    lie = size.to_bytes(8, "little") + text + data[end:]
    data = random.choice([lie, damage(data[:end], random) + data[end:]])
    return _run_with(sample, "in.safetensors", data)


@maker
def ttir_text(sample: Sample, random: Random) -> Case:
    commands = [
        ("ttmlir-opt", _PIPELINE, "in.mlir", "-o", OUTPUT),
        ("ttrt", "run", "in.mlir", "--dry-run"),
    ]
    return Case({"in.mlir": _encoded(mistype(sample.text, random))}, random.choice(commands))


@maker
def ttnn_text(sample: Sample, random: Random) -> Case:
    commands = [
        ("ttmlir-translate", "--ttnn-to-flatbuffer", "in.mlir", "-o", OUTPUT),
        ("ttmlir-translate", "--ttnn-to-python", "in.mlir", "-o", OUTPUT),
        ("ttrt", "report", "in.mlir", "-o", OUTPUT),
        ("ttrt", "run", "in.mlir", "--outputs", OUTPUT),
    ]
    text = mistype(sample.program.ttnn, random)
    return Case({"in.mlir": _encoded(text)}, random.choice(commands))


@maker
def options(sample: Sample, random: Random) -> Case:
    settings = []
    while len(settings) < 2:
        setting = (
            f"{random.choice(Options._fields).replace('_', '-')}={random.choice(_OPTION_VALUES)}"
        )
        with suppress(ttmlir_py.Error):
            Options.parse(setting)
            settings.append(setting)
    # As Python would receive it: a command line is bytes.
    text = _encoded(mistype(" ".join(settings), random)).decode(errors="surrogateescape")
    text = random.choice([text, text, " ".join(settings)])
    command = ("ttmlir-opt", f"{_PIPELINE}={text}", "in.mlir", "-o", OUTPUT)
    return Case({"in.mlir": _encoded(sample.text)}, command)
