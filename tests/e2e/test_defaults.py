"""What holds where a job says nothing. The reference is a job that names every value."""

import json

import pytest
from chat_models import CLOSE, END, edit_json, encode, make_model, render, say, shown
from files import write_rows
from processes import digest_of

SAMPLING = {"temperature": 0.7, "top_k": 20}
GENERATION = {"do_sample": True, **SAMPLING, "max_new_tokens": 2, "max_length": 3}
HELLO = [{"prompt": "Hello"}]


@pytest.fixture
def model(tmp_path):
    """A base model with sampling of its own."""
    return make_model(tmp_path / "model", None, ends=[END], generation=GENERATION)


@pytest.fixture
def run(sheaf, tmp_path):
    def run_rows(model, rows, *flags, status=0):
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        return sheaf.run_rows(model, rows, out, "--threads", 1, *flags, status=status)

    return run_rows


def settings_of(results):
    return [result["settings"] for result in results]


def test_the_models_sampling_applies(sheaf, run, model, tmp_path):
    plain = make_model(tmp_path / "plain", None, ends=[END])
    named = run(plain, HELLO, "--temperature", 0.7, "--top-k", 20, "--n", 3)
    assert run(model, HELLO, "--n", 3) == named
    assert max(result["completion_tokens"] for result in named) == 128

    said = sheaf("check", "--model", model, "--prompt", "a").stderr
    assert "temperature 0.7, top_k 20 (the model's own)" in said

    edit_json(model / "generation_config.json", do_sample=False)
    assert settings_of(run(model, HELLO)) == [{}]


def test_what_displaces_the_models_sampling(run, model):
    displacing = [
        {"temperature": 0.5},
        {"min_p": 0.1},
        {"num_beams": 2},
        {"top_k": 4, "penalty_alpha": 0.5},
    ]
    keeping = [{"repetition_penalty": 1.5}, {"bad_words": ["a"]}, {"guidance_scale": 2.0}]
    others = [{"temperature": 1}, {"mirostat": 2}, {"choice": ["a", "b"]}, {"regex": "a"}]
    rows = [{"prompt": "Hi", "settings": settings} for settings in displacing + keeping + others]
    results = run(model, [*rows, {"prompt": "Hi", "continuation": "!"}], "--max-tokens", 2)

    expected = displacing + [SAMPLING | settings for settings in keeping]
    expected += [{}, {"mirostat": 2, "mirostat_surprise": "before"}]
    expected += [{"choice": ["a", "b"], "temperature": 0}, SAMPLING | {"regex": "a"}]
    expected = [{"max_tokens": 2} | settings for settings in expected] + [{"max_tokens": 0}]
    assert settings_of(results) == expected


def test_one_point_displaces_it_for_all(sheaf, run, model, tmp_path):
    (tmp_path / "job.cfg").write_text(
        'sweep = { points = ({ name = "plain"; }, { name = "beam"; num_beams = 2; }); };'
    )
    results = run(model, HELLO, tmp_path / "job.cfg", "--max-tokens", 1)
    assert settings_of(results) == [{"max_tokens": 1}, {"max_tokens": 1, "num_beams": 2}]

    results = run(model, HELLO, "--sweep", "seed=1", "--max-tokens", 1)
    assert settings_of(results) == [SAMPLING | {"max_tokens": 1, "seed": 1}]


def test_a_choice_is_the_likeliest_unless_a_temperature_is_named(sheaf, run, model):
    rows = [{"prompt": f"Row {number}"} for number in range(40)]
    options = ["--choice", " a", "--choice", " the", "--choice", " of"]

    def count_likeliest(*flags):
        results = run(model, rows, *options, *flags)
        return sum(r["choice_probs"][r["text"]] == max(r["choice_probs"].values()) for r in results)

    assert count_likeliest() == len(rows) > count_likeliest("--temperature", 1000)
    assert len(shown(sheaf, model, HELLO, *options, "--sweep", "seed=1,2")["points"]) == 1
    job = ["check", "--model", model, "--prompt", "a", *options]
    assert "top_p has no effect" in sheaf(*job, "--top-p", 0.5, status=2).stderr


