"""A real `sheaf serve` on loopback, behind CURVE, with the processes that feed it."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHEAF = ROOT / "build" / "sheaf"
LOAD_WORKERS = ROOT / "build" / "tests" / "load_workers"
STALL_DISK = ROOT / "build" / "tests" / "libstall_disk.so"
MODELS = ROOT / "tests" / "fixtures" / "models"
PATIENCE_SECONDS = 600

Process = subprocess.Popen[bytes]


def run_sheaf(*arguments: object) -> str:
    command = [str(word) for word in (SHEAF, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}: {done.stderr}")
    return done.stdout


def wait_for(condition: Callable[[], bool], pause_seconds: float = 0.1) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing happened for {PATIENCE_SECONDS} s")
        time.sleep(pause_seconds)


def kill(process: Process) -> None:
    process.kill()
    process.wait()


def free_endpoint() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class Daemon(ExitStack):
    """Keeps its files in `folder`. Leaving the `with` block ends every process that it started."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.endpoint = free_endpoint()
        self.stall_flag = folder / "stall"
        run_sheaf("keygen", folder / "keys")
        self.process = self.serve()

    def start(self, *words: object, env: dict[str, str] | None = None) -> Process:
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen([str(word) for word in words], stderr=log, env=env)
        self.callback(kill, process)
        return process

    def serve(self) -> Process:
        flags = ["--state", self.folder / "state", "--listen", self.endpoint]
        flags += ["--keys", self.folder / "keys" / "server", "--model-root", MODELS]
        shim = {"LD_PRELOAD": str(STALL_DISK), "STALL_DISK": str(self.stall_flag)}
        return self.start(SHEAF, "serve", *flags, env=os.environ | shim)

    def connection(self, role: str) -> list[object]:
        return ["--connect", self.endpoint, "--keys", self.folder / "keys" / role]

    def start_worker(self, *flags: object) -> Process:
        return self.start(SHEAF, "worker", *self.connection("worker"), *flags)

    def start_load(self, connections: int, result_bytes: int) -> Process:
        """Its many threads stand for other hosts, so they must not crowd out the daemon's few."""
        arguments = [self.endpoint, connections, result_bytes, self.folder / "keys" / "worker"]
        return self.start("nice", "-n", 19, LOAD_WORKERS, *arguments)

    def submit(self, *flags: object) -> str:
        return run_sheaf("submit", *flags, *self.connection("client")).strip()

    def stored(self, job: str) -> int:
        status = run_sheaf("status", job, "--json", *self.connection("client"))
        return int(json.loads(status)["done"])

    def workers(self) -> int:
        status = run_sheaf("status", "--json", *self.connection("client"))
        return len(json.loads(status)["workers"])

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
