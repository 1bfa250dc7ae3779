"""The graph that a system's Ethernet channels make, and the meshes that lie in it."""

from collections import Counter
from collections.abc import Iterable

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.system import Capability, System

Links = dict[int, Counter[int]]
_MOST_STEPS = 100_000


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


def find_mesh(system: System, rows: int, columns: int) -> tuple[tuple[int, ...], ...]:
    """Chips by row and column, such that each has a channel to those next to it in the mesh."""
    graph, size = links(system), rows * columns
    if size > len(graph):
        raise InputError(f"a {rows}x{columns} mesh needs {size} chips; the system has {len(graph)}")
    placed: list[int] = []

    def candidates() -> Iterable[int]:
        row, column = divmod(len(placed), columns)
        beside = ([placed[-1]] if column else []) + ([placed[-columns]] if row else [])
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
    raise InputError(
        f"the system has {len(graph)} chips, but not the Ethernet links for a {rows}x{columns} mesh"
    )
