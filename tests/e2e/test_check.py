"""sheaf check foretells what sheaf run does."""

import json
import shutil

import pytest
from files import MODELS, ROOT, write_rows

ROWS = [
    {"id": "a", "prompt": "Once upon a time"},
    {"id": "a", "prompt": "The same id"},
    {"prompt": ""},
    {"prompt_token_ids": [1] * 300},
    {"prompt_token_ids": [9999]},
    {"prompt": "Hot", "settings": {"temprature": 2}},
    {"prompt": "Swept", "settings": {"num_beams": 2}},
    {"prompt": "Score", "continuation": " this"},
    {"prompt": "Lost", "settings": {"amateur_model": "./missing"}},
    {"prompt_token_ids": [1] * 200, "settings": {"amateur_model": "small"}},
    {"prompt": "Found", "settings": {"amateur_model": "small", "n": 2}},
]


def check(sheaf, *job, status=0):
    return json.loads(sheaf("check", *job, "--json", status=status).stdout)


def test_counts_and_failures_are_those_of_a_run(sheaf, tmp_path, tiny_model, tiny_small_model):
    (tmp_path / "small").symlink_to(tiny_small_model)
    out = tmp_path / "out"
    job = ["--model", tiny_model, "--prompts", write_rows(tmp_path / "rows.jsonl", ROWS)]
    job += ["--out", out, "--max-tokens=5", "--ignore-eos", "--sweep=num_beams=2,3", "--n=2"]

    findings = check(sheaf, *job, status=3)
    text = sheaf("check", *job, status=3).stdout
    assert not out.exists()
    assert 'line 2: the id "a" is already used on line 1' in text

    sheaf("run", *job, "--threads", 1, status=3)
    results = sheaf.export(out)
    totals = sheaf.status(out)
    assert findings["results"] == len(results)
    assert findings["failed"] == totals["failed"]
    assert findings["prompt_tokens"] == totals["prompt_tokens"]
    assert findings["most_completion_tokens"] == totals["completion_tokens"]

    errors = {result["index"] + 1: result["error"] for result in results if result["error"]}
    assert list(errors) == [2, 3, 4, 5, 6, 7, 9, 10]
    assert errors == {
        failure["line"]: {"code": failure["code"], "message": failure["message"]}
        for failure in findings["failures"]
    }


@pytest.mark.parametrize("command", ["check", "run", "pull"])
@pytest.mark.parametrize(
    ("key", "owner", "flag"),
    [
        ("workers", "run", "--workers"),
        ("max_batch", "run", "--max-batch"),
        ("lease-seconds", "run", "--lease-seconds"),
        ("listen", "run", "--listen"),
        ("priority", "submit", "--priority"),
    ],
)
def test_a_commands_flag_in_a_job_file_is_named(sheaf, tmp_path, command, key, owner, flag):
    (tmp_path / "job.cfg").write_text(f"seed = 1;\n{key} = 2;\n")
    assert sheaf(command, "job.cfg", cwd=tmp_path, status=2).stderr == (
        f'sheaf: job.cfg:2: "{key}" is a flag of `sheaf {owner}`, not part of a job; '
        f"give {flag} on the command line\n"
    )


