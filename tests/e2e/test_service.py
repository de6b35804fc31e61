"""sheaf serve and its clients: the results of `run`, whatever befalls the daemon or its workers."""

import os
import shutil
import signal
import socket

import pytest
from cluster import wait_for
from files import write_rows
from processes import hold_until

ROWS = 60
SETTINGS = ["--n", 3, "--max-tokens", 40, "--top-p", 0.9, "--seed", 7, "--logprobs", 2]


@pytest.fixture(scope="module")
def job(tmp_path_factory, tiny_model):
    rows = [{"prompt": f"Story {i}", "weight": 10**30 + i} for i in range(ROWS)]
    prompts = write_rows(tmp_path_factory.mktemp("job") / "rows.jsonl", rows)
    return ["--model", tiny_model, "--prompts", prompts, *SETTINGS]


@pytest.fixture(scope="module")
def clean(sheaf, job, tmp_path_factory):
    """The export of that job, run by one undisturbed worker."""
    out = tmp_path_factory.mktemp("clean") / "out"
    sheaf("run", *job, "--threads", 1, "--out", out)
    return sheaf.export_bytes(out)


@pytest.fixture
def small_job(tiny_model):
    return ["--model", tiny_model, "--prompt", "Hello", "--max-tokens", 4]


def start_midway(daemon, job, count=1):
    workers = [daemon.worker("--max-batch", 1) for _ in range(count)]
    daemon.await_workers(count)
    for worker in workers:
        worker.signal_all(signal.SIGSTOP)
    job_id = daemon.submit(*job)

    pids = [pid for worker in workers for pid in [worker.pid, *worker.children()]]
    done = hold_until(lambda: daemon.status(job_id)["done"], pids)
    assert done < daemon.status(job_id)["total"]
    return job_id, workers


def test_a_killed_daemon_resumes_and_a_waiting_client_gets_the_results(
    sheaf, cluster, job, clean, tmp_path
):
    daemon = cluster.serve()
    job_id, (worker,) = start_midway(daemon, job)
    client = cluster.spawn(
        "submit", *job, "--connect", daemon.endpoint, "--wait", "--out", tmp_path / "out"
    )
    client.await_log("has this job already")
    stored = daemon.status(job_id)["done"]

    daemon.kill()
    daemon.start()
    assert daemon.status(job_id)["done"] >= stored
    worker.signal_all(signal.SIGCONT)

    assert client.wait(90) == 0
    assert sheaf.export_bytes(tmp_path / "out") == clean
    assert daemon.status(job_id)["digest"] in client.log()
    assert (tmp_path / "out" / "results.pb").exists()
    sheaf("verify", tmp_path / "out", "--sample", 4, "--threads", 1)
    assert daemon.process.end() == 0


def test_kill_one_worker_freeze_one_and_add_a_fourth(sheaf, cluster, job, clean, tmp_path):
    daemon = cluster.serve("--lease-seconds", 2)
    job_id, (killed, frozen, steady) = start_midway(daemon, job, 3)

    killed.signal_all(signal.SIGKILL)
    wait_for(lambda: not daemon.status()["workers"])
    daemon.worker()
    steady.signal_all(signal.SIGCONT)
    frozen.signal_all(signal.SIGCONT)

    daemon.wait(job_id)
    daemon("fetch", job_id, "--out", tmp_path / "out")
    assert sheaf.export_bytes(tmp_path / "out") == clean


def test_cancel_fetch_resume_drain_and_remove(sheaf, cluster, job, clean, tmp_path):
    daemon = cluster.serve()
    job_id, (worker,) = start_midway(daemon, job)
    assert "cancel it first" in daemon("remove", job_id, status=2).stderr
    assert "is cancelled" in daemon("cancel", job_id[:6]).stderr
    assert "was cancelled" in daemon("submit", *job, "--wait", status=1).stderr

    daemon.kill()
    daemon.start()
    worker.signal_all(signal.SIGCONT)
    cancelled = daemon.status(job_id)
    assert cancelled["state"] == "cancelled"

    assert "fetch again" in daemon("fetch", job_id, "--out", tmp_path / "out").stderr
    assert (
        len(sheaf.export(tmp_path / "out", "--partial")) == cancelled["done"] < cancelled["total"]
    )
    shutil.copytree(tmp_path / "out", tmp_path / "local")
    sheaf("run", *job, "--threads", 1, "--out", tmp_path / "local")
    assert sheaf.export_bytes(tmp_path / "local") == clean

    daemon("resume", job_id, "--priority", -3)
    assert daemon.wait(job_id)["priority"] == -3
    daemon("fetch", job_id, "--out", tmp_path / "out")
    assert sheaf.export_bytes(tmp_path / "out") == clean

    (listed,) = daemon.await_workers(1)
    assert listed["host"] == socket.gethostname()
    table = daemon("status").stdout
    assert job_id[:12] in table and listed["name"] in table
    assert "no worker" in daemon("drain", "nobody", status=2).stderr
    daemon("drain", listed["name"])
    assert worker.wait(90) == 0

    daemon("remove", job_id)
    assert daemon.status()["jobs"] == []
    assert list((daemon.state / "jobs").iterdir()) == []
    assert "has no job" in daemon("remove", job_id, status=2).stderr


