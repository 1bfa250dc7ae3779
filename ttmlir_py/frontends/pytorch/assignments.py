"""`self.total = self.total + x` in a submodule, which `torch.export` forgets."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ttmlir_py.errors import CompileError


def _tensors(model: torch.nn.Module) -> dict[str, object]:
    """Buffers, even those that are None, and tensors that are plain attributes."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, module in model.named_modules()
        for name, value in (vars(module) | module._buffers).items()
        if name in module._buffers or isinstance(value, torch.Tensor)
    }


@contextmanager
def assignments_as_writes(model: torch.nn.Module, assigned: set[str]) -> Iterator[None]:
    """Writes each new buffer into the old one. Adds other tensors that were set to `assigned`."""
    before = _tensors(model)
    yield
    after, writes = _tensors(model), []
    for path in (path for path, old in before.items() if after.get(path) is not old):
        owner, _, name = path.rpartition(".")
        buffers, old, new = model.get_submodule(owner)._buffers, before[path], after.get(path)
        if name not in buffers:
            assigned.add(path)
            continue
        if not (isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor)) or (
            (old.shape, old.dtype) != (new.shape, new.dtype)
        ):
            raise CompileError(f"the model gives its buffer {path} another shape or type")
        buffers[name] = old
        writes.append((old, new.clone()))  # The new value may be another buffer's old one.
    for old, new in writes:
        old.copy_(new)
