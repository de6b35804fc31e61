"""Guidance and contrastive decoding."""

import json

import pytest
from files import FIXTURES

GPT2_DATA = FIXTURES / "gpt2"
REFERENCES = [json.loads(line) for line in (GPT2_DATA / "sources.jsonl").read_text().splitlines()]
PROMPT = "Once upon a time"
LONG_TEXT = "".join(f"{number} " for number in range(300))


@pytest.fixture
def run(sheaf, tiny_model, tmp_path_factory):
    """A function from rows and flags to results."""

    def run_rows(rows, *flags, model=tiny_model, status=0):
        out = tmp_path_factory.mktemp("sources") / "job"
        flags = ["--max-tokens", 12, "--ignore-eos", *flags]
        return sheaf.run_rows(model, rows, out, *flags, status=status)

    return run_rows


def ids_of(results):
    return [result["token_ids"] for result in results]


@pytest.mark.parametrize("case", REFERENCES, ids=lambda case: case["name"])
def test_tokens_match_the_references(sheaf, gpt2, distilgpt2, case, tmp_path):
    job = tmp_path / "job.cfg"
    job.write_text("".join(f"{k} = {json.dumps(v)};\n" for k, v in case["settings"].items()))
    flags = ["--prompts", GPT2_DATA / "prompts.txt", "--limit", 10, "--out", tmp_path / "job"]
    sheaf("run", job, "--model", gpt2, *flags)

    assert ids_of(sheaf.export(tmp_path / "job")) == case["token_ids"]


def test_each_row_of_a_mixed_batch_equals_its_solo_run(run, tiny_small_model):
    amateur = {"amateur_model": str(tiny_small_model)}
    rows = [
        {},
        {"settings": {"guidance_scale": 3}},
        {"settings": {"guidance_scale": 3}, "negative_prompt": LONG_TEXT[:90]},
        {"settings": amateur | {"contrastive_beta": 2}},
        {"settings": amateur | {"guidance_scale": 2, "contrastive_form": "ratio"}},
    ]
    rows = [row | {"id": number, "prompt": PROMPT} for number, row in enumerate(rows)]

    together = run(rows, "--logprobs", 2)
    for row, result in zip(rows, together, strict=True):
        [alone] = run([row], "--logprobs", 2, "--isa", "portable", "--no-prefix-cache")
        assert alone | {"index": 0} == result | {"index": 0}


def test_a_rows_negative_prompt_replaces_the_jobs(run):
    greedy = ["--temperature", 0, "--guidance-scale", 3]
    plain = {"prompt": PROMPT}
    rows = [plain, plain | {"negative_prompt": "the sea"}, plain | {"negative_prompt": ""}]
    results = run(rows, *greedy, "--negative-prompt", "a war")

    expected = [
        *run([plain | {"negative_prompt": "a war"}], *greedy),
        *run([plain], *greedy, "--negative-prompt", "the sea"),
        *run([plain], *greedy),
    ]
    assert ids_of(results) == ids_of(expected)
    assert len({tuple(ids) for ids in ids_of(results)}) == 3
    assert [result.get("negative_prompt") for result in results] == [None, "the sea", ""]


def test_a_rows_negative_prompt_is_harmless_without_guidance(run):
    rows = [{"prompt": PROMPT}, {"prompt": PROMPT, "negative_prompt": LONG_TEXT}]
    first, second = ids_of(run(rows, "--temperature", 0))
    assert first == second


def test_a_bad_negative_prompt_fails_its_row_alone(run):
    rows = [{"prompt": PROMPT, "negative_prompt": value} for value in [LONG_TEXT, 7, "fine"]]
    too_long, number, fine = run(rows, "--guidance-scale", 2, status=3)

    assert too_long["error"]["code"] == "prompt_too_long"
    assert too_long["error"]["message"].startswith("line 1: negative_prompt has")
    assert number["error"]["message"] == "line 2: negative_prompt: expected a string"
    assert fine["error"] is None


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_long_negative_prompt_is_cut_as_a_prompt_is(run, side):
    # At scale 0, only the negative prompt counts.
    flags = ["--temperature", 0, "--truncate-prompt", side]
    guided = run([{"prompt": "x", "negative_prompt": LONG_TEXT}], *flags, "--guidance-scale", 0)

    assert ids_of(guided) == ids_of(run([{"prompt": LONG_TEXT}], *flags))
    assert guided[0]["truncated_tokens"] == 0


def test_the_amateurs_shorter_context_counts(run, tiny_small_model):
    rows = [{"prompt_token_ids": [5] * 200}, {"prompt_token_ids": [5] * 124}]
    amateur = ["--amateur-model", tiny_small_model]

    too_long, tight = run(rows, *amateur, status=3)
    assert "the amateur's prompt has 200 tokens" in too_long["error"]["message"]
    assert (tight["completion_tokens"], tight["finish_reason"]) == (4, "length")

    cut = run(rows, *amateur, "--truncate-prompt", "left")
    assert [(r["prompt_tokens"], r["completion_tokens"]) for r in cut] == [(116, 12)] * 2

    whole = run(rows, *amateur, "--amateur-context", "last_token", "--truncate-prompt", "left")
    assert [result["prompt_tokens"] for result in whole] == [200, 124]


def test_a_changed_negative_prompt_is_a_changed_row(sheaf, tiny_model, tmp_path):
    prompts = tmp_path / "rows.jsonl"
    job = ["run", "--model", tiny_model, "--prompts", prompts, "--out", tmp_path / "job"]
    prompts.write_text('{"prompt": "a"}')
    sheaf(*job, "--max-tokens", 1)

    prompts.write_text('{"prompt": "a", "negative_prompt": ""}')
    assert "line 1 differs" in sheaf(*job, "--max-tokens", 1, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--negative-prompt", "x"], "negative_prompt has no effect without a guidance_scale"),
        (["--guidance-scale", 2, "--negative-prompt", LONG_TEXT], "negative_prompt has"),
        (["--contrastive-alpha", 0.2], "contrastive_alpha has no effect without amateur_model"),
        (["--amateur-model", "./missing"], "amateur_model: loading ./missing: no such folder"),
    ],
)
def test_refusals_come_before_any_work(sheaf, tiny_model, flags, message, tmp_path):
    job = ["--model", tiny_model, "--prompt", PROMPT, "--out", tmp_path / "job"]
    assert message in sheaf("run", *job, *flags, status=2).stderr
    assert not (tmp_path / "job").exists()
