"""Plans one function, op by op. docs/architecture.md gives the order of its remedies."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.diagnostics import op_error
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import dtype_of, spec_of, tensor_type
from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.memory import OutOfMemory
from ttmlir_py.hardware.tensors import DRAM, HOST, L1, Layout, Space, TensorSpec
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.convert_to_ttnn import lower
from ttmlir_py.passes.effects import is_written
from ttmlir_py.passes.planning.choices import Choice, host_choice, least_demand
from ttmlir_py.passes.planning.cuts import apply_cut, cuts_along, dram_request, find_cut
from ttmlir_py.passes.planning.emitter import Emitter
from ttmlir_py.passes.planning.limits import ForcedPlanError, Limits
from ttmlir_py.passes.planning.outlook import Outlook
from ttmlir_py.passes.planning.overrides import Overrides
from ttmlir_py.passes.planning.values import Values
from ttmlir_py.passes.rewriting import FALLBACKS, Replacement, op_after, replace, rewrite_ops

_DEEPEST_REWRITE = 12
"""Rewrites of rewrites, after which the host takes the op."""
_NEGLIGIBLE_DRAM = 1 / 256


class Signature(NamedTuple):
    """Where a function's arguments lie, and where its results must."""

    arguments: Sequence[TensorSpec]
    results: Sequence[TensorSpec]


