"""The engine on a device, played by a backend that does nothing until it is awaited."""

import re
from collections import Counter

import pytest
from cluster import Cluster
from conftest import Sheaf
from files import MODELS, write_rows
from test_methods_together import PROMPTS, mixed_rows

BLOCK_BYTES = 16 << 10  # of the tiny model


@pytest.fixture(scope="session")
def deferred(sheaf):
    return Sheaf(sheaf.path.parent / "tests" / "sheaf_deferred")


def expect(sheaf, folder):
    """Results to the bit, but for a beam's score, which has the rounding of a log-sum-exp."""
    results = sheaf.export(folder)
    for result in results:
        if "score" in result:
            result["score"] = pytest.approx(result["score"], rel=1e-6)
    return results


def profile(done):
    totals = Counter()
    for name, number in re.findall(r"(\w+)=([\d.]+)", done.stderr):
        totals[name] += float(number)
    return totals


def provenances(sheaf, folder):
    return [result["provenance"] for result in sheaf.export(folder, "--provenance")]


@pytest.fixture(scope="module")
def mixed(sheaf, tiny_model, tiny_small_model, tmp_path_factory):
    """A job of every method over two models, and its results without a device."""
    folder = tmp_path_factory.mktemp("mixed")
    path = write_rows(folder / "prompts.jsonl", mixed_rows(str(tiny_small_model)))
    job = ["run", "--model", tiny_model, "--prompts", path, "--max-tokens", 40, "--logprobs", 2]
    sheaf(*job, "--out", folder / "out")
    return job, expect(sheaf, folder / "out")


@pytest.mark.parametrize(("batch", "listed"), [(1, 256), (7, 3), (24, 40), (64, 256), (64, 0)])
def test_every_method_gives_the_same_bits(deferred, mixed, tmp_path, batch, listed):
    job, expected = mixed
    flags = ["--max-batch", batch, "--profile", "--out", tmp_path]
    done = deferred(*job, *flags, env={"DEFERRED_LISTED": str(listed)})

    assert deferred.export(tmp_path) == expected
    assert (profile(done)["overlaps"] > 40) == (batch > 1)


@pytest.mark.parametrize("blocks", [40, 60, 90])
def test_preemption_in_flight_changes_no_bit(deferred, mixed, tmp_path, blocks):
    job, expected = mixed
    memory = {"DEFERRED_FREE_BYTES": str(blocks * BLOCK_BYTES)}
    done = deferred(*job, "--max-batch", 32, "--profile", "--out", tmp_path, env=memory)

    assert deferred.export(tmp_path) == expected
    assert profile(done)["cache_bytes"] <= blocks * BLOCK_BYTES
    assert sum(entry["preemptions"] for entry in provenances(deferred, tmp_path)) > 0


@pytest.mark.parametrize(
    "flags",
    [
        "--temperature 0 --logprobs 5",
        "--top-k 40 --top-p 0.9",
        "--num-beams 4 --logprobs 2",
        "--temperature 0 --draft-ngram 2",
        "--max-tokens 0",
    ],
)
def test_common_methods_fetch_no_row(sheaf, deferred, tiny_model, tmp_path, flags):
    rows = [{"prompt": text} for text in [*PROMPTS, "A long road. " * 20]]
    if flags == "--max-tokens 0":
        rows.append({"prompt": "a", "continuation": " and then the rest" * 12})
    job = ["run", "--model", tiny_model, "--prompts", write_rows(tmp_path / "rows.jsonl", rows)]

    job += flags.split()
    sheaf(*job, "--out", tmp_path / "host")
    done = deferred(*job, "--profile", "--out", tmp_path / "device", env={"DEFERRED_LISTED": "64"})
    assert sheaf.export(tmp_path / "device") == expect(sheaf, tmp_path / "host")
    assert profile(done)["scored_rows"] > 0
    assert "fetched_rows=0" in done.stderr


def test_the_default_batch_is_two_of_256(deferred, tiny_model):
    job = ["run", "--model", tiny_model, "--prompt", "a", "--n", 512, "--ignore-eos"]
    done = deferred(*job, "--max-tokens", 8, "--no-prefix-cache", "--profile")
    assert profile(done)["scored_rows"] == 512 * 8
    assert profile(done)["passes"] in range(2 * 8, 3 * 8)


def test_memory_is_the_devices_unless_it_is_capped(deferred, tiny_model):
    job = ["run", "--model", tiny_model, "--prompt", "a", "--max-tokens", 200, "--ignore-eos"]
    done = deferred(*job, env={"DEFERRED_FREE_BYTES": "1000"}, status=1)
    assert "leaves none for the KV cache" in done.stderr

    assert "raise --memory" in deferred(*job, "--memory", "1K", status=1).stderr
    little = {"DEFERRED_FREE_BYTES": str(4 * BLOCK_BYTES)}
    done = deferred(*job, "--lease-seconds", 2, env=little, status=3)
    assert "1 failed" in done.stderr


@pytest.mark.parametrize(("variable", "place"), [("PASSES", "pass"), ("READS", "read")])
def test_a_failure_ends_a_run_that_can_be_resumed(deferred, mixed, tmp_path, variable, place):
    job, expected = mixed
    done = deferred(*job, "--out", tmp_path, env={f"DEFERRED_{variable}": "30"}, status=1)
    assert f"sheaf: the device failed in a {place}" in done.stderr

    # The run gave up only when a second process had failed too.
    assert len(set(re.findall(r"worker (\S+): the device failed", done.stderr))) == 2

    deferred(*job, "--out", tmp_path)
    assert deferred.export(tmp_path) == expected


def test_the_items_of_a_failed_device_go_to_others(cluster, deferred, mixed, tmp_path, monkeypatch):
    job, expected = mixed
    daemon = cluster.serve()
    job_id = daemon.submit(*job[1:])

    devices = Cluster(deferred, tmp_path)
    try:
        monkeypatch.setenv("DEFERRED_PASSES", "5")
        worker = devices.spawn("worker", "--connect", daemon.endpoint, "--model-root", MODELS)
        worker.await_log("the device failed in a pass")
        assert "the device failed in a pass" in str(daemon.wait(job_id, "unservable"))

        daemon.worker()
        daemon.wait(job_id)
    finally:
        devices.close()

    daemon("fetch", job_id, "--out", tmp_path / "out")
    assert deferred.export(tmp_path / "out") == expected
    assert {entry["attempts"] for entry in provenances(deferred, tmp_path / "out")} == {1}
