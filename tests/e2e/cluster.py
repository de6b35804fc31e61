"""A daemon and its workers for tests. Use the `cluster` fixture, which ends them all:

daemon = cluster.serve("--lease-seconds", 2)
worker = daemon.worker()
job = daemon.submit("--model", tiny_model, "--prompt", "Hello")
assert daemon.wait(job)["failed"] == 0
"""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from files import MODELS

PATIENCE_SECONDS = 90


def wait_for(condition, interval_seconds=0.03):
    """The condition's first true value. A long wait asks less often, since that costs CPU."""
    started = time.monotonic()
    while not (value := condition()):
        waited_seconds = time.monotonic() - started
        assert waited_seconds < PATIENCE_SECONDS, "waited in vain"
        time.sleep(interval_seconds * min(1 + 2 * waited_seconds, 5))
    return value


class Process(subprocess.Popen):
    """A command in the background, with both its streams in a file."""

    def __init__(self, command, log_path, **options):
        self.log_path = log_path
        with log_path.open("wb") as log:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def await_log(self, pattern):
        """The first match in its log."""

        def search():
            has_ended = self.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, self.log()
            return match

        return wait_for(search, 0.01)

    def children(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):
                if int(path.read_text().rsplit(")", 1)[1].split()[1]) == self.pid:
                    found.append(int(path.parent.name))
        return found

    def signal_all(self, number):
        """Signals it and its children, as if their host had frozen or died."""
        if self.poll() is None:
            for pid in [self.pid, *self.children()]:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def end(self, number=signal.SIGTERM):
        """Returns its exit status."""
        self.send_signal(number)
        return self.wait(PATIENCE_SECONDS)


class Daemon:
    """Calling it runs a client command. `client_flags` are added to each, such as its --keys."""

    def __init__(self, cluster, flags, state, listen):
        self.cluster = cluster
        self.flags = flags
        self.state = state
        self.endpoint = listen
        self.client_flags = []
        self.start()

    def start(self):
        """After the first time, it listens where it did before."""
        self.process = self.cluster.spawn(
            "serve", "--state", self.state, "--listen", self.endpoint, *self.flags
        )
        self.endpoint = self.process.await_log(r"listening on (\S+?)[,;]?\s")[1]

    def kill(self):
        self.process.end(signal.SIGKILL)

    def __call__(self, *arguments, **options):
        flags = ["--connect", self.endpoint, *self.client_flags]
        return self.cluster.sheaf(*arguments, *flags, **options)

    def worker(self, *flags, roots=(MODELS,)):
        flags = [*flags, *root_flags(roots), "--threads", 1]
        return self.cluster.spawn("worker", "--connect", self.endpoint, *flags)

    def submit(self, *arguments, **options):
        """Returns the job's id."""
        return self("submit", *arguments, **options).stdout.strip()

    def status(self, *job):
        return json.loads(self("status", *job, "--json").stdout)

    def poll(self, *job):
        """The status, for a wait that asks again and again."""
        flags = ["--json", "--connect", self.endpoint, *self.client_flags]
        return json.loads(self.cluster.sheaf.poll("status", *job, *flags).stdout)

    def wait(self, job, state="complete"):
        """The job's status, once it is in that state."""
        return wait_for(lambda: (status := self.poll(job))["state"] == state and status)

    def await_workers(self, count):
        wait_for(lambda: len(self.poll()["workers"]) == count)
        return self.status()["workers"]


def root_flags(roots):
    return [word for root in roots for word in ("--model-root", root)]


class Cluster:
    def __init__(self, sheaf, folder):
        self.sheaf = sheaf
        self.folder = folder
        self.processes = []

    def spawn(self, *arguments, **options):
        log_path = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        self.processes.append(Process(self.sheaf.command(*arguments), log_path, **options))
        return self.processes[-1]

    def serve(self, *flags, state=None, listen="tcp://127.0.0.1:0", roots=(MODELS,)):
        state = state or self.folder / f"state-{len(self.processes)}"
        return Daemon(self, [*flags, *root_flags(roots)], state, listen)

    def close(self):
        for process in self.processes:
            process.signal_all(signal.SIGKILL)
            process.wait()
            print(f"--- {process.log_path.name}\n{process.log()[-4000:]}")
        for process in self.processes:
            assert not re.search(r"Sanitizer|runtime error:|Assertion", process.log())