def test_the_same_submission_is_one_job(cluster, tiny_model, tiny_small_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    daemon = cluster.serve(roots=[tmp_path])
    command = ["--model", model, "--prompt", "Hello"]

    racers = [cluster.spawn("submit", *command, "--connect", daemon.endpoint) for _ in range(3)]
    assert [racer.wait(90) for racer in racers] == [0, 0, 0]
    (first,) = [entry["id"] for entry in daemon.status()["jobs"]]
    assert all(first in racer.log() for racer in racers)

    tagged = daemon.submit(*command, "--tag", "again\x1b[2J")
    assert "\x1b" not in daemon("status").stdout
    shutil.rmtree(model)
    shutil.copytree(tiny_small_model, model)
    assert len({first, tagged, daemon.submit(*command)}) == 3


def test_many_chunks_and_bad_rows_arrive_through_a_restart(sheaf, cluster, tiny_model, tmp_path):
    rows = [{"prompt": "a", "padding": f"{i}" * 40_000} for i in range(60)]
    rows += [{"id": "0", "prompt": "b"}, {"prompt": "c", "settings": {"top_p": 2}}, {}]
    prompts = write_rows(tmp_path / "rows.jsonl", rows)
    settings = ["--model", tiny_model, "--max-tokens", 2]
    sheaf("run", *settings, "--prompts", prompts, "--out", tmp_path / "clean", status=3)

    daemon = cluster.serve()
    flags = ["--prompts", prompts, "--connect", daemon.endpoint, "--out", tmp_path / "out"]
    client = cluster.spawn("submit", *settings, *flags, "--wait")
    wait_for(lambda: [*daemon.state.glob("uploads/*"), *daemon.state.glob("jobs/*")], 0.001)
    daemon.kill()
    daemon.start()
    daemon.worker()

    assert client.wait(90) == 3
    assert sheaf.export_bytes(tmp_path / "out") == sheaf.export_bytes(tmp_path / "clean")
    assert len(daemon.status()["jobs"]) == 1


def test_a_bad_job_is_refused_as_run_refuses_it(sheaf, cluster, tiny_model, tmp_path):
    daemon = cluster.serve()
    (tmp_path / "empty.txt").write_text("")
    for arguments in [
        ["--model", tiny_model, "--prompt", "a", "--top-p", 2],
        ["--model", tiny_model, "--prompt", "a", "--stop-token-ids", 9999],
        ["--model", tiny_model, "--prompts", tmp_path / "empty.txt"],
        ["--model", tiny_model / "absent", "--prompt", "a"],
        ["--model", tiny_model.parent, "--prompt", "a"],
    ]:
        refusal = daemon("submit", *arguments, status=2).stderr
        assert refusal == sheaf("run", *arguments, status=2).stderr

    for name in ["../../jobs", "abc", "0" * 33]:
        daemon("fetch", name, "--out", tmp_path / "out", status=2)
    assert daemon.status()["jobs"] == []
    assert not (tmp_path / "out").exists()


def test_model_folders_must_lie_inside_the_roots(sheaf, cluster, tiny_model, tmp_path):
    root = tmp_path / "root"
    inside = shutil.copytree(tiny_model, root / "model")
    beside = shutil.copytree(tiny_model, tmp_path / "root-2")
    (root / "link").symlink_to(beside)
    daemon = cluster.serve(roots=[root])

    for models in [
        ["--model", beside],
        ["--model", root / "link"],
        ["--model", root / ".." / "root-2"],
        ["--model", inside, "--draft-model", beside],
    ]:
        assert "--model-root" in daemon("submit", *models, "--prompt", "a", status=2).stderr

    rows = [{"prompt": "a", "settings": {"draft_model": name}} for name in ["./model", "./link"]]
    prompts = write_rows(root / "rows.jsonl", rows)
    job_id = daemon.submit("--model", inside, "--prompts", prompts, "--max-tokens", 4)

    daemon.worker(roots=[])
    assert "--model-root" in daemon.wait(job_id, "unservable")["cause"]
    daemon.worker(roots=[root])
    daemon.wait(job_id)
    daemon("fetch", job_id, "--out", tmp_path / "out", status=3)
    allowed, refused = sheaf.export(tmp_path / "out")
    assert allowed["error"] is None
    assert "--model-root" in refused["error"]["message"]


def test_the_state_folder_is_guarded_and_tidied(sheaf, cluster, small_job, tmp_path):
    daemon = cluster.serve()
    sound, damaged = (daemon.submit(*small_job, "--tag", tag) for tag in "ab")
    listen = ["--listen", "tcp://127.0.0.1:0"]
    assert "in use" in sheaf("serve", "--state", daemon.state, *listen, status=2).stderr

    daemon.kill()
    (daemon.state / "jobs" / damaged / "job.db").write_text("not a database" * 100)
    half_removed = daemon.state / "scratch" / "job"
    half_removed.mkdir()
    old, recent = (daemon.state / "uploads" / (digit * 32) for digit in "01")
    old.write_text("x")
    recent.write_text("x")
    os.utime(old, (0, 0))
    daemon.start()

    wait_for(lambda: not old.exists())
    assert recent.exists() and not half_removed.exists()
    assert [entry["state"] for entry in daemon.status()["jobs"]] == ["waiting", "failed"]
    daemon("remove", damaged)
    assert [entry["id"] for entry in daemon.status()["jobs"]] == [sound]

    precious = tmp_path / "scratch" / "notes.txt"
    precious.parent.mkdir()
    precious.write_text("mine")
    assert "not a state folder" in sheaf("serve", "--state", tmp_path, *listen, status=2).stderr
    assert precious.exists()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_damaged_job_fails_and_resumes_once_mended(cluster, small_job, restarts):
    daemon = cluster.serve()
    job_id = daemon.submit(*small_job)
    daemon("cancel", job_id)
    daemon.wait(job_id, "cancelled")
    store = daemon.state / "jobs" / job_id / "job.db"
    sound = store.read_bytes()

    store.write_text("not a database" * 100)
    if restarts:
        daemon.kill()
        daemon.start()
        assert "is damaged" in daemon("resume", job_id, status=1).stderr
    else:
        daemon("resume", job_id)
        assert "is damaged" in daemon.wait(job_id, "failed")["cause"]

    store.write_bytes(sound)
    daemon.worker()
    daemon("resume", job_id)
    assert daemon.wait(job_id)["done"] == 1


def test_a_job_whose_folder_was_archived_runs_afresh(sheaf, cluster, small_job, tmp_path):
    daemon = cluster.serve()
    daemon.worker()
    job_id = daemon.submit(*small_job, "--wait")
    archive = (daemon.state / "jobs" / job_id).rename(tmp_path / "archive")

    assert daemon.submit(*small_job, "--wait", "--out", tmp_path / "out") == job_id
    assert sheaf.export_bytes(tmp_path / "out") == sheaf.export_bytes(archive)


def test_an_out_that_holds_another_job_is_refused_before_the_wait(
    sheaf, cluster, small_job, tmp_path
):
    sheaf("run", *small_job, "--out", tmp_path / "out")
    refused = cluster.serve()("submit", *small_job, "--wait", "--out", tmp_path / "out", status=2)
    assert "holds another job" in refused.stderr


def test_a_running_daemons_job_is_not_grown_under_it(sheaf, cluster, small_job, tmp_path):
    daemon = cluster.serve()
    daemon.worker()
    job_id = daemon.submit(*small_job)
    daemon.wait(job_id)
    link = tmp_path / "link"
    link.symlink_to(daemon.state / "jobs" / job_id)
    before = sheaf.export(link)

    grow = ["run", *small_job, "--n", 2, "--out", link]
    assert "belongs to a running daemon" in sheaf(*grow, status=2).stderr
    assert "belongs to a running daemon" in daemon("fetch", job_id, "--out", link, status=2).stderr
    assert sheaf.export(link) == before

    daemon.kill()
    sheaf(*grow)
    assert len(sheaf.export(link)) == 2 * len(before)


def test_a_config_file_gives_flags(sheaf, cluster, small_job, tiny_model, tmp_path):
    config = tmp_path / "serve.cfg"
    lines = ['state = "state";', 'listen = "nowhere";', f'model_root = [".", "{tiny_model}"];']
    config.write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    daemon = cluster.spawn("serve", "--config", config, "--listen", "tcp://127.0.0.1:0")
    environment = {"SHEAF_CONNECT": daemon.await_log(r"listening on (\S+)\s")[1]}

    job_id = sheaf("submit", *small_job, env=environment).stdout.strip()
    assert "waiting" in sheaf("status", job_id, env=environment).stdout
    assert (tmp_path / "state" / "jobs" / job_id).is_dir()

    for line, message in [
        ("lease_secnds = 5;", 'did you mean "lease_seconds"'),
        ("lease_seconds = 0;", "must be a whole number"),
        ('insecure = "yes";', "expected true or false"),
        ('model_root = "absent";', "is not a folder"),
        ("metrics = ;", "syntax error"),
    ]:
        config.write_text(f'state = "other";\n{line}\n')
        refusal = sheaf("serve", "--config", config, status=2).stderr
        assert f"{config}:2: " in refusal and message in refusal


def test_a_field_named_tools_is_data_for_a_raw_model(sheaf, cluster, tiny_model, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", [{"prompt": "A", "tools": ["hammer"]}])
    daemon = cluster.serve()
    daemon.worker()
    job = ["--model", tiny_model, "--prompts", rows, "--max-tokens", 2]
    daemon.submit(*job, "--wait", "--out", tmp_path / "out")
    assert sheaf.export(tmp_path / "out")[0]["meta"] == {"tools": ["hammer"]}
