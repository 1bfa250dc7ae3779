"""A tensor on the device. It holds its values, and makes its bytes when something looks at them."""

import numpy as np

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.formats import FACE, TILE, DataType, round_up
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import FLOAT32, Array, as_computed, numpy_dtype
from ttmlir_py.numerics.loops import as_words
from ttmlir_py.numerics.meshes import Arrays, PerChip, on_each
from ttmlir_py.numerics.tilizer import tilize, untilize


class Tensor:
    """Its array may be shared with other tensors, so it is replaced and never written to.

    Narrow floats are bfloat16 until arithmetic first needs them as float32. Values that differ
    between chips are held by a tensor for each, in `chips`.
    """

    def __init__(self, spec: TensorSpec, has_zero_padding: bool = False) -> None:
        self.spec = spec
        self.has_zero_padding = has_zero_padding
        """Otherwise no op has defined the tile padding, and it is poison."""
        self.aliases = {self}
        """The tensors in the same buffer."""
        self._values: Array | None = None
        self._truncations: dict[int, Array | None] = {}
        self._shards: PerChip | None = None

    @property
    def chips(self) -> "Tensor | PerChip":
        return self._shards or self

    @property
    def values(self) -> Array:
        if self._values is None:
            raise DeviceError("a dry run has no values")
        return self._values

    def store(self, values: Arrays) -> None:
        self._values, self._truncations, self._shards = None, {}, None
        if isinstance(values, PerChip):
            self._shards = on_each(self._shard, values)
            return
        if values.shape != self.spec.shape:
            raise DeviceError(f"the result has shape {values.shape}, but is declared {self.spec}")
        self._values = values

    def _shard(self, values: Array) -> "Tensor":
        shard = Tensor(self.spec, self.has_zero_padding)
        shard.aliases.clear()
        shard.store(values)
        return shard

    def widened(self) -> Array:
        """The values in their compute type."""
        self._values = as_computed(self.values, self.spec.dtype)
        return self._values

    def truncated(self, fraction_bits: int) -> Array:
        """Kept from the second use on: warm runs are quick, and a single run copies no weights."""
        if (values := self._truncations.get(fraction_bits)) is None:
            is_repeat = fraction_bits in self._truncations
            if is_repeat and fraction_bits >= _fraction_bits(self.spec.dtype):
                return self.widened()
            values = truncate(self.values, self.spec.dtype, fraction_bits)
            self._truncations[fraction_bits] = values if is_repeat else None
        return values

    def join(self, source: "Tensor") -> None:
        """Makes this a view of the source's buffer."""
        self.aliases = source.aliases
        self.aliases.add(self)
        self.has_zero_padding = source.has_zero_padding and source.spec.volume == self.spec.volume

    def release(self) -> None:
        self.aliases.discard(self)
        self._values, self._truncations, self._shards = None, {}, None

    def data(self) -> Array:
        """The bytes of its pages, in order."""
        return to_bytes(self.values, self.spec, self.has_zero_padding)


def _fraction_bits(dtype: DataType) -> int:
    """Integers count as having none, since nothing truncates them."""
    return 23 if dtype is DataType.F32 else 7 if dtype.is_float else 0


def truncate(values: Array, dtype: DataType, fraction_bits: int) -> Array:
    """The values in their compute type, without their lower bits."""
    if fraction_bits >= _fraction_bits(dtype):
        return as_computed(values, dtype)
    mask = np.uint32(0xFFFF_FFFF << (23 - fraction_bits) & 0xFFFF_FFFF)
    return np.asarray(as_words(as_computed(values, dtype)) & mask).view(FLOAT32)


def poison(dtype: DataType) -> Array:
    """What undefined memory holds: NaN, or an integer that no test would choose."""
    stored = numpy_dtype(dtype)
    return np.array(np.nan, stored) if dtype.is_float else np.array(0x7EAD_BEEF).astype(stored)


def to_bytes(values: Array, spec: TensorSpec, has_zero_padding: bool) -> Array:
    if not spec.is_tiled:
        return np.ascontiguousarray(values, numpy_dtype(spec.dtype)).reshape(-1).view(np.uint8)
    if has_zero_padding or spec.padded_shape == spec.shape:
        return tilize(values, spec.dtype)
    padded = np.full(spec.padded_shape, poison(spec.dtype))
    if spec.dtype.is_block_float:
        # Poison that shared an exponent with real values would destroy them.
        padded[..., : spec.height, : round_up(spec.width, FACE)] = 0
    padded[..., : spec.height, : spec.width] = values
    return tilize(padded, spec.dtype)


def from_bytes(data: Array, spec: TensorSpec) -> Array:
    if data.size < spec.nbytes:
        raise DeviceError(f"{spec} takes {spec.nbytes:,} B, but its buffer has {data.size:,} B")
    if spec.is_tiled:
        return untilize(data[: spec.nbytes], spec.shape, spec.dtype)
    return data[: spec.nbytes].view(numpy_dtype(spec.dtype)).reshape(spec.shape)


def reinterpret(source: Tensor, spec: TensorSpec) -> Array:
    """What a view of another shape reads in the source's buffer."""
    old = source.spec
    same_rows = old.height == spec.height or not (old.height % TILE or spec.height % TILE)
    is_in_order = not old.is_tiled or (old.width == spec.width and same_rows)
    is_alike = (old.volume, old.layout, old.dtype) == (spec.volume, spec.layout, spec.dtype)
    if is_in_order and is_alike:
        return source.values.reshape(spec.shape)
    return from_bytes(source.data(), spec)
