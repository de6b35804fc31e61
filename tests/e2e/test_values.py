"""What programs use to drive the binary: --values, and messages as JSON."""

import json

import pytest


def test_values_lie_between_a_job_file_and_flags(sheaf, tiny_model, tmp_path):
    (tmp_path / "job.cfg").write_text('prompts = "absent.jsonl"; seed = 1; top_k = 2; top_p = 0.5;')
    values = {"model": str(tiny_model), "prompt": "@job.cfg", "seed": 3, "top_k": 4, "top_p": None}
    (tmp_path / "values.json").write_text(json.dumps(values | {"stop": "\\n", "max_tokens": 1}))

    sheaf("run", "job.cfg", "--values", "values.json", "--seed", 5, "--out", "job", cwd=tmp_path)
    (result,) = sheaf.export(tmp_path / "job")
    assert result["prompt"] == "@job.cfg"
    expected = {"max_tokens": 1, "stop": ["\\n"], "seed": 5, "top_k": 4, "top_p": 0.5}
    assert result["settings"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"workers": 2}', "not part of a job"),
        ('{"seed": 1, "seed": 2}', "values.json"),
        ('{"sweep": {"grid": {"grammar": ["@values.json"]}}}', "give its text here"),
        ("[]", "values.json"),
    ],
)
def test_bad_values_give_an_error_in_json(sheaf, tmp_path, text, message):
    (tmp_path / "values.json").write_text(text)
    done = sheaf(
        "run", "--values", "values.json", status=2, cwd=tmp_path, env={"SHEAF_LOG_FORMAT": "json"}
    )
    entry = json.loads(done.stderr)
    assert entry["level"] == "error"
    assert message in entry["message"]