def test_which_results_run_to_their_end(run, tmp_path):
    model = make_model(tmp_path / "chat")
    stop = {"logit_bias": {str(encode(model, CLOSE)[0]): 1000}}
    body = {"messages": [say("user", "Hi")], **stop}
    rows = [
        {"prompt": "Hi", "settings": stop},
        {"messages": [say("user", "Hi")], "settings": stop | {"min_tokens": 130}},
        {"prompt_token_ids": [1], "settings": {"regex": "a"}},
        {"prompt": render([say("user", "Hi")]), "settings": stop},
        {"prompt": "Hi", "settings": stop | {"truncate_prompt": "left"}},
        {"prompt": "Hi", "settings": {"ignore_eos": True}},
        {"custom_id": "a", "url": "/v1/completions", "body": {"prompt": "Hi", **stop}},
        {"custom_id": "b", "url": "/v1/chat/completions", "body": body},
    ]
    results = run(model, rows)
    limits = [settings.get("max_tokens", 128) for settings in settings_of(results)]
    assert limits == [8192, 8192, 8192, 128, 128, 128, 16, 10**9]
    assert (results[1]["completion_tokens"], results[1]["finish_reason"]) == (131, "stop")


def test_the_folder_alone_resumes_and_grows(sheaf, model, tmp_path):
    """From another working folder, with the prompts gone and the model's sampling changed."""
    rows = [*HELLO, {"prompt": 1}, {"prompt": "Hi", "settings": {"amateur_model": "./model"}}]
    write_rows(tmp_path / "rows.jsonl", rows)
    job = ["run", "--model", "model", "--prompts", "rows.jsonl", "--max-tokens", 4]
    fresh = sheaf(*job, "--n", 2, cwd=tmp_path, status=3)
    sheaf(*job, "--out", "out", cwd=tmp_path, status=3)

    (tmp_path / "rows.jsonl").unlink()
    edit_json(model / "generation_config.json", temperature=2)
    out = ["--out", tmp_path / "out"]
    assert json.loads(sheaf("check", *out, "--json", status=3).stdout)["stored"] == 3
    grown = sheaf("run", *out, "--n", 2, status=3)
    assert "from the stored job: " in grown.stderr and "max_tokens 4" in grown.stderr
    assert f'model "{model}"' in grown.stderr
    assert digest_of(grown.stderr) == digest_of(fresh.stderr)

    assert "max_tokens was 4" in sheaf("run", *out, "--max-tokens", 5, status=2).stderr
    assert "no such folder" in sheaf("run", "--out", tmp_path / "nothing", status=2).stderr


def test_a_named_default_that_would_change_a_row_is_refused(sheaf, tmp_path):
    model = make_model(tmp_path / "base")
    rows = [*HELLO, {"messages": [say("user", "Hi")], "settings": {"stop": ["a", "e"]}}]
    sheaf.run_rows(model, rows, tmp_path / "out")
    refused = sheaf("run", "--out", tmp_path / "out", "--max-tokens", 128, status=2)
    assert "line 2 had the settings" in refused.stderr


def test_the_start_line_follows_the_rows(sheaf, model):
    def said(row):
        return shown(sheaf, model, [{"prompt": "a"} | row])["defaults"][1:]

    assert said({"continuation": "b"}) == []
    assert said({"settings": {"choice": ["a", "b"]}}) == [
        "temperature 0.0 (the likeliest choice)",
        "max_tokens 8192 (room to reach the end)",
    ]


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"prompt": "a", "continuation": "b"}, ["--top-p", 0.5], "top_p has no effect"),
        ({"prompt": "a", "continuation": "b"}, ["--sweep", "n=1,2"], "n has no effect"),
        ({"messages": [say("system", "a")]}, ["--system", "b"], "system has no effect"),
        ({"a": "b"}, ["--template", "{a}", "--use-field", "settings"], "use_field has no effect"),
        ({"prompt": "a"}, ["--choice", "yes,no"], "repeat --choice"),
        ({"prompt": "a"}, ["--system", "rows.jsonl"], "write @rows.jsonl"),
        ({"prompt": "a"}, ["--chat-template", "rows.jsonl"], "never writes the messages"),
    ],
)
def test_what_would_do_nothing_is_refused(sheaf, tmp_path, row, flags, message):
    write_rows(tmp_path / "rows.jsonl", [row])
    job = ["--model", make_model(tmp_path / "chat"), "--prompts", "rows.jsonl", *flags]
    assert message in sheaf("run", *job, cwd=tmp_path, status=2).stderr


def test_a_daemon_says_what_it_chose(cluster, model):
    daemon = cluster.serve(roots=[model])
    assert "top_k 20 (the model's" in daemon("submit", "--model", model, "--prompt", "a").stderr
    again = daemon("submit", "--model", model, "--prompt", "a", "--priority", 3)
    assert daemon.status(again.stdout.strip())["priority"] == 3
