"""Matrix products."""

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import config
from ttmlir_py.dialects.op import param
from ttmlir_py.dialects.ttnn.base import TTNNOp

_PROGRAM_CONFIG = config(
    "matmul_multi_core_reuse_program_config",
    "matmul_multi_core_reuse_multi_cast_program_config",
    "matmul_multi_core_reuse_multi_cast_1d_program_config",
    "matmul_multi_core_reuse_multi_cast_dram_sharded_program_config",
)


class ConfiguredProduct(TTNNOp):
    """`activation` is a program of its own; the configuration's `fused_activation` is not."""

    matmul_program_config = param(_PROGRAM_CONFIG, None)
    compute_config = param(config("device_compute_kernel_config"), None)


class MatmulOp(ConfiguredProduct, ttir.MatmulOp):
    name = "ttnn.matmul"


class LinearOp(ConfiguredProduct, ttir.LinearOp):
    name = "ttnn.linear"
