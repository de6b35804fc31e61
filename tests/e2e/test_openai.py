"""OpenAI Batch files, in and out. The `openai` package's types check the bodies."""

import json
import re

import numpy as np
import pytest
from files import json_lines
from openai.types import Completion, ErrorObject
from safetensors.numpy import load_file
from scipy.special import log_softmax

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


def error_of(answer):
    assert answer["error"] is None and answer["response"]["status_code"] == 400
    return ErrorObject.model_validate(answer["response"]["body"]["error"], strict=True)


@pytest.fixture(scope="module")
def reference(tiny_model):
    """Token ids, and transformers' log-probabilities of every token after each of them."""
    ids = json.loads((tiny_model / "reference.json").read_text())["token_ids"]
    logits = load_file(tiny_model / "reference.safetensors")["logits"].astype(np.float64)
    return ids, log_softmax(logits, axis=1)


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

    logprobs = body_of(answers["score"]).choices[0].logprobs
    assert logprobs.token_logprobs == [0, *results[1]["prompt_logprobs"][1:]]
    assert "".join(logprobs.tokens) == PROMPT
    for token, offset in zip(logprobs.tokens, logprobs.text_offset, strict=True):
        assert PROMPT.startswith(token, offset)


def test_a_harness_scores_lists_of_tokens(run, reference):
    """The request of lm-evaluation-harness, whose continuations follow a context of some length."""
    ids, expected = reference
    context = len(ids) - 3
    best = int(expected[context - 1].argmax())
    assert best != ids[context]
    prompts = [ids, [*ids[:context], best]]
    scoring = {"temperature": 0, "max_tokens": 1, "logprobs": 1, "seed": 1234, "echo": True}
    _, answers = run("batch", [request("q", prompt=prompts, **scoring)])

    body = body_of(answers["q"])
    assert body.usage.prompt_tokens == sum(map(len, prompts))
    for choice, prompt, is_greedy in zip(body.choices, prompts, [False, True], strict=True):
        own = choice.logprobs.token_logprobs[1:-1]
        tops = [max(top.values()) for top in choice.logprobs.top_logprobs[1:-1]]
        places = np.arange(len(prompt) - 1)
        assert own == pytest.approx(expected[places, prompt[1:]], abs=1e-4)
        assert tops == pytest.approx(expected[places].max(axis=1), abs=1e-4)
        assert (own[context - 1 :] == tops[context - 1 :]) == is_greedy


def test_prompt_logprobs_as_vllm_gives_them(run, reference):
    ids, expected = reference
    rows = [
        request("q", prompt=ids, prompt_logprobs=3, max_tokens=1),
        {"id": "row", "prompt_token_ids": ids, "settings": {"prompt_logprobs": 3, "max_tokens": 1}},
        {
            "id": "off",
            "prompt_token_ids": ids,
            "settings": {"prompt_logprobs": True, "logprobs": 3},
        },
    ]
    (asked, plain, off), answers = run("batch", rows)
    assert "prompt_top_logprobs" not in off and plain["prompt_top_logprobs"][0] == []

    (choice,) = body_of(answers["q"]).choices
    assert (choice.text, choice.logprobs, choice.prompt_logprobs[0]) == (asked["text"], None, None)
    places = zip(ids[1:], choice.prompt_logprobs[1:], plain["prompt_top_logprobs"][1:], strict=True)
    for law, (token, listed, top) in zip(expected, places, strict=False):
        best = np.argsort(-law)[:3].tolist()
        assert [each["id"] for each in top] == best
        assert [each["logprob"] for each in top] == pytest.approx(law[best], abs=1e-4)

        order = [token, *(each for each in best if each != token)]
        assert list(map(int, listed)) == order
        assert [each["logprob"] for each in listed.values()] == pytest.approx(law[order], abs=1e-4)
        assert [listed[str(each)]["rank"] for each in best] == [1, 2, 3]


