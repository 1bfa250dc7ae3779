"""`!quant.uniform`: integers that stand for `(stored - zero_point) * scale`."""

from typing import NamedTuple

from xdsl.ir import Data, TypeAttribute
from xdsl.parser import AttrParser

from ttmlir_py.dialects.attributes.layout import SCALAR_NAMES, parse_scalar
from ttmlir_py.dialects.attributes.syntax import COUNT, WholeText, one_of
from ttmlir_py.hardware.formats import DataType

_STORAGE = {
    f"{sign}{bits}": DataType(f"{prefix}{bits}")
    for sign, prefix in [("i", "si"), ("si", "si"), ("u", "u"), ("ui", "u")]
    for bits in (8, 16, 32)
}


class Quantization(NamedTuple):
    storage: DataType
    expressed: DataType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None
    """The dimension with a scale for each index; None if the tensor has one scale."""
    limits: tuple[int, int] | None = None
    """The lowest and highest stored value, where narrower than the storage type's."""


class QuantizedType(WholeText, Data[Quantization], TypeAttribute):
    name = "quant.uniform"

    def text(self) -> str:
        storage, expressed, scales, zero_points, axis, limits = self.data
        pairs = ",".join(
            f"{scale:.17e}" + (f":{zero}" if zero else "")
            for scale, zero in zip(scales, zero_points, strict=True)
        )
        head = storage.removeprefix("s") + (f"<{limits[0]}:{limits[1]}>" if limits else "")
        tail = f", {pairs}" if axis is None else f":{axis}, {{{pairs}}}"
        return f"!{self.name}<{head}:{SCALAR_NAMES[expressed]}{tail}>"


def parse_quantized(parser: AttrParser) -> QuantizedType:
    """What lies between the type's angle brackets."""
    storage = _STORAGE[one_of(_STORAGE).parse(parser)]
    limits = None
    if parser.parse_optional_punctuation("<") is not None:
        lowest = parser.parse_integer()
        parser.parse_punctuation(":")
        limits = lowest, parser.parse_integer()
        parser.parse_punctuation(">")
    parser.parse_punctuation(":")
    expressed = parse_scalar(parser)
    axis = None if parser.parse_optional_punctuation(":") is None else COUNT.parse(parser)
    parser.parse_punctuation(",")
    start = parser.pos
    if axis is None:
        pairs = [_parse_scale(parser)]
    else:
        pairs = parser.parse_comma_separated_list(
            parser.Delimiter.BRACES, lambda: _parse_scale(parser)
        )
    if not pairs or not all(0 < scale < float("inf") for scale, _ in pairs):
        parser.raise_error("a quantised type needs positive scales", start)
    scales, zero_points = zip(*pairs, strict=True)
    return QuantizedType(Quantization(storage, expressed, scales, zero_points, axis, limits))


def _parse_scale(parser: AttrParser) -> tuple[float, int]:
    scale = float(parser.parse_number())
    return scale, 0 if parser.parse_optional_punctuation(":") is None else parser.parse_integer()
