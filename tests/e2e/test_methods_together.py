"""Speculation changes no byte, and methods mixed in one job do not disturb each other."""

import pytest
from files import write_rows

PROMPTS = ["one two three " * 6, "The quick brown fox", "a", "It was late, and the road was long."]
METHODS = {
    "greedy": "--temperature 0",
    "sampling": "--temperature 2 --top-p 0.9 --n 2",
    "mirostat": "--mirostat 2 --mirostat-tau 2",
    "penalties": "--temperature 0.5 --repetition-penalty 1.2 --frequency-penalty 0.3 "
    "--no-repeat-ngram-size 4",
    "stops": "--temperature 0.7 --stop th --stop ing --min-tokens 12",
    "sources": "--temperature 0.3 --guidance-scale 1.5 --amateur-model {small}",
    "constraint": r"--regex (\w+,\x20and\x20then\x20the\x20)+end --guidance-scale 1.5 "
    "--amateur-model {small} --repetition-penalty 1.2",
}
DRAFTERS = [
    "--draft-ngram 3",
    "--draft-ngram 2 --draft-tokens 8",
    "--draft-model {small}",
    "--draft-model {small} --draft-tokens 4",
    "--draft-model {target} --draft-tokens 1",
    "--draft-model {target} --draft-tokens 8",
]


@pytest.mark.parametrize("method", METHODS)
def test_speculation_changes_no_byte(sheaf, tiny_model, tiny_small_model, tmp_path, method):
    prompts = write_rows(tmp_path / "prompts.jsonl", [{"prompt": text} for text in PROMPTS])
    job = ["run", "--model", tiny_model, "--prompts", prompts, "--max-tokens", 48, "--logprobs", 2]

    def run(name, flags):
        words = [word.format(small=tiny_small_model, target=tiny_model) for word in flags.split()]
        status = 3 if method == "constraint" else 0  # its pattern outlasts max_tokens
        sheaf(*job, *words, "--threads", 1, "--out", tmp_path / name, status=status)
        return sheaf("export", tmp_path / name, encoding=None).stdout

    plain = run("plain", METHODS[method])
    for number, drafter in enumerate(DRAFTERS):
        assert run(str(number), f"{METHODS[method]} {drafter}") == plain, drafter

    # The last drafter is the model itself, which guesses every token through every rule.
    drafting = [result["provenance"] for result in sheaf.export(tmp_path / "5", "--provenance")]
    assert {counts["drafter"] for counts in drafting} == {"model"}
    assert all(counts["drafted"] > 0 for counts in drafting)
    if method != "constraint":  # forced text goes first, and may be spelt otherwise
        assert all(counts["accepted"] == counts["drafted"] for counts in drafting)


def test_two_drafters_are_refused(sheaf, tiny_model):
    job = ["run", "--model", tiny_model, "--prompt", "a", "--draft-ngram", 2]
    done = sheaf(*job, "--draft-model", tiny_model, status=2)
    assert "draft_model and draft_ngram" in done.stderr


def mixed_rows(small):
    digits = {"type": "array", "items": {"enum": [1, 22, 333]}, "maxItems": 3}
    every_method = [
        {"temperature": 0},
        {"top_p": 0.9, "n": 3},
        {"typical_p": 0.8, "repetition_penalty": 1.3},
        {"mirostat": 1},
        {"guidance_scale": 2, "negative_prompt": "A longer text than some prompts are. " * 2},
        {"amateur_model": small, "temperature": 0},
        {"amateur_model": small, "contrastive_form": "ratio", "num_beams": 3},
        {"draft_model": small, "draft_tokens": 3},
        {"draft_ngram": 2, "draft_tokens": 5, "temperature": 0},
        {"draft_model": small, "draft_tokens": 2, "amateur_model": small, "guidance_scale": 1.5},
        {"num_beams": 4, "n": 2},
        {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 0.7},
        {"num_beams": 3, "force_words": ["the road"]},
        {"penalty_alpha": 0.6, "top_k": 4},
        {"power_alpha": 2, "power_block": 5, "power_steps": 2, "regex": "[a-z ]{5,12}!"},
        {"prompt_logprobs": True, "max_tokens": 0},
        {"prompt_logprobs": True, "num_beams": 2},
        {"choice": [" the", " the road", " a long way", "no"], "guidance_scale": 1.5, "n": 2},
        {"regex": "[a-z ]{5,30}!", "num_beams": 3, "n": 2, "amateur_model": small},
        {"json_schema": digits, "draft_model": small},
        {
            "grammar": 'root ::= "(" [0-9]{1,9} ")" | [a-z]{1,9} " and the rest"',
            "guidance_scale": 2,
        },
    ]
    rows = [
        {"prompt": PROMPTS[(index + shift) % len(PROMPTS)], "settings": settings}
        for shift in range(2)
        for index, settings in enumerate(every_method)
    ]
    rows.append({"prompt": PROMPTS[0], "continuation": " and then the rest"})
    return [{"id": f"row-{index}", **row} for index, row in enumerate(rows)]


@pytest.mark.release_only
def test_mixed_rows_equal_their_solo_runs(sheaf, tiny_model, tiny_small_model, tmp_path):
    rows = mixed_rows(str(tiny_small_model))

    def run(name, chosen, *flags):
        prompts = write_rows(tmp_path / f"{name}.jsonl", chosen)
        job = ["run", "--model", tiny_model, "--prompts", prompts]
        if not all("continuation" in row for row in chosen):
            job += ["--max-tokens", 40]
        return sheaf(*job, "--logprobs", 1, *flags, "--out", tmp_path / name, status=None)

    def results(name):
        return [result | {"index": None} for result in sheaf.export(tmp_path / name)]

    solo = []
    for row in rows:
        done = run(row["id"], [row], "--threads", 1, "--no-prefix-cache")
        assert done.returncode == 0, done.stderr
        solo += results(row["id"])

    assert run("together", rows, "--threads", 2).returncode == 0
    assert results("together") == solo

    # A worker asserts that its pool is whole whenever it runs dry, so a leak would crash it.
    low, high = 1, 64 << 20
    preemptions = 0
    while high - low > 64 << 10:
        memory = (low + high) // 2
        done = run(str(memory), rows, "--memory", memory)
        assert "crash" not in done.stderr
        if done.returncode != 0:
            low = memory
            continue

        high = memory
        assert results(str(memory)) == solo
        traced = sheaf.export(tmp_path / str(memory), "--provenance")
        preemptions += sum(result["provenance"]["preemptions"] for result in traced)
    assert preemptions > 0
