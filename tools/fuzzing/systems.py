"""Random descriptors: real products, and harvested or starved variants of them."""

from random import Random

from ttmlir_py.hardware.presets import preset
from ttmlir_py.hardware.system import Dim2d, System


def random_system(random: Random) -> System:
    system = preset(random.choice(["n150", "n150", "n300", "p100", "p150"]))
    chip = system.chip
    if random.random() < 0.3:
        chip = chip._replace(
            grid=Dim2d(random.randint(3, chip.grid.y), random.randint(3, chip.grid.x))
        )
    if random.random() < 0.2:
        chip = chip._replace(num_dram_channels=7, dram_grid=Dim2d(1, 7))
    if random.random() < 0.35:
        chip = chip._replace(l1_size=chip.l1_size // 4)
    return system._replace(chip_descs=(chip,), chip_desc_indices=(0,) * len(system.chips))
