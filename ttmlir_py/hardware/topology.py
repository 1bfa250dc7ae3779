"""The graph that a system's Ethernet channels make, and the meshes that lie in it."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.system import Capability, System

Links = dict[int, Counter[int]]
Mesh = tuple[int, ...]
"""Rows and columns of chips."""
Placement = tuple[tuple[int, ...], ...]
"""Chips by row and column."""
ONE_CHIP: Mesh = (1, 1)
_MOST_STEPS = 20_000


def mesh_of(settings: Params) -> Mesh:
    """The mesh that a binary with these settings runs on."""
    return tuple(settings.get("mesh_shape") or ONE_CHIP)


def mesh_text(mesh: Mesh) -> str:
    return "x".join(map(str, mesh))


def links(system: System) -> Links:
    """For each chip, the number of channels to each of its neighbours."""
    graph: Links = {chip: Counter() for chip in range(len(system.chip_desc_indices))}
    for chip0, _, chip1, _ in sorted(system.channels):
        if chip0 != chip1:
            graph[chip0][chip1] += 1
            graph[chip1][chip0] += 1
    return graph


def gateways(system: System) -> dict[int, int]:
    """For each chip that the host can reach, the nearest chip that has a PCIe link."""
    graph = links(system)
    queue = [
        chip for chip, flags in enumerate(system.capabilities) if Capability.HOST_MMIO in flags
    ]
    nearest = {chip: chip for chip in queue}
    for chip in queue:
        for neighbour in graph[chip]:
            if neighbour not in nearest:
                nearest[neighbour] = nearest[chip]
                queue.append(neighbour)
    return nearest


def find_mesh(system: System, rows: int, columns: int) -> Placement:
    """Chips such that each has a channel to those next to it; in rings, if the links close them."""
    count, size = len(system.chip_desc_indices), rows * columns
    if size > count:
        raise InputError(f"a {rows}x{columns} mesh needs {size} chips; the system has {count}")
    placement = _rings(system, rows, columns) or _search(system, rows, columns, wraps=False)
    if placement is None:
        raise InputError(
            f"the system has {count} chips, but not the Ethernet links for a {rows}x{columns} mesh"
        )
    return placement


def _rings(system: System, rows: int, columns: int) -> Placement | None:
    """The vendor's fabric closes rings only around a whole system."""
    can_wrap = max(rows, columns) > 2 and rows * columns == len(system.chip_desc_indices)
    return _search(system, rows, columns, wraps=True) if can_wrap else None


@lru_cache(64)
def _search(system: System, rows: int, columns: int, wraps: bool) -> Placement | None:
    if rows < columns:
        # Short rows close their squares soonest, which ends a wrong start early.
        tall = _search(system, columns, rows, wraps)
        return tall and tuple(zip(*tall, strict=True))
    graph, size = links(system), rows * columns
    placed: list[int] = []

    def candidates() -> Iterable[int]:
        row, column = divmod(len(placed), columns)
        beside = ([placed[-1]] if column else []) + ([placed[-columns]] if row else [])
        if wraps and 0 < column == columns - 1:
            beside.append(placed[-column])
        if wraps and 0 < row == rows - 1:
            beside.append(placed[column])
        free = set(graph).intersection(*(graph[chip] for chip in beside)).difference(placed)
        # Chips with the fewest ways onward come first, which finds corners and long lines at once.
        return sorted(free, key=lambda chip: (len(graph[chip].keys() - placed), chip))

    choices = [iter(candidates())]
    for _ in range(_MOST_STEPS):
        if (chip := next(choices[-1], None)) is not None:
            placed.append(chip)
            if len(placed) == size:
                return tuple(tuple(placed[at : at + columns]) for at in range(0, size, columns))
            choices.append(iter(candidates()))
        elif placed:
            placed.pop()
            choices.pop()
        else:
            break
    return None


def has_mesh(system: System, mesh: Mesh) -> bool:
    try:
        find_mesh(system, *mesh)
    except InputError:
        return False
    return True


def meshes_of(system: System, chips: int) -> list[Mesh]:
    """Those of that many chips, best first: a line of up to eight, else the squarest mesh."""
    shapes = [(rows, chips // rows) for rows in range(1, chips + 1) if chips % rows == 0]
    shapes = [shape for shape in shapes if shape[0] <= shape[1] and has_mesh(system, shape)]
    return shapes if chips <= 8 else shapes[::-1]


class Line(NamedTuple):
    """How the chips along one axis of a mesh are joined."""

    is_ring: bool
    links: int
    """Between any two neighbours, less the one that carries commands to a remote chip."""


@lru_cache(64)
def lines_of(system: System, mesh: Mesh) -> tuple[Line, ...]:
    """For each axis. Along axis 0, the chips of a column exchange data."""
    placement, wraps = find_mesh(system, *mesh), _rings(system, *mesh) is not None
    graph, gateway = links(system), gateways(system)

    def free_links(one: int, other: int) -> int:
        is_tunnel = gateway.get(one) == other or gateway.get(other) == one
        return max(graph[one][other] - is_tunnel, 1)

    lines = []
    for size, groups in zip(mesh, (zip(*placement, strict=True), placement), strict=True):
        is_ring = wraps and size > 2
        hops = [hop for group in groups for hop in pairwise(group + group[:is_ring])]
        lines.append(Line(is_ring, min((free_links(*hop) for hop in hops), default=1)))
    return tuple(lines)
