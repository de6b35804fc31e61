"""Beam searches and contrastive search: against transformers, and as whole jobs."""

import json
import re
import shutil

import pytest
from files import FIXTURES, write_rows
from test_run import ROWS, SAMPLES, held_midway

PROMPTS = (FIXTURES / "gpt2" / "prompts.txt").read_text().splitlines()[:10]
SEARCHES = [
    {"num_beams": 4, "n": 2},
    {"num_beams": 4, "n": 4, "guidance_scale": 1.5},
    {"num_beams": 6, "n": 3, "num_beam_groups": 3, "diversity_penalty": 0.5},
    {"num_beams": 3, "n": 2, "force_words": ["river", ["the sea", "a hill"]]},
    {"penalty_alpha": 0.6, "top_k": 4},
    {"penalty_alpha": 0.4, "top_k": 3, "guidance_scale": 1.5, "prompt_logprobs": True},
]


def cases(model):
    paths = [FIXTURES / model / f"searches-transformers{version}.jsonl" for version in (5, 4)]
    lines = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return [pytest.param(line, id=json.dumps(line["settings"])) for line in lines]


def rows_with(settings, prompts=PROMPTS):
    return [{"prompt": prompt, "settings": settings} for prompt in prompts]


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs the rows as the job in tmp_path / out, and returns its results."""

    def run_rows(rows, *flags, model=tiny_model, out="job", status=0):
        return sheaf.run_rows(model, rows, tmp_path / out, *flags, status=status)

    return run_rows


def assert_matches(results, case):
    expected = [result for ranking in case["results"] for result in ranking]
    for result, reference in zip(results, expected, strict=True):
        stopped = result["finish_reason"] == "stop"
        assert stopped == reference["stopped"]
        assert result["token_ids"][: -1 if stopped else None] == reference["ids"]
        assert result.get("score") == pytest.approx(reference.get("score"), abs=2e-4)


@pytest.mark.parametrize("case", cases("tiny"))
def test_the_tiny_model_matches_transformers(run, case):
    assert_matches(run(rows_with(case["settings"])), case)


@pytest.mark.parametrize("case", cases("gpt2"))
def test_gpt2_matches_transformers(run, gpt2, case):
    assert_matches(run(rows_with(case["settings"]), model=gpt2), case)


def test_beams_end_at_each_of_the_models_eos_ids(run, tiny_model, tmp_path):
    (case,) = cases("tiny")[0].values
    settings = dict(case["settings"])
    model = shutil.copytree(tiny_model, tmp_path / "model")
    eos_ids = [502, *settings.pop("stop_token_ids")]
    (model / "generation_config.json").write_text(json.dumps({"eos_token_id": eos_ids}))

    results = run(rows_with(settings), model=model)
    assert {result["finish_reason"] for result in results} == {"stop", "length"}
    assert_matches(results, case)


def test_gpt2_writes_the_forced_words(run, gpt2):
    words = ["cat", ["the Moon", "café"]]
    settings = {"num_beams": 3, "n": 3, "max_tokens": 12, "force_words": words}
    results = run(rows_with(settings), model=gpt2)

    assert len(results) == 30
    for result in results:
        assert re.search(r"\bcat\b", result["text"], re.ASCII)
        assert "the Moon" in result["text"] or "café" in result["text"]


@pytest.mark.parametrize(
    "settings",
    [
        {"force_words": ["in"], "stop": [" in"], "logit_bias": {"492": 10}, "max_tokens": 6},
        {"force_words": ["cat", "the road"], "ignore_eos": True, "logit_bias": {"502": 20}},
    ],
    ids=["a stop removes the word", "tokens without text lie between words"],
)
def test_a_forced_word_is_never_part_of_another(run, settings):
    results = run(
        rows_with({"num_beams": 2, "max_tokens": 10} | settings, ["The quick"]), status=None
    )
    (result,) = results
    if result["error"]:
        assert "stop" in settings and result["error"]["code"] == "no_candidates"
    else:
        assert all(re.search(rf"\b{word}\b", result["text"]) for word in settings["force_words"])


@pytest.mark.release_only
def test_no_way_of_running_changes_a_search(run):
    prompts = ["The river", "The quick brown fox. " * 8]
    rows = [row for settings in SEARCHES for row in rows_with(settings, prompts)]
    flags = ["--max-tokens", 24, "--logprobs", 2]

    together = run(rows, *flags)
    alone = ["--max-batch", 1, "--no-prefix-cache", "--isa", "portable"]
    assert run(rows, *flags, *alone, out="alone") == together
    assert run(rows, *flags, "--workers", 2, "--threads", 1, out="shared") == together


def test_a_beams_logprobs_are_those_of_its_own_tokens(run):
    flags = ["--logprobs", 3]
    settings = {"num_beams": 4, "n": 4, "max_tokens": 12, "repetition_penalty": 1.5}
    beams = run([{"prompt_token_ids": [5, 6], "settings": settings}], *flags)

    rows = [{"prompt_token_ids": [5, 6, *beam["token_ids"]]} for beam in beams]
    scored = run(rows, "--max-tokens", 0, "--prompt-logprobs", out="scored")
    for beam, score in zip(beams, scored, strict=True):
        assert beam["token_logprobs"] == score["prompt_logprobs"][2:]
        assert [len(top) for top in beam["top_logprobs"]] == [3] * len(beam["token_ids"])


def test_a_job_grows_by_n(run, read_results, tmp_path):
    rows = [{"prompt": prompt} for prompt in PROMPTS[:3]]
    flags = ["--num-beams", 4, "--max-tokens", 8]
    fresh = run(rows, *flags, "--n", 4, out="fresh")

    for n in (1, 2, 4):
        assert run(rows, *flags, "--n", n) == [result for result in fresh if result["sample"] < n]

    header, results = read_results(tmp_path / "job" / "results.pb")
    assert header.totals == read_results(tmp_path / "fresh" / "results.pb")[0].totals
    assert [result.score for result in results] == [result["score"] for result in fresh]


def test_a_killed_job_resumes(sheaf, tiny_model, tmp_path):
    prompts = write_rows(tmp_path / "rows.jsonl", [{"prompt": f"Row {i}"} for i in range(ROWS)])
    job = ["run", "--model", tiny_model, "--prompts", prompts, "--num-beams", 4, "--n", SAMPLES]
    job += ["--max-tokens", 40]
    sheaf(*job, "--out", tmp_path / "clean")

    with held_midway(sheaf, job, tmp_path / "job") as (process, _):
        process.kill()
        process.wait()
    kept = len(sheaf.export(tmp_path / "job", "--partial"))
    assert 0 < kept < ROWS * SAMPLES
    assert kept % SAMPLES == 0

    assert "resuming" in sheaf(*job, "--out", tmp_path / "job").stderr
    assert sheaf.export_bytes(tmp_path / "job") == sheaf.export_bytes(tmp_path / "clean")


def test_samples_that_no_beam_fills_are_errors(run):
    settings = {"num_beams": 3, "n": 3, "max_tokens": 1, "force_words": " the"}
    first, *missing = run(rows_with(settings, ["Down to"]), status=3)

    assert first["text"] == " the"
    assert [result["sample"] for result in missing] == [1, 2]
    for result in missing:
        assert result["error"]["code"] == "no_candidates"
        assert "only 1 of the search's beams finished" in result["error"]["message"]


def test_a_bad_mixture_is_refused_before_any_work(sheaf, tiny_model, tmp_path):
    job = ["run", "--model", tiny_model, "--prompt", "The river", "--out", tmp_path / "job"]
    done = sheaf(*job, "--num-beams", 2, "--n", 3, status=2)
    assert "n must be at most num_beams" in done.stderr
    assert not (tmp_path / "job").exists()


def test_two_searches_are_refused_by_name(sheaf, tiny_model, tmp_path):
    message = "penalty_alpha has no effect with beam search"
    flags = ["--num-beams", 2, "--penalty-alpha", 0.5, "--top-k", 4]
    assert message in sheaf("run", "--model", tiny_model, "--prompt", "a", *flags, status=2).stderr

    rows = [{"prompt": "a", "settings": {"num_beams": 2, "penalty_alpha": 0.5, "top_k": 4}}]
    (result,) = sheaf.run_rows(tiny_model, rows, tmp_path / "job", status=3)
    assert message in result["error"]["message"]
