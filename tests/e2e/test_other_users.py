"""What the other Unix users of a host can do to a daemon, a run and their files."""

import os
import pwd
import re
import shutil
import socket
import stat
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from cluster import PATIENCE_SECONDS, Process, wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

OWNER, STRANGER, MEMBER, SERVICE, GROUP = range(61001, 61006)
SECRET = "a confidential prompt"


def as_user(user, groups=()):
    """Options for subprocess, with a umask that protects nothing."""
    return {"user": user, "group": user, "extra_groups": groups, "umask": 0, "cwd": "/"}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(scope="module")
def public(sheaf, tiny_model):
    """A folder with the program and a model, which every user can reach, unlike pytest's own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        shutil.copy(sheaf.path, folder / "sheaf")
        shutil.copytree(tiny_model, folder / "model")
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield folder


class Host:
    """Runs the program as any user. `home` belongs to OWNER, and everyone may read it."""

    def __init__(self, sheaf, cluster, public):
        self.sheaf = type(sheaf)(public / "sheaf")
        self.cluster = cluster
        self.cluster.sheaf = self.sheaf
        self.model = public / "model"
        self.job_flags = ["--model", self.model, "--prompt", SECRET, "--max-tokens", 2]
        self.home = Path(tempfile.mkdtemp(dir=public))
        self.home.chmod(0o755)
        os.chown(self.home, OWNER, OWNER)
        self.state = self.home / "state"

    def serve(self, listen, *flags, user=OWNER, groups=()):
        """Returns the process and its endpoint."""
        flags = ["--state", self.state, "--listen", listen, "--model-root", self.model, *flags]
        process = self.cluster.spawn("serve", *flags, **as_user(user, groups))
        return process, process.await_log(r"listening on (\S+)")[1]

    def ask(self, user, endpoint, *arguments, groups=(), **options):
        options.setdefault("env", {"SHEAF_DAEMON_USER": str(OWNER)})
        return self.sheaf(*arguments, "--connect", endpoint, **as_user(user, groups), **options)

    def submit(self, endpoint):
        return self.ask(OWNER, endpoint, "submit", *self.job_flags).stdout.strip()


@pytest.fixture
def host(sheaf, cluster, public, monkeypatch):
    made = Host(sheaf, cluster, public)
    monkeypatch.setenv("HOME", str(made.home))
    monkeypatch.setenv("TMPDIR", str(made.home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return made


def require_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this host has no IPv6 loopback")


def readable_files(user, folder):
    found = subprocess.run(
        ["find", folder, "-type", "f", "-readable"], capture_output=True, text=True, **as_user(user)
    )
    return {Path(line).name for line in found.stdout.splitlines()}


@pytest.mark.parametrize("listen", [":0", "ipc://{}/socket"])
def test_a_second_user_can_read_cancel_or_remove_nothing(host, listen):
    _, endpoint = host.serve(listen.format(host.home), "--insecure")
    job = host.submit(endpoint)

    for command in [("status",), ("cancel", job), ("remove", job), ("submit", *host.job_flags)]:
        done = host.ask(STRANGER, endpoint, *command, status=1)
        assert f"does not admit the user {STRANGER}" in done.stderr
        assert done.stdout == ""
    assert "does not admit" in host.ask(STRANGER, endpoint, "worker", status=2).stderr

    folder = host.state / "jobs" / job
    assert "job.db" in readable_files(OWNER, host.state)
    assert readable_files(STRANGER, host.state) == set()
    assert host.sheaf("export", folder, status=None, **as_user(STRANGER)).returncode != 0
    subprocess.run(["rm", "-rf", folder / "job.db"], capture_output=True, **as_user(STRANGER))
    assert (folder / "job.db").exists()

    assert '"waiting"' in host.ask(OWNER, endpoint, "status", job, "--json").stdout
    host.ask(0, endpoint, "cancel", job)


@pytest.mark.parametrize(
    ("listen", "connect"),
    [("[::1]", "[::1]"), ("127.0.0.1", "[::ffff:127.0.0.1]"), ("[::ffff:127.0.0.1]", "127.0.0.1")],
)
def test_users_are_told_apart_over_ipv6_and_mapped_addresses(host, listen, connect):
    require_ipv6()
    daemon, bound = host.serve(f"{listen}:0")
    endpoint = f"{connect}:{bound.rsplit(':', 1)[1]}"

    host.ask(OWNER, endpoint, "status")
    assert "does not admit" in host.ask(STRANGER, endpoint, "status", status=1).stderr
    daemon.await_log(f"refused the user {STRANGER}")


def test_an_ipc_path_admits_its_group_and_does_not_rest_on_permissions(host):
    path = host.home / "socket"
    _, endpoint = host.serve(f"ipc://{path}", "--group", GROUP, groups=[GROUP])
    assert (mode(path), path.stat().st_gid) == (0o660, GROUP)
    host.ask(MEMBER, endpoint, "status", groups=[GROUP])

    path.chmod(0o666)
    assert "does not admit" in host.ask(STRANGER, endpoint, "status", status=1).stderr


def test_the_system_service_admits_its_group_and_is_trusted(host):
    """The accounts exist only in the mount namespaces of these commands."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("this host allows no mount namespaces")
    users = {"sheaf": SERVICE, "ada": MEMBER, "bob": STRANGER}
    passwd = "".join(f"{name}:x:{user}:{user}::/:/bin/sh\n" for name, user in users.items())
    (host.home / "passwd").write_text(passwd)
    (host.home / "group").write_text(f"sheaf:x:{SERVICE}:ada\n")
    subprocess.run(["chmod", "a+r", host.home / "passwd", host.home / "group"], check=True)
    os.chown(host.home, SERVICE, SERVICE)

    def command(name, *arguments):
        script = 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/group" /etc/group'
        line = ["unshare", "--mount", "sh", "-c", script + ' && exec "$@"', host.home]
        line += ["setpriv", f"--reuid={name}", f"--regid={users[name]}", "--init-groups"]
        return line + host.sheaf.command(*arguments)

    serve = command("sheaf", "serve", "--state", host.state, "--listen", ":0")
    daemon = Process(serve, host.home / "log", env=os.environ | {"SHEAF_GROUP": "sheaf"})
    host.cluster.processes.append(daemon)
    endpoint = daemon.await_log(r"listening on (\S+)")[1]

    def status(name):
        line = command(name, "status", "--connect", endpoint)
        return subprocess.run(line, capture_output=True, text=True, timeout=PATIENCE_SECONDS)

    assert status("ada").returncode == 0
    assert "does not admit the user bob" in status("bob").stderr


