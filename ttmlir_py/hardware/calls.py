"""One call into the vendor's library: the ways to make it, and the memory that it takes.

The planner, the verifier, the model device and the reports all ask `footprint`; only the vendor's
records and its mock can check the answers. Where a figure is not known exactly it errs high.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from ttmlir_py.hardware.params import NO_PARAMS, Params
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Layout, Space, TensorSpec
from ttmlir_py.registry import Registry


class Call(NamedTuple):
    op: str
    """The TTNN op's name without the dialect, such as `matmul`."""
    inputs: tuple[TensorSpec | None, ...]
    """In declared order. None is an absent optional operand."""
    outputs: tuple[TensorSpec, ...]
    params: Params = NO_PARAMS
    """The op's attributes by their names in the dialect, defaults included."""
    plan: Params = NO_PARAMS
    """What the planner recorded or forces: `strategy`, `blocks`, `cores`, `cb_bytes`."""

    def input(self, index: int) -> TensorSpec:
        """An operand that the op requires."""
        spec = self.inputs[index]
        assert spec is not None
        return spec

    @property
    def output(self) -> TensorSpec:
        return self.outputs[0]

    @property
    def tensors(self) -> list[TensorSpec]:
        return [spec for spec in (*self.inputs, *self.outputs) if spec is not None]

    @property
    def on_host(self) -> bool:
        """Whether NumPy computes it: a call is on the host when all its tensors are."""
        return all(spec.space is Space.HOST for spec in self.tensors)

    def with_layout(self, layout: Layout) -> "Call":
        """The same call with every operand and result in `layout`."""
        return self._replace(
            inputs=tuple(None if s is None else s.with_layout(layout) for s in self.inputs),
            outputs=tuple(spec.with_layout(layout) for spec in self.outputs),
        )

    def with_params(self, **changes: object) -> "Call":
        return self._replace(params=self.params.updated(**changes))


class Footprint(NamedTuple):
    """What a call needs besides its own operands and results."""

    cb_bytes: int = 0
    """Circular buffers on the fullest core, at the peak over the programs that it launches."""
    cores: int = 0
    strategy: str = ""
    """The way that the work is divided, in a word or two."""
    blocks: tuple[int, ...] = ()
    """Tiles in each block of a row of work, where the strategy has blocks: 12 may be (8, 4)."""
    l1_scratch: int = 0
    """Bytes a core of L1 tensors that the call makes and frees itself, at their peak."""
    l1_sought: int = 0
    """Bytes that the vendor must find free below all tensors, or it chooses other programs."""
    l1_small: int = 0
    """Bytes a core of L1-small, which the vendor's program cache never gives back."""
    dram_scratch: int = 0
    """Bytes, over all banks, of DRAM tensors that the call makes and frees itself."""
    dram_retained: int = 0
    """Bytes, over all banks, that stay in DRAM after the first call, such as prepared weights."""
    dram_wasted: int = 0
    """Those of `dram_retained` that pieces of the call would not need: zeros between groups."""
    is_view: bool = False
    """The result shares the first operand's buffer, and nothing is launched."""
    programs: int = 1
    """Programs launched."""
    tile_products: int = 0
    """32x32x32 products over all cores, for the cost model."""


class Refused(Exception):
    """The vendor's library rejects the call as it is specified, whatever L1 is free."""


class Target(NamedTuple):
    """The chip, and the user's choices that bear on how a call is made."""

    chip: Chip
    math_fidelity: str = "hifi4"
    fp32_dest_acc: bool = True
    slow_dispatch: bool = False
    sharding: bool = False
    """Whether results may be left sharded in L1."""


class Rule:
    """What the vendor's library does with one op, or with a family that shares its kernels."""

    PICKS_FROM: int | None = None
    """An operand of which the call reads no more than it returns, such as a table."""

    def candidates(self, request: Call, target: Target) -> Iterable[Call]:
        """Complete calls that compute `request` without lowering its precision, best first.

        The request has the operands as they lie now, and the results tiled and interleaved in the
        space where the planner would like them. A candidate keeps the op and the shapes, and may
        change any layout, memory, type or setting; the planner converts to and from those. Its
        results are exactly what the vendor would return. Later candidates should need less L1.
        Those that `footprint` refuses are dropped, so no rule needs stating twice.
        """
        yield request.with_layout(Layout.TILE)

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        """The call's needs, even if they exceed L1. Raises `Refused` with the vendor's rule."""
        raise NotImplementedError


RULES = Registry[str, Rule]("ttmlir_py.hardware.ops")
ELEMENTWISE = "elementwise"
"""The key of the rule for every op that has none under its own name."""

FAMILIES: dict[str, str] = {}
"""By op, where the dialect is loaded. It spares a small program the import of every rule."""
_SPLIT_FAMILIES: dict[str | None, list[str]] = {"movement": ["movement", "reshaping", "slicing"]}

RuleClass = TypeVar("RuleClass", bound=type[Rule])


def rule(*ops: str) -> Callable[[RuleClass], RuleClass]:
    """Class decorator: the rule for these TTNN ops."""

    def decorate(cls: RuleClass) -> RuleClass:
        RULES.register(*ops)(cls())
        return cls

    return decorate


def rule_for(op: str) -> Rule:
    family = FAMILIES.get(op)
    for module in _SPLIT_FAMILIES.get(family) or [family or ELEMENTWISE]:
        if found := RULES.find_in(op, module):
            return found
    own = None if family == ELEMENTWISE else RULES.entries.get(op)
    return own or cast(Rule, RULES.find_in(ELEMENTWISE, ELEMENTWISE))


@lru_cache(maxsize=1 << 16)
def footprint(call: Call, chip: Chip) -> Footprint:
    if call.on_host:
        return Footprint(strategy="host", programs=0)
    if call.plan:
        # A plan mostly records the vendor's own choice, which the planner has already asked for.
        with suppress(Refused):
            unforced = footprint(call._replace(plan=NO_PARAMS), chip)
            if call.plan.get("strategy", unforced.strategy) == unforced.strategy:
                return unforced
    needs = rule_for(call.op).footprint(call, chip)
    on_host = {spec.space is Space.HOST for spec in call.inputs if spec is not None}
    if len(on_host) > 1 and not needs.dram_retained:
        raise Refused("its operands must all be on the device")
    return needs
