"""The one family of exceptions that the toolchain raises."""


class Error(Exception):
    """A failure with a message for the user. `location` is `file:line:column` or a name."""

    def __init__(self, message: str, location: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: error: {self.message}" if self.location else self.message


class InputError(Error):
    """A file, an option or an array that cannot be used as given."""


class CompileError(Error):
    """A program that is invalid, or that cannot be compiled for the system."""


class DeviceError(Error):
    """A device that cannot be opened, or a failure while a program runs on it."""


class MismatchError(Error):
    """Results that miss their reference."""
