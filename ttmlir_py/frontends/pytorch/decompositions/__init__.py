"""Which ops PyTorch takes apart before conversion, and how, where it has no suitable way itself."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import get_decompositions

from ttmlir_py.frontends.pytorch.conversion import converter_for
from ttmlir_py.registry import Registry

aten: Any = torch.ops.aten

_BORROWED = """
    _addmm_activation _batch_norm_no_update _log_softmax _native_batch_norm_legit addmv bucketize
    col2im dist linalg_vector_norm narrow_copy native_batch_norm native_group_norm
    native_layer_norm permute_copy reflection_pad1d
    reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
    unbind_copy upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d view_copy
"""
"""PyTorch can decompose these, though by default it does not."""

_OWN = Registry[Any, Callable[..., Any]](__name__)
decomposes = _OWN.register
"""Files a function in PyTorch under the ATen overloads that it stands for."""


@cache
def decomposition_table() -> dict[Any, Callable[..., Any]]:
    """Core ATen's decompositions and some more, less those of the ops that are converted whole."""
    borrowed = get_decompositions([getattr(aten, name) for name in _BORROWED.split()])
    table = {**torch.export.default_decompositions().materialize(), **borrowed, **_OWN.entries}
    return {op: function for op, function in table.items() if converter_for(op) is None}
