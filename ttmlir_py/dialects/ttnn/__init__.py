"""The TTNN dialect, a file for each family of ops."""

from ttmlir_py.dialects.ttnn.attention import *
from ttmlir_py.dialects.ttnn.cache import *
from ttmlir_py.dialects.ttnn.collective import *
from ttmlir_py.dialects.ttnn.convolution import *
from ttmlir_py.dialects.ttnn.creation import *
from ttmlir_py.dialects.ttnn.elementwise import *
from ttmlir_py.dialects.ttnn.host import *
from ttmlir_py.dialects.ttnn.indexing import *
from ttmlir_py.dialects.ttnn.layout import *
from ttmlir_py.dialects.ttnn.matmul import *
from ttmlir_py.dialects.ttnn.movement import *
from ttmlir_py.dialects.ttnn.normalization import *
from ttmlir_py.dialects.ttnn.pooling import *
from ttmlir_py.dialects.ttnn.reduction import *
from ttmlir_py.dialects.ttnn.rewritten import *
from ttmlir_py.dialects.ttnn.sorting import *
