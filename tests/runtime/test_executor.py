import numpy as np
import pytest

from tests.runtime.programs import Writer, binary, host, rows, tiles
from ttmlir_py.errors import DeviceError, InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import HOST
from ttmlir_py.numerics.arrays import freeze, to_dense
from ttmlir_py.numerics.dtypes import BFLOAT16
from ttmlir_py.runtime import resident
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice

SHAPE = (3, 40)
X = np.arange(120, dtype=np.float32).reshape(SHAPE)


class CountingDevice(ModelDevice):
    uploads = 0

    def upload(self, array, spec):
        self.uploads += 1
        return super().upload(array, spec)


@pytest.fixture
def device():
    return CountingDevice(preset("n150"))


def add_weight(callee="prepare", constant=None, shape=SHAPE):
    """`x + w`, as the compiler and upstream write it."""
    prepare, main = Writer(callee), Writer()
    x = main.input(rows(*shape))
    if constant is None:
        sources, w = [main.parameter(host(*shape))], prepare.input(host(*shape))
    else:
        sources, w = [], prepare.op("constant", [], host(*shape), value=constant)
    w = prepare.op("to_layout", [w], tiles(*shape, memory=HOST))
    prepared = prepare.returning(prepare.op("to_device", [w], tiles(*shape)))
    w = main.op("load_cached", sources, tiles(*shape), callee=callee)
    tiled = main.op("to_layout", [x], tiles(*shape))
    total = main.op("add", [tiled, w], tiles(*shape))
    main.free(x, tiled, w, *sources)
    return binary(prepared, main.returning(total))


def add_directly():
    main = Writer()
    x, w = main.input(tiles(*SHAPE)), main.parameter(tiles(*SHAPE))
    total = main.op("add", [x, w], tiles(*SHAPE))
    main.free(x, w)
    return binary(main.returning(total))


def fill_cache():
    main = Writer()
    cache, x = main.input(tiles(2, 1, 64, 32)), main.input(tiles(1, 1, 32, 32))
    main.op("fill_cache", [cache, x], batch_offset=1)
    return binary(main.returning(cache))


@pytest.mark.parametrize("program", [add_weight, add_directly])
def test_weights_are_uploaded_once_and_freed_on_close(device, program):
    with Executor(program(), device) as executor:
        for _ in range(3):
            (result,) = executor.run([X, X.copy()])
            np.testing.assert_array_equal(result, (2 * X).astype(BFLOAT16), strict=True)
        assert device.uploads == 3 + 1
        assert len(device.memory.buffers) == 1
    assert not device.memory.buffers


@pytest.mark.parametrize("program", [add_weight, add_directly])
@pytest.mark.parametrize("dtype", [np.float32, BFLOAT16])
def test_a_parameter_changed_in_place_is_noticed(device, program, dtype):
    executor, weight = Executor(program(), device), np.zeros(SHAPE, dtype)
    read_only_view = np.broadcast_to(weight, SHAPE)
    executor.run([X, read_only_view])
    weight[2, 7] = 1
    np.testing.assert_array_equal(executor.run([X, read_only_view])[0], X + weight)
    assert len(device.memory.buffers) == 1


def test_a_frozen_parameter_is_read_once(device, monkeypatch):
    executor, weight = Executor(add_weight(), device), freeze(X.copy())
    executor.run([X, weight])
    monkeypatch.delattr(resident, "xxhash")
    np.testing.assert_array_equal(executor.run([X, weight])[0], 2 * X)


def test_a_transposed_parameter_is_another_parameter(device):
    executor, weight = Executor(add_weight(shape=(3, 3)), device), X[:, :3].copy()
    executor.run([weight, weight])
    np.testing.assert_array_equal(executor.run([weight, weight.T])[0], weight + weight.T)


