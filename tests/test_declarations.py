"""What must follow from an op's declaration is there, for every op."""

import pytest

from tools.generate_reference import PAGES
from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.ttnn.base import ONE_TO_ONE, TTNNOp
from ttmlir_py.hardware.calls import RULES
from ttmlir_py.numerics.kernels import KERNELS
from ttmlir_py.passes.rewriting import LOWERINGS

NO_WORK = (ttnn.DeallocateOp, ttnn.GetDeviceOp)
VENDOR_CALLS = [cls for cls in OPS.values() if issubclass(cls, TTNNOp) and cls not in NO_WORK]
TTIR_OPS = [cls for cls in OPS.values() if not issubclass(cls, TTNNOp)]


def mnemonic(cls):
    return cls.name.partition(".")[2]


def test_every_op_has_a_kernel():
    computing = [
        cls
        for cls in (*TTIR_OPS, *VENDOR_CALLS)
        if not issubclass(cls, ttnn.LayoutOp | ttnn.RewrittenOp)
    ]
    assert [cls.name for cls in computing if mnemonic(cls) not in KERNELS.entries] == []


def test_every_ttir_op_has_a_lowering():
    """Quantisation is expanded earlier, while types still hold their scales."""
    remaining = [cls for cls in TTIR_OPS if not issubclass(cls, ttir.QuantizationOp)]
    assert [cls.name for cls in remaining if cls not in {*ONE_TO_ONE, *LOWERINGS.entries}] == []


def test_only_elementwise_calls_rely_on_the_default_rule():
    others = [cls for cls in VENDOR_CALLS if not issubclass(cls, ttir.ElementwiseOp)]
    assert [cls.name for cls in others if mnemonic(cls) not in RULES.entries] == []


def test_an_elementwise_rule_is_in_the_only_file_that_is_loaded_for_it():
    rules = (RULES.entries.get(mnemonic(c)) for c in VENDOR_CALLS if c.family() == "elementwise")
    assert {type(rule).__module__ for rule in rules if rule} == {
        "ttmlir_py.hardware.ops.elementwise"
    }


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_generated_pages_are_current(path):
    assert path.read_text(encoding="utf-8") == PAGES[path](), "run tools/generate_reference.py"
