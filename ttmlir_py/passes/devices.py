"""Gives a module the system, and the mesh of its chips, that the program is planned for."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.hardware.presets import DEFAULT_PRESET, preset, presets_of
from ttmlir_py.hardware.system import Arch, System
from ttmlir_py.hardware.topology import ONE_CHIP, Mesh, find_mesh, has_mesh, mesh_text, meshes_of
from ttmlir_py.passes.base import ConfiguredPass
from ttmlir_py.passes.merge_modules import merge_modules
from ttmlir_py.passes.options import Options
from ttmlir_py.passes.rewriting import functions
from ttmlir_py.schemas.descriptors import load_system
from ttmlir_py.spelling import suggestion

_ONE_CHIP = {Arch.WORMHOLE: DEFAULT_PRESET, Arch.BLACKHOLE: "p150"}


class RegisterDevice(ConfiguredPass):
    """Wraps the module in `ttcore.device_module`, with a system descriptor and a device.

    The system is the one that the options name, or else the module's own, or else the smallest
    preset that has the mesh. With `parallelism` and no mesh, all its chips are used.
    """

    name = "ttcore-register-device"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        merge_modules(op)
        stated = _stated_mesh(op, self.options)
        system = _system(op, self.options, stated)
        rows, columns = stated or _default_mesh(system, self.options)
        try:
            find_mesh(system, rows, columns)
        except InputError as error:
            raise CompileError(error.message) from None
        if ttcore.find_system(op) not in (None, system) and ttcore.is_planned(op):
            raise CompileError(
                "the program is already planned for another system; compile its TTIR for this one"
            )
        inner = _wrap(op)
        op.attributes.pop(ttcore.SYSTEM_DESC, None)
        ttcore.set_discardable(inner.attributes, ttcore.SYSTEM_DESC, system)
        block = inner.body.block
        for device in [other for other in block.ops if isinstance(other, ttcore.DeviceOp)]:
            block.erase_op(device)
        device = ttcore.DeviceOp.describing(system, (rows, columns))
        if block.first_op is None:
            block.add_op(device)
        else:
            block.insert_op_before(device, block.first_op)


class PopulateArgumentTypes(ConfiguredPass):
    """Marks arguments as inputs, parameters or constants, as `argument-types` says."""

    name = "tt-populate-argument-types"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        by_name = {function.sym_name.data: function for function in functions(op)}
        for name, roles in self.options.argument_types.items():
            if name not in by_name:
                message = f"option 'argument-types': there is no function '{name}'"
                raise InputError(message + suggestion(name, by_name))
            function = by_name[name]
            entries = ttcore.argument_attributes(function)
            if len(roles) != len(entries):
                message = f"has {len(entries)} arguments, but argument-types gives {len(roles)}"
                raise op_error(function, message)
            pairs = zip(entries, roles, strict=True)
            marked = [{**entry, **ttcore.role_attribute(role)} for entry, role in pairs]
            ttcore.set_argument_attributes(function, marked)


def _stated_mesh(module: ModuleOp, options: Options) -> Mesh | None:
    """Front ends give every module a 1x1 mesh, so that one states nothing."""
    declared = ttcore.mesh_shape_of(module)
    if len(declared) != 2 or 0 in declared:
        raise op_error(module, f"has a {mesh_text(declared)} mesh, but needs rows and columns")
    if declared == ONE_CHIP:
        return options.mesh_shape
    if options.mesh_shape not in (None, declared):
        given = mesh_text(options.mesh_shape or ())
        raise op_error(module, f"has a {mesh_text(declared)} mesh, but mesh-shape is {given}")
    return declared


def _default_mesh(system: System, options: Options) -> Mesh:
    chips = len(system.chips)
    if options.parallelism is None:
        return ONE_CHIP
    return next(iter(meshes_of(system, chips)), (1, chips))


def _system(module: ModuleOp, options: Options, mesh: Mesh | None) -> System:
    if options.system and options.system_desc_path:
        raise InputError("give only one of the options 'system' and 'system-desc-path'")
    if named := options.system or options.system_desc_path:
        return load_system(named)
    if options.mock_system_desc_arch is None and (own := ttcore.find_system(module)):
        return own
    arch = options.mock_system_desc_arch or Arch.WORMHOLE
    if mesh is None and options.parallelism is not None:
        mesh = (1, 2)
    if mesh in (None, ONE_CHIP):
        return preset(_ONE_CHIP[arch])
    systems = [preset(name) for name in presets_of(arch)]
    return next((system for system in systems if has_mesh(system, mesh)), systems[-1])


def _wrap(module: ModuleOp) -> ModuleOp:
    """The device's module, made if there is none."""
    inner = ttcore.device_module(module)
    if inner is module:
        inner = ModuleOp([], attributes=module.attributes, sym_name=module.sym_name)
        inner.location = module.location
        for op in list(module.ops):
            op.detach()
            inner.body.block.add_op(op)
        module.body.block.add_op(ttcore.DeviceModuleOp.around(inner))
    return inner
