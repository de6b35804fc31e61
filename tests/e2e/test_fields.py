"""Nested fields, --messages-field and --reference-field, and values that JSON does not have."""

import json
import math

import pytest
from files import write_rows

CHAT_TEMPLATE = "{% for message in messages %}{{ message.content }};{% endfor %}"
TURNS = [{"role": "user", "content": "Hello"}]
ROWS = [
    {"prompt": "data", "doc": {"turns": TURNS, "labels": ["yes"]}, "reference": "other"},
    {"doc": {"turns": json.dumps(TURNS), "labels": ["no", 1]}, "count": 10**30},
    {"doc": {"turns": TURNS}},
]


@pytest.fixture
def chat(tiny_model, tmp_path):
    template = tmp_path / "chat.jinja"
    template.write_text(CHAT_TEMPLATE)
    return ["--model", tiny_model, "--chat-template", template, "--max-tokens", 2]


def labels_of(sheaf, folder):
    return json.loads(sheaf("report", folder, "--json").stdout)["references"]["labels"]


def test_a_job_names_its_messages_and_later_its_reference(sheaf, chat, tmp_path):
    plain = write_rows(tmp_path / "plain.jsonl", [{"messages": TURNS}] * len(ROWS))
    sheaf("run", *chat, "--prompts", plain, "--out", tmp_path / "plain")
    expected = [
        result | {"meta": row}
        for result, row in zip(sheaf.export(tmp_path / "plain"), ROWS, strict=True)
    ]

    out = tmp_path / "job"
    job = [*chat, "--prompts", write_rows(tmp_path / "rows.jsonl", ROWS)]
    job += ["--messages-field", "doc.turns"]
    assert "give only one" in sheaf("check", *job, "--template", "{prompt}", status=2).stderr
    sheaf("run", *job, "--out", out)
    assert labels_of(sheaf, out) == ["other"]

    misspelt = sheaf("run", "--out", out, "--reference-field", "doc.lables", status=2)
    assert 'did you mean "doc.labels"?' in misspelt.stderr
    sheaf("run", "--out", out, "--reference-field", "doc.labels")
    assert labels_of(sheaf, out) == ["1", "no", "yes"]
    assert sheaf.export(out) == expected


def test_a_daemon_keeps_the_fields_that_a_job_file_names(sheaf, cluster, chat, tmp_path):
    write_rows(tmp_path / "rows.jsonl", ROWS)
    job = tmp_path / "job.cfg"
    job.write_text(
        'prompts = "rows.jsonl"; messages_field = "doc.turns"; reference_field = "doc.labels[0]";'
    )
    daemon = cluster.serve()
    daemon.worker()
    job_id = daemon.submit(job, *chat)
    assert daemon.submit(job, *chat, "--reference-field", "reference") != job_id

    daemon.wait(job_id)
    daemon("fetch", job_id, "--out", tmp_path / "job")
    assert labels_of(sheaf, tmp_path / "job") == ["no", "yes"]


def test_what_python_writes_beyond_json_is_exported_as_json(sheaf, tiny_model, tmp_path):
    row = {"prompt": "a", "score": math.nan, "range": [-math.inf, 1], "note": "cut \ud83d"}
    prompts = tmp_path / "rows.jsonl"
    prompts.write_text(json.dumps(row))
    out = tmp_path / "job"
    sheaf("run", "--model", tiny_model, "--prompts", prompts, "--out", out, "--max-tokens", 1)

    result = json.loads(sheaf.export_bytes(out), parse_constant=pytest.fail)
    assert result["meta"] == {"score": None, "range": [None, 1], "note": "cut \ufffd"}
    assert "cut \ufffd" in sheaf.export_bytes(out, "--format", "csv").decode()
