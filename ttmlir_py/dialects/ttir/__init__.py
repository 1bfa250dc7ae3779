"""The TTIR dialect, a file for each family of ops."""

from ttmlir_py.dialects.ttir.attention import *
from ttmlir_py.dialects.ttir.cache import *
from ttmlir_py.dialects.ttir.collective import *
from ttmlir_py.dialects.ttir.convolution import *
from ttmlir_py.dialects.ttir.creation import *
from ttmlir_py.dialects.ttir.elementwise import *
from ttmlir_py.dialects.ttir.indexing import *
from ttmlir_py.dialects.ttir.matmul import *
from ttmlir_py.dialects.ttir.movement import *
from ttmlir_py.dialects.ttir.normalization import *
from ttmlir_py.dialects.ttir.pooling import *
from ttmlir_py.dialects.ttir.quantization import *
from ttmlir_py.dialects.ttir.reduction import *
from ttmlir_py.dialects.ttir.slicing import *
from ttmlir_py.dialects.ttir.sorting import *
from ttmlir_py.dialects.ttir.training import *
