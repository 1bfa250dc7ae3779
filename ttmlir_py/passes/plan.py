"""Places every tensor and plans every call, for the module's system."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block

from ttmlir_py.dialects import ttcore, ttnn
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.types import is_tensor, retype, spec_of
from ttmlir_py.hardware.calls import Target
from ttmlir_py.hardware.formats import round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.passes.base import ConfiguredPass
from ttmlir_py.passes.options import Options
from ttmlir_py.passes.planning.chains import cut_chains
from ttmlir_py.passes.planning.limits import Limits
from ttmlir_py.passes.planning.overrides import Overrides
from ttmlir_py.passes.planning.planner import Planner
from ttmlir_py.passes.rewriting import functions, replace

_RESIDENT_SHARE = 0.6
"""Of the L1 that tensors may take. The rest is kept for circular buffers and scratch."""
_MOST_CHIPS = 32
"""A tensor that fewer chips could hold is planned, so that the error can suggest a mesh."""
_L1_SMALL_STEP = 4096


class Plan(ConfiguredPass):
    """Chooses layouts, memories and strategies that fit, and rewrites the ops that have none."""

    name = "ttnn-plan"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if ttcore.is_planned(op):
            return
        options, unplanned = self.options, list(functions(op))
        overrides = Overrides(options, op)
        limits = _limits(ttcore.system_of(op).chip, options)
        for function in unplanned:
            _refuse_the_hopeless(function, limits.target.chip)
            cut_chains(function, limits.target.chip)
        on_host = options.enable_const_eval and options.enable_cpu_hoisted_const_eval
        # L1-small is set aside before anything runs, yet only a plan says how much is needed.
        while True:
            planners = [Planner(function, limits, overrides, on_host) for function in unplanned]
            bodies = [planner.run() for planner in planners]
            needed = sum(planner.emitter.memory.l1_small_used for planner in planners)
            if needed <= limits.l1_small_size:
                break
            limits = limits._replace(l1_small_size=round_up(needed, _L1_SMALL_STEP))
        for function, body in zip(unplanned, bodies, strict=True):
            _install(function, body)
        settings = {
            "l1_small_size": limits.l1_small_size,
            "dispatch": limits.target.slow_dispatch and "slow",
            "trace": options.enable_trace,
        }
        for name, value in settings.items():
            if value:
                ttcore.set_discardable(ttcore.device_module(op).attributes, f"ttnn.{name}", value)


def _refuse_the_hopeless(function: FuncOp, chip: Chip) -> None:
    """At once, rather than after cutting the op into a million pieces."""
    dram = chip.dram_bytes
    for op in function.body.ops:
        for spec in map(spec_of, filter(is_tensor, (*op.operands, *op.results))):
            if (size := spec.volume * spec.dtype.bits // 8) > _MOST_CHIPS * dram:
                raise op_error(
                    op,
                    f"does not fit: the tensor {spec} takes {size:,} B, which is more than "
                    f"{_MOST_CHIPS} times a chip's {dram:,} B of DRAM",
                )


def _limits(chip: Chip, options: Options) -> Limits:
    target = Target(
        chip,
        math_fidelity=options.compute_cfg_math_fidelity or "hifi4",
        fp32_dest_acc=options.compute_cfg_fp32_dest_acc_en is not False,
        slow_dispatch=options.dispatch == "slow",
        sharding=options.uses_sharding,
    )
    resident = int(chip.usable_l1 * options.tensor_l1_usage_cap * _RESIDENT_SHARE)
    return Limits(
        target,
        resident_bytes=resident if options.uses_l1 else 0,
        tilize_strategy=options.tilize_strategy,
        reshape_strategy=options.reshape_strategy,
    )


def _install(function: FuncOp, body: Block) -> None:
    for argument in body.args:
        users = [use.operation for use in argument.uses]
        # An input that is wanted on the host first need not go to the device and back.
        if users and all(isinstance(user, ttnn.FromDeviceOp) for user in users):
            retype(argument, spec_of(users[0].results[0]))
            for user in users:
                replace(user, argument)
    function.body.detach_block(0)
    function.body.add_block(body)
    function.update_function_type()
