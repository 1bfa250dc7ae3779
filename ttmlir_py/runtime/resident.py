"""Tensors that outlive a call: those that a caller holds, and prepared weights."""

import threading
import warnings
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xxhash

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.numerics.arrays import is_frozen, placeholder
from ttmlir_py.numerics.dtypes import Array, numpy_dtype
from ttmlir_py.numerics.meshes import Arrays, chip_values
from ttmlir_py.runtime.device import Buffer, Device, reporting
from ttmlir_py.runtime.launches import joined, on_host
from ttmlir_py.schemas.parts import part_of
from ttmlir_py.schemas.records import Port


class Residents:
    """What the programs on one device share. Entering it gives a thread the device to itself."""

    def __init__(self) -> None:
        self.prepared: dict[Hashable, _Prepared] = {}
        self._lock = threading.RLock()
        self._abandoned: list[Callable[[], None]] = []

    @staticmethod
    def of(device: Device) -> "Residents":
        return _residents.setdefault(device, Residents())

    def release_after(self, owner: object, release: Callable[[], None]) -> weakref.finalize:
        """The collector may interrupt an allocation, so `release` waits for the next entry."""
        return weakref.finalize(owner, self._abandoned.append, release)

    def __enter__(self) -> None:
        with self._lock:
            while self._abandoned:
                self._abandoned.pop()()
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


_residents = weakref.WeakKeyDictionary[Device, Residents]()


class DeviceTensor:
    """A caller's tensor on a device. It is freed by `free`, or once nothing refers to it."""

    def __init__(self, device: Device, buffer: Buffer, port: Port) -> None:
        self.device = device
        self.port = port
        """The argument or result that it came from, which says how the chips hold it."""
        self.version = object()
        """Changes whenever the values may have."""
        self._residents = Residents.of(device)
        self._hold(buffer)

    def _hold(self, buffer: Buffer) -> None:
        self._buffer = buffer
        self._finalizer = self._residents.release_after(self, partial(self.device.free, buffer))

    @property
    def spec(self) -> TensorSpec:
        return self.port.spec

    @property
    def declared(self) -> DataType:
        return self.port.declared

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def buffer(self) -> Buffer:
        if not self._finalizer.alive:
            raise DeviceError(f"the tensor {self.spec} has been freed")
        return self._buffer

    @property
    def placement(self) -> Hashable:
        """Changes when it is freed or takes another buffer."""
        return self._finalizer, self._finalizer.alive

    def move_to(self, buffer: Buffer, port: Port) -> None:
        """Takes another buffer in place of its own."""
        self.free()
        self.port = port._replace(declared=self.declared)
        self._hold(buffer)

    def assign(self, other: "DeviceTensor") -> None:
        """Takes the values of `other` without a copy. `other` then counts as freed."""
        if other is self:
            return
        if other.device is not self.device:
            raise DeviceError(f"the tensor {other.spec} is on another device")
        buffer = other.buffer
        other._finalizer.detach()
        self.move_to(buffer, other.port)
        self.version = object()

    def values(self) -> Arrays:
        if self.device.dry_run:
            return placeholder(self.shape, self.declared)
        with self._residents, reporting(f"downloading {self.spec}"):
            arrays = self.device.download(self.buffer, part_of(self.port))
        return joined(arrays, self.port, self.device.mesh)

    def numpy(self, per_chip: bool = False) -> Array:
        """A copy on the host. `per_chip` gives every chip's, along a new first dimension."""
        return for_caller(self.values(), self.declared, self.device, per_chip, str(self.spec))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def free(self) -> None:
        with self._residents:
            if self._finalizer.detach():
                self.device.free(self._buffer)

    def __repr__(self) -> str:
        return f"DeviceTensor({self.spec} in {self.spec.space})"


def for_caller(
    arrays: Arrays, declared: DataType, device: Device, per_chip: bool, name: str
) -> Array:
    """A copy of a result that the caller may keep and change: the first chip's, or every chip's."""
    every = chip_values(arrays, device.mesh)
    if device.dry_run:
        return placeholder((len(every),) * per_chip + every[0].shape, declared)
    others = [] if per_chip else [other for other in every if other is not every[0]]
    if not all(np.array_equal(other, every[0], equal_nan=True) for other in others):
        message = f"{name} differs from chip to chip; only the first chip's is returned"
        warnings.warn(message, stacklevel=1)
    with np.errstate(all="ignore"):
        return np.array(every if per_chip else every[0], numpy_dtype(declared), order="C")


_frozen_prints: dict[int, Hashable] = {}


def fingerprint(array: Array) -> Hashable:
    """Equal only for arrays of equal contents. A frozen array is read just once."""
    if id(array) in _frozen_prints:
        return _frozen_prints[id(array)]
    distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    data = np.ascontiguousarray(distinct.transpose(order)).reshape(-1).view(np.uint8)
    result = array.dtype, array.shape, distinct.shape, *order, xxhash.xxh3_128_digest(data.data)
    if is_frozen(array):
        _frozen_prints[id(array)] = result
        weakref.finalize(array, _frozen_prints.pop, id(array))
    return result


class _Prepared:
    def __init__(self, key: Hashable, tensors: Sequence[Buffer]) -> None:
        self.key = key
        self.tensors = tensors
        self.identity = object()
        self.users = 0


class Weights:
    """The tensors that one place in a program prepares once.

    They are known by how they are made and from what, so the programs on a device share them.
    """

    def __init__(self, device: Device, recipe: Hashable, specs: Sequence[TensorSpec]) -> None:
        self._device = device
        self._recipe = recipe
        self._specs = specs
        self._shared = Residents.of(device).prepared
        self._sources: Hashable = None
        self._held: _Prepared | None = None

    def get(
        self, sources: Hashable, prepare: Callable[[], Sequence[Buffer]]
    ) -> tuple[Sequence[Buffer], Hashable]:
        """The tensors made from `sources`, and an identity that changes when they do."""
        if self._held is None or sources != self._sources:
            self.release()
            key = self._recipe, sources
            if key not in self._shared:
                self._shared[key] = _Prepared(key, prepare())
            self._held, self._sources = self._shared[key], sources
            self._held.users += 1
        return self._held.tensors, self._held.identity

    def release(self) -> None:
        held, self._held = self._held, None
        if held is None:
            return
        held.users -= 1
        if not held.users:
            del self._shared[held.key]
            for tensor, spec in zip(held.tensors, self._specs, strict=True):
                if not on_host(spec):
                    self._device.free(tensor)
