"""An error that is printed even if the process ends with no chance to raise it.

The vendor's simulator calls `_Exit` on a kernel that it cannot run. So the message is handed, ahead
of each launch, to a shell that outlives this process.
"""

import atexit
import subprocess
from collections.abc import Callable
from functools import cache
from typing import Any

from ttmlir_py.errors import Error
from ttmlir_py.runtime.device import Launch

_PRINT_LAST_LINE = (
    'while read -r line; do last=$line; done; [ -z "$last" ] || printf "%s\\n" "$last"'
)
_STDERR = 2


@cache
def _teller() -> Callable[[str], object]:
    # In a session of its own, so that Ctrl-C reaches only us.
    shell = subprocess.Popen(
        ["/bin/sh", "-c", _PRINT_LAST_LINE],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=_STDERR,
        start_new_session=True,
    )
    pipe = shell.stdin
    assert pipe is not None
    atexit.register(pipe.close)
    return lambda line: pipe.write(f"{line}\n".encode(errors="replace"))


def with_last_words(launch: Launch, error: Error) -> Launch:
    """`launch`, such that `error` is printed if the process ends inside it."""
    tell, line = _teller(), str(error).replace("\n", " ")

    def watched(*operands: Any) -> Any:
        tell(line)
        try:
            return launch(*operands)
        finally:
            tell("")

    return watched