def test_memory_and_disk_are_enough(sheaf, tmp_path, tiny_model):
    rows = [{"prompt": f"Story {number}"} for number in range(60)]
    out = tmp_path / "out"
    job = ["--model", tiny_model, "--prompts", write_rows(tmp_path / "rows.jsonl", rows)]
    job += ["--out", out, "--max-tokens=60", "--ignore-eos", "--sweep=logprobs=off,2"]

    findings = check(sheaf, *job)
    least = findings["least_memory_bytes"]
    assert least < findings["full_batch_memory_bytes"]
    assert "warning" in sheaf("check", *job, "--memory", least // 4).stderr
    sheaf("run", *job, "--threads", 1, "--memory", least // 4, status=1)
    sheaf("run", *job, "--threads", 1, "--memory", least)

    used = sum(path.stat().st_size for path in out.iterdir())
    assert used <= findings["disk_bytes"] <= 2 * used


def test_too_little_memory_is_shown_as_given(sheaf, tiny_model):
    job = ["--model", tiny_model, "--prompt", "a", "--memory", "200K"]
    assert "may use 200 KB here" in sheaf("check", *job).stderr
    assert "may use 200 KB; raise --memory (worker" in sheaf("run", *job, status=1).stderr


@pytest.mark.release_only
def test_hashing_large_weights_is_announced(sheaf, tmp_path):
    model = shutil.copytree(MODELS / "tiny-llama", tmp_path / "model")
    job = ["check", "--model", model, "--prompt", "a"]
    assert "hashing" not in sheaf(*job).stderr

    # A hole in the file, as a tensor that may go unread.
    weights = (model / "model.safetensors").read_bytes()
    data_start = 8 + int.from_bytes(weights[:8], "little")
    data, size = weights[data_start:], 256 << 20
    hole = {"dtype": "F32", "shape": [size // 4], "data_offsets": [len(data), len(data) + size]}
    header = json.dumps(json.loads(weights[8:data_start]) | {"v_head.weight": hole}).encode()
    with (model / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header + data)
        file.truncate(file.tell() + size)
    assert "hashing 256 MB of " in sheaf(*job).stderr


def test_the_memory_counts_each_threads_scores(sheaf, tmp_path):
    """A thread keeps at least one query's score, a float, for every position of the context."""
    model = shutil.copytree(MODELS / "tiny-llama", tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"max_position_embeddings": 1 << 20}))
    job = ["--model", model, "--prompts", write_rows(tmp_path / "rows.jsonl", [{"prompt": "One"}])]
    job += ["--max-tokens=2"]

    one, four = (check(sheaf, *job, "--threads", count)["least_memory_bytes"] for count in (1, 4))
    assert four - one >= 3 * 4 << 20
    sheaf("run", *job, "--threads", 4, "--memory", four)
    assert "raise --memory" in sheaf("run", *job, "--threads", 4, "--memory", one, status=1).stderr


@pytest.mark.parametrize("family", ["gpt2", "gemma3"])
@pytest.mark.parametrize(
    "search",
    [
        ["--num-beams=64", "--max-tokens=4"],
        ["--num-beams=16", "--max-tokens=40", "--guidance-scale=2"],
        ["--penalty-alpha=0.5", "--top-k=32", "--max-tokens=4"],
    ],
)
def test_the_least_memory_counts_a_shared_prompt_once(sheaf, tmp_path, family, search):
    rows = [{"prompt_token_ids": [number + 1] * (200 - number)} for number in range(10)]
    prompts = write_rows(tmp_path / "rows.jsonl", rows)
    job = ["--model", MODELS / f"tiny-{family}", "--prompts", prompts, "--ignore-eos", *search]

    least = check(sheaf, *job)["least_memory_bytes"]
    sheaf("run", *job, "--threads", 1, "--memory", least, "--no-prefix-cache")
    assert sheaf("run", *job, "--threads", 1, "--memory", least // 2, status=None).returncode != 0


def test_a_stored_job_is_compared(sheaf, tmp_path, tiny_model):
    prompts = write_rows(tmp_path / "rows.jsonl", [{"prompt": "One"}, {"prompt": ""}])
    job = ["--model", tiny_model, "--prompts", prompts, "--out", tmp_path / "out", "--max-tokens=2"]
    sheaf("run", *job, "--threads", 1, status=3)
    before = (tmp_path / "out" / "job.db").read_bytes()

    grown = check(sheaf, *job, "--sweep=seed=0,1,2", status=3)
    assert (grown["stored"], grown["results"]) == (2, 6)
    assert "top_k was 0 and is now 2" in sheaf("check", *job, "--top-k=2", status=2).stderr

    write_rows(prompts, [{"prompt": "One"}, {"prompt": "Two"}])
    assert "line 2 differs" in sheaf("check", *job, status=2).stderr
    sheaf("check", *job, "--retry-failed")
    write_rows(prompts, [{"prompt": "One"}])
    assert "cannot lose rows" in sheaf("check", *job, status=2).stderr
    assert (tmp_path / "out" / "job.db").read_bytes() == before


def test_the_command_line_of_a_run_can_be_checked(sheaf, tiny_model):
    job = ["--model", tiny_model, "--prompt", "One", "--threads=1"]
    spread = ["--workers=2", "--lease-seconds=30", "--transport=mpi", "--listen=0"]
    assert check(sheaf, *job, *spread) == check(sheaf, *job)
    assert "needs --listen" in sheaf("check", *job, "--workers=0", status=2).stderr


def test_a_folder_that_cannot_be_made_draws_a_warning(sheaf, tmp_path, tiny_model):
    job = ["check", "--model", tiny_model, "--prompt", "One", "--out"]
    (tmp_path / "notes").write_text("")
    blocked = sheaf(*job, "notes/runs/first", cwd=tmp_path)
    assert "cannot be written here: notes is a file" in blocked.stderr

    assert "warning" not in sheaf(*job, "runs/first/", cwd=tmp_path).stderr
    assert not (tmp_path / "runs").exists()


def test_only_the_first_failures_are_listed(sheaf, tiny_model):
    rows = '{"id": 1, "prompt": "Again"}\n' * 50
    done = sheaf("check", "--model", tiny_model, "--prompts", "-", input=rows, status=3)
    assert "failing   49 rows\n" in done.stdout
    assert done.stdout.endswith("already used on line 1\n  and 39 more\n")


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.cfg")), ids=lambda path: path.name)
def test_the_example_jobs_pass(sheaf, gpt2, distilgpt2, smollm2, tmp_path, path):
    findings = check(sheaf, path, "--out", tmp_path / "out")
    weight_bytes = 134e6 * 2 if "SmolLM2" in path.read_text() else 124e6 * 4
    assert findings["least_memory_bytes"] > weight_bytes


@pytest.mark.parametrize(
    ("format_", "rows", "stray"),
    [
        ("csv", "prompt,setting.top_p\na,0.5\nb,0.5", "setting.top_p"),
        ("csv", "prompt,settings_top_p\na,0.5", "settings_top_p"),
        ("jsonl", '{"prompt": "a", "settings.top_p": 0.5}', "settings.top_p"),
        ("jsonl", '{"prompt": "a", "setting": {"top_p": 0.5}}', "setting"),
        ("jsonl", '{"prompt": "a", "setting": "A castle", "setting_year": 1200}', None),
        ("csv", "prompt,settings.top_p\na,0.5", None),
    ],
)
def test_a_mistyped_override_draws_one_warning(sheaf, tiny_model, format_, rows, stray):
    job = ["--model", tiny_model, "--prompts", "-", "--prompts-format", format_]
    warnings = sheaf("check", *job, input=rows).stderr
    assert warnings.count("warning") == (1 if stray else 0)
    assert not stray or f'"{stray}" is kept as data' in warnings
