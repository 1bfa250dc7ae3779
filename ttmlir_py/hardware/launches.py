"""Follows one vendor call through the programs that it launches."""

from collections.abc import Iterable

from ttmlir_py.hardware.allocator import alignment_for, bytes_in
from ttmlir_py.hardware.calls import Call, Footprint, Refused, Rule, footprint
from ttmlir_py.hardware.formats import DataType, round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Space, TensorSpec


class Launches:
    """The programs of one call so far. Temporaries count as if all were live at once."""

    def __init__(self, chip: Chip, operands: Iterable[TensorSpec | None]) -> None:
        self.chip = chip
        self.dram_retained = 0
        self.room = chip.usable_l1 - bytes_in(Space.L1, operands, chip)
        self.first_room = self.room
        """Before any temporary. A program that sizes its buffers by free L1 finds no more."""
        self._sought = 0
        self._programs: list[Footprint] = []
        self._made: list[TensorSpec] = []

    @property
    def half_l1(self) -> int:
        """The budget by which several of the vendor's programs size their buffers."""
        return max(self.chip.l1_size // 2 - self.chip.l1_unreserved_base, 0)

    def room_beside(self, result: TensorSpec) -> int:
        """The L1 that the vendor finds free once it has allocated `result`."""
        return self.room - bytes_in(Space.L1, [result], self.chip)

    def finds(self, needed: int, beside: TensorSpec | None = None) -> bool:
        """The vendor's test for a choice: are `needed` bytes free, at first or `beside` a result?

        It counts no hole among the tensors, not even for the result, so the launch must check that.
        """
        room = self.first_room if beside is None else self.room_beside(beside)
        if needed <= room:
            self._sought = max(self._sought, needed + self.first_room - room)
        return needed <= room

    def alignment(self, *tensors: TensorSpec) -> int:
        return alignment_for(tensors, self.chip)

    def aligned_page(self, spec: TensorSpec, *others: TensorSpec) -> int:
        """A tile or a row of `spec`, aligned for its own memory and for those of `others`."""
        return round_up(spec.page_bytes, self.alignment(spec, *others))

    def program(
        self,
        result: TensorSpec | None,
        cb_bytes: int,
        units: int,
        strategy: str = "",
        blocks: tuple[int, ...] = (),
    ) -> None:
        """One program that spreads `units` of work over the cores. None works in place."""
        self._programs.append(Footprint(cb_bytes, min(units, self.chip.cores), strategy, blocks))
        if result is not None:
            self._made.append(result)
            self.room = self.room_beside(result)

    def paged(self, result: TensorSpec, cb_bytes: int) -> TensorSpec:
        """One program that deals out the pages of `result`."""
        self.program(result, cb_bytes, result.pages)
        return result

    def typecast(self, x: TensorSpec, dtype: DataType) -> TensorSpec:
        if x.dtype is dtype:
            return x
        result = x.with_dtype(dtype)
        return self.paged(result, footprint(Call("typecast", (x,), (result,)), self.chip).cb_bytes)

    def total(self) -> Footprint:
        if not self._programs:
            return Footprint(strategy="view", is_view=True, programs=0)
        temporaries = self._made[:-1]
        dram_scratch = bytes_in(Space.DRAM, temporaries, self.chip)
        return max(self._programs)._replace(
            l1_scratch=bytes_in(Space.L1, temporaries, self.chip),
            l1_sought=self._sought,
            dram_scratch=dram_scratch * self.chip.num_dram_channels,
            dram_retained=self.dram_retained,
            is_view=not self._made,
            programs=len(self._programs),
        )


class TracedRule(Rule):
    """The rule of a call that the vendor may serve with several programs, or with none."""

    def trace(self, run: Launches, call: Call) -> TensorSpec:
        """Records the call's programs in `run`, and gives the tensor that the vendor returns."""
        raise NotImplementedError

    def footprint(self, call: Call, chip: Chip) -> Footprint:
        if not call.output.volume:
            return Footprint(programs=0)
        run = Launches(chip, call.inputs)
        result, wanted = self.trace(run, call), call.output
        if result != wanted:
            raise Refused(f"it returns {_described(result)}, not {_described(wanted)}")
        return run.total()


def _described(spec: TensorSpec) -> str:
    return f"{spec} ({spec.layout}, {'sharded in ' if spec.sharding else ''}{spec.space})"
