"""The ways in which a random graph grows by one op, or by a few that a pass might merge."""

from tools.fuzzing.steps import layers, tensors
from tools.fuzzing.steps.base import STEPS

__all__ = ["STEPS", "layers", "tensors"]
