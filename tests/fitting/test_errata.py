"""Each erratum is found in the call that has it, and not in the nearest call that is sound."""

import pytest

from tests.ops.test_convolution import ROWS as CONVOLUTIONS
from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Call, Target
from ttmlir_py.hardware.errata import violations
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec
from ttmlir_py.runtime.model import ModelDevice


def call(op, dtype, width=64, layout=Layout.ROW_MAJOR, **params):
    spec = TensorSpec((32, width), DataType(dtype), layout, DRAM)
    return Call(op, (spec, spec), (spec,), Params(**params))


PAIRS = {
    "integer-pool": (call("max_pool2d", "si32"), call("max_pool2d", "bf16")),
    "unsigned-reduction": (call("sum", "u32"), call("sum", "si32")),
    "f32-row-pad": (call("pad", "f32", value=1.5), call("pad", "f32", value=0.0)),
    "negative-integer-pad": (call("pad", "si32", value=-1.0), call("pad", "si32", value=1.0)),
    "long-row-gather": (call("gather", "u32", 1921, dim=1), call("gather", "u32", 1920, dim=1)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_erratum(name):
    faulty, sound = PAIRS[name]
    target = Target(preset("n150").chip)
    assert [erratum.name for erratum in violations(faulty, target)] == [name]
    assert not violations(sound, target)


@pytest.mark.parametrize("name", ["shortcut", "shortcut-without-bias"])
def test_partial_sums_of_a_convolution(name):
    """These two give wrong values on the simulator if they have `packer_l1_acc`."""
    [row] = [row for row in CONVOLUTIONS if row.id == name]
    binary = row.compile("p150").binary
    [sound] = [each.call for each in binary.function().instructions if each.call.op == "conv2d"]
    assert sound.plan["strategy"] == "block sharded"
    config = sound.params["compute_config"].updated(packer_l1_acc=True)
    device = ModelDevice(binary.system)
    device.bind(sound)
    with pytest.raises(DeviceError, match="erratum convolution-partial-sums"):
        device.bind(sound.with_params(compute_config=config))
