"""Kinds of fault that batch engines are known for, each through every door that it could use."""

import csv
import io
import json
import shutil
import signal

import pytest
from files import write_rows
from processes import digest_of, hold_midway
from tokenizers import Tokenizer

EMOJI = "\U0001f600"


@pytest.fixture(scope="module")
def long_model(tiny_model, tmp_path_factory):
    """The tiny Llama, whose positions are not learnt, with a context of 2,048."""
    folder = tmp_path_factory.mktemp("long") / "model"
    shutil.copytree(tiny_model.with_name("tiny-llama"), folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 2048}))
    return folder


@pytest.fixture
def run(sheaf, tmp_path):
    def run_rows(name, model, rows, *flags):
        prompts = write_rows(tmp_path / f"{name}.jsonl", rows)
        sheaf("run", "--model", model, "--prompts", prompts, *flags, "--out", tmp_path / name)
        return sheaf.export(tmp_path / name, "--provenance")

    return run_rows


def test_a_daemon_and_all_its_workers_die_halfway(sheaf, cluster, tiny_model, tmp_path):
    rows = [{"id": f"row-{number}", "prompt": f"Story {number}"} for number in range(200)]
    job = ["--model", tiny_model, "--prompts", write_rows(tmp_path / "rows.jsonl", rows)]
    job += ["--max-tokens", 32]

    daemon = cluster.serve()
    workers = [daemon.worker("--max-batch", 1) for _ in range(2)]
    daemon.await_workers(2)
    for worker in workers:
        worker.signal_all(signal.SIGSTOP)
    folder = daemon.state / "jobs" / daemon.submit(*job)
    hold_midway(sheaf, folder, len(rows), [pid for each in workers for pid in each.children()])

    for process in *workers, daemon.process:
        process.signal_all(signal.SIGKILL)
        process.wait()
    daemon.start()
    daemon.worker()

    again = daemon("submit", *job, "--wait", "--out", tmp_path / "out")
    assert [result["id"] for result in sheaf.export(tmp_path / "out")] == [r["id"] for r in rows]
    assert digest_of(again.stderr) == digest_of(sheaf("run", *job).stderr)


@pytest.mark.parametrize("method", [[], ["--num-beams", 2], ["--guidance-scale", 2]])
def test_idle_workers_and_rows_of_1_and_500_tokens(run, long_model, method):
    rows = [{"prompt": "a", "settings": {"max_tokens": count}} for count in (1, 500)]
    rows.append({"prompt_token_ids": [7] * 500, "settings": {"max_tokens": 1}})
    results = run("job", long_model, rows, *method, "--workers", 5, "--threads", 1, "--ignore-eos")
    assert [result["completion_tokens"] for result in results] == [1, 500, 1]


def test_a_prompt_has_the_same_bits_in_any_company(run, long_model):
    """It is longer than one pass, so the rows before it decide where its chunks are cut."""
    ids = [number * 37 % 500 for number in range(900)]
    probe = {"id": "probe", "prompt_token_ids": ids}
    strangers = [{"prompt_token_ids": [count] * count} for count in range(1, 64)]
    companies = {
        "alone": [probe],
        "among 7": [*strangers[-7:], probe],
        "among 63": [*strangers[:40], probe, *strangers[40:]],
        "warm": [{"prompt_token_ids": ids[:333]}, probe],
    }

    seen = {}
    for name, rows in companies.items():
        results = run(name, long_model, rows, "--max-tokens", 8, "--ignore-eos", "--logprobs", 3)
        (seen[name],) = (result for result in results if result["id"] == "probe")

    cached = {name: result.pop("provenance")["cached_tokens"] for name, result in seen.items()}
    assert cached["alone"] == 0 and cached["warm"] >= 300
    assert all(result | {"index": 0} == seen["alone"] for result in seen.values())


def test_a_character_of_four_byte_tokens_cut_anywhere(sheaf, read_results, tiny_model, tmp_path):
    ids = Tokenizer.from_file(str(tiny_model / "tokenizer.json")).encode(EMOJI).ids
    assert len(ids) == 4
    rows = [{"prompt": "a", "settings": {"max_tokens": count}} for count in range(1, 9)]
    flags = ["--regex", f"{EMOJI}{{3}}", "--logprobs", 1]
    results = sheaf.run_rows(tiny_model, rows, tmp_path / "job", *flags, status=3)

    written = [(EMOJI * 2).encode()[:count] for count in range(1, 9)]
    texts = [text.decode(errors="replace") for text in written]
    assert [result["token_ids"] for result in results] == [(ids * 2)[: len(w)] for w in written]
    assert [result["text"] for result in results] == texts

    _, stored = read_results(tmp_path / "job" / "results.pb")
    assert [result.text for result in stored] == written

    def export(name):
        return sheaf("export", tmp_path / "job", "--format", name).stdout

    assert [row["text"] for row in csv.DictReader(io.StringIO(export("csv")))] == texts
    answers = [json.loads(line)["response"]["body"] for line in export("openai").splitlines()]
    assert [answer["choices"][0]["text"] for answer in answers] == texts


JOB_FILES = {
    "key": "top_q = 0.5;",
    "grid": "sweep = { grid = { top_q = [0.5, 0.9]; }; };",
    "point": 'sweep = { points = ({ name = "a"; top_q = 0.5; }); };',
    "point's grid": 'sweep = { points = ({ name = "a"; grid = { top_q = [0.5, 0.9]; }; }); };',
}


@pytest.mark.parametrize("command", ["run", "check", "explain", "submit"])
def test_an_unknown_setting_refuses_the_job(sheaf, cluster, tiny_model, tmp_path, command):
    spellings = [["--top-q", 0.5], ["--sweep", "top_q=0.5,0.9"]]
    for name, text in JOB_FILES.items():
        (tmp_path / name).write_text(text)
        spellings.append([tmp_path / name])

    call = cluster.serve() if command == "submit" else sheaf
    for spelling in spellings:
        said = call(command, *spelling, "--model", tiny_model, "--prompt", "a", status=2).stderr
        assert "unknown" in said and "top_q" in said.replace("-", "_"), spelling


REQUEST = {"custom_id": "a", "url": "/v1/completions", "body": {"prompt": "a", "top_q": 0.5}}
PROMPT_FILES = {
    "row.jsonl": json.dumps({"prompt": "a", "settings": {"top_q": 0.5}}),
    "request.jsonl": json.dumps(REQUEST),
    "table.csv": "prompt,settings.top_q\na,0.5\n",
}


@pytest.mark.parametrize("name", PROMPT_FILES)
def test_an_unknown_setting_in_a_row_generates_nothing(sheaf, tiny_model, tmp_path, name):
    (tmp_path / name).write_text(PROMPT_FILES[name])
    done = sheaf("run", "--model", tiny_model, "--prompts", tmp_path / name, status=None)
    assert done.returncode in (2, 3)
    assert "unknown" in done.stdout + done.stderr and "top_q" in done.stdout + done.stderr
