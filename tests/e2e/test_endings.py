"""How results end: end tokens, stops on special tokens, and output that is cut."""

import csv
import io
import json
import shutil

from files import FIXTURES, write_rows

EOS = 502
EAGER = {"logit_bias": {str(EOS): 100}, "max_tokens": 3}
LONG = {"regex": "7{100}", "max_tokens": 4}


def rows_of(*settings):
    return [{"prompt": "A", "settings": each} for each in settings]


def test_special_tokens_in_stops_and_text(sheaf, tiny_model, tmp_path):
    rows = rows_of(
        EAGER | {"ignore_eos": True, "stop": "<|endoftext|>"},
        EAGER | {"ignore_eos": True, "stop": "endoftext"},
        EAGER | {"ignore_eos": True, "skip_special_tokens": False},
        EAGER | {"skip_special_tokens": False},
        {"regex": "7", "skip_special_tokens": False},
    )
    *results, refused = sheaf.run_rows(tiny_model, rows, tmp_path / "job", status=3)

    assert [(r["text"], r["token_ids"], r["finish_reason"]) for r in results] == [
        ("", [EOS], "stop"),
        ("", [EOS] * 3, "length"),
        ("<|endoftext|>" * 3, [EOS] * 3, "length"),
        ("", [EOS], "stop"),
    ]
    assert "skip_special_tokens has no effect" in refused["error"]["message"]


def test_the_models_own_end_and_suppressed_tokens(sheaf, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    config = {"eos_token_id": 3, "suppress_tokens": [10], "begin_suppress_tokens": [11]}
    (model / "generation_config.json").write_text(json.dumps(config))

    biased = {"logit_bias": {"10": 300, "11": 200, "12": 100}, "max_tokens": 3}
    searches = [{}, {"num_beams": 2}, {"penalty_alpha": 0.1, "top_k": 2}, {"draft_ngram": 1}]
    rows = rows_of(EAGER, *(biased | search for search in searches))
    rows.append({"prompt": "A", "continuation": [11, 10]})
    ended, *generated, scored = sheaf.run_rows(model, rows, tmp_path / "job")

    assert (ended["token_ids"], ended["finish_reason"]) == ([EOS], "stop")
    assert [result["token_ids"] for result in generated] == [[12, 11, 11]] * len(searches)
    assert scored["logprob"] > -100


def test_constrained_output_that_is_cut_is_an_error(sheaf, tiny_model, tmp_path):
    rows = rows_of(
        LONG,
        LONG | {"num_beams": 2},
        LONG | {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 1},
        LONG | {"penalty_alpha": 0.5, "top_k": 2},
        LONG | {"draft_ngram": 2},
        LONG | {"regex": "7+", "ignore_eos": True},
        {"choice": ["7" * 100], "max_tokens": 4},
    )
    rows.append({"prompt_token_ids": [1] * 252, "settings": {"regex": "7{100}"}})
    out = tmp_path / "job"
    results = sheaf.run_rows(tiny_model, rows, out, status=3)

    for result in results:
        assert (result["finish_reason"], result["error"]["code"]) == ("error", "incomplete")
        assert set(result["text"]) == {"7"} and len(result["token_ids"]) == 4
        assert result["logprob"] < 0
    assert "raise max_tokens" in results[0]["error"]["message"]
    assert "shorten the prompt" in results[-1]["error"]["message"]

    def export(name):
        return sheaf("export", out, "--format", name, status=None).stdout

    text = results[0]["text"]
    line = next(csv.DictReader(io.StringIO(export("csv"))))
    assert (line["text"], line["error.code"]) == (text, "incomplete")
    assert f"{text}\nerror: line 1: the output was cut" in export("text")
    reply = json.loads(export("openai").splitlines()[0])
    (choice,) = reply["response"]["body"]["choices"]
    assert (choice["text"], choice["finish_reason"], reply["error"]) == (text, "length", None)


def test_a_beam_that_is_cut_displaces_none_that_ended(sheaf, tiny_model, tmp_path):
    # A high length penalty gives the longer beam, which is cut, the better score.
    settings = {"regex": "7{100}|~", "max_tokens": 4, "num_beams": 4, "length_penalty": 10}
    (result,) = sheaf.run_rows(tiny_model, rows_of(settings), tmp_path / "job")
    assert result["text"] == "~"


def test_cut_results_are_counted_and_can_be_redone(sheaf, tiny_model, tmp_path):
    rows = rows_of(LONG, {"max_tokens": 2, "min_tokens": 2}, EAGER, {"max_tokens": 0})
    rows.append({"prompt": "A", "continuation": " cat"})
    out, prompts = tmp_path / "job", write_rows(tmp_path / "prompts.jsonl", rows)
    run = ["run", "--model", tiny_model, "--prompts", prompts, "--out", out]

    summary = sheaf(*run, status=3).stderr
    assert "2 cut at max_tokens" in summary and "higher --max-tokens" in summary
    assert "5 of 5, 1 failed, 2 cut" in sheaf("status", out).stdout

    rows[0]["settings"] = LONG | {"max_tokens": 100}
    write_rows(prompts, rows)
    sheaf(*run, "--retry-failed")
    assert sheaf.export(out)[0]["text"] == "7" * 100
    assert sheaf.status(out)["cut"] == 1


def test_cut_results_of_the_first_format_are_counted(sheaf, cluster, tmp_path):
    kept = shutil.copytree(FIXTURES / "formats" / "v1", tmp_path / "kept")
    results = map(json.loads, (kept / "results.jsonl").read_bytes().splitlines())
    cut = sum(r["finish_reason"] == "length" and "continuation" not in r for r in results)
    store = kept / "finished" / "job.db"
    before = store.read_bytes()

    assert sheaf.status(kept / "finished")["cut"] == cut > 0
    assert store.read_bytes() == before

    jobs = cluster.serve(state=kept / "state").status()["jobs"]
    assert [job["cut"] for job in jobs if job["state"] == "complete"] == [cut]
