"""A real `sheaf serve --http` on loopback, with one model and one worker."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from daemon import SHEAF, run_sheaf, wait_for


@dataclass
class HttpDaemon:
    url: str  # ends in /v1
    token: str
    pid: int


@contextmanager
def serving(model: str, folder: Path) -> Iterator[HttpDaemon]:
    state, log = folder / "state", folder / "serve.log"
    token = run_sheaf("token", "bench", "--state", state).strip()
    command = [str(SHEAF), "serve", "--state", str(state), "--http", "0", "--http-model", model]

    with log.open("wb") as stream, subprocess.Popen(command, stderr=stream) as process:
        try:
            wait_for(lambda: "has joined" in log.read_text() or process.poll() is not None)
            found = re.search(r"HTTP API on (\S+/v1)", log.read_text())
            if not found:
                raise RuntimeError(log.read_text())
            yield HttpDaemon(found[1], token, process.pid)
        finally:
            process.terminate()
