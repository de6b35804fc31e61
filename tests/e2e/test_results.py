"""The job folder: results.pb, export, status, resuming, growth and repair."""

import ctypes
import json
import struct

import numpy as np
import pytest

PROMPTS = [
    {"id": "first", "prompt": "The river", "topic": {"words": ["é", 1.5]}},
    {"prompt": "A\u0000B 語", "settings": {"top_k": 3, "n": 3}},
    {"prompt_token_ids": [0, 5, 9]},
    {"prompt": "Once upon a time"},
]


def write_lines(path, rows):
    lines = [row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows]
    path.write_bytes(b"\n".join(lines) + b"\n")


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs the rows as the job in tmp_path / out."""

    def run_rows(rows, *flags, out="job", status=0):
        prompts = tmp_path / "prompts.jsonl"
        write_lines(prompts, rows)
        job = ["--model", tiny_model, "--prompts", prompts, "--max-tokens", 8]
        return sheaf("run", *job, "--out", tmp_path / out, *flags, status=status)

    return run_rows


def provenances(sheaf, folder):
    """An item that is computed again takes a different number of seconds."""
    results = sheaf.export(folder, "--provenance")
    return {(result["id"], result["sample"]): result["provenance"] for result in results}


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def xxh3_128(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    function.restype = Hash
    value = function(data, len(data))
    return value.high << 64 | value.low


def with_length(data):
    return struct.pack("<I", len(data)) + data


def encode_value(field, value):
    if field.type == field.TYPE_MESSAGE:
        return encode_message(value)
    if isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    layouts = {
        field.TYPE_UINT64: "<Q",
        field.TYPE_DOUBLE: "<d",
        field.TYPE_FLOAT: "<f",
        field.TYPE_INT32: "<i",
    }
    return struct.pack(layouts.get(field.type, "<I"), value)


def encode_field(field, value):
    is_number = field.type not in (field.TYPE_MESSAGE, field.TYPE_STRING, field.TYPE_BYTES)
    if field.is_repeated:
        elements = [encode_value(field, element) for element in value]
        return b"".join(elements if is_number else map(with_length, elements))
    data = encode_value(field, value)
    return b"" if is_number and not any(data) else data


def encode_message(message):
    """The encoding that docs/reference/formats.md gives for the digest."""
    encoded = b""
    for field, value in message.ListFields():
        is_covered = field.name not in ("provenance", "point_id", "row_details", "checksum")
        if is_covered and (data := encode_field(field, value)):
            encoded += struct.pack("<I", field.number) + with_length(data)
    return encoded


def test_results_pb_agrees_with_jsonl(sheaf, run, read_results, tmp_path):
    run(PROMPTS, "--n", 2, "--logprobs", 2)
    header, results = read_results(tmp_path / "job" / "results.pb")
    lines = sheaf.export(tmp_path / "job")

    samples = [("first", 2), ("1", 3), ("2", 2), ("3", 2)]
    expected = [(name, sample) for name, count in samples for sample in range(count)]
    assert [(line["id"], line["sample"]) for line in lines] == expected
    assert header.totals.total == header.totals.done == len(results) == len(expected)
    assert header.totals.completion_tokens == sum(len(line["token_ids"]) for line in lines)

    for result, line in zip(results, lines, strict=True):
        row = PROMPTS[result.index]
        assert (result.id, result.point, result.sample) == (line["id"], "default", line["sample"])
        assert line["prompt"] == row.get("prompt")
        assert result.prompt.decode() == row.get("prompt", "")
        assert list(result.prompt_token_ids) == row.get("prompt_token_ids", [])
        assert line["meta"].get("topic") == row.get("topic")
        assert line["settings"] == json.loads(result.settings_json)
        assert line["text"] == result.text.decode(errors="replace")
        assert line["token_ids"] == list(result.token_ids)
        assert line["logprob"] == result.logprob
        assert np.float32(line["token_logprobs"]).tolist() == list(result.token_logprobs)
        assert [[entry["id"] for entry in top] for top in line["top_logprobs"]] == [
            list(top.ids) for top in result.top_logprobs
        ]
        assert line["error"] is None
        assert "provenance" not in line

    exported = sheaf("export", tmp_path / "job", "--format", "pb", "--provenance", encoding=None)
    assert exported.stdout == (tmp_path / "job" / "results.pb").read_bytes()


def test_digest_follows_its_definition(sheaf, run, read_results, tmp_path):
    run([*PROMPTS, b"{"], "--logprobs", 2, status=3)
    header, results = read_results(tmp_path / "job" / "results.pb")

    digest = sum(xxh3_128(encode_message(result)) for result in results) % 2**128
    status = sheaf.status(tmp_path / "job")
    assert header.totals.digest == status["digest"] == f"{digest:032x}"
    assert [status[key] for key in ("state", "total", "done", "failed")] == ["complete", 7, 7, 1]
    assert status["header"]["job"]["max_tokens"] == 8
    assert status["digest"] in sheaf("status", tmp_path / "job").stdout


def test_growth_computes_only_new_items(sheaf, run, read_results, tmp_path):
    run(PROMPTS, "--limit", 2)
    before = provenances(sheaf, tmp_path / "job")
    run(PROMPTS, "--limit", 2)
    assert provenances(sheaf, tmp_path / "job") == before

    run(PROMPTS, "--n", 2)
    run(PROMPTS, "--n", 2, out="fresh")
    after = provenances(sheaf, tmp_path / "job")
    assert {key: after[key] for key in before} == before
    assert sheaf.export(tmp_path / "job") == sheaf.export(tmp_path / "fresh")

    grown, _ = read_results(tmp_path / "job" / "results.pb")
    fresh, _ = read_results(tmp_path / "fresh" / "results.pb")
    assert grown.totals == fresh.totals


def test_other_changes_are_refused(run, tiny_small_model, tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in (tmp_path / "job").iterdir()}

    run(PROMPTS)
    before = contents()
    for rows, flags, cause in [
        ([*PROMPTS[:3], {"prompt": "Twice upon a time"}], [], "line 4"),
        (PROMPTS[:3], [], "cannot lose rows"),
        (PROMPTS, ["--top-p", 0.5], "top_p"),
        (PROMPTS, ["--model", tiny_small_model], "model"),
    ]:
        assert cause in run(rows, *flags, status=2).stderr
        assert contents() == before


def test_a_higher_n_that_a_stored_row_cannot_have_is_refused(sheaf, run, tmp_path):
    rows = [*PROMPTS, {"prompt": "Hello", "settings": {"num_beams": 2}}]
    run(rows)
    before = sheaf.export(tmp_path / "job")
    assert f"line {len(rows)}: settings" in run(rows, "--n", 3, status=2).stderr
    assert sheaf.export(tmp_path / "job") == before
    run(rows, "--n", 2)


def test_bad_rows_fail_alone_and_can_be_repaired(sheaf, run, tmp_path):
    good = {"id": "good", "prompt": "The river"}
    bad = [
        (b'{"prompt": "open', "bad_row"),
        ({"prompt": "a", "settings": {"top_p": 2}}, "bad_setting"),
        ({"prompt_token_ids": [1] * 300}, "prompt_too_long"),
        ({"prompt_token_ids": [503]}, "bad_token"),
        (b'{"prompt": "\xe6\xad"}', "bad_row"),
        (good, "bad_row"),
    ]
    run([good, *(row for row, _ in bad), {"prompt": "The end"}], status=3)

    first, *failures, last = sheaf.export(tmp_path / "job")
    assert first["error"] is None
    assert last["error"] is None
    for line, (failure, (_, code)) in enumerate(zip(failures, bad, strict=True), start=2):
        assert (failure["finish_reason"], failure["error"]["code"]) == ("error", code)
        assert f"line {line}" in failure["error"]["message"]
    assert "line 1" in failures[-1]["error"]["message"]

    before = provenances(sheaf, tmp_path / "job")
    repaired = [good, *({"prompt": f"Mended {i}"} for i in range(len(bad))), {"prompt": "The end"}]
    assert "--retry-failed" in run(repaired, status=2).stderr
    run(repaired, "--retry-failed")
    run(repaired, out="fresh")

    assert provenances(sheaf, tmp_path / "job")["7", 0] == before["7", 0]
    assert sheaf.export(tmp_path / "job") == sheaf.export(tmp_path / "fresh")
    digests = {sheaf.status(tmp_path / name)["digest"] for name in ("job", "fresh")}
    assert len(digests) == 1


@pytest.mark.parametrize("command", ["export", "status"])
def test_a_folder_without_a_job_is_named(sheaf, tmp_path, command):
    assert f"{tmp_path} is not a job folder" in sheaf(command, tmp_path, status=2).stderr
    assert list(tmp_path.iterdir()) == []
