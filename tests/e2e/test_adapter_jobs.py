"""Naming, checking, storing and serving the adapters of a job."""

import json
import shutil

import numpy as np
import pytest
from adapters import ADAPTERS, CASES, CONFIG, LLAMA, WEIGHTS, copy_adapter, errors_of, scoring_row
from chat_models import (
    CHATML,
    CLOSE,
    OPEN,
    added_token,
    edit_json,
    encode,
    make_model,
    render,
    say,
    shown_ids,
)
from files import MODELS, write_rows
from mock_hub import REPO
from safetensors.numpy import load_file, save_file

SCORING = ["--max-tokens", 0, "--prompt-logprobs"]
QUERY = "base_model.model.model.layers.0.self_attn.q_proj"


@pytest.fixture
def prompts(tmp_path):
    return write_rows(tmp_path / "rows.jsonl", [{"prompt_token_ids": CASES["llama"]["ids"]}])


@pytest.fixture
def adapter(tmp_path):
    return copy_adapter("llama", tmp_path / "tuned", base_model_name_or_path=str(LLAMA))


@pytest.fixture
def files(adapter):
    """What the hub has."""
    return {name: (adapter / name).read_bytes() for name in (CONFIG, WEIGHTS)}


def refusal(sheaf, adapter, *flags, model=LLAMA):
    job = ["--model", model, "--adapter", adapter, "--prompt", "a"]
    return sheaf("check", *job, *flags, status=2).stderr


def test_a_trainers_folder_lists_its_checkpoints(sheaf, tmp_path):
    for step in (500, 1000):
        copy_adapter("llama", tmp_path / f"checkpoint-{step}")
    assert refusal(sheaf, tmp_path).endswith("inside it: checkpoint-500, checkpoint-1000\n")


def test_a_second_adapter_flag_is_refused(sheaf, adapter):
    assert "not stacked" in refusal(sheaf, adapter, "--adapter", ADAPTERS / "llama")


def test_an_adapter_without_a_tokenizer_tokenizes_as_its_base(sheaf, adapter):
    of_base = sheaf("tokenize", "--model", LLAMA, input="It was").stdout
    assert sheaf("tokenize", "--model", adapter, input="It was").stdout == of_base


def test_folders_of_one_name_are_told_apart_by_their_parents(sheaf, prompts, tmp_path):
    runs = {"first/final": "llama", "second/final": "llama-patterns", "first/step-9": "llama"}
    for folder, name in runs.items():
        copy_adapter(name, tmp_path / folder)
    folders = ",".join(str(tmp_path / folder) for folder in runs)
    job = ["--model", LLAMA, "--prompts", prompts, "--out", tmp_path / "job"]
    sheaf("run", *job, "--sweep", f"adapter={folders}", *SCORING)

    results = sheaf.export(tmp_path / "job")
    points = [result["point"] for result in results]
    assert points == ["adapter=first/final", "adapter=second/final", "adapter=step-9"]
    for result, name in zip(results, runs.values(), strict=True):
        assert errors_of(result, name).max() < 1e-4


def test_a_sweep_compares_adapters_with_their_base(sheaf, prompts, tmp_path):
    for name in ("llama", "llama-patterns"):
        copy_adapter(name, tmp_path / name)
    (tmp_path / "job.cfg").write_text(
        f'model = "{LLAMA}"; prompts = "rows.jsonl"; out = "job";\n'
        'sweep = { grid = { adapter = ["none", "llama", "llama-patterns"]; }; };\n'
    )
    sheaf("run", tmp_path / "job.cfg", *SCORING)

    base, *adapted = sheaf.export(tmp_path / "job")
    assert "adapter" not in base["settings"]
    assert errors_of(base, "llama").max() > 0.1
    assert [result["settings"]["adapter"] for result in adapted] == ["llama", "llama-patterns"]
    for result in adapted:
        assert errors_of(result, result["settings"]["adapter"]).max() < 1e-4

    assert "llama-patterns" in sheaf("report", tmp_path / "job").stdout
    assert f"adapter   {tmp_path}/llama\n" in sheaf("status", tmp_path / "job").stdout
    replies = sheaf.export(tmp_path / "job", "--format", "openai")
    names = [reply["response"]["body"]["model"] for reply in replies]
    assert names == ["tiny-llama", "llama", "llama-patterns"]


