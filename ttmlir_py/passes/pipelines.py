"""The way from TTIR to TTNN, as a list of passes."""

from xdsl.passes import ModulePass

from ttmlir_py.passes.attach_device import AttachDevice
from ttmlir_py.passes.canonicalize import AvoidTilePadding, Canonicalize, EraseInverseOps
from ttmlir_py.passes.const_eval import HoistConstEval
from ttmlir_py.passes.convert_to_ttnn import ConvertTTIRToTTNN
from ttmlir_py.passes.data_types import ApplyDataTypes
from ttmlir_py.passes.deallocate import Deallocate
from ttmlir_py.passes.devices import PopulateArgumentTypes, RegisterDevice
from ttmlir_py.passes.element_types import NormalizeElementTypes
from ttmlir_py.passes.fuse import Fuse, FuseBinaryActivations, FuseHeads, FuseLayers
from ttmlir_py.passes.inlining import Inline
from ttmlir_py.passes.narrow_types import ExpandNarrowTypes
from ttmlir_py.passes.options import Options
from ttmlir_py.passes.parallel.check_mesh import CheckMesh
from ttmlir_py.passes.parallelize import Parallelize
from ttmlir_py.passes.plan import Plan
from ttmlir_py.passes.verify_memory import VerifyMemory


def backend_passes(options: Options) -> list[ModulePass]:
    fuses = options.enable_fusing_pass
    passes = [
        RegisterDevice(options),
        PopulateArgumentTypes(options),
        Inline(),
        CheckMesh(),
        ExpandNarrowTypes(),
        NormalizeElementTypes(options),
        Canonicalize(),
        fuses and Fuse(),
        Parallelize(options),
        fuses and FuseLayers(),
        ApplyDataTypes(options),
        fuses and FuseHeads(),
        AvoidTilePadding(),
        ConvertTTIRToTTNN(),
        # Lowerings reshape into and out of the forms that the vendor wants; most of those cancel.
        EraseInverseOps(),
        ConvertTTIRToTTNN(),
        fuses and FuseBinaryActivations(),
        Plan(options),
        options.enable_const_eval and HoistConstEval(),
        Deallocate(),
        AttachDevice(),
        VerifyMemory(),
    ]
    return [step for step in passes if isinstance(step, ModulePass)]
