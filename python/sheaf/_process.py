"""Runs the program, and turns what it says into progress, warnings and exceptions."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import IO, Any

from . import _binary
from ._errors import SheafError, SheafWarning, warn
from ._progress import Display

STATUS_ROWS_FAILED = 3
STATUS_TIMED_OUT = 75
STATUS_SIGNALLED = 128


def flags(options: Mapping[str, object]) -> list[str]:
    """A flag for each option that is not None, repeated for a list."""
    words = []
    for name, given in options.items():
        values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        for value in values:
            if isinstance(value, bool):
                value = json.dumps(value)
            elif isinstance(value, os.PathLike):
                value = os.fspath(value)
            if value is not None:
                words.append(f"--{name.replace('_', '-')}={value}")
    return words


class _Messages:
    """The lines of a command's standard error."""

    def __init__(self, display: Display) -> None:
        self.display = display
        self.error = ""
        self.last = ""

    def take(self, line: bytes) -> None:
        entry = self._parse(line)
        level, message = entry["level"], entry["message"]
        if level == "progress":
            self.display.advance(message, entry["done"], entry["total"])
        elif level == "warning":
            self.display.clear()
            warn(SheafWarning(message))
        elif level == "error":
            self.error = message
        else:
            self.last = message
            self.display.note(message)

    @staticmethod
    def _parse(line: bytes) -> Any:
        """Libraries and the system's loader write plain text."""
        with contextlib.suppress(ValueError):
            if line.startswith(b'{"time":'):
                return json.loads(line)
        return {"level": "info", "message": line.decode(errors="replace").rstrip()}

    def failure(self, status: int) -> SheafError:
        if status < 0:
            return SheafError(f"sheaf was killed by signal {-status}", STATUS_SIGNALLED - status)
        return SheafError(self.error or self.last or f"sheaf exited with {status}", status)


def _start(words: Sequence[str], **streams: Any) -> "subprocess.Popen[bytes]":
    environment = os.environ | {"SHEAF_LOG_FORMAT": "json"}
    return subprocess.Popen([_binary.find(), *words], env=environment, **streams)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Lets it commit the results that have arrived. A second Ctrl-C does not wait for that."""
    try:
        process.terminate()
        process.communicate()
    finally:
        process.kill()
        process.wait()


def call(
    words: Sequence[str],
    *,
    display: Display | None = None,
    rows: IO[bytes] | None = None,
    values: IO[bytes] | None = None,
    accepts_failed_rows: bool = False,
) -> bytes:
    """Runs a command to its end, and returns its output.

    `rows` becomes its standard input, and `values` its --values.
    """
    messages = _Messages(display or Display())
    descriptors = [values.fileno()] if values else []

    with tempfile.TemporaryFile() as output, contextlib.closing(messages.display):
        process = _start(
            [*words, *(f"--values=/dev/fd/{number}" for number in descriptors)],
            stdin=rows or subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            pass_fds=descriptors,
        )
        assert process.stderr
        try:
            for line in process.stderr:
                messages.take(line)
            status = process.wait()
        except BaseException:
            _stop(process)
            raise
        finally:
            process.stderr.close()

        if status != 0 and not (accepts_failed_rows and status == STATUS_ROWS_FAILED):
            raise messages.failure(status)
        output.seek(0)
        return output.read()


def stream(words: Sequence[str]) -> Generator[bytes, None, None]:
    """Yields the lines of a command's output as it writes them."""
    with tempfile.TemporaryFile() as said:
        with _start(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=said
        ) as process:
            assert process.stdout
            try:
                yield from process.stdout
            except BaseException:
                process.kill()
                raise

        messages = _Messages(Display())
        said.seek(0)
        for line in said:
            messages.take(line)
        if process.returncode != 0:
            raise messages.failure(process.returncode)