def test_a_whole_job_may_ask_for_no_adapter(sheaf, tmp_path):
    rows = [scoring_row("llama"), {"id": "base", "prompt_token_ids": CASES["llama"]["ids"]}]
    adapted, base = sheaf.run_rows(LLAMA, rows, tmp_path / "job", "--adapter", "none", *SCORING)
    assert errors_of(adapted).max() < 1e-4
    assert "adapter" not in base["settings"]


def test_the_model_may_be_an_adapter(sheaf, adapter, prompts, tmp_path):
    out = tmp_path / "job"
    sheaf("run", "--model", adapter, "--prompts", prompts, "--out", out, *SCORING)
    assert errors_of(sheaf.export(out)[0], "llama").max() < 1e-4
    assert sheaf("report", out).stdout.startswith(str(adapter))
    sheaf("run", "--out", out)

    assert "not stacked" in refusal(sheaf, ADAPTERS / "llama-patterns", model=adapter)
    edit_json(adapter / CONFIG, base_model_name_or_path="/gone")
    message = sheaf("check", "--model", adapter, "--prompt", "a", status=2).stderr
    assert "base_model_name_or_path" in message
    assert "/gone" in message


def test_a_changed_adapter_is_noticed_and_a_moved_one_is_not(sheaf, adapter, prompts, tmp_path):
    out = tmp_path / "job"
    job = ["run", "--model", LLAMA, "--prompts", prompts, "--out", out, *SCORING]
    sheaf(*job, "--adapter", adapter)
    sheaf("verify", out)

    moved = shutil.copytree(adapter, tmp_path / "elsewhere" / "tuned")
    tensors = load_file(adapter / WEIGHTS)
    tensors[f"{QUERY}.lora_B.weight"][0, 0] += 1
    save_file(tensors, adapter / WEIGHTS)
    assert f"the files of the adapter {adapter}" in sheaf("verify", out, status=2).stderr
    assert f"the files of the adapter {adapter}" in sheaf("run", "--out", out, status=2).stderr

    sheaf("verify", out, "--adapter", moved)
    assert "none of the job's" in sheaf("verify", out, "--adapter", adapter, status=2).stderr
    sheaf(*job, "--adapter", moved)


def test_a_job_without_adapters_stores_nothing_of_them(sheaf, prompts, tmp_path):
    sheaf("run", "--model", LLAMA, "--prompts", prompts, "--out", tmp_path / "job", *SCORING)
    header = sheaf.status(tmp_path / "job")["header"]
    assert "adapter" not in header["points"][0]["resolved_settings"]
    assert not header["seal"].get("adapters")


def test_a_bad_adapter_fails_only_the_row_that_names_it(sheaf, tmp_path):
    copy_adapter("llama", tmp_path / "near")
    rows = [scoring_row("llama", "near"), scoring_row("gpt2"), scoring_row("phi3", LLAMA)]
    good, *bad = sheaf.run_rows(LLAMA, rows, tmp_path / "job", *SCORING, status=3)

    assert errors_of(good).max() < 1e-4
    assert [result["error"]["code"] for result in bad] == ["bad_setting"] * 2
    assert "it is for another model" in bad[0]["error"]["message"]
    assert CONFIG in bad[1]["error"]["message"]


