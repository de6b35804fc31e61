"""Names and IPv6, in namespaces whose only addresses and names are those made here."""

import subprocess

import pytest
from cluster import Process
from files import MODELS
from processes import digest_of

NAMESPACES = ["unshare", "--map-root-user", "--net", "--mount"]
SET_UP = """
ip link set lo up && ip address add fd00::7/128 dev lo nodad && ip address add 10.0.0.7/32 dev lo &&
mount --bind "$1" /etc/hosts && echo ready && exec sleep infinity
"""
HOSTS = "fd00::7 six both\n10.0.0.7 both\n"


class Host:
    def __init__(self, cluster, holder, hosts_file):
        self.cluster = cluster
        self.hosts_file = hosts_file
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--mount"]
        self.enter += ["--preserve-credentials"]

    def spawn(self, *arguments):
        cluster = self.cluster
        log_path = cluster.folder / f"{len(cluster.processes)}-{arguments[0]}.log"
        command = [*self.enter, *cluster.sheaf.command(*arguments, "--insecure")]
        cluster.processes.append(Process(command, log_path))
        return cluster.processes[-1]


@pytest.fixture
def host(cluster, tmp_path):
    if subprocess.run([*NAMESPACES, "ip", "link", "set", "lo", "up"]).returncode != 0:
        pytest.skip("this user cannot make a network namespace")

    hosts_file = tmp_path / "hosts"
    hosts_file.write_text(HOSTS)
    holder = Process([*NAMESPACES, "sh", "-c", SET_UP, "sh", hosts_file], tmp_path / "host.log")
    cluster.processes.append(holder)
    holder.await_log("ready")
    return Host(cluster, holder, hosts_file)


@pytest.mark.parametrize(
    ("listen", "names"),
    [
        ("*", ["six", "[fd00::7]", "10.0.0.7"]),
        ("six", ["six", "both"]),
        ("0.0.0.0", ["both"]),
        ("both", ["10.0.0.7"]),
    ],
)
def test_a_client_reaches_the_daemon_in_either_family(host, tmp_path, listen, names):
    daemon = host.spawn("serve", "--state", tmp_path / "state", "--listen", f"{listen}:7070")
    daemon.await_log("listening on")
    for name in names:
        assert host.spawn("status", "--connect", f"{name}:7070").wait() == 0


def test_a_name_that_is_not_known_yet_is_a_passing_failure(sheaf, host, tiny_model, tmp_path):
    # The units restart after every status but 2.
    serve = ["serve", "--state", tmp_path / "state"]
    assert host.spawn(*serve, "--listen", "late:7070").wait() == 1
    assert host.spawn(*serve, "--listen", 7070, "--metrics", "late:9090").wait() == 1

    worker = host.spawn("worker", "--connect", "late:7070", "--model-root", MODELS, "--threads", 1)
    worker.await_log("waiting")
    with host.hosts_file.open("a") as hosts:
        hosts.write("fd00::7 late\n")

    job = ["run", "--model", tiny_model, "--prompt", "Once", "--n", 4]
    run = host.spawn(*job, "--workers", 0, "--listen", "late:7070")
    assert digest_of(run.await_log(r"digest \w{32}")[0]) == digest_of(sheaf(*job).stderr)
