import numpy as np
import pytest

from tests.runtime.programs import call, rows, run_call, tiles
from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Footprint
from ttmlir_py.hardware.memory import OutOfMemory
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import L1
from ttmlir_py.numerics.tilizer import untilize
from ttmlir_py.runtime.model import ModelDevice, device, products

N150 = preset("n150")
EXACT = Config("device_compute_kernel_config", math_fidelity="hifi4", fp32_dest_acc_en=True)


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def integers(*shape):
    return np.random.default_rng(sum(shape)).integers(-8, 8, shape).astype(np.float32)


def values_of(tensor):
    return np.asarray(tensor.values, np.float32)


def max_pool(channels, **plan):
    return call(
        "max_pool2d",
        [rows(1, 1, 16, channels)],
        [rows(1, 1, 4, channels)],
        plan,
        batch_size=1,
        input_height=4,
        input_width=4,
        channels=channels,
        kernel_size=(2, 2),
        stride=(2, 2),
        padding=(0, 0),
        dilation=(1, 1),
        ceil_mode=False,
        reallocate_halo_output=False,
    )


CALLS = [
    call("to_layout", [rows(2, 33, 50)], [tiles(2, 33, 50)]),
    call("to_layout", [rows(33, 1100)], [tiles(33, 1100, dtype="bfp_bf8")]),
    call("to_layout", [tiles(3, 1100, dtype="f32")], [rows(3, 1100, dtype="f32")]),
    call("typecast", [tiles(33, 50, dtype="f32")], [tiles(33, 50, dtype="bfp_bf4")]),
    call("typecast", [tiles(33, 50)], [tiles(33, 50, dtype="si32")]),
    call("reshape", [tiles(2, 64, 5)], [tiles(128, 5)], shape=(128, 5)),
    call("reshape", [tiles(6, 35)], [tiles(35, 6)], shape=(35, 6)),
    call(
        "permute",
        [tiles(5, 40, dtype="bfp_bf8")],
        [tiles(40, 5, dtype="bfp_bf8")],
        permutation=(1, 0),
    ),
    call("exp", [tiles(7)], [tiles(7)]),
    call("matmul", [tiles(5, 40), tiles(40, 3)], [tiles(5, 3)], compute_config=EXACT),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: f"{call.op}-{call.output}")
def test_lazy_bytes_equal_eager_bytes(call):
    arrays = [normal(*spec.shape) * 9 for spec in call.inputs]
    lazy, eager = (run_call(ModelDevice(N150, eager=e), call, *arrays) for e in (False, True))
    assert lazy.data().size == call.output.nbytes
    np.testing.assert_array_equal(lazy.data(), eager.data())
    np.testing.assert_array_equal(values_of(lazy), values_of(eager))