def test_programs_share_equal_weights_but_not_later_changes(device):
    first, second = Executor(add_weight("a"), device), Executor(add_weight("b"), device)
    weight = X.astype(BFLOAT16)
    first.run([X, weight])
    second.run([X, weight.copy()])
    assert len(device.memory.buffers) == 1
    weight[...] = 0
    np.testing.assert_array_equal(first.run([X, weight])[0], X)
    first.close()
    np.testing.assert_array_equal(second.run([X, X.astype(BFLOAT16)])[0], 2 * X)
    assert device.uploads == 4 + 2


def test_programs_share_large_constants_by_content(device):
    x = np.zeros((300, 300), np.float32)
    programs = [add_weight("f", to_dense(x + n, DataType.BF16), x.shape) for n in (1, 1, 2)]
    executors = [Executor(program, device) for program in programs]
    assert [executor.run([x])[0].max() for executor in executors] == [1, 1, 2]
    assert len(device.memory.buffers) == 2


def test_a_device_tensor_is_checked_against_a_narrower_declared_type(device):
    def identity(declared):
        main = Writer()
        x = main.input(tiles(*SHAPE, dtype="si32"), declared=declared)
        return Executor(binary(main.returning(x, declared=declared)), device)

    wide, narrow = identity(DataType.I32), identity(DataType.I8)
    np.testing.assert_array_equal(narrow.run([wide.place(X, 0)])[0], X)
    with pytest.raises(InputError, match="holds 238, which does not fit in si8"):
        narrow.run([wide.place(2 * X, 0)])


def test_results_stay_on_the_device_and_feed_the_next_call(device):
    executor, ones = Executor(add_weight(), device), np.ones(SHAPE)
    (first,) = executor.run([X, ones], keep_on_device=True)
    uploads = device.uploads
    (second,) = executor.run([first, ones], keep_on_device=True)
    assert device.uploads == uploads
    np.testing.assert_array_equal(first.numpy(), X + 1)
    np.testing.assert_array_equal(np.asarray(second), X + 2)
    first.free()
    with pytest.raises(DeviceError, match="has been freed"):
        executor.run([first, ones])
    del second
    executor.run([X, ones])
    assert len(device.memory.buffers) == 1


def test_an_assigned_parameter_is_prepared_again(device):
    placer, executor = Executor(add_directly(), device), Executor(add_weight(), device)
    weight, other = placer.place(X, 0), placer.place(-X, 0)
    executor.run([X, weight])
    weight.assign(other)
    assert not executor.run([X, weight])[0].any()
    assert len(device.memory.buffers) == 2


def test_a_callers_tensor_outlives_the_programs_deallocate(device):
    executor = Executor(add_directly(), device)
    x = executor.place(X, 0)
    for _ in range(2):
        np.testing.assert_array_equal(executor.run([x, x])[0], 2 * X)


def test_in_place_ops_change_device_tensors_but_never_arrays(device):
    executor = Executor(fill_cache(), device)
    array, x = np.zeros((2, 1, 64, 32), BFLOAT16), np.ones((1, 1, 32, 32))
    expected = array.copy()
    expected[1, :, :32] = 1
    np.testing.assert_array_equal(executor.run([array, x])[0], expected)
    cache = executor.place(array, 0)
    assert executor.run([cache, x], keep_on_device=True) == [cache]
    np.testing.assert_array_equal(cache.numpy(), expected)
    assert not array.any()
    with pytest.raises(InputError, match=r"updated in place.* on another"):
        Executor(fill_cache(), ModelDevice(device.system)).run([cache, x])


def test_an_update_through_a_view_does_not_outlive_the_run(device):
    main = Writer()
    cache, x = main.parameter(tiles(64, 32)), main.input(tiles(1, 1, 32, 32))
    before = main.op("neg", [cache], tiles(64, 32))
    view = main.op("reshape", [cache], tiles(1, 1, 64, 32), shape=(1, 1, 64, 32))
    main.op("fill_cache", [view, x], batch_offset=0)
    executor = Executor(binary(main.returning(before)), device)
    for _ in range(2):
        assert not executor.run([np.zeros((64, 32)), np.ones((1, 1, 32, 32))])[0].any()


