from itertools import pairwise

import pytest

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.presets import PRESET_NAMES, preset
from ttmlir_py.hardware.system import Dim2d, check_system
from ttmlir_py.hardware.topology import find_mesh, gateways

FILES = {
    "n150": "wormhole_N150",
    "n300": "wormhole_N300",
    "t3k": "t3k_cluster_desc",
    "galaxy": "6u_cluster_desc",
    "p100": "blackhole_P100",
    "p150": "blackhole_P150",
    "p300": "blackhole_P300_both_mmio",
    "blackhole-galaxy": "blackhole_galaxy",
}


@pytest.mark.parametrize("name", PRESET_NAMES)
def test_presets_are_wired_as_the_vendors_clusters(name, shared):
    file = shared / f"vendor/clusters/{FILES[name]}.yaml"
    cluster = pytest.importorskip("yaml").safe_load(file.read_text())
    system = preset(name)
    check_system(system)
    assert len(system.chips) == len(cluster["arch"])
    assert {frozenset([(a, x.y), (b, y.y)]) for a, x, b, y in system.channels} == {
        frozenset((end["chip"], end["chan"]) for end in ends)
        for ends in cluster["ethernet_connections"]
    }
    assert {chip for chip, flags in enumerate(system.capabilities) if flags} == {
        chip for entry in cluster["chips_with_mmio"] for chip in entry
    }


def test_a_program_counts_on_the_least_of_unequal_chips():
    system = preset("n300")
    narrow = system.chip._replace(grid=Dim2d(8, 7), l1_unreserved_base=200_000)
    chip = system._replace(chip_descs=(system.chip, narrow), chip_desc_indices=(0, 1)).chip
    assert (chip.grid, chip.usable_l1) == ((7, 7), 1_299_136)


def test_an_unknown_data_type_is_refused():
    system = preset("n150")
    chip = system.chip._replace(supported_data_types=("f32", "f33"))
    with pytest.raises(InputError, match="supported_data_types has 'f33'"):
        check_system(system._replace(chip_descs=(chip,)))


def test_remote_chips_are_reached_through_their_boards():
    assert gateways(preset("t3k")) == {chip: chip % 4 for chip in range(8)}


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [("n150", 1, 1), ("n300", 2, 1), ("p300", 1, 2), ("t3k", 1, 8), ("t3k", 2, 4), ("t3k", 4, 2)]
    + [
        (name, *shape)
        for name in ("galaxy", "blackhole-galaxy")
        for shape in [(4, 8), (8, 4), (1, 32), (2, 4)]
    ],
)
def test_neighbours_in_a_mesh_have_a_channel(name, rows, columns):
    mesh = find_mesh(preset(name), rows, columns)
    cabled = {frozenset((channel.chip0, channel.chip1)) for channel in preset(name).channels}
    assert len(mesh) == rows
    assert len({chip for row in mesh for chip in row}) == rows * columns
    for line in (*mesh, *zip(*mesh, strict=True)):
        assert {frozenset(pair) for pair in pairwise(line)} <= cabled


def test_a_mesh_that_is_not_there_says_what_is_lacking():
    with pytest.raises(InputError, match="needs 4 chips; the system has 2"):
        find_mesh(preset("n300"), 2, 2)
    with pytest.raises(InputError, match="not the Ethernet links for a 1x2 mesh"):
        find_mesh(preset("n300")._replace(channels=()), 1, 2)
    with pytest.raises(InputError, match="not the Ethernet links for a 5x5 mesh"):
        find_mesh(preset("galaxy"), 5, 5)
