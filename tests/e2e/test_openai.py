"""OpenAI Batch files, in and out. The `openai` package's types check the bodies."""

import pytest
from files import json_lines
from openai.types import Completion

PROMPT = "Once upon a time"


def request(custom_id, url="/v1/completions", **body):
    body = {"model": "davinci-002", "prompt": PROMPT} | body
    return {"custom_id": custom_id, "method": "POST", "url": url, "body": body}


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs rows as a job, and returns its results and its OpenAI export by custom_id."""

    def run(name, rows, *flags, status=0):
        job = ["--model", tiny_model, "--prompts", "-", "--out", tmp_path / name, "--threads", 1]
        lines = json_lines(rows)
        sheaf("run", *job, *flags, input=lines, status=status)
        answers = sheaf.export(tmp_path / name, "--format", "openai")
        return sheaf.export(tmp_path / name), {line["custom_id"]: line for line in answers}

    return run


def body_of(answer):
    assert answer["error"] is None and answer["response"]["status_code"] == 200
    return Completion.model_validate(answer["response"]["body"], strict=True)


def test_a_request_equals_a_row_with_the_same_settings(sheaf, run, tmp_path):
    settings = {"n": 3, "seed": 7, "top_p": 0.9, "stop": "e", "logit_bias": {"5": 3}, "logprobs": 2}
    requests = [request("a", **settings, stream=False, suffix=None), request("b", temperature=0)]
    _, answers = run("batch", requests)
    rows = [
        {"id": "a", "prompt": PROMPT, "settings": settings},
        {"id": "b", "prompt": PROMPT, "settings": {"temperature": 0}},
    ]
    plain, plain_answers = run("plain", rows, "--max-tokens", 16)

    first = body_of(answers["a"])
    assert [choice.index for choice in first.choices] == [0, 1, 2]
    assert first.usage.prompt_tokens == plain[0]["prompt_tokens"]
    assert first.usage.completion_tokens == sum(row["completion_tokens"] for row in plain[:3])
    for choice, row in zip(first.choices + body_of(answers["b"]).choices, plain, strict=True):
        assert (choice.text, choice.finish_reason) == (row["text"], row["finish_reason"])
        assert (choice.logprobs and choice.logprobs.token_logprobs) == row.get("token_logprobs")

    logprobs = first.choices[0].logprobs
    assert logprobs.text_offset[0] == len(PROMPT)
    chosen = [top[token] for token, top in zip(logprobs.tokens, logprobs.top_logprobs, strict=True)]
    assert chosen == logprobs.token_logprobs
    named = body_of(plain_answers["a"]).choices[0].logprobs.tokens
    assert named == [f"token_id:{token}" for token in plain[0]["token_ids"]]

    run("again", requests, "--max-batch", 1)
    exports = [
        sheaf("export", tmp_path / name, "--format", "openai") for name in ("batch", "again")
    ]
    assert exports[0].stdout == exports[1].stdout
    sheaf("verify", tmp_path / "batch")


def test_echo(run):
    requests = [request("text", echo=True), request("score", echo=True, logprobs=1, max_tokens=0)]
    results, answers = run("batch", requests)
    assert body_of(answers["text"]).choices[0].text == PROMPT + results[0]["text"]

    # As from OpenAI, the first token has nulls, which the package's types do not admit.
    logprobs = answers["score"]["response"]["body"]["choices"][0]["logprobs"]
    assert logprobs["token_logprobs"] == results[1]["prompt_logprobs"]
    assert "".join(logprobs["tokens"]) == PROMPT
    for token, offset in zip(logprobs["tokens"], logprobs["text_offset"], strict=True):
        assert PROMPT.startswith(token, offset)


def test_offsets_count_stray_bytes_as_the_text_shows_them(run):
    prompt = "é日本 x"
    _, answers = run(
        "batch", [request("q", prompt=prompt, logprobs=1, max_tokens=200)], "--ignore-eos"
    )
    logprobs = body_of(answers["q"]).choices[0].logprobs

    text = prompt.encode()
    for token, offset in zip(logprobs.tokens, logprobs.text_offset, strict=True):
        assert offset == len(text.decode(errors="replace"))
        is_part = token.startswith("bytes:")
        text += bytes.fromhex(token[6:].replace("\\x", "")) if is_part else token.encode()
    assert "\ufffd" in text.decode(errors="replace")


def test_what_is_unsupported_fails_by_name(run):
    requests = [
        request("/v1/embeddings", url="/v1/embeddings"),
        request("suffix", suffix="end"),
        request("best_of", best_of=3),
        request("stream", stream=True),
        request("temprature", temprature=1),
        request("top_p", top_p=2),
        request("list of prompts", prompt=["a", "b"]),
    ]
    _, answers = run("batch", [*requests, request("good", prompt=[[5, 6]])], status=3)
    assert body_of(answers.pop("good")).usage.prompt_tokens == 2
    assert len(answers) == len(requests)
    for name, answer in answers.items():
        assert answer["response"] is None and name in answer["error"]["message"]


def test_a_sweep_answers_once_for_each_point(run):
    _, answers = run("batch", [request("a")], "--sweep", "max_tokens=1,20", "--ignore-eos")
    counts = {name: body_of(line).usage.completion_tokens for name, line in answers.items()}
    assert counts == {"a#max_tokens=1": 1, "a#max_tokens=20": 20}