def test_updating_a_result_leaves_the_weights_that_it_came_from(device):
    main = Writer()
    weight = main.parameter(tiles(128, 32))
    view = main.op("reshape", [weight], tiles(2, 1, 64, 32), shape=(2, 1, 64, 32))
    empty_cache, zeros = Executor(binary(main.returning(view)), device), np.zeros((128, 32))
    (cache,) = empty_cache.run([zeros], keep_on_device=True)
    Executor(fill_cache(), device).run([cache, np.ones((1, 1, 32, 32))])
    assert cache.numpy().any() and not empty_cache.run([zeros])[0].any()


def test_results_take_their_declared_type_and_are_copies(device):
    main = Writer()
    x = main.input(rows(2, dtype="si32"), declared=DataType.I64)
    executor = Executor(binary(main.returning(x, x, declared=DataType.I64)), device)
    given = np.array([2**31 - 1, -(2**24) - 1])
    first, second = executor.run([given])
    first[0] = 0
    np.testing.assert_array_equal(second, given, strict=True)


def test_host_ops_see_block_floats_rounded(device):
    main = Writer()
    packed = main.op("typecast", [main.input(host(2))], tiles(2, dtype="bfp_bf4", memory=HOST))
    negated = main.op("neg", [packed], host(2))
    results = Executor(binary(main.returning(packed, negated)), device).run([[7, 0.75]])
    np.testing.assert_array_equal(results, [[7, 1], [-7, -1]])


def test_a_failure_names_the_op_and_leaves_nothing_allocated(device):
    main = Writer()
    huge = main.op("to_layout", [main.input(rows(1, 32))], tiles(1, 32))
    huge = main.op("repeat", [huge], tiles(1 << 30, 32), repeat_dims=(1 << 30, 1))
    with pytest.raises(DeviceError, match=r"main.mlir:2:1: error: 'ttnn.repeat' .*out of DRAM"):
        Executor(binary(main.returning(huge)), device).run([np.ones((1, 32))])
    assert not device.memory.buffers


def test_use_after_deallocate_is_refused(device):
    main = Writer()
    x = main.input(tiles(*SHAPE))
    main.free(x)
    program = binary(main.returning(main.op("neg", [x], tiles(*SHAPE))))
    with pytest.raises(DeviceError, match=r"main.mlir:2:1.*after it was deallocated"):
        Executor(program, device).run([X])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([X], r"takes 2 argument\(s\), but got 1"),
        ([X.T, X], r"argument 0 must have shape \(3, 40\), but has shape \(40, 3\)"),
        ([X, X[0]], "argument 1 must have shape"),
        ([X, None], "argument 1 must hold real numbers"),
    ],
)
def test_bad_arguments(device, inputs, message):
    executor = Executor(add_weight(), device)
    with pytest.raises(InputError, match=message):
        executor.run(inputs)
    assert not device.memory.buffers


def test_the_observer_sees_each_instruction(device):
    seen = {}

    def observer(step):
        if step.instruction.results:
            seen[step.function.name, step.instruction.call.op] = step.result()

    Executor(add_weight(), device, observer).run([X, -2 * X])
    assert [op for name, op in seen if name == "main"] == ["load_cached", "to_layout", "add"]
    np.testing.assert_array_equal(seen["prepare", "to_device"], -2 * X, strict=True)
    np.testing.assert_array_equal(seen["main", "add"], -X, strict=True)


def test_a_dry_run_allocates_without_data():
    shape = (32768, 32768)
    device = ModelDevice(preset("n150"), dry_run=True)
    (result,) = Executor(add_weight(shape=shape), device).run([None, None])
    assert result.shape == shape and not any(result.strides)
    assert device.memory.peak_dram == pytest.approx(4 * 2**31, rel=1e-3)
