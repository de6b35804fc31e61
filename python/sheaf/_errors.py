"""The package's exception and warnings."""

import inspect
import warnings


class SheafError(Exception):
    """A command was refused or failed. The message is the program's own.

    `exit_status` is 2 for a bad job, and 1 for a failure of the machine or the daemon.
    """

    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status


class SheafWarning(UserWarning):
    """Something that the program warned of."""


class FailedRowsWarning(SheafWarning):
    """Some results hold an error. The other rows ran."""


def warn(warning: SheafWarning) -> None:
    """Warns at the line that called into this package."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)
