"""Log-probabilities of prompts and of given continuations."""

import json
import math
import os
import shutil
import subprocess

import numpy as np
import pytest
from files import FIXTURES, json_lines, write_rows
from safetensors.numpy import load_file, save_file
from scipy.special import log_softmax
from tokenizers import Tokenizer

GPT2_DATA = FIXTURES / "gpt2"
CONTEXT = 256
EOS = 502
OUTPUT_FIELDS = ["token_ids", "text", "logprob", "token_logprobs", "top_logprobs", "finish_reason"]


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs the rows as the job in tmp_path / out, and returns its results."""

    def run_rows(rows, *flags, out="job", model=tiny_model, status=0):
        lines = json_lines(rows)
        job = ["--model", model, "--prompts", "-", "--out", tmp_path / out, "--threads", 1]
        sheaf("run", *job, *flags, input=lines, status=status)
        return sheaf.export(tmp_path / out)

    return run_rows


@pytest.fixture(scope="module")
def reference(tiny_model):
    """Token ids, and the log-probability of each but the first according to transformers."""
    ids = json.loads((tiny_model / "reference.json").read_text())["token_ids"]
    logits = load_file(tiny_model / "reference.safetensors")["logits"].astype(np.float64)
    return ids, log_softmax(logits, axis=1)[np.arange(len(ids) - 1), ids[1:]]


def random_ids(count, seed=0, size=EOS):
    return np.random.default_rng(seed).integers(size, size=count).tolist()


def outputs(results):
    return [{name: result.get(name) for name in OUTPUT_FIELDS} for result in results]


def test_prompts_match_transformers(run, reference, read_results, tmp_path):
    ids, expected = reference
    counts = [1, 2, 64, 65, 66, len(ids)]
    rows = [{"prompt_token_ids": ids[:count]} for count in counts]
    results = run(rows, "--max-tokens", 0, "--prompt-logprobs")
    stored = read_results(tmp_path / "job" / "results.pb")[1]

    for count, result, message in zip(counts, results, stored, strict=True):
        first, *rest = result["prompt_logprobs"]
        assert first is None
        assert rest == pytest.approx(expected[: count - 1], abs=2e-4)
        assert sum(rest) == pytest.approx(expected[: count - 1].sum(), abs=2e-3)
        assert (result["text"], result["token_ids"], result["logprob"]) == ("", [], 0)

        assert math.isnan(message.prompt_logprobs[0])
        assert message.prompt_logprobs[1:] == np.float32(rest).tolist()


def test_continuations_match_transformers(run, reference):
    ids, expected = reference
    cuts = [1, 5, 6, 7, len(ids) - 1, len(ids)]
    rows = [{"prompt_token_ids": ids[:cut], "continuation": ids[cut:]} for cut in cuts]

    for cut, result in zip(cuts, run(rows, "--logprobs", 0), strict=True):
        assert result["token_ids"] == result["continuation"] == ids[cut:]
        assert result.get("token_logprobs", []) == pytest.approx(expected[cut - 1 :], abs=2e-4)
        assert result["logprob"] == pytest.approx(expected[cut - 1 :].sum(), abs=2e-3)
        assert "prompt_logprobs" not in result


def test_real_gpt2_matches_transformers(sheaf, gpt2, tmp_path):
    prompts = GPT2_DATA / "gpt2-scoring.jsonl"
    job = ["--model", gpt2, "--prompts", prompts, "--out", tmp_path / "job"]
    sheaf("run", *job, "--prompt-logprobs", "--logprobs", 0)

    results = sheaf.export(tmp_path / "job")
    assert len(results) == 10
    for result in results:
        meta = result["meta"]
        assert result["token_ids"] == meta["token_ids"]
        assert result["text"] == result["continuation"]
        assert result["prompt_logprobs"][1:] == pytest.approx(meta["expected_prompt"], abs=1e-3)
        assert result["token_logprobs"] == pytest.approx(meta["expected_continuation"], abs=1e-3)


def test_prompt_logprobs_change_nothing_else_under_any_method(run, tiny_small_model):
    methods = [
        {"top_p": 0.9},
        {"draft_ngram": 3},
        {"draft_model": str(tiny_small_model)},
        {"guidance_scale": 2},
        {"amateur_model": str(tiny_small_model)},
        {"num_beams": 3, "n": 2},
        {"penalty_alpha": 0.6, "top_k": 4},
    ]
    prompts = [random_ids(count) for count in (1, 65, 100)]
    rows = [{"prompt_token_ids": ids, "settings": method} for ids in prompts for method in methods]

    plain = run(rows, "--max-tokens", 6, "--logprobs", 2, out="plain")
    recorded = run(rows, "--max-tokens", 6, "--logprobs", 2, "--prompt-logprobs")
    assert outputs(recorded) == outputs(plain)

    whole = run([{"prompt_token_ids": prompts[-1]}], "--max-tokens", 0, out="whole")[0]
    for result in recorded:
        assert result["prompt_logprobs"] == whole["prompt_logprobs"][: result["prompt_tokens"]]


def test_scoring_has_the_bits_of_generating(sheaf, run, tmp_path):
    rows = [{"id": "a", "prompt": "The river", "tag": 7}, {"prompt_token_ids": random_ids(70)}]
    flags = ["--n", 4, "--max-tokens", 150, "--logit-bias", f'{{"{EOS}": 6}}', "--logprobs", 3]
    generated = run(rows, *flags, out="generated")
    assert {result["finish_reason"] for result in generated} == {"stop", "length"}

    lines = sheaf("export", tmp_path / "generated", "--format", "continuation-ids").stdout
    scored = run(map(json.loads, lines.split("\n")[:-1]), "--logprobs", 3)
    assert outputs(scored) == outputs(generated)
    assert scored[1]["meta"]["source"] == {
        "id": "a",
        "point": "default",
        "sample": 1,
        "logprob": generated[1]["logprob"],
        "meta": {"tag": 7},
    }


def test_texts_of_one_job_are_scored_under_another_model(
    sheaf, run, tiny_model, tiny_small_model, tmp_path
):
    generated = run([{"prompt": "The riv"}, {"prompt": ""}], "--max-tokens", 9, out="a", status=3)
    line = sheaf("export", tmp_path / "a", "--format", "continuations").stdout
    (scored,) = run([json.loads(line)], model=tiny_small_model)

    tokenizer = Tokenizer.from_file(str(tiny_model / "tokenizer.json"))
    assert scored["continuation"] == scored["text"] == generated[0]["text"]
    assert scored["token_ids"] == tokenizer.encode(generated[0]["text"]).ids
    assert scored["prompt_tokens"] == len(tokenizer.encode("The riv").ids)


def test_generation_settings_are_for_the_generated_rows(run):
    rows = [{"prompt": "The river", "continuation": " runs. It runs"}, {"prompt": "The river"}]
    flags = ["--n", 3, "--max-tokens", 2, "--temperature", 0.5, "--stop", "."]
    mixed = run(rows, *flags, "--guidance-scale", 2)

    assert [(result["index"], result["sample"]) for result in mixed] == [
        (0, 0),
        (1, 0),
        (1, 1),
        (1, 2),
    ]
    assert mixed[0] == run(rows[:1], out="alone")[0]
    assert mixed[0]["text"] == " runs. It runs"
    assert mixed[1]["settings"]["temperature"] == 0.5


def test_text_may_fill_the_context(run):
    ids = random_ids(CONTEXT + 10)
    rows = [
        {"prompt_token_ids": ids[:CONTEXT]},
        {"prompt_token_ids": ids[:10], "continuation": ids[10:CONTEXT]},
        {"prompt_token_ids": ids, "settings": {"truncate_prompt": "right"}},
        {
            "prompt_token_ids": [1, 2, 3, *ids[:10]],
            "continuation": ids[10:CONTEXT],
            "settings": {"truncate_prompt": "left"},
        },
    ]
    whole, split, cut, split_and_cut = run(rows, "--max-tokens", 0, "--logprobs", 0)

    assert len(whole["prompt_logprobs"]) == CONTEXT
    assert split["token_logprobs"] == whole["prompt_logprobs"][10:]
    assert (cut["truncated_tokens"], cut["prompt_logprobs"]) == (10, whole["prompt_logprobs"])
    assert (split_and_cut["truncated_tokens"], split_and_cut["logprob"]) == (3, split["logprob"])


def test_scores_survive_preemption(sheaf, run, tmp_path):
    rows = [
        {"prompt_token_ids": random_ids(140, seed), "continuation": random_ids(100, seed)}
        for seed in range(6)
    ]
    flags = ["--prompt-logprobs", "--logprobs", 1]
    alone = run(rows, *flags, "--max-batch", 1, "--no-prefix-cache")

    # The window lies just above what the model itself needs, so halve towards it.
    low, high = 1, 64 << 20
    for attempt in range(20):
        memory = (low + high) // 2
        run(rows, *flags, "--memory", memory, out=str(attempt), status=None)
        results = sheaf.export(tmp_path / str(attempt), "--provenance")
        if len(results) < len(rows) or any(result["error"] for result in results):
            low = memory
        elif sum(result.pop("provenance")["preemptions"] for result in results) > 0:
            break
        else:
            high = memory
    else:
        pytest.fail("no amount of memory forced a preemption")

    assert results == alone


def test_bad_rows(run):
    cases = [
        ({"continuation": 5}, "bad_row", "continuation: expected a string"),
        ({"continuation": [1, "a"]}, "bad_token", "element 1"),
        ({"continuation": [503]}, "bad_token", "continuation's token id 503"),
        ({"continuation": [1] * 255}, "prompt_too_long", "257 tokens"),
        (
            {"continuation": [1] * 256, "settings": {"truncate_prompt": "left"}},
            "prompt_too_long",
            "the continuation has 256",
        ),
        ({"continuation": "a", "settings": {"top_p": 0.5}}, "bad_setting", "top_p has no effect"),
        ({"continuation": "a", "settings": {"n": 2}}, "bad_setting", "n has no effect"),
        ({"continuation": "a", "settings": {"max_tokens": 5}}, "bad_setting", "max_tokens has no"),
    ]
    results = run([{"prompt_token_ids": [1, 2]} | row for row, _, _ in cases], status=3)

    for line, (result, (_, code, words)) in enumerate(zip(results, cases, strict=True), 1):
        assert result["error"]["code"] == code
        assert result["error"]["message"].startswith(f"line {line}: ")
        assert words in result["error"]["message"]


def test_a_job_that_generates_nothing_refuses_generation_settings(sheaf, tiny_model):
    flags = ["--prompt", "a", "--max-tokens", 0, "--top-p", 0.5]
    done = sheaf("run", "--model", tiny_model, *flags, status=2)
    assert "top_p has no effect with scoring (max_tokens 0" in done.stderr


@pytest.mark.parametrize("changed", ["c", "", [], None])
def test_a_changed_continuation_is_a_changed_row(run, changed):
    before = run([{"prompt": "a", "continuation": "b"}])
    assert run([{"prompt": "a", "continuation": changed}], status=2) == before


def test_scores_are_printed_without_a_folder(sheaf, tiny_model, reference):
    ids, expected = reference
    row = json.dumps({"prompt_token_ids": ids[:4], "continuation": ids[4:6]})
    done = sheaf("run", "--model", tiny_model, "--prompts", "-", "--prompt-logprobs", input=row)

    prompt, continuation = (line.split() for line in done.stdout.splitlines())
    assert (prompt[0], prompt[4]) == ("prompt:", "3")
    assert (continuation[0], continuation[4]) == ("continuation:", "2")
    assert float(prompt[2]) == pytest.approx(expected[:3].sum(), abs=1e-3)
    assert float(continuation[2]) == pytest.approx(expected[3:5].sum(), abs=1e-3)


def widen(model, folder, vocabulary_size, context):
    """A copy of a tiny model whose rows of logits are as long as a real one's."""
    shutil.copytree(model, folder)
    config = json.loads((folder / "config.json").read_text())
    config |= {"vocab_size": vocabulary_size, "n_positions": context}
    (folder / "config.json").write_text(json.dumps(config))

    tensors = load_file(folder / "model.safetensors")
    for name, rows in [("wte", vocabulary_size), ("wpe", context)]:
        key = f"transformer.{name}.weight"
        tensors[key] = np.resize(tensors[key], (rows, config["n_embd"]))
    save_file(tensors, folder / "model.safetensors")


def peak_bytes(command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def test_full_context_prompts_take_little_more_memory(sheaf, tiny_small_model, tmp_path):
    vocabulary_size, context = 40_000, 1024
    widen(tiny_small_model, tmp_path / "model", vocabulary_size, context)
    rows = [{"prompt_token_ids": random_ids(context - 1, seed)} for seed in range(2)]
    write_rows(tmp_path / "rows.jsonl", rows)

    job = ["--model", tmp_path / "model", "--prompts", tmp_path / "rows.jsonl", "--threads", 1]
    plain = peak_bytes(sheaf.command("run", *job))
    scored = peak_bytes(sheaf.command("run", *job, "--prompt-logprobs"))

    logits_of_one_prompt = context * vocabulary_size * 4
    assert scored - plain < logits_of_one_prompt / 4
