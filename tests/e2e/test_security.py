"""Keys, roles, the loopback rule and the metrics, on a real daemon."""

import re
import resource
import shutil
import socket
import stat
import subprocess
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest
from cluster import PATIENCE_SECONDS, wait_for
from files import ROOT

ELSEWHERE = "192.0.2.1:7400"


@pytest.fixture
def keys(sheaf, tmp_path):
    sheaf("keygen", tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def daemon(cluster, keys):
    daemon = cluster.serve("--keys", keys / "server", "--metrics", ":0")
    daemon.client_flags = ["--keys", keys / "client"]
    return daemon


@pytest.fixture
def job_flags(tiny_model):
    return ("--model", tiny_model, "--prompt", "Hello", "--max-tokens", 4, "--ignore-eos")


@pytest.fixture
def ask(sheaf, daemon):
    """Runs a client with the given keys, which the environment names."""

    def run(keys, *arguments, status):
        environment = {"SHEAF_CONNECT": daemon.endpoint, "SHEAF_KEYS": str(keys)}
        return sheaf(*arguments, env=environment, status=status)

    return run


def get(daemon, path):
    url = daemon.process.await_log(r"metrics on (\S+)/metrics")[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url + path, timeout=PATIENCE_SECONDS) as response:
        return response.read().decode()


def metric(daemon, series):
    found = re.search(rf"^sheaf_{re.escape(series)} (\S+)$", get(daemon, "/metrics"), re.M)
    return float(found[1]) if found else 0


def test_a_missing_wrong_or_revoked_key_is_named(sheaf, ask, keys, tmp_path):
    sheaf("keygen", tmp_path / "other")
    assert "wants keys" in ask("", "status", status=1).stderr
    assert "wrong keys" in ask(tmp_path / "other" / "client", "status", status=1).stderr
    assert "the server's keys" in ask(keys / "server", "status", status=2).stderr
    assert "keys of every role" in ask(keys, "status", status=2).stderr

    sheaf("keygen", keys, "--client", "late")
    late = keys / "client-late"
    wait_for(lambda: ask(late, "status", status=None).returncode == 0)
    (keys / "server" / "clients" / "late.pub").unlink()
    wait_for(lambda: "refused this key" in ask(late, "status", status=None).stderr)
    ask(keys / "client", "status", status=0)


def test_a_worker_key_cannot_submit_fetch_or_cancel(daemon, ask, keys, job_flags, tmp_path):
    job = daemon.submit(*job_flags)

    for command in [
        ("submit", *job_flags, "--seed", 1),
        ("fetch", job, "--out", tmp_path / "fetched"),
        ("cancel", job),
    ]:
        assert "a worker's key" in ask(keys / "worker", *command, status=1).stderr

    assert [each["state"] for each in daemon.status()["jobs"]] == ["waiting"]
    assert not (tmp_path / "fetched" / "job.db").exists()
    wait_for(lambda: metric(daemon, 'messages_dropped_total{reason="forbidden"}') >= 3)


def test_a_worker_with_a_clients_key_is_told(daemon, keys):
    worker = daemon.worker("--keys", keys / "client")
    assert worker.wait(PATIENCE_SECONDS) == 2
    assert "a client's key" in worker.log()
    assert daemon.status()["workers"] == []


def test_a_worker_whose_key_is_revoked_says_so_and_exits(daemon, keys):
    worker = daemon.worker("--keys", keys / "worker")
    daemon.await_workers(1)
    (keys / "server" / "workers" / "worker.pub").unlink()
    assert worker.wait(PATIENCE_SECONDS) == 2
    assert "refused this key" in worker.log()


def test_a_daemon_out_of_descriptors_keeps_its_keys_until_one_is_revoked(daemon, keys):
    daemon.worker("--keys", keys / "worker")
    daemon.await_workers(1)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    address = ("127.0.0.1", int(daemon.endpoint.rsplit(":", 1)[1]))

    with ExitStack() as crowd:
        for _ in range(64):
            crowd.enter_context(socket.create_connection(address))
        time.sleep(2.5)
        assert "number of keys" not in daemon.process.log()

        (keys / "server" / "workers" / "worker.pub").unlink()
        daemon.process.await_log("number of keys")


def test_a_daemon_on_ipc_refuses_connections_at_its_limit_of_open_files(cluster, job_flags):
    path = cluster.folder / "socket"
    daemon = cluster.serve(listen=f"ipc://{path}")
    job = daemon.submit(*job_flags)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (64, 64))

    with ExitStack() as crowd:
        for _ in range(100):
            crowd.enter_context(socket.socket(socket.AF_UNIX)).connect(str(path))
        assert "limit of open files" in daemon("status", status=1).stderr
        daemon.process.await_log("limit of open files")

    assert daemon.status(job)["state"] == "waiting"


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_an_out_folder_follows_the_umask(sheaf, job_flags, tmp_path, umask):
    out = tmp_path / "out"
    sheaf("run", *job_flags, "--out", out, umask=umask)

    assert stat.S_IMODE(out.stat().st_mode) == 0o777 & ~umask
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()}
    assert modes == dict.fromkeys([*modes, "job.db", "results.pb"], 0o666 & ~umask)