def test_a_client_trusts_another_users_daemon_only_by_name(host):
    _, endpoint = host.serve(":0")
    done = host.ask(0, endpoint, "submit", *host.job_flags, env={}, status=1)
    assert f"belongs to the user {OWNER}" in done.stderr
    assert list((host.state / "jobs").iterdir()) == []

    flags = ["--daemon-user", OWNER, "--model-root", host.model, "--threads", 1]
    host.cluster.spawn("worker", "--connect", endpoint, *flags)
    host.ask(OWNER, endpoint, "submit", *host.job_flags, "--wait")


class Recorder:
    """A port of STRANGER's, which completes ZeroMQ's handshake and keeps all that it is sent."""

    GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    READY = b"\x04\x1c\x05READY\x0bSocket-Type\x00\x00\x00\x06ROUTER"

    def __init__(self, port):
        self.streams = []
        self.listener = socket.create_server(("127.0.0.1", port))
        self.thread = threading.Thread(target=self.record)
        self.thread.start()

    def record(self):
        with suppress(OSError):
            while True:
                self.streams.append(self.converse(self.listener.accept()[0]))

    def converse(self, connection):
        stream = b""
        with connection, suppress(ConnectionError):
            os.fchown(connection.fileno(), STRANGER, STRANGER)
            connection.sendall(self.GREETING + self.READY)
            while piece := connection.recv(65536):
                stream += piece
        return stream

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


