"""The device's roundings, as arithmetic on the 32-bit words of float32 values.

Each function takes arrays under NumPy, and single words inside the compiled loops. `Word`, `up` and
`down` keep Numba from widening to 64 bits, which would halve its vectors.
"""

from enum import IntEnum
from typing import Any

import numpy as np

Word: Any = np.uint32


class Rounding(IntEnum):
    """Who narrows a value. They differ at ties, and in what becomes of NaN, -0 and denormals."""

    HOST = 0
    """Ties go to even."""
    TYPECAST = 1
    """From f32: ties go to even in bf16, and away from zero in a block float."""
    PACKER = 2
    """Ties go away from zero."""
    PACKER_TWICE = 3
    """As the packer, but a block float is first rounded to 6 fraction bits."""


_HOST, _TYPECAST, _, _TWICE = map(int, Rounding)
_SIGN, _MAGNITUDE, _BF16 = 0x8000_0000, 0x7FFF_FFFF, 0xFFFF_0000
_LEAST_NORMAL, _INFINITY, _NAN = 0x0080_0000, 0x7F80_0000, 0x7FC0_0000
_FRACTION = _LEAST_NORMAL - 1


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, Word(if_true), Word(if_false))


def up(word: Any, places: Any) -> Any:
    return np.left_shift(Word(word), Word(places))


def down(word: Any, places: Any) -> Any:
    return np.right_shift(Word(word), Word(places))


def _ties_to_even(word: Any) -> Any:
    return Word((word + 0x7FFF + ((word >> 16) & 1)) & _BF16)


def _without_specials(word: Any) -> Any:
    """NaN becomes infinity, and what would round to a denormal in bf16 becomes +0."""
    magnitude = Word(word & _MAGNITUDE)
    finite = choose(magnitude > Word(_INFINITY), (word & _SIGN) | _INFINITY, word)
    return choose(magnitude < Word(_LEAST_NORMAL - 0x8000), 0, finite)


def nearest_bf16(word: Any) -> Any:
    return choose(Word(word & _MAGNITUDE) > Word(_INFINITY), _NAN, _ties_to_even(word))


def to_bf16(word: Any, rounding: int) -> Any:
    if rounding == _HOST:
        return nearest_bf16(word)
    if rounding == _TYPECAST:
        return _without_specials(_ties_to_even(word))
    return Word((_without_specials(word) + 0x8000) & _BF16)


def block_input(word: Any, rounding: int) -> Any:
    """A value as it enters a block, whose exponent is the largest of these."""
    if rounding <= _TYPECAST:
        return Word(word)
    if rounding == _TWICE:
        return Word((_without_specials(word) + 0x1_0000) & 0xFFFE_0000)
    return _without_specials(word)


def exponent(word: Any) -> Any:
    return Word((word >> 23) & 0xFF)


def to_block(word: Any, shared: Any, width: int, rounding: int) -> Any:
    """The sign and magnitude, in `width` bits, of a block input under the block's exponent."""
    # The device makes bfp4 by truncating bfp8.
    kept = width - 1 if rounding == _HOST else 7
    dropped = 24 - kept
    own = exponent(word)
    gap = np.minimum(Word(shared - own), Word(31))
    aligned = choose(own == Word(0), 0, down((word & _FRACTION) | _LEAST_NORMAL, gap))
    to_even = Word(rounding == _HOST)
    half = np.add(Word((1 << (dropped - 1)) - to_even), Word(down(aligned, dropped) & to_even))
    rounded = down(np.add(aligned, half), dropped)
    magnitude = down(np.minimum(rounded, Word((1 << kept) - 1)), kept + 1 - width)
    return choose(magnitude == Word(0), 0, magnitude | up(word >> 31, width - 1))


def from_block(code: Any, shared: Any, width: int) -> Any:
    magnitude = Word(code & Word((1 << (width - 1)) - 1))
    normal = np.float32(np.int32(magnitude)).view(np.uint32)
    lost = Word(125 + width - exponent(normal))
    scaled = up(np.maximum(shared, lost) - lost, 23)
    sign = up(down(code, width - 1), 31)
    return choose(magnitude == Word(0), 0, sign | scaled | (normal & _FRACTION))
