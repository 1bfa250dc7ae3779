"""The vendor's library may end its process, so it gets one of its own, renewed as needed."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

ENDED = "the vendor's library ended the process"


def isolated(
    function: Callable[[Item], Result], items: Iterable[Item], if_ended: Result
) -> Iterator[Result]:
    worker = ProcessPoolExecutor(1)
    try:
        for item in items:
            try:
                yield worker.submit(function, item).result()
            except BrokenExecutor:
                worker = ProcessPoolExecutor(1)
                yield if_ended
    finally:
        worker.shutdown()
