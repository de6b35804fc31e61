"""Owners, administrators, shares, workers' tags and the audit log, on a daemon with keys."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import time
import urllib.request

import pytest
from cluster import wait_for


class Team:
    """`ada` and `bob` are plain owners, and `boss` and the first key, `client`, administrators."""

    def __init__(self, sheaf, cluster, folder, model):
        self.keys = folder / "keys"
        sheaf("keygen", self.keys)
        sheaf("keygen", self.keys, "--client", "ada", "--client", "bob", "--client", "boss")
        (self.keys / "client").rename(self.keys / "client-client")

        flags = ["--keys", self.keys / "server", "--admin", "boss", "--metrics", "127.0.0.1:0"]
        self.daemon = cluster.serve(*flags)
        self.short = ["--model", model, "--prompt", "a secret", "--max-tokens", 2]
        self.endless = ["--model", model, "--prompt", "a", "--max-tokens", 100, "--n", 50000]

    def __call__(self, name, *arguments, **options):
        return self.daemon(*arguments, "--keys", self.keys / f"client-{name}", **options)

    def submit(self, name, *arguments):
        return self(name, "submit", *arguments).stdout.strip()

    def status(self, name, *job):
        return json.loads(self(name, "status", *job, "--json").stdout)

    def worker(self, *flags):
        return self.daemon.worker("--keys", self.keys / "worker", *flags)

    def metrics(self):
        address = self.daemon.process.await_log(r"metrics on (\S+)")[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as reply:
            return reply.read().decode()

    def audit(self):
        assert self.daemon.process.end() == 0
        lines = (self.daemon.state / "audit.jsonl").read_text("ascii").splitlines()
        return [json.loads(line) for line in lines]


@pytest.fixture
def team(sheaf, cluster, tmp_path, tiny_model):
    return Team(sheaf, cluster, tmp_path, tiny_model)


def test_another_owners_job_answers_as_one_that_does_not_exist(team, tmp_path):
    version = team.daemon.state / "sheaf.state"
    team.submit("client", *team.short)
    assert version.read_text() == "1\n"
    job = team.submit("ada", *team.short)
    assert version.read_text() == "2\n"
    team.daemon.kill()
    team.daemon.start()

    absent = "0" * len(job)
    commands = [["status"], ["wait"], ["cancel"], ["resume"], ["remove"]]
    commands += [["fetch", "--out", tmp_path / "out"], ["submit", "--max-tokens", 3, "--update"]]
    for command in commands:
        refusal = team("bob", *command, job, status=2).stderr
        assert refusal == f"sheaf: the daemon has no job {job}\n"
    for id in (job[:4], absent):
        refusal = team("bob", "status", id, status=2).stderr
        assert refusal == f"sheaf: the daemon has no job {id}\n"
    assert team.status("bob")["jobs"] == []

    same = team("bob", "submit", *team.short)
    assert same.stdout.strip() != job
    assert "already" not in same.stderr
    assert team.submit("ada", *team.short) == job
    assert [each["id"] for each in team.status("ada")["jobs"]] == [job]
    assert [each["owner"] for each in team.status("boss")["jobs"]][1:] == ["ada", "bob"]

    wait_for(lambda: 'sheaf_jobs{state="waiting"} 3' in team.metrics())
    assert "job_id=" not in team.metrics()

    team("boss", "cancel", job)
    assert team.status("ada", job)["state"] == "cancelled"


def test_the_metrics_name_jobs_when_told_to_or_for_a_single_client(team):
    job = team.submit("client", *team.short)
    team.daemon.kill()
    team.daemon.flags.append("--metrics-jobs")
    team.daemon.start()
    wait_for(lambda: job in team.metrics())

    team.daemon.kill()
    team.daemon.flags.remove("--metrics-jobs")
    for name in ("ada", "bob", "boss"):
        (team.keys / "server" / "clients" / f"{name}.pub").unlink()
    team.daemon.start()
    wait_for(lambda: job in team.metrics())


def test_a_job_with_a_damaged_entry_is_hidden_until_its_owner_submits_it_again(team):
    job = team.submit("ada", *team.short)
    team.daemon.kill()
    (team.daemon.state / "jobs" / job / "queue.json").write_text("{")
    team.daemon.start()

    assert team.status("bob")["jobs"] == []
    assert team.submit("ada", *team.short) == job
    assert team.status("ada", job)["state"] == "waiting"


def test_owners_share_workers_and_only_administrators_outrank_them(team):
    many = [team.submit("ada", *team.endless, "--seed", seed) for seed in range(3)]
    done = team("ada", "resume", many[1], "--priority", 9)
    assert "against other owners' it counts as 0" in done.stderr
    single = team.submit("bob", *team.endless)
    team.worker("--workers", 2)

    def served():
        return sorted(worker["job"] or "" for worker in team.status("boss")["workers"])

    wait_for(lambda: served() == sorted([many[1], single]))
    seen = team.status("bob")
    assert {worker["job"] for worker in seen["workers"]} == {single, None}
    assert not any(job in json.dumps(seen) for job in many)

    team("boss", "resume", single, "--priority", 1)
    wait_for(lambda: served() == [single, single])


def test_tags_choose_workers_and_a_host_can_be_drained(team, sheaf):
    job = team.submit("ada", *team.short, "--worker-tag", "big", "--worker-tag", "rack=2")
    plain = team.worker("--tag", "big", "--memory", "64M")
    (worker,) = wait_for(lambda: team.status("boss")["workers"])
    assert (worker["tags"], worker["memory_bytes"]) == (["big"], 64 << 20)
    assert worker["version"] in sheaf("--version").stdout
    assert re.search(r"64\.0M +big", team("ada", "status").stdout)

    late = team("ada", "wait", job, "--timeout", 0, status=75)
    assert "unservable: no worker has the tags big,rack=2" in late.stderr
    assert "bad tags" in team("ada", "resume", job, "--worker-tag", "a b", status=2).stderr

    tagged = team.worker("--tag", "rack=2,big,more")
    untagged = team.submit("bob", *team.short)
    team("boss", "wait", job, untagged)
    assert team.status("ada", job)["digest"] == team.status("bob", untagged)["digest"]

    host = socket.gethostname()
    assert "only an administrator" in team("ada", "drain", "--host", host, status=2).stderr
    assert "no worker on the host" in team("boss", "drain", "--host", "other", status=2).stderr
    team("client", "drain", "--host", host)
    assert (plain.wait(30), tagged.wait(30)) == (0, 0)


def test_a_worker_that_crashes_while_its_host_drains_does_not_come_back(team):
    host = team.worker()
    wait_for(lambda: team.status("boss")["workers"])
    (child,) = host.children()
    os.kill(child, signal.SIGSTOP)
    team("boss", "drain", "--host", socket.gethostname())
    os.kill(child, signal.SIGKILL)
    assert host.wait(30) == 0


def test_the_audit_log_says_who_did_what_and_who_was_refused(team):
    job = team.submit("ada", *team.short, "--priority", -1)
    team("ada", "status")
    team("bob", "cancel", job[:6], status=2)
    team("ada", "remove", job, status=2)
    name = 'x"\n{"who": "ada"}\x1b\u202e'
    team("bob", "drain", name, status=2)
    team("boss", "cancel", job)
    (team.keys / "server" / "clients" / "bob.pub").unlink()
    wait_for(lambda: team("bob", "status", status=None).returncode != 0)

    lines = team.audit()
    fields = ("who", "via", "action", "job", "outcome")
    assert [tuple(line[field] for field in fields) for line in lines] == [
        ("ada", "key", "submit", job, "done"),
        ("bob", "key", "status", job[:6], "denied"),
        ("ada", "key", "remove", job, "failed"),
        ("bob", "key", "drain", None, "denied"),
        ("boss", "key", "cancel", job, "done"),
        (None, "key", "connect", None, "denied"),
    ]
    assert (lines[0]["detail"], lines[3]["detail"]) == ("priority -1", f"worker {name}")
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", lines[0]["time"])


def test_wait_and_watch_follow_a_job_to_its_end(sheaf, cluster, tiny_model, tmp_path):
    daemon = cluster.serve()
    rows = tmp_path / "rows.jsonl"
    rows.write_text('{"prompt": "a"}\n{"prompt": 7}\n')
    flags = ["--model", tiny_model, "--max-tokens", 2]
    good, cancelled = (daemon.submit(*flags, "--prompt", prompt) for prompt in "ab")
    flawed = daemon.submit(*flags, "--prompts", rows)
    daemon("cancel", cancelled)

    watcher = cluster.spawn("status", good, "--watch", "--json", "--connect", daemon.endpoint)
    watcher.await_log("waiting")
    started = time.monotonic()
    daemon("wait", good, "--timeout", 1, status=75)
    assert time.monotonic() - started >= 1
    daemon("wait", good, "ffff" * 8, status=2)

    daemon.worker()
    daemon("wait", good, flawed, status=3)
    assert "was cancelled" in daemon("wait", cancelled, flawed, status=1).stderr
    assert watcher.wait(30) == 0
    states = [json.loads(line)["state"] for line in watcher.log().splitlines()]
    assert (states.count("waiting"), states[-1]) == (1, "complete")

    folder = daemon.state / "jobs" / good
    plain = sheaf("status", folder).stdout
    assert sheaf("status", folder, "--watch").stdout == plain

    screen, terminal = pty.openpty()
    command = sheaf.command("status", folder, "--watch")
    subprocess.run(command, stdout=terminal, env={**os.environ, "TERM": "xterm"}, check=True)
    assert os.read(screen, 100).startswith(b"\x1b[H\x1b[Jstate     complete")
    os.close(screen)
    os.close(terminal)
