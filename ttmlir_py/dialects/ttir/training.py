"""The forward ops of training."""

from collections.abc import Sequence

from ttmlir_py.dialects.codecs import BOOL, F32, UI32
from ttmlir_py.dialects.op import TensorOp, operand, param, require
from ttmlir_py.dialects.ttir.normalization import BatchNormOp
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.tensors import Shape


class BatchNormTrainingOp(BatchNormOp):
    """Normalises by the batch's own mean and biased variance. The other two results are `mean` and
    `variance`, moved towards the batch's by `momentum`.
    """

    name = "ttir.batch_norm_training"
    RESULTS = 3
    momentum = param(F32)

    def result_shapes(self) -> Sequence[Shape]:
        return [shape_of(self.input), shape_of(self.mean), shape_of(self.variance)]


class DropoutOp(TensorOp):
    """Zeroes each element with probability `prob`, and multiplies the others by `scale`.

    `seed` is that of `rand`. All the chips of a mesh use it alike.
    """

    name = "ttir.dropout"
    IS_RANDOM = True
    input = operand()
    prob = param(F32, 0.0)
    scale = param(F32, 1.0)
    seed = param(UI32, 0)
    use_per_device_seed = param(BOOL, True)

    def check(self) -> None:
        source, result = dtype_of(self.input), dtype_of(self.result)
        require(source is result, f"result must have the input's type, {source}, not {result}")
        require(0 <= self.prob <= 1, f"prob must be from 0 to 1, but is {self.prob}")
        require(self.scale > 0, f"scale must be positive, but is {self.scale}")
