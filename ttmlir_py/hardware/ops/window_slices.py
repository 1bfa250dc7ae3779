"""The vendor's slicing of large images through DRAM, for convolutions and pools.

Our own plans never ask for it, since the number of slices depends on the L1 that is free at run
time. Programs from elsewhere leave it to the vendor, which is modelled here with L1 empty.
"""

from collections.abc import Callable
from itertools import pairwise

from ttmlir_py.hardware.allocator import bank_bytes
from ttmlir_py.hardware.calls import Call, Footprint, Refused
from ttmlir_py.hardware.formats import TILE, ceil_div, round_up
from ttmlir_py.hardware.ops.window_shards import Run, Split, halo_dtype, shard_of
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Layout, Scheme, Space
from ttmlir_py.hardware.windows import Window

_USUAL_L1_SMALL = 32 * 1024
_TILE_ROWS_READ = 4
_DIMENSIONS = {"dram_height": 0, "dram_width": 1}
_NARROW_IMAGE = 200
"""Tiled results narrower than this are sliced by height, since widths are rounded to tiles."""


def may_slice(call: Call, config: Params | None) -> bool:
    if config is None:
        return call.input(0).space is Space.DRAM
    return config["slice_type"] in _DIMENSIONS


def choose_slices(
    window: Window,
    config: Params | None,
    is_tiled: bool,
    demand: Callable[[Window], int],
    chip: Chip,
) -> tuple[int, list[Window]]:
    """The dimension, and the fewest slices along it of which the vendor thinks that each fits."""
    if config is not None:
        dims = [_DIMENSIONS[config["slice_type"]]]
        if config["num_slices"]:
            return dims[0], _slices(window, dims[0], config["num_slices"], is_tiled)
    else:
        height, width = window.sizes
        by_height = width < _NARROW_IMAGE or height > width if is_tiled else height > 3 * width
        dims = [0, 1] if by_height else [1, 0]
    for dim in dims:
        for count in range(1, ceil_div(window.outputs[dim], _step(dim, is_tiled)) + 1):
            slices = _slices(window, dim, count, is_tiled)
            if all(demand(part) <= chip.usable_l1 - _USUAL_L1_SMALL for part in set(slices)):
                return dim, slices
    raise Refused("no slicing through DRAM is fine enough to fit L1")


def _step(dim: int, is_tiled: bool) -> int:
    return TILE if is_tiled and dim == 1 else 1


def _slices(window: Window, dim: int, count: int, is_tiled: bool) -> list[Window]:
    slide, step = window.slides[dim], _step(dim, is_tiled)
    steps = ceil_div(slide.outputs, step)
    if min(count, steps) == 1:
        return [window]
    length, longer = divmod(steps, count)
    edges = [min(slide.outputs, step * (i * length + min(i, longer))) for i in range(count + 1)]
    slices = []
    for start, stop in pairwise(sorted(set(edges))):
        part = window.with_slide(dim, slide.part(start, stop)[1])
        across = part.slides[1]
        extra = -across.outputs % _step(1, is_tiled) * across.stride
        slices.append(part.with_slide(1, across._replace(after=across.after + extra)))
    return slices


def sliced_footprint(call: Call, runs: list[Run], chip: Chip, tables_in_dram: bool) -> Footprint:
    """Each slice is read from DRAM into shards, and its result is written back."""
    output = call.output
    parts = {run: _slice_footprint(call, run, chip, tables_in_dram) for run in set(runs)}
    cb_bytes = max(part.cb_bytes for part in parts.values())
    peak = max(part.cb_bytes + part.l1_scratch for part in parts.values())
    if call.input(0).space is Space.L1:
        peak = max(peak, bank_bytes(call.input(0), chip))  # It is copied before it is sliced.
    # Tiled images are unflattened and flattened by copies, with each line padded to whole tiles.
    window = runs[0].window
    copies = [
        spec.nbytes * round_up(line, TILE) // line
        for spec, line in ((call.input(0), window.sizes[1]), (output, window.outputs[1]))
    ]
    return Footprint(
        cb_bytes=cb_bytes,
        cores=max(part.cores for part in parts.values()),
        strategy="DRAM slices",
        l1_scratch=peak - cb_bytes,
        l1_small=sum(part.l1_small for part in parts.values()),
        dram_scratch=sum(copies),
        dram_retained=sum(part.dram_retained for part in parts.values()),
        programs=sum(parts[run].programs for run in runs) + 2,
    )


def _slice_footprint(call: Call, run: Run, chip: Chip, tables_in_dram: bool) -> Footprint:
    """The programs that read and write the slice take the place of the one that shards it."""
    x, output, row = call.input(0), call.output, run.halo_row_bytes
    shards = run.shards.with_layout(Layout.ROW_MAJOR)
    read = run._replace(operand=shards, shards=shards)
    needs = read.footprint(output, chip, tables_in_dram, True)
    alignment = chip.noc_dram_address_align_bytes
    if x.is_tiled:
        pair = x.dtype.tile_bytes + halo_dtype(x.dtype).tile_bytes
        reading = _TILE_ROWS_READ * ceil_div(shard_of(shards).columns, TILE) * pair + row
    else:
        # A row of zeros pads a core's channels, and unaligned ones are cut from whole pixels.
        is_padded = row > x.page_bytes // Split.of(shard_of(shards)).across
        staging = 2 * (round_up(x.page_bytes, alignment) + alignment) if row % alignment else 0
        reading = row * is_padded + staging
    is_gathered = run.split.scheme is Scheme.WIDTH and not output.is_tiled
    writing = 2 * round_up(output.page_bytes, alignment) * is_gathered
    cb_bytes = max(needs.cb_bytes, reading, writing)
    halo_and_shards = bank_bytes(shards, chip) + read.halo_bytes + read.halo_program_bytes
    peak = max(
        needs.cb_bytes + needs.l1_scratch,
        halo_and_shards,
        reading + bank_bytes(shards, chip),
        writing + bank_bytes(run.result, chip),
    )
    return needs._replace(
        cb_bytes=cb_bytes, l1_scratch=peak - cb_bytes, programs=needs.programs + 1
    )
