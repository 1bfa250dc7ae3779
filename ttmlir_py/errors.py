"""The one family of exceptions that the toolchain raises."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_LONGEST_LINE = 1000


def terminal_safe(text: str) -> str:
    """Messages quote their input, which must not drive or flood the terminal."""
    lines = _CONTROL.sub(" ", text).split("\n")
    return "\n".join(line[:_LONGEST_LINE] + "..." * (len(line) > _LONGEST_LINE) for line in lines)


class Error(Exception):
    """A failure with a message for the user. `location` is `file:line:column` or a name."""

    def __init__(self, message: str, location: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        place = f"{self.location}: error: " if self.location else ""
        return terminal_safe(place + self.message)


class InputError(Error):
    """A file, an option or an array that cannot be used as given."""


class CompileError(Error):
    """A program that is invalid, or that cannot be compiled for the system."""


class DeviceError(Error):
    """A device that cannot be opened, or a failure while a program runs on it."""


class MismatchError(Error):
    """Results that miss their reference."""