def test_whoever_takes_the_port_of_a_dead_daemon_is_sent_nothing(host):
    daemon, endpoint = host.serve(":0")
    peers = [
        host.cluster.spawn(*command, "--connect", endpoint, **as_user(OWNER))
        for command in [("submit", *host.job_flags, "--wait"), ("worker", "--threads", 1)]
    ]
    wait_for(lambda: "unservable" in host.ask(OWNER, endpoint, "status").stdout)
    daemon.kill()
    daemon.wait()

    recorder = Recorder(int(endpoint.rsplit(":", 1)[1]))
    try:
        late = host.ask(OWNER, endpoint, "submit", *host.job_flags, status=1)
        assert [peer.wait(PATIENCE_SECONDS) for peer in peers] == [1, 2]
    finally:
        recorder.close()

    for text in [late.stderr, *(peer.log() for peer in peers)]:
        assert f"belongs to the user {STRANGER}" in text
    assert len(recorder.streams) >= 3
    for stream in recorder.streams:
        commands = stream[len(Recorder.GREETING) :]
        assert not commands or (commands[2:8] == b"\x05READY" and len(commands) == 2 + commands[1])


def test_a_run_that_listens_admits_only_its_user_and_keeps_its_files_private(host):
    flags = [*host.job_flags, "--listen", ":0", "--workers", 0]
    run = host.cluster.spawn("run", *flags, **as_user(OWNER))
    endpoint = run.await_log(r"listening on (\S+)")[1]

    (scratch,) = host.home.glob("sheaf-run-*")
    assert "job.db" in readable_files(OWNER, scratch)
    assert readable_files(STRANGER, scratch) == set()
    assert mode(scratch / "socket") == 0o600
    assert "does not admit" in host.ask(STRANGER, endpoint, "worker", status=2).stderr

    host.ask(OWNER, endpoint, "worker", "--model-root", host.model, "--threads", 1)
    assert run.wait(PATIENCE_SECONDS) == 0


def test_an_open_state_folder_is_closed(host):
    daemon, endpoint = host.serve(":0")
    job = host.submit(endpoint)
    daemon.end()
    subprocess.run(["chmod", "-R", "a+rX", host.state], check=True)
    assert "job.db" in readable_files(STRANGER, host.state)

    _, endpoint = host.serve(":0")
    assert readable_files(STRANGER, host.state) == set()
    assert {mode(host.state / name) for name in ["", "jobs", "uploads", f"jobs/{job}"]} == {0o700}
    host.ask(OWNER, endpoint, "status", job)


@pytest.mark.parametrize(
    ("owner", "permissions", "cause"),
    [(STRANGER, 0o777, "belongs to another user"), (0, 0o1777, "shared by all users")],
)
def test_a_state_folder_that_cannot_be_private_is_left_alone(host, owner, permissions, cause):
    host.state.mkdir()
    host.state.chmod(permissions)
    os.chown(host.state, owner, owner)

    done = host.sheaf("serve", "--state", host.state, "--listen", ":0", status=2)
    assert re.search(f"{host.state} .*{cause}", done.stderr)
    assert (mode(host.state), list(host.state.iterdir())) == (permissions, [])


@pytest.mark.parametrize("listen", [":0", "ipc://{}/socket"])
def test_a_member_of_the_group_has_only_their_own_jobs_and_runs_no_workers(host, listen):
    member = pwd.getpwnam("nobody")
    host.home.chmod(0o1777)
    flags = ["--group", member.pw_gid]
    _, endpoint = host.serve(listen.format(host.home), *flags, groups=[member.pw_gid])
    job = host.submit(endpoint)

    own = host.ask(member.pw_uid, endpoint, "submit", *host.job_flags).stdout.strip()
    assert own != job
    assert job[:12] not in host.ask(member.pw_uid, endpoint, "status").stdout
    assert "has no job" in host.ask(member.pw_uid, endpoint, "cancel", job, status=2).stderr
    assert "may not run workers" in host.ask(member.pw_uid, endpoint, "worker", status=2).stderr
    assert f"owner     {member.pw_name}\n" in host.ask(OWNER, endpoint, "status", own).stdout
