"""The model against what the vendor's simulators recorded."""

from pathlib import Path

import numpy as np
import pytest

from tests.runtime.programs import call, rows, run_call, tiles
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.presets import preset
from ttmlir_py.numerics.dtypes import numpy_dtype
from ttmlir_py.runtime.model import ModelDevice

RECORDS = Path(__file__).parents[3] / "shared/vendor/numerics"
pytestmark = [
    pytest.mark.skipif(not RECORDS.exists(), reason="needs the vendor's records"),
    pytest.mark.parametrize("system", ["n150", "p150"]),
]


def records_of(system, name, key=None):
    records = np.load(RECORDS / ("blackhole" if system == "p150" else "") / f"{name}.npz")
    if key is not None and key not in records:
        pytest.skip("this simulator cannot run it")
    return records


def result(system, op, arrays, inputs, output, **params):
    return run_call(ModelDevice(preset(system)), call(op, inputs, [output], **params), *arrays)


def floats(tensor):
    return np.asarray(tensor.values, np.float32)


def error(values, reference):
    return np.linalg.norm(values - reference) / np.linalg.norm(reference)


def config(fidelity="HiFi4", fp32=True):
    return Config(
        "device_compute_kernel_config", math_fidelity=fidelity.lower(), fp32_dest_acc_en=fp32
    )


@pytest.mark.parametrize("case", ["aligned", "padded"])
def test_tile_order(system, case):
    records = records_of(system, "tile_order")
    x = records[f"{case}_x"]
    specs = [make(*x.shape, dtype="u16") for make in (rows, tiles)]
    tilized = result(system, "to_layout", [x], specs[:1], specs[1])
    assert tilized.data().tobytes() == records[f"{case}_device_raw"].tobytes()


@pytest.mark.parametrize(
    ("key", "op", "source", "target"),
    [
        ("device_typecast", "typecast", tiles(64, 64, dtype="f32"), tiles(64, 64)),
        ("device_tilize", "to_layout", rows(64, 64, dtype="f32"), tiles(64, 64)),
        ("f32_tilize", "to_layout", rows(64, 64, dtype="f32"), tiles(64, 64, dtype="f32")),
        ("f32_untilize", "to_layout", tiles(64, 64, dtype="f32"), rows(64, 64, dtype="f32")),
        ("bf16_tilize_of_host", "to_layout", rows(64, 64), tiles(64, 64)),
        ("bf16_untilize_of_host", "to_layout", tiles(64, 64), rows(64, 64)),
    ],
)
def test_bf16_rounding(system, key, op, source, target):
    records = records_of(system, "bf16_rounding", key)
    converted = floats(result(system, op, [records["x"]], [source], target))
    np.testing.assert_array_equal(converted.view(np.uint32), records[key].view(np.uint32))


@pytest.mark.parametrize("path", ["tilize", "typecast"])
@pytest.mark.parametrize("source", ["bf16", "f32"])
@pytest.mark.parametrize("target", ["bfp8", "bfp4"])
def test_block_floats(system, path, source, target):
    key = f"{path}_{source}_{target}"
    records = records_of(system, "block_float", key)
    x = records[f"x_{source}"].astype(numpy_dtype(DataType(source)))
    op, make = ("to_layout", rows) if path == "tilize" else ("typecast", tiles)
    output = tiles(*x.shape, dtype=DataType[target.upper()])
    packed = result(system, op, [x], [make(*x.shape, dtype=source)], output)
    np.testing.assert_array_equal(floats(packed).view(np.uint32), records[key].view(np.uint32))
    np.testing.assert_array_equal(packed.data(), records[f"{key}_raw"])


def product(system, a, b, dtype, out, **params):
    inputs = [tiles(*x.shape, dtype=dtype) for x in (a, b)]
    return floats(result(system, "matmul", [a, b], inputs, tiles(64, 64, dtype=out), **params))


@pytest.mark.parametrize("fidelity", ["LoFi", "HiFi2", "HiFi3", "HiFi4"])
def test_matmul_fidelity(system, fidelity):
    records = records_of(system, "matmul")
    a, b = records["a"], records["b"]
    wide = product(system, a, b, "bf16", "f32", compute_config=config(fidelity))
    assert error(wide, records[f"bf16_{fidelity}_acc32_out_f32"]) < 4e-4
    narrow = product(system, a, b, "bf16", "bf16", compute_config=config(fidelity, fp32=False))
    assert 0.5 < error(narrow, a @ b) / error(records[f"bf16_{fidelity}_acc16"], a @ b) < 1.1


def test_matmul_of_f32_sees_truncated_operands(system):
    records = records_of(system, "matmul")
    ours = product(
        system, records["a_f32"], records["b_f32"], "f32", "f32", compute_config=config()
    )
    assert error(ours, records["f32_HiFi4_acc32"]) < 4e-4


def test_matmul_without_a_configuration(system):
    records = records_of(system, "matmul")
    assert (
        error(product(system, records["a"], records["b"], "bf16", "bf16"), records["bf16_default"])
        < 6.1e-3
    )


@pytest.mark.parametrize(
    ("name", "key", "op", "operands", "params", "recorded_error"),
    [
        ("eltwise", "multiply_bf16", "multiply", ["x", "y"], {}, 0),
        ("eltwise", "add_bf16", "add", ["x", "y"], {}, 2.5e-3),
        ("eltwise", "exp_bf16", "exp", ["x"], {}, 1.4e-3),
        (
            "rowwise",
            "softmax_acc32",
            "softmax",
            ["x"],
            {"dimension": -1, "numericStable": True},
            1.9e-3,
        ),
        ("rowwise", "sum_last_acc32", "sum", ["x"], {"dim_arg": (1,), "keep_dim": True}, 2e-3),
    ],
)
def test_arithmetic(system, name, key, op, operands, params, recorded_error):
    records = records_of(system, name, key)
    arrays = [records[operand] for operand in operands]
    inputs, output = [tiles(*array.shape) for array in arrays], tiles(*records[key].shape)
    ours = floats(result(system, op, arrays, inputs, output, **params))
    # The record also tries infinities, NaN and denormals, which arithmetic does not model.
    usual = (abs(arrays[0]) > 1e-6) & (abs(arrays[0]) < 20) if name == "eltwise" else ...
    assert ours[usual].size > 30 and error(ours[usual], records[key][usual]) <= recorded_error
