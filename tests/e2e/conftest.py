"""Fixtures of the end-to-end tests, which drive the binary named by $SHEAF."""

import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import duckdb_cli
import pytest
from browser import PROGRAM as BROWSER_PROGRAM
from browser import Browser
from cluster import Cluster
from files import MODELS, ROOT, write_rows
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, proto
from mock_hub import MockHub

REAL_MODEL_FIXTURES = {"gpt2", "distilgpt2", "smollm2", "pythia"}
TIMEOUT_SECONDS = 120
DOWNLOAD_TIMEOUT_SECONDS = 900
HUB_VARIABLES = [
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "HF_HUB_OFFLINE",
    "TRANSFORMERS_OFFLINE",
    "HF_TOKEN",
    "HUGGING_FACE_HUB_TOKEN",
    "HF_TOKEN_PATH",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN",
]

# The program itself, which starts sooner than the script that its package puts on the PATH.
os.environ.setdefault("SHEAF_DUCKDB", str(Path(duckdb_cli.__file__).with_name("duckdb")))


class Sheaf:
    """The binary under test. Arguments may be paths or numbers; `env` adds to the environment."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, env=None, timeout=TIMEOUT_SECONDS, **options):
        """Runs to the end and checks the exit status, unless `status` is None.

        Other options go to subprocess.run. Streams are text, unless `encoding` is None.
        """
        options.setdefault("encoding", "utf-8")
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)

        done = subprocess.run(
            self.command(*arguments),
            capture_output=True,
            env=os.environ | (env or {}),
            timeout=timeout,
            **options,
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    def command(self, *arguments):
        """The command line, for a test that starts the process itself."""
        return [str(self.path), *map(str, arguments)]

    def poll(self, *arguments, **options):
        """Runs a command that a wait repeats, with $SHEAF_FOR_POLLING if that is set.

        A sanitized program takes several times as long to start.
        """
        path = Path(os.environ.get("SHEAF_FOR_POLLING", self.path)).resolve()
        return Sheaf(path)(*arguments, **options)

    def export_bytes(self, folder, *arguments):
        return self("export", folder, *arguments, encoding=None).stdout

    def export(self, folder, *arguments):
        """A job's results, as a list of dictionaries."""
        return [json.loads(line) for line in self.export_bytes(folder, *arguments).splitlines()]

    def status(self, folder):
        return json.loads(self("status", folder, "--json").stdout)

    def run_rows(self, model, rows, out, *flags, status=0):
        """Runs the rows, from prompts.jsonl beside the folder `out`, and returns the results."""
        prompts = write_rows(out.with_name("prompts.jsonl"), rows)
        self("run", "--model", model, "--prompts", prompts, "--out", out, *flags, status=status)
        return self.export(out)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if REAL_MODEL_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.real_model)


@pytest.fixture(scope="session")
def sheaf():
    path = Path(os.environ.get("SHEAF", ROOT / "build" / "sheaf")).resolve()
    assert path.is_file(), f"{path} does not exist; run scripts/build, or set SHEAF"
    return Sheaf(path)


@pytest.fixture
def cluster(sheaf, tmp_path_factory):
    """Starts daemons and workers, and ends them after the test: see cluster.py."""
    made = Cluster(sheaf, tmp_path_factory.mktemp("cluster"))
    yield made
    made.close()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """A headless Chromium: see browser.py."""
    if not shutil.which(BROWSER_PROGRAM):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{BROWSER_PROGRAM} is not installed")

    made = Browser(tmp_path_factory.mktemp("browser"))
    try:
        made.start()
        yield made
    finally:
        made.close()


@pytest.fixture(scope="session")
def tiny_model():
    """The folder of a random GPT-2: 503 tokens, of which the last is EOS, and a context of 256."""
    return MODELS / "tiny-gpt2"


@pytest.fixture(scope="session")
def tiny_small_model():
    """A smaller model with the same tokenizer, and a context of 128."""
    return MODELS / "tiny-gpt2-small"


@pytest.fixture
def fixture_hub(tmp_path, monkeypatch):
    """Makes each tiny model NAME the hub's fixtures/NAME, as the kept folders know it."""
    make_cache = runpy.run_path(ROOT / "scripts" / "fixtures" / "formats.py")["make_cache"]
    for name, value in make_cache(tmp_path / "cache").items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def hub(files, tmp_path, monkeypatch):
    """A mock hub with the `files` that the test's module defines, and an empty cache."""
    hub = MockHub()
    hub.publish(files)

    for name in HUB_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    yield hub
    hub.close()


def pull(sheaf, name):
    done = sheaf("pull", name, status=None, timeout=DOWNLOAD_TIMEOUT_SECONDS)
    if done.returncode != 0:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{name} could not be downloaded: {done.stderr.strip()}")
    return Path(done.stdout.strip())


@pytest.fixture(scope="session")
def gpt2(sheaf):
    """The folder of openai-community/gpt2 in the Hugging Face cache."""
    return pull(sheaf, "openai-community/gpt2")


@pytest.fixture(scope="session")
def distilgpt2(sheaf):
    """The folder of distilbert/distilgpt2 in the Hugging Face cache."""
    return pull(sheaf, "distilbert/distilgpt2")


@pytest.fixture(scope="session")
def smollm2(sheaf):
    """The folder of HuggingFaceTB/SmolLM2-135M-Instruct in the Hugging Face cache."""
    return pull(sheaf, "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def pythia(sheaf):
    """The folder of EleutherAI/pythia-160m in the Hugging Face cache."""
    return pull(sheaf, "EleutherAI/pythia-160m")


@pytest.fixture(scope="session")
def read_results(tmp_path_factory):
    """A function from the path of a results.pb to (header, results), knowing only sheaf.proto."""
    compiled = tmp_path_factory.mktemp("schema") / "sheaf.descriptor"
    subprocess.run(
        ["protoc", f"-I{ROOT / 'proto'}", f"--descriptor_set_out={compiled}", "sheaf.proto"],
        check=True,
    )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file[0])
    header_class = message_factory.GetMessageClass(pool.FindMessageTypeByName("sheaf.JobHeader"))
    result_class = message_factory.GetMessageClass(pool.FindMessageTypeByName("sheaf.Result"))

    def read(path):
        with Path(path).open("rb") as stream:
            header = proto.parse_length_prefixed(header_class, stream)
            results = []
            while (result := proto.parse_length_prefixed(result_class, stream)) is not None:
                results.append(result)
        return header, results

    return read
