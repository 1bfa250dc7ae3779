"""Hypothesis strategies for descriptors and attribute values."""

from hypothesis import strategies as st

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Dense, Params
from ttmlir_py.hardware.system import (
    DATA_TYPES,
    Arch,
    Capability,
    Channel,
    Chip,
    ChipCoord,
    Cpu,
    Dim2d,
    System,
)
from ttmlir_py.hardware.tensors import TensorSpec


def tuples(items, least=0, most=3):
    return st.lists(items, min_size=least, max_size=most).map(tuple)


small = st.integers(0, 40)
dims = st.builds(Dim2d, small, small)
alignments = st.sampled_from([1, 16, 32, 64])


def chips(arch):
    return st.builds(
        Chip,
        arch=st.just(arch),
        grid=st.builds(Dim2d, st.integers(1, 16), st.integers(1, 16)),
        coord_translation_offsets=dims,
        l1_size=st.integers(1 << 18, 1 << 23),
        num_dram_channels=st.integers(1, 16),
        dram_channel_size=st.integers(1 << 32, 1 << 36),
        noc_l1_address_align_bytes=alignments,
        pcie_address_align_bytes=alignments,
        noc_dram_address_align_bytes=alignments,
        l1_unreserved_base=st.integers(0, 1 << 17),
        erisc_l1_unreserved_base=st.integers(0, 1 << 17),
        dram_unreserved_base=st.integers(0, 1 << 21),
        dram_unreserved_end=st.integers(1 << 22, (1 << 32) - 1),
        supported_data_types=tuples(st.sampled_from(DATA_TYPES)),
        supported_tile_sizes=tuples(dims),
        dst_physical_size_tiles=st.sampled_from([8, 16, 32]),
        num_cbs=small,
        num_compute_threads=small,
        num_datamovement_threads=small,
        dram_grid=dims,
        dram_bank_to_logical_worker_noc0=tuples(dims),
        dram_bank_to_logical_worker_noc1=tuples(dims),
    )


@st.composite
def systems(draw):
    descs = draw(tuples(chips(draw(st.sampled_from(Arch))), least=1))
    indices = draw(tuples(st.integers(0, len(descs) - 1), least=1, most=5))
    chip = st.integers(0, len(indices) - 1)
    triples = st.sampled_from(["x86_64-pc-linux", "riscv64", ""])
    capability = st.sampled_from([Capability(0), Capability.HOST_MMIO])
    return System(
        cpus=draw(tuples(st.builds(Cpu, st.sampled_from(["host", "device"]), triples))),
        chip_descs=descs,
        chip_desc_indices=indices,
        capabilities=draw(tuples(capability, len(indices), len(indices))),
        coords=draw(tuples(st.builds(ChipCoord, small, small, small, small))),
        channels=draw(tuples(st.builds(Channel, chip, dims, chip, dims))),
    )


constants = st.binary(max_size=130).map(
    lambda data: Dense(TensorSpec((len(data),), DataType.U8), data)
)
names = st.text("abc_é", min_size=1, max_size=3)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(1 << 63), (1 << 64) - 1)
    | st.floats()
    | st.sampled_from([0, 1, 0.0, -0.0, 1.0])
    | st.text(max_size=5)
    | constants,
    lambda inner: (
        tuples(inner)
        | st.dictionaries(names, inner, max_size=3).map(Params)
        | st.dictionaries(names, inner, max_size=3).map(lambda fields: Config("x", **fields))
    ),
    max_leaves=12,
)
