"""The model device's tensors and launches, on the vendor's allocator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.memory import DeviceMemory
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.system import System
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.arrays import freeze, is_frozen, placeholder
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import BFLOAT16, Array, numpy_dtype
from ttmlir_py.numerics.rounding import narrow
from ttmlir_py.runtime.device import Launch
from ttmlir_py.runtime.launches import CONVERSIONS, on_host
from ttmlir_py.runtime.model.launches import bind_compute, check_plan
from ttmlir_py.runtime.model.tensor import Tensor, from_bytes, reinterpret


class ModelDevice:
    """The first chip of `system`, opened with a binary's `settings`.

    With `eager`, every result goes through its bytes. That is slow, and gives the same values.
    """

    def __init__(
        self,
        system: System,
        settings: Params = NO_PARAMS,
        dry_run: bool = False,
        eager: bool = False,
    ) -> None:
        self.system = system
        self.dry_run = dry_run
        self.has_values = not dry_run
        self.memory = DeviceMemory(system.chips[0], settings.get("l1_small_size") or 0)
        self._eager = eager
        self._live: set[Tensor] = set()
        self._is_open = True

    def upload(self, array: Array, spec: TensorSpec) -> Tensor:
        self._check_open()
        tensor = Tensor(spec, has_zero_padding=True)
        values = None if self.dry_run else _uploaded(array, spec)
        self.memory.allocate(tensor, spec)
        self._live.add(tensor)
        if values is not None:
            self._store(tensor, values)
        return tensor

    def download(self, buffer: Tensor, spec: TensorSpec) -> Array:
        self._check_operand(buffer, spec)
        return buffer.values

    def bind(self, call: Call) -> Launch:
        chip = self.memory.chip
        needs = footprint(call, chip)
        check_plan(call, needs, chip)
        compute = None if self.dry_run else bind_compute(call, needs, chip, self._eager)
        is_tilize = call.op in CONVERSIONS and not call.input(0).is_tiled
        hosted = [_HostOperand(s) if s is not None and on_host(s) else None for s in call.inputs]

        def launch(*operands: Any) -> Any:
            self._check_open()
            for operand, spec, host in zip(operands, call.inputs, hosted, strict=True):
                if spec is not None and host is None:
                    self._check_operand(operand, spec)
            results = [Tensor(spec, has_zero_padding=is_tilize) for spec in call.outputs]
            keys = [host or operand for host, operand in zip(hosted, operands, strict=True)]
            self.memory.launch(call, keys, results)
            self._live.update(results)
            if needs.is_view:
                results[0].join(operands[0])
            try:
                if compute is not None:
                    pairs = zip(hosted, operands, strict=True)
                    values = compute(*[x if host is None else host.tensor(x) for host, x in pairs])
                    self._write(results or operands[0], values)
            except BaseException:
                for tensor in results:
                    self.free(tensor)
                raise
            returned = [self._returned(tensor) for tensor in results]
            return returned[0] if len(returned) == 1 else returned

        return launch

    def free(self, buffer: Tensor) -> None:
        if self._is_open:
            self._check_operand(buffer, buffer.spec)
            self._live.remove(buffer)
            self.memory.free(buffer)
            buffer.release()

    def close(self) -> None:
        for tensor in list(self._live):
            self.free(tensor)
        self._is_open = False

    def _check_open(self) -> None:
        if not self._is_open:
            raise DeviceError("the device is closed")

    def _check_operand(self, tensor: Tensor, spec: TensorSpec) -> None:
        if tensor not in self._live:
            self._check_open()
            raise DeviceError(f"the tensor {spec} is used after it was freed")
        if tensor.spec != spec:
            raise DeviceError(f"expected the tensor {spec!r}, but got {tensor.spec!r}")

    def _write(self, results: list[Tensor] | Tensor, values: Sequence[Array]) -> None:
        """An in-place op has one tensor, and changes its views too."""
        if isinstance(results, Tensor):
            self._store(results, values[0])
            for view in results.aliases - {results}:
                view.store(reinterpret(results, view.spec))
            return
        for tensor, array in zip(results, values, strict=True):
            self._store(tensor, array)

    def _store(self, tensor: Tensor, values: Array) -> None:
        tensor.store(values)
        if self._eager:
            tensor.store(from_bytes(tensor.data(), tensor.spec))

    def _returned(self, tensor: Tensor) -> Tensor | Array:
        if not on_host(tensor.spec):
            return tensor
        spec = tensor.spec
        array = placeholder(spec.shape, spec.dtype) if self.dry_run else freeze(tensor.values)
        self.free(tensor)
        return array


class _HostOperand:
    """An operand that the call uploads itself, such as a convolution's weights."""

    def __init__(self, spec: TensorSpec) -> None:
        self._tensor = Tensor(spec)
        self._source: Array | None = None

    def tensor(self, array: Array) -> Tensor:
        if array is not self._source:
            self._tensor.store(_uploaded(array, self._tensor.spec))
            self._source = array if is_frozen(array) else None
        return self._tensor


def _uploaded(array: Array, spec: TensorSpec) -> Array:
    stored = numpy_dtype(spec.dtype)
    if spec.dtype.is_block_float or (spec.dtype is DataType.BF16 and array.dtype != stored):
        return narrow(array, spec.dtype, Rounding.HOST, BFLOAT16)
    return np.asarray(array, stored) if is_frozen(array) else np.array(array, stored)
