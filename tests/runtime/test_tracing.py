"""The vendor's mock and simulator cannot trace, so a model device stands in for a card."""

from types import SimpleNamespace

import numpy as np
import pytest

import ttmlir_py
from ttmlir_py.runtime.model import ModelDevice

LAYER = """
func.func @main(%x: tensor<4x8xf32>,
    %w: tensor<4x8xf32> {ttcore.argument_type = #ttcore.argument_type<parameter>})
    -> tensor<4x8xf32> {
  %0 = "ttir.multiply"(%x, %w) : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  %1 = "ttir.neg"(%0) : (tensor<4x8xf32>) -> tensor<4x8xf32>
  return %1 : tensor<4x8xf32>
}
"""


class Recorder:
    """Holds each tensor in a box, which stands for its address."""

    dry_run, has_values, can_trace, may_end_process = False, True, True, False

    def __init__(self, binary):
        self.system, self.trace, self.captures, self.replays = binary.system, None, 0, 0
        self._model, self._tape = ModelDevice(binary.system, binary.settings), None
        self.mesh, self.l1_small_size = self._model.mesh, self._model.l1_small_size

    def upload(self, array, spec):
        assert self._tape is None, "a card refuses writes during a capture"
        self.trace = None
        return SimpleNamespace(tensor=self._model.upload(array, spec))

    def download(self, box, spec):
        return self._model.download(box.tensor, spec)

    def bind(self, call):
        run = self._model.bind(call)

        def launch(*operands):
            self.trace, result = None, SimpleNamespace()

            def command():
                result.tensor = run(*(box and box.tensor for box in operands))

            command() if self._tape is None else self._tape.append(command)
            return result

        return launch

    def capture(self, run):
        self._tape, self.captures = [], self.captures + 1
        result = run()
        self.trace, self._tape = self._tape, None
        return result

    def replay(self):
        self.replays += 1
        for command in self.trace:
            command()

    def overwrite(self, box, array, spec):
        box.tensor = self._model.upload(array, spec)

    def free(self, box):
        pass

    def close(self):
        pass


@pytest.fixture(params=[{}, {"system": "n300", "parallelism": "data"}], ids=["chip", "mesh"])
def traced(request):
    binary = ttmlir_py.compile(LAYER, enable_trace=True, **request.param).binary
    device = Recorder(binary)
    program = ttmlir_py.Program(binary, device=device)
    random = np.random.default_rng(0)

    def run(weight):
        x = random.standard_normal((4, 8), np.float32)
        [result] = program.run([x, np.full((4, 8), weight, np.float32)])
        np.testing.assert_allclose(result, -x * weight, rtol=1e-6)

    return device, run


def test_later_runs_replay_one_recording_on_new_inputs(traced):
    device, run = traced
    for _ in range(4):
        run(2)
    assert (device.captures, device.replays) == (1, 3)


def test_new_weights_are_recorded_anew(traced):
    device, run = traced
    for weight in (2, 2, 3, 3):
        run(weight)
    assert (device.captures, device.replays) == (2, 2)


def test_a_tensor_that_has_left_its_buffer_is_not_replayed():
    binary = ttmlir_py.compile(LAYER, enable_trace=True).binary
    program, w = ttmlir_py.Program(binary, device=Recorder(binary)), np.ones((4, 8))
    x, other = (program.to_device(w * value, 0) for value in (2, 3))
    assert [program(x, w).max() for _ in range(3)] == [-2] * 3
    x.assign(other)
    assert [program(x, w).max() for _ in range(3)] == [-3] * 3
    x.free()
    with pytest.raises(ttmlir_py.DeviceError, match="has been freed"):
        program(x, w)


def test_a_trace_that_the_device_dropped_is_not_replayed(traced):
    device, run = traced
    run(2)
    run(2)
    device.trace = None
    run(2)
    assert device.captures == 2
