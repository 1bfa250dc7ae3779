"""Attributes that are one word, or one list of dimensions."""

from ttmlir_py.dialects.attributes.syntax import SYNTAXES, WORD, dimensions, one_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.system import Arch
from ttmlir_py.hardware.tensors import Layout, Scheme, Space

DATA_TYPE = one_of(DataType, DataType)
LAYOUT = one_of(Layout, Layout)
MEMORY_LAYOUT = one_of(["interleaved", *Scheme])
MATH_FIDELITIES = ("lofi", "hifi2", "hifi3", "hifi4")

SYNTAXES.update(
    {
        "ttcore.arch": one_of(Arch, Arch),
        "ttcore.argument_type": one_of(["input", "parameter", "constant", "default"]),
        "ttcore.attention_mask_type": WORD,
        "ttcore.grid": dimensions(),
        "ttcore.reduce_type": one_of(
            ["sum", "mean", "max", "min", "std", "var", "prod", "invalid"]
        ),
        "ttcore.shard_direction": one_of(["full_to_shard", "shard_to_full"]),
        "ttcore.shard_status": one_of(["presharded", "unsharded"]),
        "ttcore.shard_type": one_of(["identity", "replicate", "maximal", "devices"]),
        "ttcore.supportedDataTypes": DATA_TYPE,
        "ttcore.topology": one_of(["ring", "linear", "mesh", "torus", "disabled"]),
        "ttnn.buffer_type": one_of(Space, Space),
        "ttnn.layout": LAYOUT,
        "ttnn.mesh_offset": dimensions(2),
        "ttnn.mesh_shape": dimensions(2),
        "ttnn.shape": dimensions(),
        "ttnn.shard_orientation": one_of(["row_major", "col_major"]),
        "ttnn.tensor_memory_layout": MEMORY_LAYOUT,
    }
)
