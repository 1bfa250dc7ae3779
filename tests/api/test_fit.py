import numpy as np
import pytest

import ttmlir_py
from tests.api.programs import binary_op, dense_layer
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.schemas.fit import FitError, check_fit


def n150_with(**changes):
    system = preset("n150")
    return system._replace(chip_descs=(system.chip._replace(**changes),))


@pytest.fixture(scope="module")
def matmul():
    return ttmlir_py.compile(dense_layer(1024, 1024, "bf16"), optimization_level=0)


def test_a_program_runs_on_a_smaller_system_that_it_fits():
    program = ttmlir_py.compile(binary_op("add"), system="galaxy").open(preset("n300"))
    np.testing.assert_array_equal(program(np.ones((4, 33)), np.ones((4, 33))), 2)
    assert program.system == preset("n300")


def test_the_least_l1_that_fits_is_the_programs_peak(matmul):
    base = matmul.system.chip.l1_size - matmul.usage().peak_l1
    check_fit(matmul.binary, n150_with(l1_unreserved_base=base))
    message = f"l1_unreserved_base is 105824 in the binary and {base + 32} on the device"
    with pytest.raises(FitError, match=message) as caught:
        check_fit(matmul.binary, n150_with(l1_unreserved_base=base + 32))
    assert caught.value.location.startswith("<input>:")


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (preset("p150"), "arch is wormhole_b0 in the binary and blackhole on the device"),
        (preset("n300"), "ttnn.matmul .* grid_size is 8x8 in the binary and 7x8 on the device"),
        (n150_with(dram_unreserved_end=1_200_000), "out of DRAM.* 1073741824 .* 1200000"),
        (n150_with(supported_data_types=("f32",)), "it uses bf16; supported_data_types"),
    ],
)
def test_a_misfit_names_the_field_and_both_values(matmul, system, message):
    with pytest.raises(FitError, match=message):
        matmul.open(system)


def test_a_mesh_needs_its_chips(matmul):
    binary = matmul.binary._replace(settings=Params(mesh_shape=(1, 2)))
    with pytest.raises(FitError, match="needs 2 chips; the system has 1"):
        check_fit(binary, preset("n150"))
