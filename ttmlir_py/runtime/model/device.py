"""The model device's tensors and launches, on the vendor's allocator."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.memory import DeviceMemory
from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.system import System
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.topology import ONE_CHIP, find_mesh, mesh_of
from ttmlir_py.numerics.arrays import freeze, is_frozen, placeholder
from ttmlir_py.numerics.bits import Rounding
from ttmlir_py.numerics.dtypes import BFLOAT16, Array, numpy_dtype
from ttmlir_py.numerics.meshes import Arrays, PerChip, on_chip, on_each, over_chips
from ttmlir_py.numerics.rounding import narrow
from ttmlir_py.runtime.device import Launch
from ttmlir_py.runtime.launches import CONVERSIONS, on_host
from ttmlir_py.runtime.model.launches import bind_compute, check_plan
from ttmlir_py.runtime.model.tensor import Tensor, from_bytes, reinterpret


class ModelDevice:
    """The chips of `system` that a binary's `settings` ask for.

    As on the vendor's mesh, a tensor has one address on all the chips, so `memory` is that of each
    and is no larger than the most harvested has. Their values are kept apart once they differ.

    With `eager`, every result goes through its bytes. That is slow, and gives the same values.
    """

    may_end_process = False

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
        self.mesh = mesh_of(settings)
        find_mesh(system, *self.mesh)
        chip = system.chips[0] if self.mesh == ONE_CHIP else system.chip
        self.l1_small_size = settings.get("l1_small_size") or 0
        self.memory = DeviceMemory(chip, self.l1_small_size)
        self._eager = eager
        self._live: set[Tensor] = set()
        self._is_open = True

    def upload(self, array: Arrays, spec: TensorSpec) -> Tensor:
        self._check_open()
        tensor = Tensor(spec, has_zero_padding=True)
        values = None if self.dry_run else on_each(lambda each: _uploaded(each, spec), array)
        self.memory.allocate(tensor, spec)
        self._live.add(tensor)
        if values is not None:
            self._store(tensor, values)
        return tensor

    def download(self, buffer: Tensor, spec: TensorSpec) -> Arrays:
        self._check_operand(buffer, spec)
        return _values(buffer)

    def bind(self, call: Call) -> Launch:
        chip = self.memory.chip
        needs = footprint(call, chip)
        check_plan(call, needs, chip)
        on_one = partial(bind_compute, needs=needs, chip=chip, eager=self._eager)
        compute = None if self.dry_run else over_chips(call, self.mesh, on_one)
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
                    values = compute(
                        *[host.tensors(x) if host else x and x.chips for host, x in pairs]
                    )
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

    def _write(self, results: list[Tensor] | Tensor, values: Sequence[Arrays]) -> None:
        """An in-place op has one tensor, and changes its views too."""
        if isinstance(results, Tensor):
            self._store(results, values[0])
            for view in results.aliases - {results}:
                self._store(view, on_each(partial(reinterpret, spec=view.spec), results.chips))
            return
        for tensor, array in zip(results, values, strict=True):
            self._store(tensor, array)

    def _store(self, tensor: Tensor, values: Arrays) -> None:
        tensor.store(values)
        if self._eager:
            tensor.store(on_each(lambda each: from_bytes(each.data(), each.spec), tensor.chips))

    def _returned(self, tensor: Tensor) -> Tensor | Arrays:
        if not on_host(tensor.spec):
            return tensor
        spec = tensor.spec
        array = placeholder(*spec[:2]) if self.dry_run else on_each(freeze, _values(tensor))
        self.free(tensor)
        return array


class _HostOperand:
    """An operand that the call uploads itself, such as a convolution's weights."""

    def __init__(self, spec: TensorSpec) -> None:
        self._tensor = Tensor(spec)
        self._source: Arrays | None = None

    def tensors(self, array: Arrays) -> Tensor | PerChip:
        if array is not self._source:
            self._tensor.store(on_each(lambda each: _uploaded(each, self._tensor.spec), array))
            self._source = array if is_frozen(on_chip(array, 0)) else None
        return self._tensor.chips


def _values(tensor: Tensor) -> Arrays:
    return on_each(lambda each: each.values, tensor.chips)


def _uploaded(array: Array, spec: TensorSpec) -> Array:
    stored = numpy_dtype(spec.dtype)
    if spec.dtype.is_block_float or (spec.dtype is DataType.BF16 and array.dtype != stored):
        return narrow(array, spec.dtype, Rounding.HOST, BFLOAT16)
    return np.asarray(array, stored) if is_frozen(array) else np.array(array, stored)
