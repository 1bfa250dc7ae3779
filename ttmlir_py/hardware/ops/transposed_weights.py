"""The weights of a transposed convolution are prepared as those of a plain one are."""

from ttmlir_py.hardware.calls import rule
from ttmlir_py.hardware.ops.convolution import PreparationRule

rule("prepare_conv_transpose2d_weights", "prepare_conv_transpose2d_bias")(PreparationRule)