def test_a_list_of_prompts_is_one_answer(sheaf, run, tmp_path):
    prompts = [PROMPT, [5, 6, 7], "The end"]
    settings = {"n": 2, "seed": 3, "max_tokens": 4}
    alone = [request(str(place), prompt=each, **settings) for place, each in enumerate(prompts)]
    rows = [*alone, request("list", prompt=prompts, **settings), request("last")]
    results, answers = run("batch", rows, "--sweep", "temperature=1,2")
    assert [row["id"] for row in results[12:24:4]] == ["list", "list[1]", "list[2]"]
    assert len(answers) == 2 * len(rows)

    for point in ["#temperature=1", "#temperature=2"]:
        whole = body_of(answers["list" + point])
        parts = [body_of(answers[f"{place}{point}"]) for place in range(3)]
        texts = [choice.text for part in parts for choice in part.choices]
        assert [(choice.index, choice.text) for choice in whole.choices] == list(enumerate(texts))
        for count in ["prompt_tokens", "completion_tokens", "total_tokens"]:
            assert getattr(whole.usage, count) == sum(getattr(part.usage, count) for part in parts)

    from_file = sheaf.export(tmp_path / "batch" / "results.pb", "--format", "openai")
    assert from_file == list(answers.values())
    assert list(run("cut", rows, "--limit", 5)[1]) == ["0", "1", "2"]


def test_spellings_of_other_servers(run):
    schema = {"enum": [1, 22]}
    same = [
        ({"top_k": -1, "stop_token_ids": [], "stop": []}, {"top_k": 0}),
        ({"top_p": 0}, {"temperature": 0}),
        ({"top_p": 0.0, "temperature": 0}, {"temperature": 0}),
        ({"seed": -2}, {"seed": 2**63 - 2}),
        ({"guided_choice": [" wet", " dry"]}, {"choice": [" wet", " dry"]}),
        ({"guided_json": json.dumps(schema)}, {"json_schema": schema}),
        ({"guided_regex": "[a-c]{3}", "regex": None}, {"regex": "[a-c]{3}"}),
        ({"guided_grammar": 'root ::= "x" [0-9]'}, {"grammar": 'root ::= "x" [0-9]'}),
        ({"structured_outputs": {"choice": [" a", " b"], "json": None}}, {"choice": [" a", " b"]}),
        ({"structured_outputs": {"json": schema, "json_object": False}}, {"json_schema": schema}),
        ({"structured_outputs": {"regex": "[0-9]{4}"}}, {"regex": "[0-9]{4}"}),
        ({"structured_outputs": {"grammar": 'root ::= "y"'}}, {"grammar": 'root ::= "y"'}),
    ]
    rows = []
    for place, (theirs, ours) in enumerate(same):
        common = {"seed": 5, "max_tokens": 8}
        rows.append(request(f"request {place}", **common | theirs))
        rows.append({"id": f"theirs {place}", "prompt": PROMPT, "settings": common | theirs})
        rows.append({"id": f"ours {place}", "prompt": PROMPT, "settings": common | ours})
    rows += [request(name, seed=-1) for name in "ab"]

    *results, one, other = (result["token_ids"] for result in run("batch", rows)[0])
    assert results[0::3] == results[1::3] == results[2::3]
    assert one != other


def test_the_stop_can_stay_in_the_text(run):
    stops = {"string": {"stop": ["zzz", "e"]}, "token": {"stop_token_ids": list(range(64, 90))}}
    rows = [
        request(f"{name} {kept}", **stop, seed=1, max_tokens=200, include_stop_str_in_output=kept)
        for name, stop in stops.items()
        for kept in [False, True]
    ]
    results, _ = run("batch", rows, "--ignore-eos")
    assert {result["finish_reason"] for result in results} == {"stop"}
    without, with_string, without_token, with_token = (result["text"] for result in results)
    assert with_string == without + "e"
    assert re.fullmatch(re.escape(without_token) + ".", with_token)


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
        request("number 2 of the list", prompt=["a", 7]),
        request("prompt 2", prompt=["a", [5] * 300]),
        request("the limit is 2048", prompt=["a"] * 2049),
        request("regex is given twice", regex="a", guided_regex="b"),
        request("structural_tag", structured_outputs={"structural_tag": "{}"}),
        request("prompt_logprobs", prompt_logprobs=-1),
    ]
    _, answers = run("batch", [*requests, request("good", prompt=[[5, 6]])], status=3)
    assert body_of(answers.pop("good")).usage.prompt_tokens == 2
    assert len(answers) == len(requests)
    for name, answer in answers.items():
        assert name in error_of(answer).message
    assert error_of(answers["prompt 2"]).code == "prompt_too_long"


def test_a_sweep_answers_once_for_each_point(run):
    _, answers = run("batch", [request("a")], "--sweep", "max_tokens=1,20", "--ignore-eos")
    counts = {name: body_of(line).usage.completion_tokens for name, line in answers.items()}
    assert counts == {"a#max_tokens=1": 1, "a#max_tokens=20": 20}
