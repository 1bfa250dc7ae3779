import io
import mmap
import random
import tracemalloc
import zlib

import pytest
from hypothesis import given, settings

from tests.schemas.strategies import values
from ttmlir_py.api.binaries import open_binary
from ttmlir_py.errors import InputError
from ttmlir_py.files import atomic_write
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense, Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import (
    DRAM,
    HOST,
    CoreRange,
    Layout,
    Memory,
    Scheme,
    Sharding,
    Space,
    TensorSpec,
)
from ttmlir_py.schemas import binary as binary_module
from ttmlir_py.schemas import flat
from ttmlir_py.schemas.binary import decode_binary, write_binary
from ttmlir_py.schemas.records import Binary, Function, Instruction, Port, Role
from ttmlir_py.schemas.upstream import embedded_mlir

SHARDED = Memory(Space.L1, Sharding(Scheme.HEIGHT, (CoreRange(0, 0, 3, 1),), 32, 64))


def program(*attributes):
    """A function with one instruction for each attribute value."""
    x = TensorSpec((256, 64), DataType.BF16, Layout.ROW_MAJOR, DRAM)
    y = TensorSpec((256, 64), DataType.BFP8, Layout.TILE, SHARDED)
    scalar = TensorSpec((), DataType.I32, memory=HOST)
    instructions = tuple(
        Instruction(
            Call("to_device", (x, None), (y, scalar), Params(value=value), Params(blocks=(8, 4))),
            (0, None),
            (2 * n + 1, 2 * n + 2),
            f"modèle.mlir:{n}:1",
        )
        for n, value in enumerate(attributes)
    )
    inputs = (Port(0, x, DataType.F64, "x", Role.PARAMETER, Params(high=9)),)
    outputs = (Port(1, y, DataType.BF16),) if attributes else ()
    main = Function("main", True, inputs, outputs, instructions)
    empty = Function("empty", False, (), (), ())
    return Binary(preset("n300"), (main, empty), Params(mesh_shape=(1, 2)), "module {}")


def constant(data):
    return Dense(TensorSpec((len(data),), DataType.U8), data)


def encoded(binary):
    write_binary(binary, stream := io.BytesIO())
    return stream.getvalue()


def attributes_of(binary):
    return [step.call.params["value"] for step in binary.functions[0].instructions]


def exactly(value):
    """A form that tells 1 from 1.0 and True, and 0.0 from -0.0."""
    if isinstance(value, Dense):
        return value.spec, bytes(value.data)
    if isinstance(value, Params):
        return type(value), {name: exactly(item) for name, item in value.items()}
    return [*map(exactly, value)] if isinstance(value, tuple) else repr(value)


def test_records_round_trip():
    binary = program(1, "two", constant(b"three"))
    assert decode_binary(encoded(binary), "") == binary


@settings(max_examples=80, derandomize=True, deadline=None)
@given(values, values)
def test_every_attribute_value_round_trips(first, second):
    loaded = decode_binary(encoded(program(first, second)), "")
    assert exactly(tuple(attributes_of(loaded))) == exactly((first, second))


def test_a_repeated_call_costs_a_few_bytes():
    few, many = (len(encoded(program(*[constant(bytes(999))] * n))) for n in (1, 1001))
    assert many - few < 1000 * 64


def test_any_damaged_byte_is_refused():
    good = encoded(program(constant(b"a" * 70), constant(b"b" * 3)))
    for at in range(len(good)):
        for damaged in (good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], good[:at]):
            with pytest.raises(InputError, match="damaged"):
                [dense.data for dense in attributes_of(decode_binary(damaged, "x.ttnn"))]
    with pytest.raises(InputError, match="damaged"):
        decode_binary(good + b"\0", "x.ttnn")


def test_a_constant_is_checked_when_it_is_first_used():
    data = bytearray(encoded(program(constant(b"a" * 64), constant(b"b" * 64))))
    data[-1] ^= 1
    intact, damaged = attributes_of(decode_binary(bytes(data), "x.ttnn"))
    assert intact.data == b"a" * 64
    with pytest.raises(InputError, match=r"x\.ttnn: .*a constant of 64xu8"):
        _ = damaged.data


def test_nonsense_under_a_true_checksum_gets_a_message():
    good, rng, refused = encoded(program((1, 2.0), constant(b"abc"))), random.Random(0), 0
    size = flat.encoded_size(good)
    for _ in range(1500):
        data = bytearray(good)
        data[rng.randrange(12, size)] = rng.choice([0, 1, 4, 127, 255])
        data[size : size + 4] = zlib.crc32(data[:size]).to_bytes(4, "little")
        try:
            decode_binary(bytes(data), "x.ttnn", check_constants=True)
        except InputError as error:
            assert error.location == "x.ttnn"
            refused += 1
    assert refused > 500


def test_a_later_format_is_named(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(binary_module, "FORMAT_VERSION", 2)
        data = encoded(program())
    with pytest.raises(InputError, match="format version 2"):
        decode_binary(data, "")


def test_weights_are_neither_copied_out_nor_read_in(tmp_path):
    weights = constant(memoryview(mmap.mmap(-1, 64 << 20)))
    encoded(program())  # imports the builder
    tracemalloc.start()
    with atomic_write(tmp_path / "big.ttnn") as stream:
        write_binary(program(weights), stream)
    (loaded,) = attributes_of(open_binary(tmp_path / "big.ttnn"))
    assert len(loaded.data) == 64 << 20
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_overwriting_a_loaded_file_leaves_its_constants_alone(tmp_path):
    path = tmp_path / "x.ttnn"
    path.write_bytes(encoded(program(constant(b"old" * 9999))))
    loaded = open_binary(path)
    with atomic_write(path) as stream:
        write_binary(program(), stream)
    assert attributes_of(loaded)[0].data == b"old" * 9999
    assert open_binary(path) == program()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "x.ttnn").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize("name", ["mlp_small", "resnet_small"])
def test_upstream_binaries_give_their_text(name, shared):
    folder = shared / "cases/goldens" / name
    data = (folder / "upstream_O0.ttnn").read_bytes()
    assert embedded_mlir(data, name) == (folder / "upstream_O0.mlir").read_bytes()
    for damaged in (data[:-9], data.replace(b"system_desc<", b"system_dose<")):
        with pytest.raises(InputError, match="damaged"):
            embedded_mlir(damaged, name)
