"""The user's say in how single ops are planned."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ttmlir_py.dialects.diagnostics import origin_of
from ttmlir_py.hardware.formats import TILE, ceil_div, round_up
from ttmlir_py.hardware.params import NO_PARAMS, Config, Params
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import CoreRange, Memory, Scheme, Sharding, Space, TensorSpec
from ttmlir_py.passes.options import Options
from ttmlir_py.passes.planning.limits import ForcedPlanError, Limits
from ttmlir_py.passes.selection import require_matches, selected


class Overrides:
    def __init__(self, options: Options, module: ModuleOp) -> None:
        self._layouts = options.override_output_layout
        self._convolutions = options.override_conv2d_config
        self._fidelities = options.override_math_fidelity
        self._on_host = options.run_on_host
        require_matches("override-output-layout", self._layouts, module.walk())
        require_matches("override-conv2d-config", self._convolutions, module.walk())
        require_matches("override-math-fidelity", self._fidelities, module.walk())
        require_matches("run-on-host", self._on_host, module.walk())
        fields = {
            "math_approx_mode": options.compute_cfg_math_approx_mode,
            "packer_l1_acc": options.compute_cfg_packer_l1_acc,
            "dst_full_sync_en": options.compute_cfg_dst_full_sync_en,
        }
        given = {name: value for name, value in fields.items() if value is not None}
        config = Config("device_compute_kernel_config", **given)
        self._settings = Params(compute_config=config) if given else NO_PARAMS

    def wants_host(self, op: Operation) -> bool:
        return bool(selected(self._on_host, op))

    def for_call(self, op: Operation, limits: Limits) -> tuple[Limits, Params]:
        """The limits for this op, and the fields to set in each of its configurations."""
        settings = self._settings
        if self._fidelities and (fidelity := selected(self._fidelities, op)):
            limits = limits._replace(target=limits.target._replace(math_fidelity=fidelity))
        if self._convolutions and (config := selected(self._convolutions, op)):
            settings = settings.updated(conv2d_config=config)
        return limits, settings

    def result_form(self, op: Operation, spec: TensorSpec, chip: Chip) -> TensorSpec:
        """`spec`, with whatever was asked for the result of `op`."""
        form = selected(self._layouts, op) if self._layouts else None
        if form is None or _is_inner_step(op):
            return spec
        spec = spec.with_layout(form.get("layout", spec.layout))
        scheme = form.get("memory_layout", spec.sharding and spec.sharding.scheme)
        space = form.get("space", Space.L1 if scheme in tuple(Scheme) else spec.space)
        if space is not Space.L1 or scheme not in tuple(Scheme):
            return spec.with_memory(Memory(space))
        if "memory_layout" not in form and "grid" not in form:
            return spec
        grid = form.get("grid", chip.grid)
        return spec.with_memory(Memory(space, _sharding(spec, Scheme(scheme), grid, chip)))


def _is_inner_step(op: Operation) -> bool:
    """Whether only other parts of the same source op use its result."""
    users = [use.operation for use in op.results[0].uses]
    return all(origin_of(user) == origin_of(op) and user.results for user in users)


def _sharding(spec: TensorSpec, scheme: Scheme, grid: tuple[int, int], chip: Chip) -> Sharding:
    """Even shards of whole tiles, on as many of the grid's cores as they need."""
    width = spec.padded_shape[-1] if spec.shape else 1
    height = spec.tile_rows * TILE if spec.is_tiled else spec.pages
    cores = grid[0] * grid[1]
    down, across = {Scheme.HEIGHT: (cores, 1), Scheme.WIDTH: (1, cores), Scheme.BLOCK: grid}[scheme]
    rows = height if down == 1 else round_up(ceil_div(height, down), TILE)
    columns = width if across == 1 else round_up(ceil_div(width, across), TILE)
    down, across = ceil_div(height, rows), ceil_div(width, columns)
    if scheme is Scheme.BLOCK:
        ranges = [CoreRange(0, 0, across - 1, down - 1)]
    else:
        full, rest = divmod(down * across, chip.grid.x)
        ranges = [CoreRange(0, 0, chip.grid.x - 1, full - 1), CoreRange(0, full, rest - 1, full)]
    ranges = [cores for cores in ranges if cores.size]
    if any(cores.x1 >= chip.grid.x or cores.y1 >= chip.grid.y for cores in ranges):
        raise ForcedPlanError(
            f"override-output-layout asks for {grid[0]}x{grid[1]} cores, "
            f"but the grid is {chip.grid.y}x{chip.grid.x}"
        )
    return Sharding(scheme, tuple(ranges), rows, columns)
