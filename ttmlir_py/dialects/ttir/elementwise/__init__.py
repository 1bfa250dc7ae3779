"""TTIR: elementwise ops."""

from ttmlir_py.dialects.ttir.elementwise.bases import *
from ttmlir_py.dialects.ttir.elementwise.binary import *
from ttmlir_py.dialects.ttir.elementwise.ternary import *
from ttmlir_py.dialects.ttir.elementwise.unary import *
