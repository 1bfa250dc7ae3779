import numpy as np
import pytest

import ttmlir_py
from tests.api.programs import CACHE_STEP, binary_op, dense_layer
from ttmlir_py.hardware.presets import preset

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-3, 4, (8, 64)).astype(np.float32)
W = RANDOM.integers(-3, 4, (64, 64)).astype(np.float32)
EXPECTED = np.maximum(X @ W, 0)
equal = np.testing.assert_array_equal


@pytest.fixture(scope="module")
def layer():
    with ttmlir_py.compile(dense_layer(), system="n300") as program:
        yield program


def test_arguments_go_by_position_or_by_name(layer):
    equal(layer(X, W), EXPECTED)
    equal(layer(X, w=W), EXPECTED)
    equal(layer(w=-W, x=-X), EXPECTED)


@pytest.mark.parametrize(
    ("arguments", "named", "message"),
    [
        ((X,), {}, "takes 2"),
        ((X,), {"ww": W}, "no argument 'ww'"),
        ((X, W), {"x": X}, r"argument 0 \(x\) is given twice"),
        ((), {"w": W}, "lacks the argument 'x'"),
        ((X.T, W), {}, r"must have shape \(8, 64\)"),
        ((X, W), {"function": "other"}, "no function 'other', only main"),
        ((X, W), {"keep_on_device": [1]}, "no result 1"),
        ((X, W), {"keep_on_device": 0}, "True, False or a list of indices"),
    ],
)
def test_a_bad_call_is_an_input_error(layer, arguments, named, message):
    with pytest.raises(ttmlir_py.InputError, match=message):
        layer(*arguments, **named)


def test_torch_tensors_come_back_as_torch_tensors():
    torch = pytest.importorskip("torch")
    a, b = torch.randn(2, 4, 33, generator=torch.Generator().manual_seed(0)).bfloat16()
    program = ttmlir_py.compile(binary_op("maximum", type="tensor<4x33xbf16>"))
    result = program(a.requires_grad_(), b.T.contiguous().T)
    assert result.dtype == torch.bfloat16
    assert torch.equal(result, torch.maximum(a, b))


def test_a_saved_program_runs_as_the_original(layer, tmp_path):
    layer.save(tmp_path / "layer.ttnn")
    loaded = ttmlir_py.load(tmp_path / "layer.ttnn")
    equal(loaded(X, W), EXPECTED)
    assert (loaded.system, loaded.ttnn) == (preset("n300"), layer.ttnn)
    assert loaded.usage() == layer.usage()
    with pytest.raises(ttmlir_py.InputError, match="no TTIR"):
        _ = loaded.ttir


def test_both_texts_compile_again(layer):
    assert "ttir.matmul" in layer.ttir
    assert "ttnn.matmul" in layer.ttnn
    for text in (layer.ttir, layer.ttnn):
        equal(ttmlir_py.compile(text)(X, W), EXPECTED)
    with pytest.raises(ttmlir_py.InputError, match="already TTNN"):
        ttmlir_py.compile(layer.ttnn, float_dtype="bf16")


def test_usage_is_what_the_device_saw():
    program = ttmlir_py.compile(dense_layer())
    usage = program.usage()
    program(X, W)
    memory = program.device.memory
    assert (usage.peak_l1, usage.peak_dram) == (memory.peak_l1, memory.peak_dram)
    assert usage.peak_dram >= X.nbytes + W.nbytes
    assert (usage.l1_available, usage.host_ops) == (1393312, ())


def test_each_public_function_can_be_called():
    program = ttmlir_py.compile(binary_op("add", "plus") + binary_op("subtract", "minus"))
    a, b = X[:4, :33], X[4:, :33]
    assert list(program.functions) == ["plus", "minus"]
    equal(program(a, b), a + b)
    equal(program(a, b, function="minus"), a - b)


def test_a_result_on_the_device_feeds_the_next_call(layer):
    halving = np.eye(64, dtype=np.float32) / 2
    kept = layer(X, halving, keep_on_device=True)
    assert isinstance(kept, ttmlir_py.DeviceTensor)
    equal(layer(kept, halving), np.maximum(X, 0) / 4)
    equal(kept.numpy(), np.maximum(X, 0) / 2)


def test_each_chip_can_take_and_give_its_own_values():
    program = ttmlir_py.compile(binary_op("subtract"), mesh_shape="1,2")
    a, b = X[:, :33].reshape(2, 4, 33), W[:4, :33]
    equal(program.run([a, b], per_chip=True), [a - b])


def test_a_cache_is_updated_in_place():
    program = ttmlir_py.compile(CACHE_STEP)
    cache = program.to_device(np.zeros((1, 2, 32, 32)), 0)
    totals = [program(cache, np.full((1, 2, 1, 32), n + 1), [n])[0, 0, 0, 0] for n in range(3)]
    assert totals == [1, 3, 6]
    equal(cache.numpy()[0, 1, :4, 5].astype(int), [1, 2, 3, 0])


def test_two_programs_on_one_device_share_their_weights():
    prefill = ttmlir_py.compile(dense_layer(rows=8), system="p150")
    decode = ttmlir_py.compile(dense_layer(rows=1), device=prefill.device)
    assert decode.binary.system == preset("p150")
    dram = prefill.device.memory.dram
    equal(prefill(X, W), EXPECTED)
    held = dram.used
    equal(decode(X[:1], W), EXPECTED[:1])
    assert dram.used == held > 0
    decode.close()
    equal(prefill(X, W), EXPECTED)


def test_check_raises_on_a_miss(layer):
    assert layer.check().passed
    assert layer.check(X, w=W).passed
    with pytest.raises(ttmlir_py.MismatchError, match="result 0"):
        layer.check(tolerance=1e-12)


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        ("absent.mlir", {}, ttmlir_py.InputError, "absent.mlir: error: cannot read"),
        (42, {}, ttmlir_py.InputError, "not int"),
        (binary_op("addd"), {}, ttmlir_py.CompileError, r"<input>:3:\d+"),
        (binary_op("add"), {"sytem": "n300"}, ttmlir_py.InputError, "did you mean 'system'"),
        (binary_op("add"), {"backend": "gpu"}, ttmlir_py.InputError, "model or ttnn"),
        (binary_op("add"), {"device": "cuda"}, ttmlir_py.InputError, "another program's .device"),
    ],
)
def test_every_failure_is_of_one_family(model, options, error, message):
    with pytest.raises(error, match=message):
        ttmlir_py.compile(model, **options)


def test_every_exported_name_exists():
    assert [getattr(ttmlir_py, name).__name__ for name in dir(ttmlir_py)] == dir(ttmlir_py)
