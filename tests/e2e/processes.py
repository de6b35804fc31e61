"""Starting, finding and watching Sheaf's processes from outside."""

import ctypes
import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from cluster import PATIENCE_SECONDS, wait_for

BURST_CPU_SECONDS = 0.002
BURST_SECONDS = 0.1


def stat_of(pid):
    """The fields of /proc/PID/stat from the state on; empty once the process has ended."""
    with suppress(OSError, IndexError):
        fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
        return [] if fields[0] == "Z" else fields
    return []


def children_of(*parents):
    pids = sorted(int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if (fields := stat_of(pid)) and int(fields[1]) in parents]


def cpu_seconds(pid):
    return sum(map(int, stat_of(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def digest_of(stderr):
    (digest,) = re.findall(r"digest ([0-9a-f]{32})", stderr)
    return digest


def stored(sheaf, folder):
    done = sheaf.poll("status", folder, "--json", status=None)
    return json.loads(done.stdout)["done"] if done.returncode == 0 else 0


def finish(process, status=0):
    """Waits for the end, checks the exit status, and returns standard error."""
    _, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == status, stderr
    return stderr


def await_line(process, text):
    """Reads standard error up to a line with the text. A process that never says it is killed."""
    watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
    watchdog.start()
    try:
        assert any(text in line for line in process.stderr), f"it never said {text!r}"
    finally:
        watchdog.cancel()


@contextmanager
def running(command, **options):
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **streams, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()


def cpu_clock(pid):
    """For time.clock_gettime. Unlike /proc, it is exact to the nanosecond."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return clock.value


def run_a_burst(pid):
    """Thaws a process for some CPU time, so that it gets as far on a busy machine as on an idle
    one. A process with nothing to do is frozen again after a short while."""
    clock = cpu_clock(pid)
    enough = time.clock_gettime(clock) + BURST_CPU_SECONDS
    deadline = time.monotonic() + BURST_SECONDS

    os.kill(pid, signal.SIGCONT)
    while time.clock_gettime(clock) < enough and time.monotonic() < deadline:
        time.sleep(BURST_CPU_SECONDS / 4)
    os.kill(pid, signal.SIGSTOP)


def hold_until(condition, pids):
    """Lets the processes run in short bursts, and returns the condition's first true value.
    They stay frozen."""

    def advance_a_little():
        for pid in pids:
            run_a_burst(pid)
        return condition()

    return wait_for(advance_a_little, 0.004)  # a worker that is held for long loses its lease


def hold_midway(sheaf, out, total, workers):
    """Leaves the workers frozen once some results are stored."""
    assert hold_until(lambda: stored(sheaf, out), workers) < total