def test_padding_is_poison_unless_an_op_defines_it():
    model = ModelDevice(N150)
    tilized = run_call(model, call("to_layout", [rows(1, 2)], [tiles(1, 2)]), np.ones((1, 2)))
    negated = model.bind(call("neg", [tiles(1, 2)], [tiles(1, 2)]))(tilized)
    zeros, poison = (
        untilize(t.data(), (1024 // 32, 32), "bf16").ravel() for t in (tilized, negated)
    )
    assert list(zeros[:2]) == [1, 1] and not zeros[2:].any()
    assert list(poison[:2]) == [-1, -1] and np.isnan(poison[2:]).all()


def test_a_view_that_the_tiles_do_not_allow_shows_the_padding(monkeypatch):
    model = ModelDevice(N150)
    negated = run_call(
        model, call("neg", [tiles(2, 1, 32)], [tiles(2, 1, 32)]), np.ones((2, 1, 32))
    )
    monkeypatch.setattr(device, "footprint", lambda *_: Footprint(is_view=True))
    viewed = model.bind(call("reshape", [tiles(2, 1, 32)], [tiles(2, 32)], shape=(2, 32)))(negated)
    assert (viewed.values[0] == -1).all() and np.isnan(viewed.values[1]).all()


def test_a_view_keeps_its_buffer_and_sees_writes_in_place():
    model, cache, x = ModelDevice(N150), tiles(1, 1, 64, 32), tiles(1, 1, 32, 32)
    tensor = model.upload(np.zeros(cache.shape), cache)
    view = model.bind(call("reshape", [cache], [tiles(64, 32)], shape=(64, 32)))(tensor)
    assert model.memory.address(view) == model.memory.address(tensor)
    fill = model.bind(call("fill_cache", [cache, x], [], batch_offset=0))
    fill(tensor, model.upload(np.ones(x.shape), x))
    model.free(tensor)
    assert values_of(view).sum(1).tolist() == [32] * 32 + [0] * 32


def test_use_after_free_and_after_close():
    model, spec = ModelDevice(N150), tiles(2, 2)
    negate = model.bind(call("neg", [spec], [spec]))
    freed, kept = (model.upload(np.ones((2, 2)), spec) for _ in range(2))
    model.free(freed)
    for use in negate, model.free, lambda tensor: model.download(tensor, spec):
        with pytest.raises(DeviceError, match="used after it was freed"):
            use(freed)
    model.close()
    with pytest.raises(DeviceError, match="closed"):
        negate(kept)


def test_a_row_too_wide_for_l1_fails_at_launch():
    wide = call(
        "to_layout",
        [rows(4544, 18176)],
        [tiles(4544, 18176, dtype="bfp_bf8")],
        {"strategy": "rows"},
    )
    reported = N150._replace(chip_descs=(N150.chips[0]._replace(l1_unreserved_base=107328),))
    with pytest.raises(OutOfMemory, match=r"1,888,576 B.*1,499,136 B"):
        run_call(ModelDevice(reported, dry_run=True), wide, None)


def test_circular_buffers_clash_with_a_live_tensor_in_l1():
    model = ModelDevice(N150, dry_run=True)
    negate = call("neg", [tiles(32, 32)], [tiles(32, 32)])
    filler = model.upload(None, tiles(679 * 32, 64 * 32, memory=L1))
    with pytest.raises(OutOfMemory, match="clash with the tensors in L1"):
        run_call(model, negate, None)
    model.free(filler)
    run_call(model, negate, None)


@pytest.mark.parametrize("channels", [*range(32, 41 * 32, 32), 8, 264])
def test_pooling_in_blocks(channels):
    x = integers(1, 1, 16, channels)
    result = run_call(ModelDevice(N150, {"l1_small_size": 32768}), max_pool(channels), x)
    expected = x.reshape(2, 2, 2, 2, channels).max((1, 3))
    np.testing.assert_array_equal(values_of(result).ravel(), expected.ravel())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (max_pool(384, blocks=(8,)), r"blocks of \[8\] tiles do not make up a row of 12"),
        (max_pool(384, blocks=(8, 8)), "do not make up a row of 12"),
        (max_pool(384, blocks=(12,)), "12 tiles, but 8 fit in the destination register"),
        (CALLS[1]._replace(plan=max_pool(32, blocks=(1, 2)).plan), "do not make up a row of 35"),
        (CALLS[1]._replace(plan=max_pool(32, blocks=(35,)).plan), "fit in the circular buffers"),
    ],
)
def test_a_wrong_plan_is_an_error(call, message):
    with pytest.raises(DeviceError, match=message):
        ModelDevice(N150).bind(call)


@pytest.mark.parametrize("limit", ["_LARGE_MATRIX", "_COPIED_ELEMENTS"])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_large_weights_are_multiplied_in_panels_and_stay_narrow(monkeypatch, transpose_b, limit):
    monkeypatch.setattr(products, limit, 1000)
    monkeypatch.setattr(products, "_PANEL", 1000)
    a, b, bias = integers(2, 3, 4), integers(4, 600), integers(600)
    arrays = a, b.T if transpose_b else b, bias
    specs = [tiles(*array.shape) for array in arrays]
    linear = call(
        "linear", specs, [tiles(2, 3, 600)], transpose_b=transpose_b, compute_config=EXACT
    )
    model = ModelDevice(N150)
    operands = [model.upload(*pair) for pair in zip(arrays, specs, strict=True)]
    for _ in range(2):
        np.testing.assert_array_equal(values_of(model.bind(linear)(*operands)), a @ b + bias)
    assert operands[1].values.itemsize == 2


def test_weights_are_widened_only_for_a_second_run():
    model, a, b = ModelDevice(N150), integers(3, 4), integers(4, 5)
    matmul = call("matmul", [tiles(3, 4), tiles(4, 5)], [tiles(3, 5)], compute_config=EXACT)
    operands = model.upload(a, matmul.input(0)), model.upload(b, matmul.input(1))
    for itemsize in (2, 4):
        np.testing.assert_array_equal(values_of(model.bind(matmul)(*operands)), a @ b)
        assert operands[1].values.itemsize == itemsize


def test_an_embedding_table_is_not_widened():
    model, table = ModelDevice(N150), integers(50, 32)
    lookup = call("embedding", [rows(1, 32, dtype="u32"), rows(50, 32)], [tiles(1, 32, 32)])
    indices = np.arange(32).reshape(1, 32) + 9
    operands = model.upload(indices, lookup.input(0)), model.upload(table, lookup.input(1))
    np.testing.assert_array_equal(values_of(model.bind(lookup)(*operands)), table[indices])
    assert operands[1].values.itemsize == 2