def test_what_is_not_supported_is_refused_by_name(sheaf, tmp_path):
    changes = {
        "use_dora": True,
        "peft_type": "IA3",
        "task_type": "SEQ_CLS",
        "init_lora_weights": "pissa",
        "a_future_key": 3,
        "r": 5,
        "rank_pattern": {"(": 2},
    }
    folders = [
        copy_adapter("llama", tmp_path / str(index), **{key: value})
        for index, (key, value) in enumerate(changes.items())
    ]
    expected = [f'"{key}"' if key != "r" else "another rank" for key in changes]

    tensors = load_file(ADAPTERS / "llama" / WEIGHTS)
    row = np.zeros((1, 4), np.float32)
    edits = {
        "layers.9.": tensors | {f"{QUERY.replace('0', '9')}.lora_A.weight": row},
        "only embeddings and the head": tensors | {"base_model.model.model.norm.weight": row},
        "only one of the factors": {f"{QUERY}.lora_A.weight": row},
        "holds no tensors": {},
    }
    for index, edited in enumerate(edits.values()):
        folders.append(copy_adapter("llama", tmp_path / f"edited-{index}"))
        save_file(edited, folders[-1] / WEIGHTS)

    rows = [{"prompt": "a", "settings": {"adapter": str(folder)}} for folder in folders]
    results = sheaf.run_rows(LLAMA, [*rows, {"prompt": "a"}], tmp_path / "job", *SCORING, status=3)
    for result, words in zip(results[:-1], [*expected, *edits], strict=True):
        assert words in result["error"]["message"]

    assert '"use_dora" is true' in refusal(sheaf, folders[0])


def test_a_backend_without_adapters_says_so(sheaf, adapter):
    assert "the cuda backend cannot apply adapters" in refusal(sheaf, adapter, "--backend", "cuda")


@pytest.mark.release_only
def test_a_job_may_have_64_adapters(sheaf, tmp_path):
    folders = [copy_adapter("llama", tmp_path / str(i), lora_alpha=i + 1) for i in range(65)]
    rows = [{"prompt": "a", "settings": {"adapter": str(folder)}} for folder in folders]
    results = sheaf.run_rows(LLAMA, rows[:64], tmp_path / "job", "--max-tokens", 1)
    assert len({result["logprob"] for result in results}) == 64

    job = ["--model", LLAMA, "--prompts", write_rows(tmp_path / "more.jsonl", rows)]
    assert "adapters in at most 64" in sheaf("check", *job, status=2).stderr


@pytest.fixture
def chat_adapter(tmp_path):
    """As a trainer leaves it: with two more tokens, which its template uses."""
    folder = copy_adapter("llama-grown", tmp_path / "chat", base_model_name_or_path=str(LLAMA))
    tokenizer = json.loads((LLAMA / "tokenizer.json").read_text())
    for number, token in enumerate([OPEN, CLOSE], 503):
        tokenizer["added_tokens"].append({"id": number, **added_token(token)})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    edit_json(folder / "tokenizer_config.json", eos_token=CLOSE)
    (folder / "chat_template.jinja").write_text(CHATML)
    return folder


def test_a_job_takes_the_tokens_and_template_of_its_adapter(sheaf, chat_adapter, tmp_path):
    expected = encode(chat_adapter, render([say("user", "Hello")]))
    assert {503, 504} < set(expected)
    assert shown_ids(sheaf, chat_adapter, [{"prompt": "Hello"}]) == [expected]

    rows = [
        {"prompt": "Hello", "settings": {"logit_bias": {"504": 100}}},
        {"prompt": "Hello", "settings": {"adapter": "none"}},
    ]
    flags = ["--adapter", chat_adapter, "--max-tokens", 5]
    ended, of_base = sheaf.run_rows(LLAMA, rows, tmp_path / "job", *flags, status=3)
    assert (ended["prompt_tokens"], ended["finish_reason"]) == (len(expected), "stop")
    assert of_base["error"]["code"] == "bad_token"


def test_chat_stays_on_if_the_adapter_has_the_template_of_its_base(sheaf, tmp_path):
    model = make_model(tmp_path / "model")
    adapter = copy_adapter("gpt2", tmp_path / "adapter", base_model_name_or_path=str(model))
    edit_json(adapter / "tokenizer_config.json", eos_token=CLOSE)
    (adapter / "chat_template.jinja").write_text(CHATML)

    expected = encode(model, render([say("user", "Hello")]))
    assert shown_ids(sheaf, adapter, [{"prompt": "Hello"}]) == [expected]


