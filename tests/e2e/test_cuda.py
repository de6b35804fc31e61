"""--backend cuda: on the shim that stands in for a GPU, and on a machine without one."""

import json
import os
import shutil
from pathlib import Path

import pytest
from conftest import MODELS, Sheaf
from processes import digest_of, finish, running
from test_mpi import MPI_ENVIRONMENT

CUDA = ["--backend", "cuda", "--threads", 2]
SMALL = str(MODELS / "tiny-gpt2-small")
METHODS = [
    {"temperature": 0, "logprobs": 3, "prompt_logprobs": True},
    {"top_k": 20, "temperature": 0.7, "n": 2},
    {"top_p": 0.9, "repetition_penalty": 1.2},
    {"num_beams": 3, "n": 2},
    {"penalty_alpha": 0.6, "top_k": 3},
    {"power_alpha": 2, "power_steps": 2},
    {"guidance_scale": 1.5, "negative_prompt": "Dull"},
    {"amateur_model": SMALL, "temperature": 0},
    {"draft_model": SMALL, "temperature": 0},
    {"regex": "[a-z ]{4,9}!"},
    {"choice": [" yes", " no", " not at all"]},
]
ITEMS = 40


@pytest.fixture(autouse=True)
def shim(sheaf, monkeypatch):
    monkeypatch.setenv("SHEAF_CUDA_MODULE", str(sheaf.path.parent / "tests" / "libcuda_shim.so"))


@pytest.fixture
def methods(tmp_path):
    prompt = "Once upon a time, in a land far from here, there was"
    path = tmp_path / "methods.jsonl"
    rows = [{"prompt": prompt, "settings": method} for method in METHODS]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return ["--prompts", path, "--max-tokens", 8]


@pytest.fixture
def job():
    return ["--model", SMALL, "--prompt", "Once", "--n", ITEMS, "--max-tokens", 6]


def test_every_method_gives_the_tokens_of_native(sheaf, methods, tiny_model, tmp_path):
    sheaf("run", "--model", tiny_model, *methods, "--out", tmp_path / "native")
    sheaf("run", "--model", tiny_model, *methods, *CUDA, "--out", tmp_path / "cuda")

    expected = sheaf.export(tmp_path / "native")
    assert len(expected) == len(METHODS) + 2
    for got, native in zip(sheaf.export(tmp_path / "cuda"), expected, strict=True):
        assert got["token_ids"] == native["token_ids"]
        assert got["logprob"] == pytest.approx(native["logprob"], abs=1e-3)


def test_beams_past_a_window_give_the_tokens_of_native(sheaf, tmp_path):
    rows = [{"prompt_token_ids": list(range(1, 120))}]
    job = [MODELS / "tiny-gemma3", rows]
    flags = ["--num-beams", 2, "--max-tokens", 12, "--ignore-eos"]
    [native] = sheaf.run_rows(*job, tmp_path / "native", *flags)
    [got] = sheaf.run_rows(*job, tmp_path / "cuda", *flags, *CUDA)

    assert got["token_ids"] == native["token_ids"]
    assert got["logprob"] == pytest.approx(native["logprob"], abs=1e-3)


@pytest.mark.release_only
def test_bf16_results_do_not_depend_on_the_batch(sheaf, methods):
    run = ["run", "--model", MODELS / "tiny-qwen3", *methods, *CUDA, "--precision", "bf16"]
    apart = sheaf(*run, "--max-batch", 1, "--no-prefix-cache")
    assert digest_of(sheaf(*run).stderr) == digest_of(apart.stderr)


@pytest.mark.parametrize(
    ("variables", "flags", "message"),
    [
        ({"SHIM_DEVICES": "0"}, [], "no CUDA device"),
        ({"SHIM_DEVICES": "2"}, ["--device", 2], "there is no CUDA device 2: this process sees 2"),
        ({"SHIM_MEGABYTES": "34"}, [], "CUDA device 0: out of memory"),
        ({"SHIM_MEGABYTES": "200"}, [], "leaves none for the KV cache"),
        ({"SHIM_WRONG_PRODUCTS": "1"}, [], "CUDA device 0 failed its self-check"),
        ({"SHIM_FAILING_KERNEL": "70"}, [], "an illegal memory access was encountered"),
    ],
)
def test_a_run_names_its_device_s_fault_and_resumes(
    sheaf, job, tmp_path, variables, flags, message
):
    run = ["run", *job, *CUDA, "--out", tmp_path]
    assert message in sheaf(*run, *flags, env=variables, status=1).stderr
    assert f"done: {ITEMS} results, 0 failed" in sheaf(*run).stderr


