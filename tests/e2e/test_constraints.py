"""How regex, json_schema and grammar are given, how they end, and what they combine with."""

import json
import re
import shutil

import pytest
from files import write_rows
from tokenizers import Tokenizer

EOS = 502
SCHEMA = {
    "type": "object",
    "properties": {"the zebra is there": {"type": "boolean"}, "and": {"enum": [1, 2]}},
    "required": ["the zebra is there", "and"],
    "additionalProperties": False,
}


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs a row for each group of settings, as the job in tmp_path / out."""

    def run_rows(every, *flags, model=tiny_model, out="job", status=0):
        rows = [{"prompt": "It was", "settings": settings} for settings in every]
        return sheaf.run_rows(model, rows, tmp_path / out, "--threads", 1, *flags, status=status)

    return run_rows


def test_every_method_obeys_however_it_is_run(run, tiny_small_model):
    small, pattern = str(tiny_small_model), r"( [a-z]{2,6}){2}, and the é€ \d{1,3}\."
    methods = [
        {"temperature": 1.5, "n": 4},
        {"top_k": 3, "mirostat": 2, "presence_penalty": 1, "no_repeat_ngram_size": 6},
        {"num_beams": 3, "n": 3, "guidance_scale": 1.5},
        {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1},
        {"num_beams": 3, "force_words": ["sea"]},
        {"penalty_alpha": 0.6, "top_k": 4},
        {"amateur_model": small, "contrastive_alpha": 1},
        {"amateur_model": small, "contrastive_form": "ratio", "num_beams": 2},
        {"draft_model": small, "draft_tokens": 4},
        {"draft_ngram": 1},
    ]
    results = run(methods, "--regex", pattern)
    for result in results:
        assert result["finish_reason"] == "stop" and re.fullmatch(pattern, result["text"])

    alone = ["--max-batch", 1, "--no-prefix-cache", "--isa", "portable"]
    assert run(methods, "--regex", pattern, *alone, out="alone") == results


def test_endings(run, sheaf, tiny_model):
    [comma] = json.loads(sheaf("tokenize", "--model", tiny_model, input=",").stdout)
    eager = {"regex": "7{3}8*", "logit_bias": {EOS: 1000}}
    eos, stop_id, ignored, late, exact, short, cut = run(
        [
            eager,
            {"regex": "7{3}[8,]*", "logit_bias": {comma: 1000}, "stop_token_ids": [comma]},
            eager | {"regex": "7{3}8{0,4}", "ignore_eos": True},
            eager | {"min_tokens": 6},
            {"regex": "7", "max_tokens": 1},
            {"regex": "7", "min_tokens": 5},
            {"regex": "7{100}", "max_tokens": 4},
        ],
        status=3,
    )
    assert (eos["text"], eos["token_ids"][-1]) == ("777", EOS)
    assert (stop_id["text"], stop_id["token_ids"][-1]) == ("777", comma)
    assert ignored["text"] == "7778888" and EOS not in ignored["token_ids"]
    assert late["token_ids"][6:] == [EOS]
    assert exact["text"] == short["text"] == "7" and short["completion_tokens"] == 1
    assert {each["finish_reason"] for each in (eos, stop_id, ignored, late, exact, short)} == {
        "stop"
    }
    assert cut["error"]["code"] == "incomplete"


def test_a_model_without_eos_stops_where_the_text_must(run, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    for path in model.glob("*config.json"):
        config = json.loads(path.read_text()) | {"eos_token_id": None, "eos_token": None}
        path.write_text(json.dumps(config))

    [result] = run([{"regex": "7{2,9}", "logit_bias": {EOS: 1000}}], model=model)
    assert (result["text"], result["finish_reason"]) == ("7" * 9, "stop")


def test_forced_text_is_drafted_and_changes_nothing(run, sheaf, tmp_path):
    rows = [{"regex": r"(\d in the of the and the){3}", "seed": seed} for seed in range(100)]
    assert run(rows, "--limit", 4, "--max-batch", 1, out="few") == run(rows, out="many")[:4]

    drafting = [result["provenance"] for result in sheaf.export(tmp_path / "few", "--provenance")]
    assert {counts["drafter"] for counts in drafting} == {"forced"}
    assert sum(counts["accepted"] for counts in drafting) > 0


def test_a_schema_is_the_same_as_object_text_or_file(run, tmp_path):
    path = tmp_path / "schema.json"
    path.write_bytes(json.dumps(SCHEMA, indent=2).replace("\n", "\r\n").encode("utf-8-sig"))

    results = run([{"json_schema": SCHEMA}])
    assert list(json.loads(results[0]["text"])) == list(SCHEMA["properties"])
    assert run([{"json_schema": json.dumps(SCHEMA)}], out="text") == results
    assert run([{}], "--json-schema", f"@{path}", out="file") == results


def test_files_are_relative_to_the_job_and_become_part_of_it(sheaf, tiny_model, tmp_path):
    for word in ["one", "two", "three"]:
        (tmp_path / f"{word}.gbnf").write_text(f'root ::= "{word}"\n')
    job, out = tmp_path / "job.cfg", tmp_path / "out"
    job.write_text(
        f'model = "{tiny_model}"; prompt = "A"; out = "out";\n'
        'sweep = { points = ({ name = "a"; grammar = "@one.gbnf"; },\n'
        '  { name = "b"; grid = { grammar = ["@two.gbnf", "@three.gbnf"]; }; }); };\n'
    )
    sheaf("run", job, "--threads", 1)
    assert [result["text"] for result in sheaf.export(out)] == ["one", "two", "three"]

    swept = ["--model", tiny_model, "--prompt", "A", "--sweep", "grammar=@two.gbnf,@one.gbnf"]
    sheaf("run", *swept, "--threads", 1, "--out", "swept", cwd=tmp_path)
    assert [result["text"] for result in sheaf.export(tmp_path / "swept")] == ["two", "one"]

    (tmp_path / "one.gbnf").write_text('root ::= "changed"\n')
    assert "grammar" in sheaf("run", job, status=2).stderr
    (tmp_path / "one.gbnf").unlink()
    sheaf("verify", out)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--regex", "a(b"], "regex: "),
        (["--sweep", "regex=a,b("], "regex: "),
        (["--grammar", "root ::= missing"], "missing"),
        (["--grammar", "@nowhere.gbnf"], "nowhere.gbnf"),
        (["--json-schema", '{"type": '], "column"),
        (["--json-schema", '{"$ref": "other.json"}'], "$ref"),
        (["--regex", "a", "--grammar", 'root ::= "a"'], "only one"),
        (["--regex", "a", "--stop", "b", "--include-stop-str-in-output"], "cannot be used with"),
    ],
)
def test_a_bad_constraint_refuses_the_job(sheaf, tiny_model, tmp_path, flags, cause):
    job = ["run", "--model", tiny_model, "--prompt", "A", "--out", "job"]
    assert cause in sheaf(*job, *flags, status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "job").exists()


def test_a_bad_constraint_in_a_row_fails_that_row(run, sheaf, tiny_model, tmp_path):
    path = tmp_path / "good.gbnf"
    path.write_text('root ::= "read"')
    bad = [{"regex": "a("}, {"grammar": f"@{path}"}, {"json_schema": f"@{path}"}, {"regex": "a("}]
    numbers = [str(number % 40) for number in range(80)]  # more than a worker keeps compiled

    results = run(bad + [{"regex": number} for number in numbers], "--max-batch", 2, status=3)
    assert [result["error"]["code"] for result in results[:4]] == ["bad_setting"] * 4
    assert all("only in a flag" in result["error"]["message"] for result in results[1:3])
    assert [result["text"] for result in results[4:]] == numbers

    job = ["--model", tiny_model, "--prompts", tmp_path / "prompts.jsonl"]
    assert "failing   4 rows" in sheaf("check", *job, status=3).stdout


def test_response_format(sheaf, tiny_model, tmp_path):
    formats = [
        {"type": "json_schema", "json_schema": {"name": "a", "strict": True, "schema": SCHEMA}},
        {"type": "json_object"},
        {"type": "text"},
        {"type": "yaml"},
        {"type": "json_schema"},
    ]
    lines = [
        {
            "custom_id": str(index),
            "url": "/v1/completions",
            "body": {"prompt": "A", "max_tokens": 100, "response_format": each},
        }
        for index, each in enumerate(formats)
    ]
    job = ["--model", tiny_model, "--prompts", write_rows(tmp_path / "batch.jsonl", lines)]
    sheaf("run", *job, "--threads", 1, "--out", tmp_path / "job", status=3)

    schema, anything, text, *bad = sheaf.export(tmp_path / "job")
    assert list(json.loads(schema["text"])) == list(SCHEMA["properties"])
    assert anything["text"].lstrip().startswith("{")
    assert text["error"] is None and "json_schema" not in text["settings"]
    assert all("response_format" in result["error"]["message"] for result in bad)


def test_a_submitted_job_carries_its_file(sheaf, cluster, tiny_model, tmp_path):
    path = tmp_path / "word.gbnf"
    path.write_text('root ::= "sent"')
    daemon = cluster.serve()
    job_id = daemon.submit("--model", tiny_model, "--prompt", "A", "--grammar", f"@{path}")
    path.unlink()

    daemon.worker()
    daemon.wait(job_id)
    daemon("fetch", job_id, "--out", tmp_path / "job")
    assert [result["text"] for result in sheaf.export(tmp_path / "job")] == ["sent"]


def test_a_stop_string_ends_only_a_text_that_is_complete(run, tiny_model):
    tokenizer = Tokenizer.from_file(str(tiny_model / "tokenizer.json"))

    def favour(text):
        return {str(number): 50 for number in tokenizer.encode(text).ids}

    inside = {"regex": "[a-z ]{12,}", "stop": ["e"], "n": 30, "logit_bias": {str(EOS): -100}}
    outside = {"regex": r"\d{2,}", "stop": ["#;"], "logit_bias": favour("#;"), "n": 5}
    results = run([inside, outside])

    for result in results[:30]:
        whole = tokenizer.decode(result["token_ids"])
        assert result["text"] == whole[: whole.index("e", 12)]
    assert any("e" in result["text"] for result in results)
    for result in results[30:]:
        assert re.fullmatch(r"\d{2,}", result["text"])
        assert tokenizer.decode(result["token_ids"]) == result["text"] + "#;"
