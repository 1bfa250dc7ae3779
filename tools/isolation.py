"""The vendor's library may end its process, so it gets one of its own, renewed as needed."""

import multiprocessing
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SIMULATOR_ERROR = re.compile(r"^\[\d+\] ERROR: (.*)", re.MULTILINE)
_SIMULATOR_LIMIT = re.compile(
    r"(Unsupported|Unimplemented|Untested)Functionality|MissingSpecification"
    # On Wormhole the vendor ends every 32-bit unpack with this, to work around a hardware bug.
    r"|UndefinedBehavior: tensix_unpacr: unpack_to_dst=0"
)
_STDOUT = 1


class Ended(Exception):
    """The process ended. The message has the simulator's reason, if it gave one."""

    def __init__(self, output: str) -> None:
        reason = "".join(_SIMULATOR_ERROR.findall(output)[-1:])
        super().__init__(reason or "the vendor's library ended the process")
        self.is_not_simulated = _SIMULATOR_LIMIT.match(reason) is not None
        """Whether the simulator lacks something. Otherwise the program is at fault."""


def _print_to(path: str) -> None:
    os.dup2(os.open(path, os.O_WRONLY | os.O_TRUNC), _STDOUT)


class Worker:
    def __init__(self) -> None:
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._pool = self._start()

    def _start(self) -> ProcessPoolExecutor:
        # A fork would share whatever device this process has open.
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _print_to, (self._output.name,))

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return self._pool.submit(function, *arguments).result()
        except BrokenExecutor:
            output = Path(self._output.name).read_text(errors="replace")
            self._pool = self._start()
            raise Ended(output) from None

    def close(self) -> None:
        self._pool.shutdown()
        self._output.close()


def isolated(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result | Ended]:
    with closing(Worker()) as worker:
        for item in items:
            try:
                yield worker.run(function, item)
            except Ended as ended:
                yield ended
