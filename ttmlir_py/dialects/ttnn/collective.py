"""TTNN: calls between chips, and between the host and all of them."""

from xdsl.parser import AttrParser

from ttmlir_py.dialects import codecs, ttir
from ttmlir_py.dialects.attributes import SYNTAXES, syntax
from ttmlir_py.dialects.op import param
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.hardware.exchanges import WHOLE
from ttmlir_py.hardware.params import Params


def _parse_integer(parser: AttrParser) -> int:
    number = parser.parse_integer(allow_boolean=False)
    if parser.parse_optional_punctuation(":"):
        parser.parse_type()
    return number


def _parse_placement(parser: AttrParser) -> int:
    kind = syntax.one_of(["replicate", "shard"]).parse(parser)
    dim = _parse_integer(parser) if parser.parse_optional_punctuation(",") else WHOLE
    return dim if kind == "shard" else WHOLE


_INTEGERS = syntax.list_of(syntax.Syntax(_parse_integer, "{} : i64".format))
_PLACEMENT = syntax.Syntax(
    _parse_placement, lambda dim: "replicate" if dim == WHOLE else f"shard, {dim} : i64"
)
SYNTAXES["ttnn.mesh_mapper_config"] = syntax.struct(
    {
        "placements": syntax.list_of(syntax.enclosed("<", _PLACEMENT, ">")),
        "mesh_shape_override": _INTEGERS.optional,
    },
    Params,
)
SYNTAXES["ttnn.mesh_composer_config"] = syntax.struct(
    {"dims": _INTEGERS, "mesh_shape_override": _INTEGERS.optional}, Params
)


class DistributeTensorOp(TTNNOp, ttir.ResizingOp):
    """On the host: cuts a tensor into a part for each chip."""

    name = "ttnn.distribute_tensor"
    mapper_config = param(codecs.named("ttnn.mesh_mapper_config"))
    cq_id = param(codecs.UI32, None)


class AggregateTensorOp(TTNNOp, ttir.ResizingOp):
    """On the host: joins the chips' parts into one tensor."""

    name = "ttnn.aggregate_tensor"
    composer_config = param(codecs.named("ttnn.mesh_composer_config"))


class FabricOp(TTNNOp):
    """A call that all the chips along an axis make together, over their Ethernet links."""

    sub_device_id = param(codecs.UI32, None)
    num_links = param(codecs.UI32, None)
    topology = param(codecs.named("ttcore.topology"), None)


class AllGatherOp(FabricOp, ttir.AllGatherOp):
    name = "ttnn.all_gather"


class AllReduceOp(FabricOp, ttir.AllReduceOp):
    name = "ttnn.all_reduce"


class ReduceScatterOp(FabricOp, ttir.ReduceScatterOp):
    name = "ttnn.reduce_scatter"
    compute_config = param(codecs.config("device_compute_kernel_config"), None)


class MeshPartitionOp(TTNNOp, ttir.MeshPartitionOp):
    name = "ttnn.mesh_partition"