def test_no_adapter_runs_with_another_tokenizer_or_template_unasked(sheaf, chat_adapter, tmp_path):
    templated = copy_adapter("llama", tmp_path / "templated")
    (templated / "chat_template.jinja").write_text(CHATML)
    alike = copy_adapter("llama-patterns", tmp_path / "alike")
    tokenizer = json.loads((LLAMA / "tokenizer.json").read_text())
    rules = [{"type": "Digits", "individual_digits": True}, tokenizer["pre_tokenizer"]]
    rewritten = tokenizer | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": rules}}
    (alike / "tokenizer.json").write_text(json.dumps(rewritten))

    swapped = copy_adapter("llama", tmp_path / "swapped")
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    (swapped / "tokenizer.json").write_text(json.dumps(tokenizer))

    folders = [alike, chat_adapter, templated, swapped]
    rows = [{"prompt": "a", "settings": {"adapter": str(folder)}} for folder in folders]
    good, *bad = sheaf.run_rows(LLAMA, rows, tmp_path / "job", "--max-tokens", 1, status=3)
    assert good["error"] is None
    causes = ["other tokens than", "another chat template", "not replace those of text"]
    for result, cause in zip(bad, causes, strict=True):
        assert cause in result["error"]["message"]

    sheaf.run_rows(LLAMA, rows[2:3], tmp_path / "raw", "--max-tokens", 1, "--chat=false")


def test_a_hub_adapter_is_pulled_with_its_base_and_pinned(sheaf, hub, files, prompts, tmp_path):
    snapshot, base = sheaf("pull", REPO).stdout.splitlines()
    assert snapshot.endswith(hub.refs["main"])
    assert base == str(LLAMA)

    out = tmp_path / "job"
    job = ["--model", REPO, "--prompts", prompts, "--out", out, *SCORING]
    sheaf("run", *job, env={"HF_HUB_OFFLINE": "1"})
    assert errors_of(sheaf.export(out)[0], "llama").max() < 1e-4

    hub.publish(files | {WEIGHTS: (ADAPTERS / "llama-saved" / WEIGHTS).read_bytes()})
    sheaf("pull", REPO)
    sheaf("run", *job)
    sheaf("verify", out)

    hub.publish({CONFIG: b'{"peft_type": "LORA", "use_dora": true}', WEIGHTS: b"large"})
    hub.downloads.clear()
    assert "use_dora" in sheaf("pull", REPO, status=2).stderr
    assert not hub.downloads


def test_a_daemon_serves_adapters_within_its_roots(sheaf, cluster, adapter, prompts, tmp_path):
    roots = (MODELS, ADAPTERS)
    daemon = cluster.serve(roots=roots)
    outside = daemon("submit", "--model", LLAMA, "--adapter", adapter, "--prompt", "a", status=2)
    assert "--model-root" in outside.stderr

    rows = [scoring_row("llama-patterns"), scoring_row("llama", adapter), {"prompt": "a b"}]
    job = ["--model", LLAMA, "--prompts", write_rows(prompts, rows), *SCORING]
    job_id = daemon.submit(*job, "--adapter", "llama-saved", cwd=ADAPTERS)

    confined = daemon.worker(roots=(MODELS,))
    confined.await_log("outside every --model-root")
    daemon.worker(roots=roots)
    assert daemon.wait(job_id)["failed"] == 1

    daemon("fetch", job_id, "--out", tmp_path / "job", status=None)
    own, refused, usual = sheaf.export(tmp_path / "job")
    assert errors_of(own).max() < 1e-4
    assert "--model-root" in refused["error"]["message"]
    assert usual["settings"]["adapter"] == "llama-saved"


def test_words_that_other_engines_use(sheaf, tiny_model):
    job = ["run", "--model", tiny_model, "--prompt", "Hi", "--max-tokens", 4]
    assert sheaf(*job, "--adapter", "off").stdout == sheaf(*job).stdout
    assert 'did you mean "--adapter"?' in sheaf(*job, "--lora", "a", status=2).stderr
