"""Sheaf as pip has installed it, with $SHEAF the command in its virtual environment.

scripts/wheel/test runs these. Those named for the wheel do not hold for a build from the source.
"""

import json
import os
import signal
import ssl
import subprocess
from pathlib import Path
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pyarrow
import pyarrow.parquet
import pytest
from cluster import wait_for
from files import ROOT
from processes import finish, running
from test_mpi import mpirun

# What transformers' greedy search adds to the prompt on distilgpt2, in 8 tokens.
PROMPT = "The capital of France is"
CONTINUATION = " the capital of the French Republic. The"

EXAMPLE = f"""
import sheaf
job = sheaf.run(model="distilbert/distilgpt2", prompts=[{PROMPT!r}], temperature=0, max_tokens=8)
print(job.results()[0].text)
"""

MAKE_CERTIFICATE = """
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test
    -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem
"""


@pytest.fixture(autouse=True)
def as_a_stranger(sheaf, monkeypatch, tmp_path):
    """No variable says where the program, DuckDB or the certificates are."""
    for name in ["SHEAF", "SHEAF_DUCKDB", "PYTHONPATH", "SSL_CERT_FILE", "SSL_CERT_DIR"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", "/usr/bin")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def prefix(sheaf):
    return sheaf.path.parents[1]


@pytest.fixture
def package(prefix):
    return next(prefix.glob("lib/python*/site-packages/sheaf"))


def test_the_example_downloads_its_model_and_runs(prefix, tmp_path):
    done = subprocess.run(
        [prefix / "bin" / "python", "-c", EXAMPLE],
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout == CONTINUATION + "\n", done.stderr


def test_parquet_is_read_and_written(sheaf, tiny_model):
    rows = {"id": ["a", "b"], "prompt": ["Once upon", "a time"]}
    pyarrow.parquet.write_table(pyarrow.table(rows), "rows.parquet")
    sheaf("run", "--model", tiny_model, "--prompts", "rows.parquet", "--out", "job")
    sheaf("export", "job", "--out", "results.parquet")

    written = pyarrow.parquet.read_table("results.parquet").to_pydict()
    assert written["id"] == rows["id"]
    assert written["text"] == [result["text"] for result in sheaf.export("job")]


def test_the_command_becomes_the_program_and_gets_its_signals(sheaf, package, tiny_model):
    job = ["--model", tiny_model, "--prompt", "Once", "--n", 100_000, "--threads", 1]
    with running(sheaf.command("run", *job, "--out", "job")) as process:
        wait_for(Path("job/job.db").exists)
        assert Path(f"/proc/{process.pid}/exe").readlink() == package / "bin" / "sheaf"
        process.send_signal(signal.SIGUSR1)
        finish(process, status=75)


def test_the_daemon_serves_https(sheaf, cluster, tiny_model, tmp_path):
    subprocess.run(MAKE_CERTIFICATE.split(), check=True)
    state = tmp_path / "state"
    tls = ["--http-certificate", tmp_path / "certificate.pem", "--http-key", tmp_path / "key.pem"]
    daemon = cluster.serve("--http", 0, "--http-model", f"tiny={tiny_model}", *tls, state=state)
    token = sheaf("token", "ada", "--state", state).stdout.strip()
    url = daemon.process.await_log(r"https://\S+/v1")[0]

    request = Request(f"{url}/models", headers={"Authorization": f"Bearer {token}"})
    context = ssl.create_default_context(cafile="certificate.pem")
    with build_opener(ProxyHandler({}), HTTPSHandler(context=context)).open(request) as reply:
        assert [model["id"] for model in json.load(reply)["data"]] == ["tiny"]


def test_the_examples_and_the_manual_are_under_the_prefix(prefix):
    for name in ["configs/quickstart.cfg", "configs/quickstart.jsonl", "proto/sheaf.proto"]:
        assert (prefix / "share" / "sheaf" / name).read_text() == (ROOT / name).read_text()
    assert (prefix / "share/man/man1/sheaf.1.gz").is_file()


def test_the_wheel_refuses_several_ranks_with_one_message(sheaf, tiny_model):
    command = sheaf.command("run", "--model", tiny_model, "--prompt", "Once", "--out", "job")
    with mpirun(command) as process:
        assert finish(process, status=2).count("built without MPI") == 1
    assert not Path("job").exists()

    with mpirun(command, ranks=1) as process:
        finish(process)
    assert len(sheaf.export("job")) == 1


@pytest.mark.parametrize("pmix", [{}, {"PMIX_RANK": "0"}])
def test_the_wheel_refuses_several_tasks_of_srun(sheaf, tiny_model, pmix):
    step = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0"} | pmix
    done = sheaf("run", "--model", tiny_model, "--prompt", "Once", env=step, status=2)
    assert "built without MPI" in done.stderr


def test_the_wheel_holds_the_licences(package):
    folder = next(package.parent.glob("sheaf_llm-*.dist-info/licenses/bundled"))
    assert "libmicrohttpd" in (folder / "NOTICE").read_text()
    assert "LESSER GENERAL PUBLIC LICENSE" in (folder / "gnu" / "LGPL-2.1").read_text()
    assert any((folder / "openssl").iterdir())