def test_a_group_or_user_that_would_mean_nothing_is_refused(sheaf, ask, keys, tmp_path):
    serve = ["serve", "--state", tmp_path / "state", "--listen", ":0", "--group"]
    assert 'no group "no such"' in sheaf(*serve, "no such", status=2).stderr
    assert "--group has no effect" in sheaf(*serve, 0, "--keys", keys / "server", status=2).stderr
    assert 'no user "no such"' in ask("", "status", "--daemon-user", "no such", status=2).stderr
    assert "has no effect" in ask(keys / "client", "status", "--daemon-user", 0, status=2).stderr


def test_the_variables_for_group_and_user_give_way_to_keys(cluster, keys, monkeypatch):
    monkeypatch.setenv("SHEAF_GROUP", "no such")
    monkeypatch.setenv("SHEAF_DAEMON_USER", "no such")
    cluster.serve("--keys", keys / "server")("status", "--keys", keys / "client")


def test_the_metrics_hold_no_users_text(daemon, keys, tiny_model):
    job = daemon.submit("--model", tiny_model, "--prompt", "confidential", "--tag", "classified")
    daemon.worker("--keys", keys / "worker", roots=())
    assert tiny_model.name in daemon.wait(job, "unservable")["cause"]
    wait_for(lambda: metric(daemon, 'jobs{state="unservable"}') == 1)

    text = get(daemon, "/metrics")
    assert not re.search(f"confidential|classified|{tiny_model.name}", text)
    name = rf"{re.escape(socket.gethostname())}:\d+"
    fixed_word = r'(state|activity|kind|reason)="[a-z_]+"'
    allowed = rf'{fixed_word}|version="[\d.]+"|job_id="{job}"|worker="{name}"'
    labels = re.findall(r"\{(.*)\}", text)
    assert labels
    assert [label for label in labels if not re.fullmatch(allowed, label)] == []


def test_the_metrics_count_jobs_as_the_status_does(daemon, job_flags):
    damaged, cancelled, _ = (daemon.submit(*job_flags, "--tag", tag) for tag in "abc")
    daemon("cancel", cancelled)
    daemon.kill()
    (daemon.state / "jobs" / damaged / "job.db").write_text("not a database" * 100)
    daemon.start()

    states = ["failed", "cancelled", "waiting"]
    assert [job["state"] for job in daemon.status()["jobs"]] == states
    wait_for(lambda: [metric(daemon, f'jobs{{state="{state}"}}') for state in states] == [1, 1, 1])


def test_promtool_accepts_the_metrics_of_a_daemon_at_work(daemon, keys, job_flags):
    promtool = shutil.which("promtool") or ROOT / "build" / "promtool" / "promtool"
    assert Path(promtool).is_file(), "promtool is missing; scripts/test installs it"

    def check():
        text = get(daemon, "/metrics")
        subprocess.run([promtool, "check", "metrics"], input=text, encoding="utf-8", check=True)

    job = daemon.submit(*job_flags, "--n", 5)
    wait_for(lambda: metric(daemon, f'job_results_planned{{job_id="{job}"}}') == 5)
    check()

    daemon.worker("--keys", keys / "worker")
    wait_for(lambda: metric(daemon, "results_total") == 5)
    assert metric(daemon, 'tokens_total{kind="completion"}') == 5 * 4
    assert metric(daemon, "commit_seconds_count") >= 1
    assert get(daemon, "/healthz") == "ok\n"
    check()


@pytest.mark.parametrize(
    "arguments",
    [
        ("serve", "--state", "state", "--listen", ELSEWHERE),
        ("serve", "--state", "state", "--listen", "*:0"),
        ("serve", "--state", "state", "--listen", "[::]:0"),
        ("serve", "--state", "state", "--listen", ":0", "--metrics", "*:0"),
        ("worker", "--connect", ELSEWHERE),
        ("worker", "--connect", f"127.0.0.1:7400,{ELSEWHERE}"),
        ("status", "--connect", "head.invalid:7400"),
    ],
)
def test_another_address_than_loopback_is_refused(sheaf, tmp_path, arguments):
    # In a network of its own, so that a broken rule reaches nothing.
    isolated = ["unshare", "--user", "--map-root-user", "--net", "sh", "-c"]
    isolated += ['ip link set dev lo up && exec "$@"', "sh"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode != 0:
        pytest.skip("this host allows no network namespaces")

    done = subprocess.run(
        [*isolated, *sheaf.command(*arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=tmp_path,
        timeout=PATIENCE_SECONDS,
    )
    assert done.returncode == 2, done.stderr
    assert "not a loopback address" in done.stderr
    assert "--insecure" in done.stderr
