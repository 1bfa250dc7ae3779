"""Work that a kernel does in blocks of tiles along the last dimension, as its plan says."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.numerics.dtypes import Array


def check_blocks(call: Call, blocks: Sequence[int], most: int, holder: str) -> None:
    """Fails where the chip would leave tiles unwritten, or overwrite what it has not yet used."""
    columns = call.input(0).tile_columns
    if sum(blocks) != columns or min(blocks) < 1:
        raise DeviceError(f"its blocks of {list(blocks)} tiles do not make up a row of {columns}")
    if max(blocks) > most:
        raise DeviceError(f"a block has {max(blocks)} tiles, but {most} fit in {holder}")


def in_blocks(
    work: Callable[[Array], Sequence[Array]], blocks: Sequence[int], values: Array
) -> Sequence[Array]:
    if len(blocks) < 2:
        return work(values)
    edges = pairwise(accumulate(blocks, initial=0))
    parts = [work(values[..., start * TILE : stop * TILE]) for start, stop in edges]
    return [np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True)]
