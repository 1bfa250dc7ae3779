"""What a model may do that `torch.export` would lose, or refuse for no good reason."""

import inspect
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from typing import Any

from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.modules import transformer
from torch.overrides import TorchFunctionMode

from ttmlir_py.errors import CompileError
from ttmlir_py.frontends.lines import first_line
from ttmlir_py.frontends.pytorch.places import PYTORCH

_DATA = inspect.getattr_static(Tensor, "data")


@contextmanager
def intercepted() -> Iterator[None]:
    """`nn.Transformer` reads a mask's values to see if it is causal, which is only a shortcut."""
    detect = transformer._detect_is_causal_mask
    transformer._detect_is_causal_mask = lambda mask, is_causal=None, size=None: is_causal is True
    try:
        with _DataAsDetach():
            yield
    finally:
        transformer._detect_is_causal_mask = detect


class _DataAsDetach(TorchFunctionMode):
    """The exporter loses track of a tensor at `.data`, which older models often use."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func == _DATA.__get__:
            return args[0].detach()
        if func != _DATA.__set__:
            return func(*args, **kwargs or {})
        old, new = args
        if _elements(old) == _elements(new):
            return None  # `x.data *= y` ends by assigning what it has already written to.
        raise CompileError(
            "the model assigns to a tensor's .data, which cannot be traced; use copy_",
            str(first_line(walk_stack(sys._getframe()), PYTORCH) or ""),
        )


def _elements(tensor: Tensor) -> Hashable:
    memory = StorageWeakRef(tensor.untyped_storage())
    return memory, tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype
