"""Shows a command's notes and progress, in a terminal, a notebook or a log."""

import html
import os
import shutil
import sys
import time

BAR_CELLS = 24
LOG_INTERVAL_SECONDS = 10


class Display:
    """This one shows nothing."""

    def note(self, message: str) -> None:
        """Shows a line that stays."""

    def advance(self, message: str, done: int, total: int) -> None:
        """Shows progress, in place of the last."""

    def clear(self) -> None:
        """Takes the progress away."""

    def close(self) -> None:
        self.clear()


class Log(Display):
    """A line now and then."""

    def __init__(self) -> None:
        self.shown_seconds = time.monotonic()

    def note(self, message: str) -> None:
        self.clear()
        print(f"sheaf: {message}", file=sys.stderr, flush=True)

    def advance(self, message: str, done: int, total: int) -> None:
        if time.monotonic() - self.shown_seconds >= LOG_INTERVAL_SECONDS:
            self.shown_seconds = time.monotonic()
            self.note(message)


class Terminal(Log):
    """A bar that is redrawn."""

    is_shown = False

    def advance(self, message: str, done: int, total: int) -> None:
        share = done / max(total, 1)
        cells = "#" * int(share * BAR_CELLS)
        line = f"[{cells:-<{BAR_CELLS}}] {int(share * 100):2}% {message}"

        # A line that wraps cannot be redrawn.
        width = shutil.get_terminal_size().columns - 1
        line = line if len(line) <= width else message[:width]
        print(f"\r{line}\033[K", end="", file=sys.stderr, flush=True)
        self.is_shown = True

    def clear(self) -> None:
        if self.is_shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
        self.is_shown = False


class Notebook(Display):
    """One output of the cell, which holds the notes and a bar below them."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.output = sys.modules["IPython.display"].DisplayHandle()
        self.is_shown = False

    def note(self, message: str) -> None:
        self.notes.append(message)
        self.clear()

    def advance(self, message: str, done: int, total: int) -> None:
        self._show([*self.notes, message], f'<progress value="{done}" max="{total}"></progress>')

    def clear(self) -> None:
        if self.notes or self.is_shown:
            self._show(self.notes, "")

    def _show(self, lines: list[str], bar: str) -> None:
        text = "\n".join(lines)
        markup = f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>{bar}'
        send = self.output.update if self.is_shown else self.output.display
        send({"text/plain": text, "text/html": markup}, raw=True)
        self.is_shown = True


def choose_display(progress: bool) -> Display:
    if not progress:
        return Display()

    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return Notebook()
    if sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        return Terminal()
    return Log()
