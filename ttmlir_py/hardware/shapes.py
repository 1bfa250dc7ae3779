"""Small edits of shapes and of lists of dimensions."""

import re
from collections.abc import Sequence


def with_entry(values: Sequence[int], index: int, value: int) -> tuple[int, ...]:
    result = list(values)
    result[index] = value
    return tuple(result)


def swapped(values: Sequence[int], first: int, second: int) -> tuple[int, ...]:
    result = list(values)
    result[first], result[second] = result[second], result[first]
    return tuple(result)


def rearranged_groups(pattern: str) -> list[list[int]] | None:
    """For an einops pattern, the input's dimensions in each of the result's; None if invalid."""
    sides = re.fullmatch(r"([\w\s]*)->((?:[\w\s]|\([\w\s]*\))*)", pattern)
    if sides is None:
        return None
    names = sides[1].split()
    groups = [part.strip("()").split() for part in re.findall(r"\([^)]*\)|\w+", sides[2])]
    if (
        not sorted(name for group in groups for name in group)
        == sorted(set(names))
        == sorted(names)
    ):
        return None
    return [[names.index(name) for name in group] for group in groups]