def test_a_worker_that_refused_a_job_shows_its_own_backend(cluster, job, monkeypatch):
    daemon = cluster.serve()
    name = daemon.submit(*job, "--backend", "cuda")

    monkeypatch.setenv("SHIM_DEVICES", "0")
    daemon.worker()
    daemon.wait(name, "unservable")
    assert [worker["backend"] for worker in daemon.status()["workers"]] == ["native"]


def test_another_worker_finishes_after_a_kernel_faults(sheaf, cluster, job, monkeypatch):
    clean = sheaf("run", *job, *CUDA)
    daemon = cluster.serve()
    name = daemon.submit(*job, "--backend", "cuda")

    monkeypatch.setenv("SHIM_DEVICES", "2")
    monkeypatch.setenv("SHIM_FAULTY_DEVICE", "1")
    monkeypatch.setenv("SHIM_FAILING_KERNEL", "300")
    faulty = daemon.worker("--device", 1, "--max-batch", 4)
    faulty.await_log("CUDA device 1: running its work: an illegal memory access")
    assert daemon.status(name)["done"] < ITEMS

    daemon.worker("--device", 0)
    status = daemon.wait(name)
    assert (status["failed"], status["digest"]) == (0, digest_of(clean.stderr))


@pytest.mark.parametrize("launcher", [[], ["mpirun", "-n", "2", "--bind-to", "none"]])
def test_the_second_worker_of_a_host_takes_the_second_device(sheaf, job, launcher):
    # The first device is faulty, so only a worker on the second can finish the job.
    variables = {"SHIM_DEVICES": "2", "SHIM_FAULTY_DEVICE": "0", "SHIM_WRONG_PRODUCTS": "1"}
    command = launcher + sheaf.command("run", *job, *CUDA, "--workers", 1 if launcher else 2)
    environment = os.environ | variables | (MPI_ENVIRONMENT if launcher else {})

    with running(command, env=environment) as process:
        assert f"done: {ITEMS} results, 0 failed" in finish(process)


def test_a_rank_that_is_shown_its_own_device_gets_all_of_it(sheaf, job):
    # Half of this would leave nothing for the cache.
    variables = {"CUDA_VISIBLE_DEVICES": "0", "SHIM_MEGABYTES": "1200"}
    command = ["mpirun", "-n", "2", "--bind-to", "none", *sheaf.command("run", *job, *CUDA)]

    with running(command, env=os.environ | variables | MPI_ENVIRONMENT) as process:
        assert f"done: {ITEMS} results, 0 failed" in finish(process)


def test_without_the_module_only_workers_refuse(sheaf, job, tmp_path, monkeypatch):
    monkeypatch.delenv("SHEAF_CUDA_MODULE")
    bare = Sheaf(shutil.copy(sheaf.path, tmp_path))

    bare("check", *job, *CUDA, "--precision", "bf16")
    assert "needs libsheaf-cuda.so" in bare("run", *job, *CUDA, status=1).stderr
    assert "use f32 or bf16" in bare("check", *job, *CUDA, "--precision", "int8", status=2).stderr


@pytest.mark.release_only
def test_the_real_module_says_that_there_is_no_device(sheaf, job, monkeypatch):
    if not Path(sheaf.path.parent, "libsheaf-cuda.so").exists():
        is_sanitized = b"__asan_init" in sheaf.path.read_bytes()
        give_up = pytest.fail if shutil.which("nvcc") and not is_sanitized else pytest.skip
        give_up("this build has no CUDA module, which needs CUDA's toolkit and no sanitizers")

    monkeypatch.delenv("SHEAF_CUDA_MODULE")
    done = sheaf("run", *job, *CUDA, env={"CUDA_VISIBLE_DEVICES": "-1"}, status=1)
    assert "no CUDA device: " in done.stderr
