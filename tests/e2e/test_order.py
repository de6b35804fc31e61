"""Rows that begin alike run together, wherever they stand in the file."""

import random
import shutil

import pytest
from files import write_rows
from processes import digest_of

GROUPS = 12
ROWS = 180
BLOCK_TOKENS = 16
WORDS = ["the", "of", "and", "to", "in", "is", "it", "was", "for", "on", "that", "with"]
TEMPLATE = "{% for message in messages %}{{ message.content }}\n{% endfor %}"


def words(generator, count):
    return " ".join(generator.choices(WORDS, k=count))


def ids(generator, count):
    return [generator.randrange(500) for _ in range(count)]


def messages(system, question):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


# For each kind of row: what makes its parts, the size of the common one, the row, and more flags.
KINDS = {
    "ids": (ids, 160, lambda common, own: {"prompt_token_ids": common + own}, []),
    "text": (words, 90, lambda common, own: {"prompt": f"{common}\n{own}"}, []),
    "template": (
        words,
        90,
        lambda common, own: {"question": own, "passage": common},
        ["--template", r"{passage}\n{question}"],
    ),
    "chat": (words, 90, lambda common, own: {"messages": messages(common, own)}, []),
}


def write_groups(path, kind):
    """The groups take turns."""
    make, size, make_row, _ = KINDS[kind]
    generator = random.Random(1)
    commons = [make(generator, size) for _ in range(GROUPS)]
    rows = [make_row(commons[number % GROUPS], make(generator, 3)) for number in range(ROWS)]
    write_rows(path, rows)


@pytest.fixture(scope="module")
def model(tiny_model, tmp_path_factory):
    folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("order") / "model-base")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


@pytest.fixture(scope="module")
def tight_memory(sheaf, model):
    """Leaves the cache 600 to 664 KiB. A position takes 1 KiB, so most prefixes do not fit."""
    low, high = 0, 16 << 20
    while high - low > 64 << 10:
        memory = (low + high) // 2
        done = sheaf("run", "--model", model, "--prompt", "a", "--memory", memory, status=None)
        low, high = (memory, high) if done.returncode == 1 else (low, memory)
    return high + (600 << 10)


@pytest.fixture
def job(model, tight_memory, tmp_path):
    def make(kind):
        write_groups(tmp_path / "rows.jsonl", kind)
        inputs = ["--model", model, "--prompts", tmp_path / "rows.jsonl", *KINDS[kind][3]]
        return ["run", *inputs, "--max-tokens", 2, "--memory", tight_memory, "--max-batch", 8]

    return make


def count_cold(results):
    """How many results found little of their prompt in the cache."""
    assert all(result["prompt_tokens"] > 5 * BLOCK_TOKENS for result in results)
    computed = [r["prompt_tokens"] - r["provenance"]["cached_tokens"] for r in results]
    return sum(count > 2 * BLOCK_TOKENS for count in computed)


@pytest.mark.parametrize("kind", KINDS)
def test_each_prefix_is_computed_once(sheaf, job, tmp_path, kind):
    ordered = sheaf(*job(kind), "--out", tmp_path / "ordered")
    results = sheaf.export(tmp_path / "ordered", "--provenance")
    assert count_cold(results) == GROUPS
    assert [result["index"] for result in results] == list(range(ROWS))

    in_file_order = sheaf(*job(kind), "--no-prefix-cache", "--out", tmp_path / "plain")
    assert digest_of(ordered.stderr) == digest_of(in_file_order.stderr)


def test_workers_share_few_prefixes(sheaf, job, tmp_path):
    sheaf(*job("ids"), "--workers", 3, "--threads", 1, "--out", tmp_path / "out")
    assert count_cold(sheaf.export(tmp_path / "out", "--provenance")) < 3 * GROUPS


def test_a_job_grows_and_prints_in_input_order(sheaf, job, tmp_path):
    sheaf(*job("ids"), "--limit", ROWS // 2, "--out", tmp_path / "out")
    grown = sheaf(*job("ids"), "--out", tmp_path / "out")
    assert count_cold(sheaf.export(tmp_path / "out", "--provenance")) == 2 * GROUPS

    printed = sheaf(*job("ids"))
    assert digest_of(printed.stderr) == digest_of(grown.stderr)
    assert printed.stdout == sheaf("export", tmp_path / "out", "--format", "text").stdout


def test_a_fetched_job_may_be_numbered_otherwise(sheaf, cluster, tiny_small_model, tmp_path):
    """The daemon moves long rows forward for its worker. The client has none, and does not."""
    rows = [{"prompt": "a", "settings": {"max_tokens": 1 + number % 9}} for number in range(300)]
    write_rows(tmp_path / "rows.jsonl", rows)
    job = ["--model", tiny_small_model, "--prompts", tmp_path / "rows.jsonl", "--n", 2]

    daemon = cluster.serve()
    daemon.worker()
    daemon.await_workers(1)
    daemon.submit(*job, "--wait", "--out", tmp_path / "fetched")
    sheaf("run", *job, "--out", tmp_path / "local")
    assert sheaf.export(tmp_path / "fetched") == sheaf.export(tmp_path / "local")