class Planner:
    """Builds a placed copy of the function's body. Ops that must be rewritten are, in the body.

    With a `signature` it plans a part of another program, and cannot see what else is in L1.
    """

    def __init__(
        self,
        function: FuncOp,
        limits: Limits,
        overrides: Overrides,
        constants_on_host: bool = False,
        signature: Signature | None = None,
    ) -> None:
        self._source = function.body.block
        self._limits = limits
        self._overrides = overrides
        self._constants_on_host = constants_on_host
        self._constants = Constants(function)
        self._result_forms = signature.results if signature else ()
        arrivals = signature.arguments if signature else map(self._arrival, self._source.args)
        block = Block(arg_types=map(tensor_type, arrivals))
        self.emitter = Emitter(block, limits)
        self._values = Values(self.emitter)
        for argument, placed in zip(self._source.args, block.args, strict=True):
            placed.location = argument.location
            self._values.define(argument, placed)
        self._outlook = Outlook(self._values, self._constants, limits, overrides)
        self._depths: dict[Operation, int] = {}
        self._piece_counts: dict[Operation, int] = {}

    def run(self) -> Block:
        op = self._source.first_op
        assert op is not None
        self.emitter.location = op.location
        while self._values.spill_one(op):  # Only a signature puts arguments in L1.
            pass
        while op is not None:
            previous = op.prev_op
            self.emitter.location = op.location
            try:
                if self._plan(op):
                    self._values.finish(op)
                    previous = op
            except ForcedPlanError as error:
                raise op_error(op, str(error)) from None
            op = op_after(previous, self._source)
        return self.emitter.block

    def _arrival(self, argument: SSAValue) -> TensorSpec:
        spec = spec_of(argument)
        tiled = spec.dtype.is_block_float or is_written(argument)
        memory = HOST if argument in self._constants else DRAM
        return TensorSpec(
            spec.shape, spec.dtype, Layout.TILE if tiled else Layout.ROW_MAJOR, memory
        )

    def _plan(self, op: Operation) -> bool:
        """Emits the op's placed form, or replaces it by other ops and returns False."""
        if isinstance(op, ReturnOp):
            self._return(op)
            return True
        if not isinstance(op, TTNNOp):
            raise op_error(op, "cannot be planned; run --convert-ttir-to-ttnn first")
        if isinstance(op, ttnn.TypecastOp) and dtype_of(op.result).is_block_float:
            packed = TensorSpec(*spec_of(op.result)[:2], Layout.TILE, DRAM)
            self._values.define(op.result, self._converted(op.input, packed, op))
            return True
        if not self._belongs_on_host(op):
            if self._cut_on_request(op):
                return False
            if self._run_on_device(op):
                self._unpad_for_joining(op)
                self._apply_layout_override(op)
                return True
            if self._rewrite_to_fit(op):
                return False
        while not self._try(op, host_choice(dram_request(op))):
            self._make_room(op)
        return True

    def _belongs_on_host(self, op: TTNNOp) -> bool:
        if isinstance(op, ttnn.ConstantOp):
            return True
        if self._overrides.wants_host(op) and not op.IS_COLLECTIVE:
            return True
        if not (self._constants_on_host and op.results and op.result in self._constants):
            return False
        if op.operands:
            # What is on the device may differ from chip to chip, so it stays there.
            spaces = {spec_of(self._values[value]).space for value in op.operands}
            return spaces == {Space.HOST} and not op.IS_COLLECTIVE
        # A fill that feeds the device is made there, with nothing to upload.
        users = (use.operation for use in op.result.uses)
        return any(u.results and u.results[0] in self._constants for u in users)

    # Placing one op.

    def _run_on_device(self, op: TTNNOp) -> bool:
        while True:
            if any(self._try(op, choice) for choice in self._choices(op)):
                return True
            demand = least_demand(dram_request(op), self._limits)
            fits_alone = demand is not None and demand <= self._limits.room
            if not (fits_alone and self._values.spill_one(op)):
                return False

    def _choices(self, op: TTNNOp) -> Iterator[Choice]:
        outlook, best = self._outlook, None
        in_l1 = outlook.ranked(op, L1) if self._may_stay_in_l1(op) else []
        if preferred := in_l1 or outlook.ranked(op, DRAM):
            yield (best := outlook.best(op, preferred, L1 if in_l1 else DRAM))
        others = (choice for choice in in_l1 + outlook.ranked(op, DRAM) if choice is not best)
        yield from sorted(others, key=attrgetter("seconds"))

    def _may_stay_in_l1(self, op: TTNNOp) -> bool:
        room = self._limits.resident_bytes - self.emitter.memory.l1.used
        if room <= 0 or not op.results or op in self._piece_counts:
            return False
        for result in op.results:
            if result in self._constants or _outlives_the_call(result):
                return False
            tiled = TensorSpec(*spec_of(result)[:2], Layout.TILE, L1)
            room -= bank_bytes(tiled, self._limits.target.chip)
        return room >= 0

    def _try(self, op: TTNNOp, choice: Choice) -> bool:
        emitter, values = self.emitter, self._values
        conversions: dict[tuple[SSAValue, TensorSpec], SSAValue] = {}
        try:
            with emitter.attempt():
                operands = self._operands(op, choice.call, conversions)
                pieces = self._piece_counts.get(op, 0)
                given = emitter.launch(type(op), choice.call, operands, pieces)
                results = list(map(emitter.convert, given, choice.results))
        except OutOfMemory:
            return False
        for result, first, kept in zip(op.results, given, results, strict=True):
            values.define(result, kept)
            if kept is not first:
                emitter.release(first)
        if op.IN_PLACE and operands[0] is not None:
            conversions.pop((op.operands[0], choice.call.input(0)), None)
            values.overwrite(op.operands[0], operands[0])
        for (value, _), converted in conversions.items():
            if not values.remember(value, converted, value in self._constants):
                emitter.release(converted)
        return True

    def _operands(
        self, op: TTNNOp, call: Call, conversions: dict[tuple[SSAValue, TensorSpec], SSAValue]
    ) -> list[SSAValue | None]:
        """The operands as `call` wants them. Forms that are made for it go into `conversions`."""
        operands: list[SSAValue | None] = []
        for value, spec in zip(op.inputs, call.inputs, strict=True):
            if value is None or spec is None:
                operands.append(None)
                continue
            placed = self._values.find(value, spec) or conversions.get((value, spec))
            if placed is None:
                placed = conversions[value, spec] = self.emitter.convert(self._values[value], spec)
            operands.append(placed)
        for value, _ in conversions:
            if self._values[value] not in operands and self._values.dies_at(value, op):
                self.emitter.release(self._values[value])
        return operands

    def _converted(self, value: SSAValue, spec: TensorSpec, op: Operation) -> SSAValue:
        while (placed := self._values.find(value, spec)) is None:
            try:
                with self.emitter.attempt():
                    return self.emitter.convert(self._values[value], spec)
            except OutOfMemory:
                self._make_room(op)
        return placed

    def _make_room(self, op: Operation) -> None:
        if not self._values.spill_one(op):
            raise op_error(op, "needs a conversion of its operands that does not fit in L1")

    def _unpad_for_joining(self, op: TTNNOp) -> None:
        """Pieces wait for one another, so large ones that are mostly padding wait in rows."""
        chip = self._limits.target.chip
        for result in op.results:
            if not all(isinstance(use.operation, ttnn.ConcatOp) for use in result.uses):
                continue
            spec = spec_of(self._values[result])
            if spec.space is Space.DRAM and spec.is_tiled and not spec.dtype.is_block_float:
                rows = spec.with_layout(Layout.ROW_MAJOR)
                saved = bank_bytes(spec, chip) - 2 * bank_bytes(rows, chip)
                if saved > chip.dram_bank_bytes * _NEGLIGIBLE_DRAM:
                    self._values.overwrite(result, self._converted(result, rows, op))

    def _apply_layout_override(self, op: TTNNOp) -> None:
        if not op.results or op in self._depths:
            return
        placed = self._values[op.result]
        wanted = self._overrides.result_form(op, spec_of(placed), self._limits.target.chip)
        if wanted != spec_of(placed):
            converted = self._converted(op.result, wanted, op)
            self._values.overwrite(op.result, converted)

    def _return(self, op: ReturnOp) -> None:
        if self._result_forms:
            pairs = zip(op.operands, self._result_forms, strict=True)
            placed = [self._converted(value, form, op) for value, form in pairs]
        else:
            results = {value: self._kept(value, op) for value in dict.fromkeys(op.operands)}
            placed = [results[value] for value in op.operands]
        self.emitter.block.add_op(ReturnOp.create(operands=placed, location=op.location))

    def _kept(self, value: SSAValue, op: ReturnOp) -> SSAValue:
        """Results leave L1, so that the next call starts with all of it."""
        spec = spec_of(self._values[value])
        is_uploaded = value in self._constants and spec.dtype.bits <= DataType.I32.bits
        if spec.space is Space.L1 or is_uploaded:
            self._values.overwrite(value, self._converted(value, spec.with_memory(DRAM), op))
        return self._values[value]

    # Rewriting an op that no single call can do.

    def _cut_on_request(self, op: TTNNOp) -> bool:
        forced = self._limits.reshape_strategy == "pieces" and isinstance(op, ttnn.ReshapeOp)
        if not forced or op in self._depths:
            return False
        cut = next((cut for axis in op.axes() for cut in cuts_along(op, axis)), None)
        if cut is None:
            raise ForcedPlanError("reshape-strategy=pieces finds no dimension to cut it along")
        return self._replace(op, op.prev_op, apply_cut(op, cut, Builder(op)), len(cut.starts))

    def _rewrite_to_fit(self, op: TTNNOp) -> bool:
        if self._depths.get(op, 0) >= _DEEPEST_REWRITE:
            return False
        previous = op.prev_op
        fallback = FALLBACKS.entries.get(type(op), lambda op, builder: None)
        is_refused = least_demand(dram_request(op), self._limits) is None
        if is_refused and self._replace(op, previous, fallback(op, Builder(op))):
            return True
        if (cut := find_cut(op, self._limits)) is not None:
            return self._replace(op, previous, apply_cut(op, cut, Builder(op)), len(cut.starts))
        return not is_refused and self._replace(op, previous, fallback(op, Builder(op)))

    def _replace(
        self, op: TTNNOp, previous: Operation | None, replacement: Replacement, pieces: int = 0
    ) -> bool:
        """Puts the ops built after `previous` in the place of `op`, lowered."""
        if replacement is None:
            return False
        following, depth = op.next_op, self._depths.get(op, 0) + 1
        operands: Sequence[SSAValue] = list(op.operands)
        replace(op, replacement)
        rewrite_ops(self._source, lower, previous, following)
        built = op_after(previous, self._source)
        while built is not None and built is not following:
            self._depths[built] = depth
            if pieces and type(built) is type(op):
                self._piece_counts[built] = pieces
            self._constants.include(built)
            built = built.next_op
        self._values.release_dead(operands, op)
        return True


def _outlives_the_call(value: SSAValue) -> bool:
    """Whether the tensor is returned or updated in place, itself or as what may be a view."""
    for use in value.uses:
        user = use.operation
        if isinstance(user, ReturnOp):
            return True
        if isinstance(user, ttnn.ReshapeOp) and _outlives_the_call(user.result):
            return True
    return is_written(value)
